/* What jitgemm_blas.h means otherwise than a jitgemm_problem does. tests/blas runs Netlib's testers through it. */
#include "calls.h"
#include "jitgemm_blas.h"
#include "support/suite.h"

#include <string.h>

DEVICE_SUITE(blas);

enum { M = 6, N = 5, K = 7, BATCH = 3 };

static product_plan column_major_batch(void) {
    product_plan plan = product_plan_of(M, N, K, "rcc", JITGEMM_F64, JITGEMM_F64);
    plan.batch = BATCH;
    plan.alpha = 2;
    plan.beta = -1;
    return plan;
}

/* Each call here has a mode that f64 lacks, as a handle that allows tf32 has. */
static jitgemm_blas open_blas(void) {
    return (jitgemm_blas){runtime_open_with((jitgemm_options){.tune = JITGEMM_TUNE_NEVER}), device.stream,
                          .math = JITGEMM_MATH_TF32};
}

Test(blas, a_stride_of_0_repeats_an_input) {
    product_plan plan = column_major_batch();
    plan.a.batch_stride = JITGEMM_BROADCAST;
    plan.a.unguarded = true;
    product operands = product_create(&plan);
    const jitgemm_problem *p = &operands.problem;
    const jitgemm_blas blas = open_blas();
    cr_assert_eq(jitgemm_dgemm_strided_batched(&blas, 't', JITGEMM_OP_N, M, N, K, &plan.alpha, p->a.data, K, 0,
                                               p->b.data, K, (int64_t)K * N, &plan.beta, p->d.data, M, (int64_t)M * N,
                                               BATCH),
                 JITGEMM_OK, "%s", jitgemm_last_error());
    cr_expect(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    jitgemm_close(blas.runtime);
}

Test(blas, arrays_of_pointers_with_factors_on_the_device) {
    product_plan plan = column_major_batch();
    plan.has_pointer_arrays = plan.alpha_on_device = plan.beta_on_device = true;
    product operands = product_create(&plan);
    const jitgemm_problem *p = &operands.problem;
    jitgemm_blas blas = open_blas();
    blas.factors_on_device = 1;
    cr_assert_eq(jitgemm_dgemm_batched(&blas, JITGEMM_OP_C, 'N', M, N, K, p->device_alpha, p->a.data, K, p->b.data, K,
                                       p->device_beta, p->d.data, M, BATCH),
                 JITGEMM_OK, "%s", jitgemm_last_error());
    cr_expect(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    jitgemm_close(blas.runtime);
}

static void expect_refusal(jitgemm_status status, const char *cause) {
    cr_expect(status == JITGEMM_INVALID_ARGUMENT && strstr(jitgemm_last_error(), cause), "%s: %s", cause,
              jitgemm_last_error());
}

Test(blas, what_cublas_refuses_is_refused_by_name) {
    const jitgemm_blas blas = open_blas();
    const float one = 1, *a = (float *)0x100000, *b = (float *)0x200000;
    float *c = (float *)0x300000;
    expect_refusal(jitgemm_sgemm(&blas, 'n', 'n', 4, 4, 4, &one, a, 0, b, 4, &one, c, 4), "lda is 0");
    expect_refusal(jitgemm_sgemm(&blas, 'n', 3, 4, 4, 4, &one, a, 4, b, 4, &one, c, 4), "transb is 3");
    expect_refusal(jitgemm_sgemm(&blas, 'n', 'n', 4, 4, 4, &one, a, 4, b, 4, NULL, c, 4), "beta is NULL");
    expect_refusal(jitgemm_sgemm(NULL, 'n', 'n', 4, 4, 4, &one, a, 4, b, 4, &one, c, 4), "blas is NULL");
    expect_refusal(jitgemm_sgemm_strided_batched(&blas, 'n', 'n', 4, 4, 4, &one, a, 4, 16, b, 4, 16, &one, c, 4, 0, 2),
                   "stride_c is 0");
    expect_refusal(
        jitgemm_sgemm_strided_batched(&blas, 'n', 'n', 4, 4, 4, &one, a, 4, -16, b, 4, 16, &one, c, 4, 16, 2),
        "stride_a is -16");
    jitgemm_close(blas.runtime);
}
