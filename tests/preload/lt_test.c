/* What cublasLtMatmul asks of jitgemm, and what it leaves to cuBLASLt. The descriptors are the real library's. */
#include "calls.h"
#include "preload/abi.h"
#include "spy.h"

#include <assert.h>

#if CUBLAS_VERSION >= 130000 /* older headers lack some */
#define SAME_AS_CUBLAS(name, value) static_assert((int)(name) == (value), #name);
JG_CUBLAS_CONSTANTS(SAME_AS_CUBLAS)
#endif

TestSuite(lt, .init = scratch_create, .fini = scratch_remove);

static matmul linear(void) {
    return matmul_create(5, 6, 7, CUDA_R_16BF, CUDA_R_16BF);
}

static matmul linear_with_bias(void) {
    const matmul call = linear();
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(call, BIAS_POINTER, void *, OTHER);
    return call;
}

static void set_batch(const matmul *call, int32_t count) {
    const cublasLtMatrixLayout_t layouts[] = {call->a_layout, call->b_layout, call->c_layout, call->d_layout};
    const int64_t strides[] = {0, 200, 300, 300};
    for (int index = 0; index < 4; ++index) {
        SET_LAYOUT(layouts[index], BATCH_COUNT, int32_t, count);
        SET_LAYOUT(layouts[index], STRIDED_BATCH_OFFSET, int64_t, strides[index]);
    }
}

Test(lt, serves_a_linear_layer) {
    const matmul call = linear_with_bias();
    const jitgemm_problem *p = &spied_problem;
    handle.stream = (void *)2;
    cr_assert_eq(matmul_run(&call), SERVED);
    cr_assert(p->m == 5 && p->n == 6 && p->k == 7 && p->batch == 1 && p->alpha == 1 && p->beta == 0);
    cr_assert(p->a.data == A && p->a.type == JITGEMM_BF16 && p->a.order == JITGEMM_ROW_MAJOR && p->a.ld == 7);
    cr_assert(p->b.data == B && p->b.type == JITGEMM_BF16 && p->b.order == JITGEMM_COL_MAJOR && p->b.ld == 7);
    cr_assert(p->d.data == D && p->d.type == JITGEMM_BF16 && p->d.order == JITGEMM_COL_MAJOR && p->d.ld == 5);
    cr_assert(p->bias.data == OTHER && p->bias.type == JITGEMM_BF16 && p->bias.axis == JITGEMM_PER_ROW);
    cr_assert(spied_stream == handle.stream && !p->workspace);

    SET(call, BIAS_DATA_TYPE, int32_t, CUDA_R_32F);
    cr_assert(matmul_run(&call) == SERVED && p->bias.type == JITGEMM_F32);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_DEFAULT);
    cr_assert(matmul_run(&call) == SERVED && !p->bias.type && !p->bias.data);
}

Test(lt, serves_row_orders_and_batches) {
    const matmul call = linear();
    const jitgemm_problem *p = &spied_problem;
    SET_LAYOUT(call.a_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW);
    SET_LAYOUT(call.b_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW);
    SET_LAYOUT(call.d_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW);
    SET_LAYOUT(call.d_layout, LD, int64_t, 11);
    set_batch(&call, 3);
    cr_assert(matmul_run(&call) == SERVED && p->m == 5 && p->n == 6 && p->k == 7 && p->batch == 3 && p->d.ld == 11);
    cr_assert(p->a.order == JITGEMM_COL_MAJOR && p->b.order == JITGEMM_ROW_MAJOR && p->d.order == JITGEMM_ROW_MAJOR);
    cr_assert(p->a.batch_stride == JITGEMM_BROADCAST && p->b.batch_stride == 200 && p->d.batch_stride == 300);
}

Test(lt, serves_integers_and_fp8) {
    matmul call = matmul_create(32, 32, 32, CUDA_R_8I, CUDA_R_32I);
    SET(call, COMPUTE_TYPE, int32_t, CUBLAS_COMPUTE_32I);
    SET(call, SCALE_TYPE, int32_t, CUDA_R_32I);
    call.alpha = &(int32_t){3};
    cr_assert(matmul_run(&call) == SERVED && spied_problem.alpha == 3 && spied_problem.d.type == JITGEMM_I32);

    call = matmul_create(32, 32, 32, CUDA_R_8F_E4M3, CUDA_R_32F);
    SET_LAYOUT(call.b_layout, TYPE, uint32_t, CUDA_R_8F_E5M2);
    cr_assert(matmul_run(&call) == SERVED && !spied_problem.math && spied_problem.b.type == JITGEMM_E5M2);
    SET(call, FAST_ACCUM, int8_t, 1);
    cr_assert(matmul_run(&call) == SERVED && spied_problem.math == JITGEMM_MATH_FAST);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS); /* which is not f32 here */
    assert_passed_on(matmul_run(&call), "a bias of unknown type");
}

Test(lt, c_counts_only_with_a_beta) {
    matmul call = linear();
    call.c = NULL;
    cr_assert_eq(matmul_run(&call), SERVED);
    call.beta = &one;
    call.c = OTHER;
    assert_passed_on(matmul_run(&call), "a C that is not D");
    call.c = D;
    cr_assert(matmul_run(&call) == SERVED && spied_problem.beta == 1);
    SET_LAYOUT(call.c_layout, LD, int64_t, 8);
    assert_passed_on(matmul_run(&call), "a C that is not D");
}

#define REFUSES(change, reason)                                                                                        \
    do {                                                                                                               \
        matmul call = linear_with_bias();                                                                              \
        set_batch(&call, 2);                                                                                           \
        cr_assert_eq(matmul_run(&call), SERVED);                                                                       \
        change;                                                                                                        \
        assert_passed_on(matmul_run(&call), reason);                                                                   \
    } while (0)

Test(lt, what_is_not_understood_is_passed_on) {
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU), "an activation");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_BIAS), "an activation");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_AUX_BIAS), "an auxiliary or gradient epilogue");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BGRADA), "an auxiliary or gradient epilogue");
    REFUSES(SET(call, A_SCALE_POINTER, void *, OTHER), "scale factors");
    REFUSES(SET(call, B_SCALE_POINTER, void *, OTHER), "scale factors");
    REFUSES(SET(call, C_SCALE_POINTER, void *, OTHER), "scale factors");
    REFUSES(SET(call, D_SCALE_POINTER, void *, OTHER), "scale factors");
    REFUSES(SET(call, AMAX_D_POINTER, void *, OTHER), "the largest magnitude in D");
    REFUSES(SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE), "alpha or beta in device memory");
    REFUSES(SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO), "alpha or beta in");
    REFUSES(SET(call, FILL_MODE, int32_t, CUBLAS_FILL_MODE_LOWER), "a triangular fill mode");
    REFUSES(SET(call, SM_COUNT_TARGET, int32_t, 100), "a target number of SMs");
    REFUSES(SET(call, SCALE_TYPE, int32_t, CUDA_R_64F), "f64 scalars for a narrower result");
    REFUSES(SET(call, SCALE_TYPE, int32_t, CUDA_C_32F), "an unknown scale type");
    REFUSES(SET(call, BIAS_BATCH_STRIDE, int64_t, 5), "a batch of biases");
    REFUSES(SET(call, TRANSB, int32_t, CUBLAS_OP_T), "layouts whose sizes differ");
    REFUSES(SET_LAYOUT(call.a_layout, BATCH_COUNT, int32_t, 1), "layouts whose sizes differ");
    REFUSES(SET_LAYOUT(call.a_layout, ORDER, int32_t, CUBLASLT_ORDER_COL32), "a tiled order");
    REFUSES(SET_LAYOUT(call.d_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW), "a bias for a D that is not column-major");
    REFUSES(call.c_layout = NULL, "a null handle or descriptor");
#if CUBLAS_VERSION >= 130000
    REFUSES(SET_LAYOUT(call.b_layout, BATCH_MODE, uint32_t, CUBLASLT_BATCH_MODE_POINTER_ARRAY), "arrays of pointers");
#endif
}

Test(lt, is_forwarded_unchanged) {
    matmul call = linear();
    call.c = NULL;
    handle.stream = (void *)2;
    spy.gemm_status = JITGEMM_NOT_TUNED;
    cr_assert_eq(matmul_run(&call), PASSED_ON);
    const void *given[] = {&handle,
                           call.descriptor,
                           &one,
                           A,
                           call.a_layout,
                           B,
                           call.b_layout,
                           &zero,
                           NULL,
                           call.c_layout,
                           D,
                           call.d_layout,
                           NULL,
                           OTHER,
                           (void *)1024,
                           handle.stream};
    for (int index = 0; index < 16; ++index)
        cr_assert_eq(mock_last_call()->arguments[index], (uint32_t)(uintptr_t)given[index], "argument %d", index);
}
