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

Test(lt, serves_activations_and_a_batch_of_biases) {
    const matmul call = linear_with_bias();
    const jitgemm_problem *p = &spied_problem;
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU);
    cr_assert(matmul_run(&call) == SERVED && p->activation == JITGEMM_RELU && !p->bias.type);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_GELU_BIAS);
    SET(call, BIAS_BATCH_STRIDE, int64_t, 8);
    set_batch(&call, 2);
    cr_assert(matmul_run(&call) == SERVED && p->activation == JITGEMM_GELU_TANH);
    cr_assert(p->bias.data == OTHER && p->bias.batch_stride == 8);
}

Test(lt, c_counts_only_with_a_beta) {
    matmul call = linear();
    const jitgemm_input *c = &spied_problem.c;
    call.c = OTHER;
    SET_LAYOUT(call.c_layout, TYPE, uint32_t, CUDA_R_32F);
    SET_LAYOUT(call.c_layout, LD, int64_t, 8);
    cr_assert(matmul_run(&call) == SERVED && !c->data && !c->type);
    call.beta = &one;
    cr_assert(matmul_run(&call) == SERVED && spied_problem.beta == 1);
    cr_assert(c->data == OTHER && c->type == JITGEMM_F32 && c->order == JITGEMM_COL_MAJOR && c->ld == 8);

    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    call.alpha = call.beta = ANOTHER;
    cr_assert(matmul_run(&call) == SERVED && spied_problem.device_beta == ANOTHER && c->data == OTHER);

    call = matmul_create(8, 8, 8, CUDA_R_16F, CUDA_R_16F);
    call.beta = &one;
    SET(call, TRANSC, int32_t, CUBLAS_OP_T);
    assert_passed_on(matmul_run(&call), "a transposed C");
}

Test(lt, a_failed_launch_is_redone_unless_it_may_have_overwritten_c) {
    matmul call = linear();
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    spy.gemm_status = JITGEMM_DEVICE_ERROR;
    cr_assert_eq(matmul_run(&call), CUBLAS_STATUS_EXECUTION_FAILED);
    call.c = OTHER;
    cr_assert_eq(matmul_run(&call), PASSED_ON);
}

Test(lt, serves_the_scales_of_tensors) {
    const matmul call = scaled_matmul_create(32, 32, 32, CUDA_R_8F_E4M3);
    const jitgemm_problem *p = &spied_problem;
    SET(call, D_SCALE_POINTER, const void *, &one);
    set_batch(&call, 2);
    cr_assert(matmul_run(&call) == SERVED && p->d_scale == &one && p->d.type == JITGEMM_E4M3);
    cr_assert(p->a_scales.data == OTHER && p->a_scales.scaling == JITGEMM_SCALE_TENSOR && !p->a_scales.batch_stride);
    cr_assert(p->b_scales.data == ANOTHER && p->b_scales.scaling == JITGEMM_SCALE_TENSOR);
    SET(call, A_SCALE_POINTER, void *, NULL);
    cr_assert(matmul_run(&call) == SERVED && !p->a_scales.scaling && p->b_scales.scaling);
    SET_LAYOUT(call.d_layout, TYPE, uint32_t, CUDA_R_16BF);
    assert_passed_on(matmul_run(&call), "a scale for a D that is not fp8");
}

#if CUBLAS_VERSION >= 130000
static matmul scaled_by(int m, int32_t a_mode, int32_t b_mode) {
    const matmul call = scaled_matmul_create(m, 24, 640, CUDA_R_16BF);
    SET(call, A_SCALE_MODE, int32_t, a_mode);
    SET(call, B_SCALE_MODE, int32_t, b_mode);
    return call;
}

#define MODE(name) CUBLASLT_MATMUL_MATRIX_SCALE_##name

Test(lt, serves_the_scales_of_channels_and_blocks) {
    const jitgemm_scales *a = &spied_problem.a_scales, *b = &spied_problem.b_scales;
    matmul call = scaled_by(300, MODE(OUTER_VEC_32F), MODE(OUTER_VEC_32F));
    cr_assert(matmul_run(&call) == SERVED && a->scaling == JITGEMM_SCALE_CHANNEL && b->scaling == a->scaling);
    call = scaled_by(300, MODE(BLK128x128_32F), MODE(VEC128_32F));
    cr_assert_eq(matmul_run(&call), SERVED);
    cr_assert(a->scaling == JITGEMM_SCALE_128X128 && a->order == JITGEMM_ROW_MAJOR && a->ld == 8);
    cr_assert(b->scaling == JITGEMM_SCALE_1X128 && b->order == JITGEMM_ROW_MAJOR && b->ld == 24);
    call = scaled_by(300, MODE(VEC128_32F), MODE(BLK128x128_32F));
    cr_assert_eq(matmul_run(&call), SERVED);
    cr_assert(a->scaling == JITGEMM_SCALE_1X128 && a->order == JITGEMM_COL_MAJOR && a->ld == 300);
    cr_assert(b->scaling == JITGEMM_SCALE_128X128 && b->order == JITGEMM_COL_MAJOR && b->ld == 8);
}

Test(lt, scales_that_are_not_understood_are_passed_on) {
    matmul call = scaled_by(300, MODE(VEC32_UE8M0), MODE(VEC32_UE8M0));
    assert_passed_on(matmul_run(&call), "an unknown scale mode");
    call = scaled_by(301, MODE(VEC128_32F), MODE(VEC128_32F));
    assert_passed_on(matmul_run(&call), "scales of blocks in an unknown layout");
    call = scaled_by(300, MODE(OUTER_VEC_32F), MODE(OUTER_VEC_32F));
    set_batch(&call, 2);
    assert_passed_on(matmul_run(&call), "a batch with scales of channels or blocks");
    SET(call, B_SCALE_POINTER, void *, NULL);
    assert_passed_on(matmul_run(&call), "a scale mode without scales");
    SET(call, D_OUT_SCALE_POINTER, void *, OTHER);
    assert_passed_on(matmul_run(&call), "scales for parts of D");
}
#endif

#define REFUSES_IN(served_call, change, reason)                                                                        \
    do {                                                                                                               \
        matmul call = served_call;                                                                                     \
        cr_assert_eq(matmul_run(&call), SERVED);                                                                       \
        change;                                                                                                        \
        assert_passed_on(matmul_run(&call), reason);                                                                   \
    } while (0)

static matmul batch_with_bias(void) {
    const matmul call = linear_with_bias();
    set_batch(&call, 2);
    return call;
}

#define REFUSES(change, reason) REFUSES_IN(batch_with_bias(), change, reason)

Test(lt, what_is_not_understood_is_passed_on) {
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU_AUX_BIAS), "ReLU's bit mask");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_DRELU), "ReLU's bit mask");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BGRADA), "a bias gradient");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_DGELU_BGRAD), "a bias gradient");
    REFUSES(SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_DGELU | CUBLASLT_EPILOGUE_BIAS), "an unknown epilogue");
    REFUSES(SET(call, A_SCALE_POINTER, void *, OTHER), "scales for inputs other than fp8");
    REFUSES(SET(call, B_SCALE_POINTER, void *, OTHER), "scales for inputs other than fp8");
    REFUSES(SET(call, C_SCALE_POINTER, void *, OTHER), "a scale for C");
    REFUSES(SET(call, D_SCALE_POINTER, void *, OTHER), "scales for inputs other than fp8");
    REFUSES(SET(call, AMAX_D_POINTER, void *, OTHER), "an amax for a D that is not fp8");
    REFUSES(SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO), "a vector of");
    REFUSES(SET(call, FILL_MODE, int32_t, CUBLAS_FILL_MODE_LOWER), "a triangular fill mode");
    REFUSES(SET(call, SM_COUNT_TARGET, int32_t, 100), "a target number of SMs");
    REFUSES(SET(call, SCALE_TYPE, int32_t, CUDA_R_64F), "f64 scalars for a narrower result");
    REFUSES(SET(call, SCALE_TYPE, int32_t, CUDA_C_16F), "an unknown scale type");
    REFUSES(SET(call, SCALE_TYPE, int32_t, CUDA_C_32F), "complex scalars of another type than D");
    REFUSES(SET(call, TRANSB, int32_t, CUBLAS_OP_T), "layouts whose sizes differ");
    REFUSES(SET_LAYOUT(call.a_layout, BATCH_COUNT, int32_t, 1), "layouts whose sizes differ");
    REFUSES(SET_LAYOUT(call.a_layout, ORDER, int32_t, CUBLASLT_ORDER_COL32), "a tiled order");
    REFUSES(SET_LAYOUT(call.d_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW), "a bias for a D that is not column-major");
    REFUSES(call.c_layout = NULL, "a null handle or descriptor");
#if CUBLAS_VERSION >= 130000
    REFUSES(SET_LAYOUT(call.b_layout, BATCH_MODE, uint32_t, CUBLASLT_BATCH_MODE_POINTER_ARRAY), "arrays of pointers");
#endif
}

static matmul with_aux(matmul call, cublasLtEpilogue_t epilogue) {
    SET(call, EPILOGUE, uint32_t, epilogue);
    SET(call, EPILOGUE_AUX_POINTER, void *, ANOTHER);
    SET(call, EPILOGUE_AUX_LD, int64_t, 40);
    return call;
}

static matmul gelu_layer(void) {
    return with_aux(linear_with_bias(), CUBLASLT_EPILOGUE_GELU_AUX_BIAS);
}

static matmul fp8_gelu_layer(void) {
    const matmul call = with_aux(scaled_matmul_create(32, 32, 32, CUDA_R_8F_E4M3), CUBLASLT_EPILOGUE_GELU_AUX);
    SET(call, EPILOGUE_AUX_DATA_TYPE, int32_t, CUDA_R_8F_E4M3);
    SET(call, EPILOGUE_AUX_AMAX_POINTER, void *, OTHER);
    return call;
}

static jitgemm_operand spied_operand(const char *name) {
    for (int index = 0; index < spied_problem.operand_count; ++index)
        if (strcmp(spied_problem.operands[index].name, name) == 0) return spied_problem.operands[index];
    return (jitgemm_operand){0};
}

Test(lt, an_aux_matrix_moves_the_whole_epilogue_into_a_program) {
    matmul call = gelu_layer();
    const jitgemm_problem *p = &spied_problem;
    set_batch(&call, 2);
    SET(call, BIAS_BATCH_STRIDE, int64_t, 8);
    SET(call, EPILOGUE_AUX_BATCH_STRIDE, int64_t, 400);
    call.alpha = &(float){3};
    call.beta = &one;
    cr_assert(matmul_run(&call) == SERVED && p->epilogue && p->operand_count == 3 && p->alpha == 3);
    cr_assert(p->beta == 0 && !p->c.type && !p->bias.type && !p->activation);
    const jitgemm_operand aux = spied_operand("aux"), bias = spied_operand("bias"), c = spied_operand("c");
    cr_assert(aux.data == ANOTHER && aux.type == JITGEMM_BF16 && aux.ld == 40 && aux.batch_stride == 400);
    cr_assert(bias.data == OTHER && bias.extent == JITGEMM_EXTENT_ROW && bias.batch_stride == 8);
    cr_assert(c.data == D && c.extent == JITGEMM_EXTENT_MATRIX && c.ld == 5 && c.batch_stride == 300);

    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    cr_assert(matmul_run(&call) == SERVED && p->device_alpha == call.alpha && !p->device_beta);
    cr_assert(spied_operand("beta").data == &one && spied_operand("beta").type == JITGEMM_F32);
}

Test(lt, each_program_is_parsed_once) {
    const matmul forward = gelu_layer(), backward = with_aux(linear(), CUBLASLT_EPILOGUE_DGELU);
    for (int round = 0; round < 3; ++round) {
        cr_assert(matmul_run(&forward) == SERVED && strstr((const char *)spied_problem.epilogue, "store("));
        cr_assert(matmul_run(&backward) == SERVED && strstr((const char *)spied_problem.epilogue, "dgelu_tanh("));
        SET(forward, BIAS_DATA_TYPE, int32_t, CUDA_R_32F);
    }
    cr_assert_eq(spy.parses, 2);
}

Test(lt, a_failed_launch_of_a_program_is_redone_unless_it_may_have_overwritten_an_input) {
    matmul forward = gelu_layer(), backward = with_aux(linear(), CUBLASLT_EPILOGUE_DGELU);
    spy.gemm_status = JITGEMM_DEVICE_ERROR;
    cr_assert(matmul_run(&forward) == PASSED_ON && matmul_run(&backward) == PASSED_ON);
    forward.beta = &one;
    cr_assert_eq(matmul_run(&forward), CUBLAS_STATUS_EXECUTION_FAILED);
    forward.c = backward.d = ANOTHER;
    cr_assert_eq(matmul_run(&forward), CUBLAS_STATUS_EXECUTION_FAILED);
    cr_assert_eq(matmul_run(&backward), CUBLAS_STATUS_EXECUTION_FAILED);
}

Test(lt, what_no_program_expresses_exactly_is_passed_on) {
    REFUSES_IN(gelu_layer(), call.beta = &(float){2}, "an aux matrix or amax, and a beta other than 0 or 1");
    REFUSES_IN(gelu_layer(), SET(call, EPILOGUE_AUX_LD, int64_t, 0), "a leading dimension below 1");
    REFUSES_IN(gelu_layer(), SET(call, EPILOGUE_AUX_DATA_TYPE, int32_t, CUDA_C_16F), "an unknown type");
    REFUSES_IN(gelu_layer(), SET(call, EPILOGUE_AUX_SCALE_POINTER, void *, OTHER), "a scale or amax for an aux matrix");
    REFUSES_IN(gelu_layer(), call.beta = &one;
               SET_LAYOUT(call.c_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW), "a C in another order than D");
    REFUSES_IN(fp8_gelu_layer(), SET_LAYOUT(call.d_layout, ORDER, int32_t, CUBLASLT_ORDER_ROW),
               "an aux matrix for a D that is not column-major");
    REFUSES_IN(fp8_gelu_layer(), SET(call, EPILOGUE_AUX_DATA_TYPE, int32_t, -1), "an aux matrix of unknown type");
    REFUSES_IN(fp8_gelu_layer(), SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_DGELU), "DGELU of an fp8 matrix");
    REFUSES_IN(fp8_gelu_layer(), SET(call, AMAX_D_POINTER, void *, A), "an amax for both D and the aux matrix");
    REFUSES_IN(fp8_gelu_layer(), set_batch(&call, 2), "an amax for a batch");
#if CUBLAS_VERSION >= 130000
    REFUSES_IN(fp8_gelu_layer(), SET(call, EPILOGUE_AUX_SCALE_MODE, int32_t, MODE(VEC32_UE8M0)),
               "scales for parts of the aux matrix");
#endif
}

Test(lt, is_forwarded_unchanged) {
    matmul call = linear();
    call.c = NULL;
    call.workspace = OTHER;
    call.workspace_bytes = 1 << 20;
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
                           call.workspace,
                           (void *)call.workspace_bytes,
                           handle.stream};
    for (int index = 0; index < 16; ++index)
        cr_assert_eq(mock_last_call()->arguments[index], (uint32_t)(uintptr_t)given[index], "argument %d", index);
}
