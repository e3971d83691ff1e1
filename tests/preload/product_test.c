/* From a call of cuBLAS to its result, through the real library on the simulator. */
#include "calls.h"
#include "support/product.h"

#include <stdio.h>

static void open_scratch(void) {
    scratch_create();
    setenv("JITGEMM_DB", scratch_path("tuning.db"), 1);
}

TestSuite(product, .init = open_scratch, .fini = scratch_remove);

Test(product, a_recorded_program_runs_from_its_tuned_database) {
    setenv("RECORD", scratch_write_text("untuned.csv", "GemmAndBiasTunableOp_BFloat16_TN,tn_40_24_32_ld_32_32_40\n"),
           1);
    cr_assert_eq(system("./jitgemm tune \"$RECORD\" --effort quick --budget-ms 1"), 0);
    setenv("JITGEMM_TUNE", "strict", 1);
    setenv("JITGEMM_NVRTC", "/absent", 1);
    cr_assert_null(device_open());
    handle.stream = device.stream;

    product_plan plan = product_plan_of(40, 24, 32, "rcc", JITGEMM_BF16, JITGEMM_BF16);
    plan.bias = (matrix_layout){.type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    plan.bias_axis = JITGEMM_PER_ROW;
    plan.beta = 1;
    product operands = product_create(&plan);
    matmul call = matmul_create(40, 24, 32, CUDA_R_16BF, CUDA_R_16BF);
    call.a = operands.problem.a.data;
    call.b = operands.problem.b.data;
    call.c = call.d = operands.problem.d.data;
    call.beta = &one;
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
    SET(call, BIAS_POINTER, const void *, operands.problem.bias.data);
    cr_assert_eq(matmul_run(&call), SERVED);
    cr_assert(product_is_right(&operands, device.stream));

    cr_assert_eq(sgemm(&zero), PASSED_ON, "strict mode leaves other shapes to cuBLAS");
    product_destroy(&operands);
    device_close();
}

Test(product, a_repeated_matrix_and_padded_strides_give_the_right_batch) {
    setenv("JITGEMM_TUNE", "never", 1);
    cr_assert_null(device_open());
    handle.stream = device.stream;
    product_plan plan = product_plan_of(9, 11, 13, "crc", JITGEMM_F32, JITGEMM_F32);
    plan.batch = 3;
    plan.alpha = 2;
    plan.a.ld = 10;
    plan.a.batch_stride = JITGEMM_BROADCAST;
    plan.b.batch_stride = 150;
    product operands = product_create(&plan);
    const jitgemm_problem *p = &operands.problem;
    cr_assert_eq((int)cublasSgemmStridedBatched(&handle, CUBLAS_OP_N, CUBLAS_OP_T, 9, 11, 13, &(float){2}, p->a.data,
                                                10, 0, p->b.data, 11, 150, &zero, p->d.data, 9, 99, 3),
                 SERVED);
    cr_assert(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    device_close();
}

#if CUBLAS_VERSION >= 130000
Test(product, scales_of_blocks_and_a_fused_epilogue_give_the_right_product) {
    setenv("JITGEMM_TUNE", "never", 1);
    cr_assert_null(device_open());
    handle.stream = device.stream;
    product_plan plan = product_plan_of(132, 12, 256, "rcc", JITGEMM_E4M3, JITGEMM_BF16);
    plan.a_scales = (scales_plan){JITGEMM_SCALE_128X128, {.order = JITGEMM_ROW_MAJOR, .ld = 4}};
    plan.b_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_ROW_MAJOR}};
    plan.c = plan.d;
    plan.activation = JITGEMM_RELU;
    plan.beta = -1;
    plan.alpha_on_device = plan.beta_on_device = true;
    product operands = product_create(&plan);
    const jitgemm_problem *p = &operands.problem;
    matmul call = matmul_create(132, 12, 256, CUDA_R_8F_E4M3, CUDA_R_16BF);
    call.alpha = p->device_alpha;
    call.beta = p->device_beta;
    call.a = p->a.data;
    call.b = p->b.data;
    call.c = p->c.data;
    call.d = p->d.data;
    SET(call, POINTER_MODE, int32_t, CUBLASLT_POINTER_MODE_DEVICE);
    SET(call, EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_RELU);
    SET(call, A_SCALE_POINTER, const void *, p->a_scales.data);
    SET(call, B_SCALE_POINTER, const void *, p->b_scales.data);
    SET(call, A_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
    SET(call, B_SCALE_MODE, int32_t, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
    cr_assert_eq(matmul_run(&call), SERVED);
    cr_assert(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    device_close();
}
#endif

Test(product, bad_calls_and_settings_reach_cublas) {
    assert_passed_on(cublasSgemm(&handle, CUBLAS_OP_N, CUBLAS_OP_N, -1, 1, 1, &one, A, 1, B, 1, &one, D, 1),
                     "invalid argument (m is -1");
    assert_passed_on(
        cublasSgemmStridedBatched(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, A, 1, 1, B, 1, 1, &one, D, 1, 0, 2),
        "invalid argument (d.batch_stride");
    setenv("JITGEMM_TUNE", "sometimes", 1);
    assert_passed_on(sgemm(&zero), "jitgemm did not start (JITGEMM_TUNE is 'sometimes'");
}

Test(product, a_missing_seed_in_strict_mode_is_told_on_stderr) {
    setenv("JITGEMM_TUNE", "strict", 1);
    setenv("JITGEMM_SEED_DB", scratch_path("absent.db"), 1);
    assert_passed_on(sgemm(&zero), "jitgemm did not start");
    assert_contains(report, "cannot start, so cuBLAS does all the work");
    assert_contains(report, "absent.db");
}
