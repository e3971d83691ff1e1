/* TunableOp files and cuBLASLt logs. */
#include "core/validate.h"
#include "reading.h"

#include <stdlib.h>

#define TRACE "[2025-01-02 03:04:05][cublasLt][77][Trace][cublasLtMatmul] "
#define CALL_WITH_BETA(a, b, d, compute, beta)                                                                         \
    TRACE "A=0X10000 Adesc=[" a "] B=0x20000 Bdesc=[" b "] C=0X0 Cdesc=[" d "] D=0X30000 Ddesc=[" d                    \
          "] computeDesc=[" compute "] algo=[algoId=1 tile=MATMUL_TILE_64x64] beta=" beta " outOfPlace=0 stream=0X0\n"
#define CALL(a, b, d, compute) CALL_WITH_BETA(a, b, d, compute, "0")
#define SQUARE(type) "type=" type " rows=8 cols=8 ld=8"
#define HALF SQUARE("R_16F")
#define AUX "epilogueAuxPointer=0x40000 epilogueAuxLd=12"
#define SQUARE_CALL(type, compute) CALL(SQUARE(type), SQUARE(type), SQUARE(type), compute)

/* A recorded call takes none of these. */
static void set_up(void) {
    scratch_create();
    defaults = (jg_shape_defaults){
        .cells = {
            [JG_COLUMN_BATCH] = "7", [JG_COLUMN_TYPE] = "i8", [JG_COLUMN_OUT] = "i32", [JG_COLUMN_BIAS] = "column"}};
}

TestSuite(import, .init = set_up, .fini = reading_tear_down);

/* Each case is a file, and its one shape or "" for none. */
static void assert_imports(const char *const (*cases)[2], int count) {
    for (int index = 0; index < count; ++index) {
        cr_assert_eq(read_text(cases[index][0]), JITGEMM_OK, "%s\n%s", cases[index][0], error.message);
        cr_assert_eq(shapes.count, cases[index][1][0] != '\0', "%s", cases[index][0]);
        const jg_key_text found = shapes.count ? jg_key_describe(&shapes.items[0].key) : (jg_key_text){""};
        cr_assert_str_eq(found.text, cases[index][1], "%s\nwas read as %s", cases[index][0], found.text);
    }
}

Test(import, tunableop_rows_are_blas_calls) {
    static const char *const cases[][2] = {
        {"Validator,PT_VERSION,2.4.0\r\nGemmTunableOp_Half_TN,tn_32_5_64,Default,inf\r\n\r\n", "32x5x64 rcc f16>f16"},
        {"\"Validator\";\"A\";1\n\"GemmTunableOp_Half_TN\"; TN_32_5_64_LD_64_64_32 ;x\n;;\n", "32x5x64 rcc f16>f16"},
        {"GemmTunableOp_Half_NT,nt_32_5_64", "32x5x64 crc f16>f16 align 16,2,16"},
        {"GemmTunableOp_Half_NT,nt_32_5_64_ld_34_8_36", "32x5x64 crc f16>f16 align 4,16,8"},
        {"GemmAndBiasTunableOp_BFloat16_NN,nn_8_16_24_ld_8_24_8,BLAS_PARAMS: { a: 1, b: 2 }\n",
         "8x16x24 ccc bf16>bf16 bf16 row bias"},
        {"GemmStridedBatchedTunableOp_tf32_TT,tt_8_16_24_B_3_ld_24_16_8\n", "8x16x24 rrc tf32>f32 batch 3"},
        {"GemmStridedBatchedTunableOp_double_NN,nn_8_8_8_B_2\n", "8x8x8 ccc f64>f64 batch 2"},
        {"GemmTunableOp_float_NN,nn_8_8_8\nValidator,A,1\nGemmTunableOp_float_NN,nn_8_8_8_ld_16_8_8\n",
         "8x8x8 ccc f32>f32"},
        {"GemmTunableOp_c10::complex<float>_NN,nn_8_8_8\n", "8x8x8 ccc cf32>cf32"},
        {"GemmStridedBatchedTunableOp_c10::complex<double>_CN,cn_3_4_5_B_9\n", "3x4x5 rcc cf64>cf64 batch 9"},
        {"GemmTunableOp_c10::complex<float>_NT,nc_8_8_8\n", "8x8x8 crc cf32>cf32"},
        {"ScaledGemmTunableOp_Float8_e4m3fn_Float8_e5m2_Half_TN,tn_16_16_16_ld_16_16_16_rw_0_bias_None\n",
         "16x16x16 rcc e5m2xe4m3>f16 scales tensor,tensor"},
        {"ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Float8_e5m2_TN,tn_16_16_16_ld_16_16_16_rw_1_bias_Half\n",
         "16x16x16 rcc e4m3>e5m2 scales channel,channel f16 row bias"},
        {"ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_float_TN,tn_16_16_16\n",
         "16x16x16 rcc e4m3>f32 scales tensor,tensor"},
        {"ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e4m3fnuz_Half_TN,tn_16_16_16\n", ""},
    };
    assert_imports(cases, JG_COUNT(cases));
}

#define FP8_ROW(a, b, scales, rest)                                                                                    \
    "ScaledGemmTunableOp_Float8_" b "_Float8_" a "_BFloat16_TN,tn_128_48_256_ld_256_256_128_a_Float8_" a               \
    "_b_Float8_" b "_c_BFloat16_" scales "_dscale_0_" rest "\n"
#define F32_SCALES(a, b) "as_Float_bs_Float_ast_" a "_bst_" b

Test(import, tunableop_rows_have_activations_and_scales) {
    static const char *const cases[][2] = {
        {"GemmAndBiasTunableOp_Half_TN,tn_8_8_8_ld_8_8_8_act_GELU\n", "8x8x8 rcc f16>f16 f16 row bias gelu_tanh"},
        {"GemmAndBiasTunableOp_Half_TN,tn_8_8_8_ld_8_8_8_act_None,Default,1\n", "8x8x8 rcc f16>f16 f16 row bias"},
        {"GemmAndBiasTunableOp_Half_TN,tn_8_8_8_ld_8_8_8_bias_None\n", "8x8x8 rcc f16>f16"},
        {"GemmAndBiasTunableOp_Half_TN,tn_8_8_8_ld_8_8_8_act_RELU_bias_None\n", "8x8x8 rcc f16>f16 relu"},
        {FP8_ROW("e4m3fn", "e4m3fn", F32_SCALES("1", "1"), "fast_1_bias_None"),
         "128x48x256 rcc e4m3fast>bf16 scales channel,channel"},
        {FP8_ROW("e4m3fn", "e5m2", F32_SCALES("0", "0"), "fast_0_bias_BFloat16"),
         "128x48x256 rcc e4m3xe5m2>bf16 scales tensor,tensor bf16 row bias"},
        {FP8_ROW("e4m3fn", "e4m3fn", F32_SCALES("5", "4"), "fast_0_bias_None"),
         "128x48x256 rcc e4m3>bf16 scales 128x128,1x128"},
        {"GemmStridedBatchedTunableOp_Half_TN,tn_24_1_40_B_6_ld_40_40_1\n", "24x1x40 rcc f16>f16 batch 6"},
        {"GemmTunableOp_Half_NN,nn_16_8_1_ld_1_1_16\n", "16x8x1 ccc f16>f16 align 16,2,16"},
        {"0.5;Default;tn_8_8_8;GemmTunableOp_Half_TN\n", "8x8x8 rcc f16>f16"},
        {"# GemmTunableOp_Half_TN,tn_9_9_9\n7,GemmTunableOp_Half_TN,tn_8_8_8\n", "8x8x8 rcc f16>f16"},
    };
    assert_imports(cases, JG_COUNT(cases));
}

Test(import, a_call_of_a_kind_that_we_lack_is_counted_and_costs_nothing_else) {
    static const char *const cases[][2] = {
        {"ConvTunableOp_Half,1_2\n", "the operator ConvTunableOp,"},
        {"GroupedGemmTunableOp_Half_TN,tn_8_8_8\n", "the operator GroupedGemmTunableOp,"},
        {"GemmTunableOp_Char_TN,tn_8_8_8\n", "the type Char,"},
        {"GemmTunableOp_c10::complex<Half>_TN,cn_8_8_8\n", "the type c10::complex<Half>,"},
        {"ScaledGemmTunableOp_Float4_e2m1fn_x2_Float4_e2m1fn_x2_Half_TN,tn_8_8_8\n", "the type Float4_e2m1fn_x2,"},
        {"GemmTunableOp_Half_TN,tn_8_*_8_ld_8_8_8\n", "wildcard sizes,"},
        {"GemmTunableOp_Half_TN,tn_8_8_8_ld_8_8_8_sm_100\n", "the parameter sm,"},
        {"GemmAndBiasTunableOp_Half_TN,tn_8_8_8_act_TANH\n", "the activation TANH,"},
        {"ScaledGemmTunableOp_Half_Half_Half_TN,tn_8_8_8_rw_2_bias_None\n", "the parameter rw,"},
        {FP8_ROW("e4m3fn", "e4m3fn", F32_SCALES("3", "3"), "fast_0_bias_None"), "the scaling type 3,"},
        {FP8_ROW("e4m3fn", "e4m3fn", "as_Float8_e8m0fnu_bs_Float8_e8m0fnu_ast_3_bst_3", "fast_0_bias_None"),
         "scales of the type Float8_e8m0fnu,"},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_DRELU " AUX), "the epilogue EPILOGUE_DRELU,"},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_GELU_AUX"), "an aux matrix without a leading dimension,"},
        {CALL_WITH_BETA(HALF, HALF, HALF, "epilogue=EPILOGUE_GELU_AUX " AUX, "2"), "an aux matrix or amax, and a beta"},
        {SQUARE_CALL("R_16F", "amaxDPointer=0x40"), "an amax for a D that is not fp8,"},
        {SQUARE_CALL("R_16F", "fillMode=MODE_UPPER"), "the fill mode MODE_UPPER,"},
        {CALL("type=R_16F rows=0 cols=0 ld=0", HALF, HALF, ""), "a grouped layout"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        char text[2048], warning[96];
        snprintf(text, sizeof text, "%sGemmTunableOp_Half_NN,nn_8_8_8\n%s", cases[index][0], cases[index][0]);
        assert_imports((const char *const[][2]){{text, "8x8x8 ccc f16>f16"}}, 1);
        snprintf(warning, sizeof warning, ":1: skipping 2 calls with %s", cases[index][1]);
        assert_contains(warnings, warning);
    }
}

#define BY_POINTERS HALF " batchCount=3 batchMode=POINTER_ARRAY"

Test(import, trace_lines_are_calls) {
    static const char *const cases[][2] = {
        {"loading\n" SQUARE_CALL("R_16F", "") "[cublasLt][77][Api][cublasLtMatmul] A=0X1\nloss, 3\n" SQUARE_CALL(
             "R_16F", "new=[a=[1]] aScalePointer=0x0"),
         "8x8x8 ccc f16>f16"},
        {"50% [cublasLt][7][Trace][cublasLtHSHMatmul] A=0X12 Adesc=[" HALF "] B=0X14 Bdesc=[" HALF
         "] D=0X18 Ddesc=[" HALF "] computeDesc=[]",
         "8x8x8 ccc f16>f16 align 2,4,8"},
        {CALL("type=R_8I rows=32 cols=8 ld=32", "type=R_8I rows=32 cols=5 ld=36", "type=R_32I rows=8 cols=5 ld=8",
              "transa=OP_T"),
         "8x5x32 rcc i8>i32 align 16,4,16"},
        {CALL(HALF " order=ORDER_ROW", HALF " order=ORDER_ROW", HALF " order=ORDER_ROW", "transb=OP_T"),
         "8x8x8 rcr f16>f16"},
        {CALL(HALF " batchCount=3", HALF " batchCount=3 stridedBatchOffset=66",
              HALF " batchCount=3 stridedBatchOffset=64", ""),
         "8x8x8 ccc f16>f16 batch 3 align 16,4,16"},
        {SQUARE_CALL("R_16BF", "epilogue=EPILOGUE_BIAS biasPointer=0x2"), "8x8x8 ccc bf16>bf16 bf16 row bias"},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_BIAS biasDataType=R_32F"), "8x8x8 ccc f16>f16 f32 row bias"},
        {SQUARE_CALL("R_32F", "computeType=COMPUTE_32F_FAST_TF32"), "8x8x8 ccc tf32>f32"},
        {SQUARE_CALL("R_16F", "computeType=COMPUTE_32F_FAST_TF32"), "8x8x8 ccc f16>f16"},
        {SQUARE_CALL("R_32F", "computeType=COMPUTE_32F_FAST_16BF"), "8x8x8 ccc tf32>f32"},
        {SQUARE_CALL("R_32F", "computeType=COMPUTE_32F_EMULATED_16BFX9"), "8x8x8 ccc f32>f32"},
        {SQUARE_CALL("C_32F", "computeType=COMPUTE_32F_EMULATED_16BFX9"), ""},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_BIAS biasBatchStride=8 biasDataType=0"),
         "8x8x8 ccc f16>f16 f32 row bias"},
        {SQUARE_CALL("C_32F", "transa=OP_C"), "8x8x8 rcc cf32>cf32"},
        {SQUARE_CALL("C_32F", "computeType=COMPUTE_32F_FAST_TF32"), ""},
        {SQUARE_CALL("C_16F", ""), ""},
        {CALL(BY_POINTERS, BY_POINTERS, BY_POINTERS, ""), "8x8x8 ccc f16>f16 batch 3 by pointers"},
        {CALL(HALF " batchCount=3", BY_POINTERS, BY_POINTERS, ""), ""},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_GELU_BIAS"), "8x8x8 ccc f16>f16 f16 row bias gelu_tanh"},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_RELU pointerMode=MODE_DEVICE"),
         "8x8x8 ccc f16>f16 relu device factors"},
        {SQUARE_CALL("R_16F", "pointerMode=ALPHA_DEVICE_VECTOR_BETA_ZERO"), ""},
        {CALL_WITH_BETA(HALF, HALF, HALF, "transc=OP_T", "1"), ""},
        {CALL_WITH_BETA(HALF, HALF, HALF, "", "-0.5"), "8x8x8 ccc f16>f16 addend"},
        {CALL_WITH_BETA(HALF, HALF, HALF, "pointerMode=MODE_DEVICE", "?"), "8x8x8 ccc f16>f16 addend device factors"},
        {SQUARE_CALL("R_16F", "epilogue=EPILOGUE_DGELU " AUX),
         "8x8x8 ccc f16>f16 {acc * dgelu_tanh(x0:matrix:f16)} align 16,16,8"},
        {CALL(SQUARE("R_8F_E4M3"), SQUARE("R_8F_E5M2"), HALF, "fastAccumulationFlag=1"),
         "8x8x8 ccc e4m3xe5m2fast>f16 align 8,8,16"},
        {SQUARE_CALL("R_8F_E4M3", "aScalePointer=0x40 dScalePointer=0x44"),
         "8x8x8 ccc e4m3>e4m3 scales tensor,none align 8,8,8"},
        {SQUARE_CALL("R_8F_E4M3", "aScalePointer=0x40 aScaleMode=VEC32_UE8M0"), ""},
        {SQUARE_CALL("R_8F_E4M3", "cScalePointer=0x40"), ""},
        {SQUARE_CALL("R_8F_E4M3", "dOutScalePointer=0x40"), ""},
        {CALL(HALF " order=ORDER_COL32", HALF, HALF, ""), ""},
        {CALL(HALF " stridedBatchOffset=-64", HALF, HALF, ""), ""},
    };
    assert_imports(cases, JG_COUNT(cases));
}

Test(import, a_linear_layer_has_the_key_of_its_row_major_call) {
    jitgemm_problem layer = JITGEMM_PROBLEM_INIT;
    layer.m = 5;
    layer.n = 12;
    layer.k = 24;
    layer.a = (jitgemm_input){.data = (void *)0x20000, .type = JITGEMM_F16, .order = JITGEMM_ROW_MAJOR, .ld = 26};
    layer.b = (jitgemm_input){.data = (void *)0x10000, .type = JITGEMM_F16, .order = JITGEMM_COL_MAJOR};
    layer.d.data = (void *)0x30000;
    layer.d.type = JITGEMM_F16;
    layer.d.order = JITGEMM_ROW_MAJOR;
    layer.bias = (jitgemm_vector){(void *)0x40000, JITGEMM_F16, JITGEMM_PER_COLUMN, 0};
    jg_problem problem;
    cr_assert_eq(jg_validate_problem(&layer, &problem, &error), JITGEMM_OK, "%s", error.message);

    const char *const files[] = {"GemmAndBiasTunableOp_Half_TN,tn_12_5_24_ld_24_26_12\n",
                                 CALL("type=R_16F rows=24 cols=12 ld=24", "type=R_16F rows=24 cols=5 ld=26",
                                      "type=R_16F rows=12 cols=5 ld=12", "transa=OP_T epilogue=EPILOGUE_BIAS")};
    for (int index = 0; index < JG_COUNT(files); ++index) {
        cr_assert_eq(read_text(files[index]), JITGEMM_OK, "%s", error.message);
        const jg_key key = jg_key_canonical(&shapes.items[0].key);
        cr_assert_arr_eq(&key, &problem.key, sizeof key);
    }
}

Test(import, a_bad_call_is_refused_with_its_line_and_cause) {
    static const char *const cases[][2] = {
        {"Validator,PT_VERSION,2.4.0\n", ":1: this TunableOp file records no GEMM"},
        {"GemmTunableOp_Half,taN_m8_n8_k8_bias0_dev0\n", ":1: the second field"},
        {"GemmTunableOp_Half_TN\n", ":1: the second field"},
        {"GemmTunableOp_Half_TN,tn_8_8_8_ld_8_8\n", ":1: the second field"},
        {"GemmStridedBatchedTunableOp_Half_TN,tn_8_8_8\n", "tn_M_N_K_B_BATCH"},
        {"GemmTunableOp_Half_TN,nn_8_8_8\n", "does not end in the transposes"},
        {"ScaledGemmTunableOp_Float8_e4m3fn_TN,tn_8_8_8\n", "must name three types"},
        {"GemmTunableOp_Half_TN,tn_8_x_8\n", ":1: n is \"x\""},
        {"GemmTunableOp_Half_TN,tn_8_8_8_ld_4_8_8\n", ":1: lda is \"4\""},
        {"start\n[2025-01-02 03:04:05][HIPBLASLT][7][Trace][rocblaslt_matmul] A=0x10\n", ":2: this is a hipBLASLt log"},
        {"[cublasLt][77][Api][cublasLtCreate] lightHandle=0X1\n", "CUBLASLT_LOG_LEVEL=2"},
        {SQUARE_CALL("R_16F", "") TRACE "A=0X10 Adesc=[type=R_1", ":2: the line is cut short in Adesc"},
        {TRACE "A=0X10\n", ":1: the call has no computeDesc"},
        {CALL(HALF, "type=R_16F rows=8 ld=8", HALF, ""), ":1: Bdesc has no cols"},
        {CALL(HALF, "type=R_16F rows=4 cols=8 ld=8", HALF, ""), "do not fit: 8x8 times 4x8 into 8x8"},
        {CALL(HALF, HALF, "type=R_16F rows=8 cols=8 ld=4", ""), ":1: ldd is \"4\""},
        {CALL(HALF " stridedBatchOffset=z", HALF, HALF, ""), "stridedBatchOffset is \"z\""},
        {SQUARE_CALL("half", ""), "\"half\" is not one of CUDA's types"},
        {SQUARE_CALL("R_16F", "transb=T"), "transb is \"T\""},
    };
    assert_refuses(cases, JG_COUNT(cases));
}

Test(import, a_damaged_file_is_read_or_refused_with_a_place) {
    static const char *const originals[] = {
        "Validator,A,1\nGemmStridedBatchedTunableOp_Half_TN,tn_8_8_8_B_2_ld_8_8_8,Default,1\n",
        SQUARE_CALL("R_16F", "transa=OP_T epilogue=EPILOGUE_BIAS biasDataType=R_32F"),
    };
    const char damage[] = "[]=_, \n-x09";
    unsigned seed = 1;
    for (int round = 0; round < 2000; ++round) {
        char text[1024];
        const int length = snprintf(text, sizeof text, "%s", originals[round % 2]);
        for (int edit = 0; edit < 2; ++edit) text[rand_r(&seed) % length] = damage[rand_r(&seed) % sizeof damage];
        const jitgemm_status status = read_text(text);
        cr_assert(status == JITGEMM_OK || (status == JITGEMM_INVALID_ARGUMENT && strstr(error.message, "list.csv:")));
    }
}
