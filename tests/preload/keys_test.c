/* A shape that `jitgemm tune` reads from a program's record has the key of that program's call. */
#include "calls.h"
#include "core/program_text.h"
#include "core/validate.h"
#include "shapes/shapes.h"
#include "spy.h"

#include <stdio.h>

TestSuite(keys, .init = scratch_create, .fini = scratch_remove);

static void assert_recorded_as(int status, const char *record) {
    cr_assert_eq(status, SERVED, "%s", record);
    jg_error error;
    jg_problem called;
    jg_shapes shapes = {.logger = &(jg_logger){JITGEMM_LOG_WARN, NULL, NULL}};
    jitgemm_epilogue parsed;
    if (spied_problem.epilogue) {
        cr_assert_eq(jg_program_parse((const char *)spied_problem.epilogue, &parsed, &error), JITGEMM_OK, "%s",
                     error.message);
        spied_problem.epilogue = &parsed;
    }
    cr_assert_eq(jg_validate_problem(&spied_problem, &called, &error), JITGEMM_OK, "%s", error.message);
    cr_assert_eq(jg_shapes_read(&shapes, scratch_write_text("record", record), NULL, &error), JITGEMM_OK, "%s",
                 error.message);
    cr_assert_eq(shapes.count, 1, "%s", record);
    cr_assert_arr_eq(&called.key, &shapes.items[0].key, sizeof called.key, "called %s, but recorded %s",
                     jg_key_describe(&called.key).text, jg_key_describe(&shapes.items[0].key).text);
    jg_shapes_free(&shapes);
}

static cublasOperation_t operation(char letter) {
    return letter == 't' ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* As PyTorch calls it, for tensors whose batch entries are packed. */
static int bf16_gemm(const char *transposes, int m, int n, int k, int batch, int lda, int ldb, int ldd) {
    const cublasOperation_t transa = operation(transposes[0]), transb = operation(transposes[1]);
    if (batch == 1)
        return cublasGemmEx(&handle, transa, transb, m, n, k, &one, A, CUDA_R_16BF, lda, B, CUDA_R_16BF, ldb, &zero, D,
                            CUDA_R_16BF, ldd, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
    return cublasGemmStridedBatchedEx(&handle, transa, transb, m, n, k, &one, A, CUDA_R_16BF, lda,
                                      (long long)lda * (transa ? m : k), B, CUDA_R_16BF, ldb,
                                      (long long)ldb * (transb ? k : n), &zero, D, CUDA_R_16BF, ldd, (long long)ldd * n,
                                      batch, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

static matmul f16_layer(void) {
    const matmul call = matmul_create(300, 100, 200, CUDA_R_16F, CUDA_R_16F);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(call, BIAS_POINTER, void *, OTHER);
    return call;
}

static int tf32_gemm(void) {
    handle.math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
    return sgemm(&zero);
}

Test(keys, agree_with_tunableop) {
    assert_recorded_as(bf16_gemm("tn", 50257, 256, 768, 1, 768, 768, 50257),
                       "GemmTunableOp_BFloat16_TN,tn_50257_256_768_ld_768_768_50257\n");
    assert_recorded_as(bf16_gemm("nt", 768, 50257, 256, 1, 768, 50257, 768),
                       "GemmTunableOp_BFloat16_NT,nt_768_50257_256_ld_768_50257_768\n");
    assert_recorded_as(bf16_gemm("tn", 50257, 1, 768, 1, 768, 768, 50257), /* strides that are never taken */
                       "GemmTunableOp_BFloat16_TN,tn_50257_1_768_ld_768_768_50257\n");
    assert_recorded_as(bf16_gemm("nn", 64, 30, 20, 1, 66, 28, 64),
                       "GemmTunableOp_BFloat16_NN,nn_64_30_20_ld_66_28_64\n");
    assert_recorded_as(bf16_gemm("tn", 197, 197, 64, 24, 64, 64, 197),
                       "GemmStridedBatchedTunableOp_BFloat16_TN,tn_197_197_64_B_24_ld_64_64_197\n");
    const matmul layer = f16_layer();
    assert_recorded_as(matmul_run(&layer), "GemmAndBiasTunableOp_Half_TN,tn_300_100_200_ld_200_200_300\n");
    assert_recorded_as(gemm_ex(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, &(double){1}, &(double){0}),
                       "GemmTunableOp_double_NN,nn_5_6_7_ld_5_7_5\n");
    assert_recorded_as(sgemm(&zero), "GemmTunableOp_float_NN,nn_5_6_7_ld_5_7_5\n");
    assert_recorded_as(tf32_gemm(), "GemmTunableOp_tf32_NN,nn_5_6_7_ld_5_7_5\n");
}

Test(keys, agree_with_tunableop_on_scaled_calls) {
    const matmul call = scaled_matmul_create(32, 48, 64, CUDA_R_16BF);
    SET_LAYOUT(call.b_layout, TYPE, uint32_t, CUDA_R_8F_E5M2);
    assert_recorded_as(matmul_run(&call), "ScaledGemmTunableOp_Float8_e5m2_Float8_e4m3fn_BFloat16_TN,"
                                          "tn_32_48_64_ld_64_64_32_rw_0_bias_None\n");
#if CUBLAS_VERSION >= 130000
    SET(call, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    SET(call, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(call, BIAS_POINTER, void *, OTHER);
    assert_recorded_as(matmul_run(&call), "ScaledGemmTunableOp_Float8_e5m2_Float8_e4m3fn_BFloat16_TN,"
                                          "tn_32_48_64_ld_64_64_32_rw_1_bias_BFloat16\n");
#endif
}

/* A and B have one type; D is as C. */
static const char *trace(const char *a_address, const char *in, const char *a, const char *b, const char *out,
                         const char *d, const char *compute) {
    static char line[1024];
    snprintf(
        line, sizeof line,
        "[2026-01-02 03:04:05][cublasLt][6][Trace][cublasLtMatmul] A=%s Adesc=[type=%s %s] B=%p Bdesc=[type=%s %s] "
        "C=%p Cdesc=[type=%s %s] D=%p Ddesc=[type=%s %s] computeDesc=[%s] beta=0 outOfPlace=0 stream=0X0\n",
        a_address, in, a, B, in, b, D, out, d, D, out, d, compute);
    return line;
}

Test(keys, agree_with_cublaslt_logs) {
    matmul call = f16_layer();
    call.a = (void *)0x1004;
    assert_recorded_as(matmul_run(&call),
                       trace("0X1004", "R_16F", "rows=200 cols=300 ld=200", "rows=200 cols=100 ld=200", "R_16F",
                             "rows=300 cols=100 ld=300",
                             "computeType=COMPUTE_32F scaleType=R_32F transa=OP_T epilogue=EPILOGUE_BIAS"));

    call = matmul_create(32, 48, 64, CUDA_R_8F_E4M3, CUDA_R_16BF);
    SET(call, FAST_ACCUM, int8_t, 1);
    assert_recorded_as(matmul_run(&call),
                       trace("0X1000", "R_8F_E4M3", "rows=64 cols=32 ld=64", "rows=64 cols=48 ld=64", "R_16BF",
                             "rows=32 cols=48 ld=32", "computeType=COMPUTE_32F transa=OP_T fastAccumulationFlag=1"));

    assert_recorded_as(bf16_gemm("nn", 64, 128, 20, 24, 64, 20, 64),
                       trace("0X1000", "R_16BF", "rows=64 cols=20 ld=64 batchCount=24 stridedBatchOffset=1280",
                             "rows=20 cols=128 ld=20 batchCount=24 stridedBatchOffset=2560", "R_16BF",
                             "rows=64 cols=128 ld=64 batchCount=24 stridedBatchOffset=8192",
                             "computeType=COMPUTE_32F scaleType=R_32F smCountTarget=132"));

    assert_recorded_as(tf32_gemm(), trace("0X1000", "R_32F", "rows=5 cols=7 ld=5", "rows=7 cols=6 ld=7", "R_32F",
                                          "rows=5 cols=6 ld=5", "computeType=COMPUTE_32F_FAST_TF32 scaleType=R_32F"));
    assert_recorded_as(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_16F, &one, &zero),
                       trace("0X1000", "R_32F", "rows=5 cols=7 ld=5", "rows=7 cols=6 ld=7", "R_32F",
                             "rows=5 cols=6 ld=5", "computeType=COMPUTE_32F_FAST_16F scaleType=R_32F"));
}

#if CUBLAS_VERSION >= 130000
Test(keys, agree_on_emulated_math) {
    handle.math_mode = CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH;
    assert_recorded_as(cublasDgemm(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 1024, 2048, 4096, &(double){1}, A, 1024, B, 4096,
                                   &(double){0}, D, 1024),
                       trace("0X1000", "R_64F", "rows=1024 cols=4096 ld=1024", "rows=4096 cols=2048 ld=4096", "R_64F",
                             "rows=1024 cols=2048 ld=1024",
                             "computeType=COMPUTE_64F_EMULATED_FIXEDPOINT scaleType=R_64F"));
    cr_expect_eq(spied_problem.math, JITGEMM_MATH_SPLIT);
}

static char logged_descriptors[2048];

static void keep_descriptors(int level, const char *function, const char *message) {
    (void)level, (void)function;
    const char *start = strstr(message, "Adesc=");
    if (start) snprintf(logged_descriptors, sizeof logged_descriptors, "%s", start);
}

/* Only a GPU gets a Trace line, but cuBLASLt spells the descriptors alike when it is asked for an algorithm. */
static void assert_logged_alike(const matmul *call, const char *beta) {
    enum { API_LEVEL = 5 };
    cublasLtMatmulPreference_t preference;
    cr_assert(!cublasLtMatmulPreferenceCreate(&preference) && !cublasLtLoggerSetCallback(keep_descriptors) &&
              !cublasLtLoggerSetLevel(API_LEVEL));
    (void)cublasLtMatmulAlgoGetHeuristic(NULL, call->descriptor, call->a_layout, call->b_layout, call->c_layout,
                                         call->d_layout, preference, 1, &(cublasLtMatmulHeuristicResult_t){0},
                                         &(int){0});
    cr_assert(!cublasLtLoggerSetLevel(0) && !cublasLtMatmulPreferenceDestroy(preference));
    char line[sizeof logged_descriptors + 256];
    snprintf(line, sizeof line, "[cublasLt][6][Trace][cublasLtMatmul] A=%p B=%p C=%p D=%p beta=%s %s\n", call->a,
             call->b, call->c, call->d, beta, logged_descriptors);
    assert_recorded_as(matmul_run(call), line);
}

Test(keys, agree_with_cublaslt_logs_on_fusions) {
    matmul call = matmul_create(304, 100, 200, CUDA_R_16F, CUDA_R_16F);
    call.c = (char *)ANOTHER + 4;
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_BIAS);
    SET(call, BIAS_POINTER, void *, OTHER);
    SET(call, BIAS_DATA_TYPE, int32_t, CUDA_R_32F);
    assert_logged_alike(&call, "0");
    call.beta = &one;
    assert_logged_alike(&call, "1");
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU);
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    assert_logged_alike(&call, "?");

    call = scaled_matmul_create(128, 48, 256, CUDA_R_8F_E4M3);
    call.c = (char *)ANOTHER + 2;
    SET_LAYOUT(call.c_layout, TYPE, uint32_t, CUDA_R_16F);
    SET(call, D_SCALE_POINTER, void *, OTHER);
    assert_logged_alike(&call, "0");
    call.beta = &one;
    SET(call, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    SET(call, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
    assert_logged_alike(&call, "1");
    SET(call, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    SET(call, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    assert_logged_alike(&call, "1");
}

/* With a beta of 0, of 1, and in device memory. */
static void assert_logged_alike_with_each_beta(matmul call) {
    call.beta = &zero;
    assert_logged_alike(&call, "0");
    call.beta = &one;
    assert_logged_alike(&call, "1");
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    assert_logged_alike(&call, "?");
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_HOST);
}

static void *address(int number, int offset_bytes) {
    return (char *)ANOTHER + ((int64_t)number << 32) + offset_bytes;
}

Test(keys, agree_with_cublaslt_logs_on_aux_matrices) {
    const uint32_t epilogues[] = {CUBLASLT_EPILOGUE_GELU_AUX, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_DGELU};
    for (int index = 0; index < 4 * JG_COUNT(epilogues); ++index) {
        matmul call = matmul_create(304, 100, 200, CUDA_R_16BF, CUDA_R_16BF);
        if (index & 2) call.c = address(1, 8);
        SET(call, EPILOGUE, uint32_t, epilogues[index / 4]);
        SET(call, BIAS_POINTER, void *, OTHER);
        SET(call, EPILOGUE_AUX_POINTER, void *, ANOTHER);
        SET(call, EPILOGUE_AUX_LD, int64_t, index & 1 ? 306 : 304);
        assert_logged_alike_with_each_beta(call);
    }
}

Test(keys, agree_with_cublaslt_logs_on_amax) {
    matmul call = scaled_matmul_create(128, 48, 256, CUDA_R_8F_E4M3);
    call.c = address(1, 4);
    SET_LAYOUT(call.c_layout, TYPE, uint32_t, CUDA_R_16F);
    SET(call, AMAX_D_POINTER, void *, address(2, 0));
    assert_logged_alike_with_each_beta(call);
    SET(call, D_SCALE_POINTER, void *, address(3, 0));
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU_BIAS);
    SET(call, BIAS_POINTER, void *, address(4, 0));
    SET(call, BIAS_DATA_TYPE, int32_t, CUDA_R_16F);
    assert_logged_alike_with_each_beta(call);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
    SET(call, EPILOGUE_AUX_POINTER, void *, address(5, 0));
    SET(call, EPILOGUE_AUX_LD, int64_t, 136);
    SET(call, EPILOGUE_AUX_DATA_TYPE, int32_t, CUDA_R_16F);
    assert_logged_alike_with_each_beta(call);
    SET(call, AMAX_D_POINTER, void *, NULL);
    SET(call, EPILOGUE_AUX_DATA_TYPE, int32_t, CUDA_R_8F_E4M3);
    SET(call, EPILOGUE_AUX_SCALE_POINTER, void *, address(6, 0));
    SET(call, EPILOGUE_AUX_AMAX_POINTER, void *, address(7, 0));
    assert_logged_alike_with_each_beta(call);
}
#endif
