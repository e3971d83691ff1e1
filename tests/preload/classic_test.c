/* What each of cuBLAS's functions asks of jitgemm, and what it leaves to cuBLAS. */
#include "calls.h"
#include "preload/abi.h"
#include "spy.h"

#include <dlfcn.h>
#include <math.h>

TestSuite(classic, .init = scratch_create, .fini = scratch_remove);

/* cuBLAS declares these for C++ alone. */
#define DECLARE_HGEMMS(suffix, index)                                                                                  \
    cublasStatus_t cublasHgemm##suffix(cublasHandle_t, cublasOperation_t, cublasOperation_t, index, index, index,      \
                                       const void *, const void *, index, const void *, index, const void *, void *,   \
                                       index);                                                                         \
    cublasStatus_t cublasHgemmBatched##suffix(cublasHandle_t, cublasOperation_t, cublasOperation_t, index, index,      \
                                              index, const void *, const void *, index, const void *, index,           \
                                              const void *, void *, index, index);                                     \
    cublasStatus_t cublasHgemmStridedBatched##suffix(                                                                  \
        cublasHandle_t, cublasOperation_t, cublasOperation_t, index, index, index, const void *, const void *, index,  \
        long long, const void *, index, long long, const void *, void *, index, long long, index)
DECLARE_HGEMMS(, int);
DECLARE_HGEMMS(_64, int64_t);

enum { BATCH_BY_POINTERS = 4 };

static void assert_problem(jitgemm_type in, jitgemm_type out, int64_t batch, int64_t ldd) {
    const jitgemm_problem *p = &spied_problem;
    cr_assert(p->m == 5 && p->n == 6 && p->k == 7 && p->batch == batch && p->alpha == 2 && p->beta == -0.5);
    cr_assert(p->a.data == A && p->a.type == in && p->a.order == JITGEMM_ROW_MAJOR && p->a.ld == 8);
    cr_assert(p->b.data == B && p->b.type == in && p->b.order == JITGEMM_COL_MAJOR && p->b.ld == 9);
    cr_assert(p->d.data == D && p->d.type == out && p->d.order == JITGEMM_COL_MAJOR && p->d.ld == ldd);
    cr_assert(p->pointer_arrays == (batch == BATCH_BY_POINTERS) && !p->conjugate_a && !p->conjugate_b);
    cr_assert(in < JITGEMM_CF32 || (p->alpha_imaginary == 3 && p->beta_imaginary == 4));
    cr_assert(batch != BATCH_BY_POINTERS || !(p->a.batch_stride | p->b.batch_stride | p->d.batch_stride));
    cr_assert(batch != 3 || (p->a.batch_stride == 100 && p->b.batch_stride == 200 && p->d.batch_stride == 1LL << 35));
    cr_assert(p->math == JITGEMM_MATH_DEFAULT && !p->bias.type && spied_stream == OTHER);
    spied_problem = (jitgemm_problem){0};
}

/* The call is served as that problem. When jitgemm refuses, cuBLAS gets what it would have got directly. */
#define CHECK(name, in, out, batch, argument_count, ...)                                                               \
    do {                                                                                                               \
        spy.gemm_status = JITGEMM_OK;                                                                                  \
        cr_assert_eq((int)name(__VA_ARGS__), SERVED, #name);                                                           \
        assert_problem(in, out, batch, ldd);                                                                           \
        spy.gemm_status = JITGEMM_UNSUPPORTED;                                                                         \
        cr_assert_eq((int)name(__VA_ARGS__), PASSED_ON, #name);                                                        \
        const mock_call forwarded = *mock_last_call();                                                                 \
        ((__typeof__(name) *)dlsym(cublas, #name))(__VA_ARGS__);                                                       \
        cr_assert_str_eq(forwarded.function, #name);                                                                   \
        cr_assert_arr_eq(forwarded.arguments, mock_last_call()->arguments, sizeof(uint32_t) * (argument_count));       \
    } while (0)

#define HEAD(factors) &handle, CUBLAS_OP_T, CUBLAS_OP_N, 5, 6, 7, &(factors)[0]
#define CHECK_TYPED(stem, version, suffix, type, factors)                                                              \
    CHECK(stem##version##suffix, type, type, 1, 14, HEAD(factors), A, 8, B, 9, &(factors)[1], D, ldd);                 \
    CHECK(stem##Batched##suffix, type, type, BATCH_BY_POINTERS, 15, HEAD(factors), A, 8, B, 9, &(factors)[1], D, ldd,  \
          BATCH_BY_POINTERS);                                                                                          \
    CHECK(stem##StridedBatched##suffix, type, type, 3, 18, HEAD(factors), A, 8, 100, B, 9, 200, &(factors)[1], D, ldd, \
          1LL << 35, 3)

#define CHECK_ALL(suffix)                                                                                              \
    void *cublas = dlopen("libcublas_mock_13.so", RTLD_LAZY | RTLD_NOLOAD);                                            \
    handle.stream = OTHER;                                                                                             \
    CHECK_TYPED(cublasHgemm, , suffix, JITGEMM_F16, halves);                                                           \
    CHECK_TYPED(cublasSgemm, _v2, suffix, JITGEMM_F32, floats);                                                        \
    CHECK_TYPED(cublasDgemm, _v2, suffix, JITGEMM_F64, doubles);                                                       \
    CHECK_TYPED(cublasCgemm, _v2, suffix, JITGEMM_CF32, complexes);                                                    \
    CHECK_TYPED(cublasZgemm, _v2, suffix, JITGEMM_CF64, double_complexes);                                             \
    CHECK(cublasGemmBatchedEx##suffix, JITGEMM_BF16, JITGEMM_F32, BATCH_BY_POINTERS, 20, HEAD(floats), A, CUDA_R_16BF, \
          8, B, CUDA_R_16BF, 9, &floats[1], D, CUDA_R_32F, ldd, BATCH_BY_POINTERS, CUBLAS_COMPUTE_32F,                 \
          CUBLAS_GEMM_DEFAULT);                                                                                        \
    CHECK(cublasSgemmEx##suffix, JITGEMM_F16, JITGEMM_F32, 1, 17, HEAD(floats), A, CUDA_R_16F, 8, B, CUDA_R_16F, 9,    \
          &floats[1], D, CUDA_R_32F, ldd);                                                                             \
    CHECK(cublasGemmEx##suffix, JITGEMM_BF16, JITGEMM_F32, 1, 19, HEAD(floats), A, CUDA_R_16BF, 8, B, CUDA_R_16BF, 9,  \
          &floats[1], D, CUDA_R_32F, ldd, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);                                    \
    CHECK(cublasGemmStridedBatchedEx##suffix, JITGEMM_F16, JITGEMM_F16, 3, 23, HEAD(halves), A, CUDA_R_16F, 8, 100, B, \
          CUDA_R_16F, 9, 200, &halves[1], D, CUDA_R_16F, ldd, 1LL << 35, 3, CUBLAS_COMPUTE_16F,                        \
          CUBLAS_GEMM_DEFAULT_TENSOR_OP)

static const uint16_t halves[] = {0x4000, 0xb800};
static const float floats[] = {2, -0.5F};
static const double doubles[] = {2, -0.5};
static const cuComplex complexes[] = {{2, 3}, {-0.5F, 4}};
static const cuDoubleComplex double_complexes[] = {{2, 3}, {-0.5, 4}};

Test(classic, every_function_is_served_or_forwarded_unchanged) {
    const int ldd = 10;
    CHECK_ALL();
}

Test(classic, so_is_every_64_bit_function) {
    const int64_t ldd = (1LL << 32) + 10;
    CHECK_ALL(_64);
}

Test(classic, scalars_have_the_compute_type) {
    const struct {
        uint16_t bits;
        double value;
    } cases[] = {{0x0001, 0x1p-24}, {0x03ff, 0x3ffp-24}, {0x0400, 0x1p-14}, {0x7bff, 65504}, {0xfc00, -INFINITY}};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
        cr_assert_eq(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, &cases[index].bits, &(uint16_t){0x7e00}),
                     SERVED);
        cr_assert(spied_problem.alpha == cases[index].value && isnan(spied_problem.beta));
    }
    cr_assert_eq(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &(int32_t){INT32_MAX}, &(int32_t){-3}), SERVED);
    cr_assert(spied_problem.alpha == INT32_MAX && spied_problem.beta == -3 && spied_problem.a.type == JITGEMM_I8);
}

Test(classic, tf32_is_used_only_where_it_is_allowed) {
    handle.math_mode = CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    cr_assert(sgemm(&zero) == SERVED && spied_problem.math == JITGEMM_MATH_TF32);
    cr_assert(gemm_ex(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one, &zero) == SERVED && !spied_problem.math);
    cr_assert(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC, &one, &zero) == SERVED &&
              !spied_problem.math);
    assert_passed_on(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one, &zero), "a math mode that allows tf32");

    handle.math_mode = CUBLAS_PEDANTIC_MATH;
    cr_assert(sgemm(&zero) == SERVED && !spied_problem.math);
    assert_passed_on(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, &one, &zero), "pedantic math");
    assert_passed_on(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, &one, &zero), "pedantic math");

    handle.math_mode = CUBLAS_DEFAULT_MATH;
    cr_assert(sgemm(&zero) == SERVED && !spied_problem.math);
    cr_assert(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one, &zero) == SERVED && !spied_problem.math);
    cr_assert_eq(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, &one, &zero), SERVED);
    cr_assert_eq(spied_problem.math, JITGEMM_MATH_TF32);
}

static cublasStatus_t cgemm(cublasOperation_t transa, cublasOperation_t transb, cuComplex beta) {
    return cublasCgemm(&handle, transa, transb, 4, 4, 4, complexes, A, 4, B, 4, &beta, D, 4);
}

Test(classic, complex_calls_keep_their_conjugates_and_an_imaginary_beta) {
    const jitgemm_problem *p = &spied_problem;
    cr_assert_eq((int)cgemm(CUBLAS_OP_C, CUBLAS_OP_T, (cuComplex){0, 1}), SERVED);
    cr_expect(p->conjugate_a && !p->conjugate_b && p->a.order == JITGEMM_ROW_MAJOR && p->c.data == D);
    cr_assert_eq((int)cgemm(CUBLAS_OP_N, CUBLAS_OP_C, (cuComplex){0, 0}), SERVED);
    cr_expect(!p->conjugate_a && p->conjugate_b && !p->c.data);
    handle.math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
    assert_passed_on(cgemm(CUBLAS_OP_N, CUBLAS_OP_N, complexes[1]), "a compute type");
}

Test(classic, large_matrices_by_pointers_are_served) {
    cr_expect_eq((int)cublasGemmBatchedEx(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 512, 512, 64, &one, A, CUDA_R_16F, 512, B,
                                          CUDA_R_16F, 64, &zero, D, CUDA_R_16F, 512, 8, CUBLAS_COMPUTE_32F,
                                          CUBLAS_GEMM_DEFAULT),
                 SERVED);
}

Test(classic, the_override_forbids_tf32) {
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    handle.math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
    cr_assert(sgemm(&zero) == SERVED && !spied_problem.math);
}

/* The math mode that a cube of this side is served with. */
static jitgemm_math math_of_cube(cudaDataType type, int compute_type, int side) {
    const void *factor = type == CUDA_R_64F ? (const void *)doubles : floats;
    cr_assert_eq((int)cublasGemmEx(&handle, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, factor, A, type, side, B, type,
                                   side, factor, D, type, side, (cublasComputeType_t)compute_type, CUBLAS_GEMM_DEFAULT),
                 SERVED);
    return spied_problem.math;
}

Test(classic, large_products_are_split_where_emulation_is_asked_for) {
    cr_expect_eq(math_of_cube(CUDA_R_32F, JG_CUBLAS_COMPUTE_32F_EMULATED_16BFX9, 1024), JITGEMM_MATH_SPLIT);
    cr_expect_eq(math_of_cube(CUDA_R_64F, JG_CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT, 1024), JITGEMM_MATH_SPLIT);
    cr_expect_eq(math_of_cube(CUDA_R_32F, JG_CUBLAS_COMPUTE_32F_EMULATED_16BFX9, 1000), JITGEMM_MATH_DEFAULT);
    cr_expect_eq(math_of_cube(CUDA_R_64F, CUBLAS_COMPUTE_64F, 4096), JITGEMM_MATH_DEFAULT);

    handle.math_mode = JG_CUBLAS_FP32_EMULATED_BF16X9_MATH;
    cr_expect_eq(math_of_cube(CUDA_R_32F, CUBLAS_COMPUTE_32F, 1024), JITGEMM_MATH_SPLIT);
    cr_expect_eq(math_of_cube(CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC, 1024), JITGEMM_MATH_DEFAULT);
    cr_expect_eq(math_of_cube(CUDA_R_64F, CUBLAS_COMPUTE_64F, 1024), JITGEMM_MATH_DEFAULT);
    cr_expect_eq(math_of_cube(CUDA_R_16F, CUBLAS_COMPUTE_32F, 1024), JITGEMM_MATH_DEFAULT);
    assert_passed_on(gemm_ex(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F, floats, floats), "a compute type");
}

Test(classic, the_variable_emulates_all_but_pedantic_calls) {
    setenv("CUBLAS_EMULATE_DOUBLE_PRECISION", "1", 1);
    cr_expect_eq(math_of_cube(CUDA_R_64F, CUBLAS_COMPUTE_64F, 1024), JITGEMM_MATH_SPLIT);
    cr_expect_eq(math_of_cube(CUDA_R_32F, CUBLAS_COMPUTE_32F, 1024), JITGEMM_MATH_DEFAULT);
    handle.math_mode = CUBLAS_PEDANTIC_MATH;
    cr_expect_eq(math_of_cube(CUDA_R_64F, CUBLAS_COMPUTE_64F, 1024), JITGEMM_MATH_DEFAULT);
}

Test(classic, no_call_loses_precision) {
    assert_passed_on(gemm_ex(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_64F, doubles, doubles), "a compute type");
    assert_passed_on(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F_PEDANTIC, &one, &zero), "a compute type");
    assert_passed_on(gemm_ex(CUDA_R_8I, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one, &zero), "a compute type"); /* i32 wraps */
    assert_passed_on(gemm_ex(CUDA_R_32F, CUDA_R_32F, (cublasComputeType_t)CUDA_R_32F, &one, &zero), "a compute type");
}

static int batched(cublasOperation_t transa, int lda, long long a_stride, int batch) {
    return cublasSgemmStridedBatched(&handle, transa, CUBLAS_OP_N, 5, 6, 7, &one, A, lda, a_stride, B, 7, 42, &zero, D,
                                     5, 30, batch);
}

Test(classic, zero_strides_keep_their_meaning) {
    cr_assert(batched(CUBLAS_OP_C, 7, 0, 2) == SERVED && spied_problem.a.batch_stride == JITGEMM_BROADCAST);
    cr_assert_eq(spied_problem.a.order, JITGEMM_ROW_MAJOR);
    cr_assert(batched(CUBLAS_OP_N, 5, -35, 1) == SERVED && spied_problem.a.batch_stride == 0);
    assert_passed_on(batched(CUBLAS_OP_N, 5, -35, 2), "a negative batch stride");
    assert_passed_on(batched(CUBLAS_OP_N, 0, 35, 2), "a leading dimension below 1");
}

Test(classic, what_is_not_understood_is_passed_on) {
    assert_passed_on(batched(CUBLAS_OP_CONJG, 5, 35, 2), "an unknown transpose");
    assert_passed_on(gemm_ex(CUDA_C_16F, CUDA_C_16F, CUBLAS_COMPUTE_32F, floats, floats), "an unknown type");
    assert_passed_on(sgemm(NULL), "a null alpha or beta");
    assert_passed_on(cublasSgemm(NULL, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, A, 1, B, 1, &one, D, 1), "a handle");
    assert_passed_on(cublasGemmEx(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, A, CUDA_R_32F, 1, B, CUDA_R_32F, 1,
                                  &one, D, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_ALGO3),
                     "a chosen algorithm");
    handle = (struct cublasContext){.math_mode = 32};
    assert_passed_on(sgemm(&zero), "an unknown math mode");
    handle = (struct cublasContext){.sm_count_target = 100};
    assert_passed_on(sgemm(&zero), "a target number of SMs");
}

Test(classic, scalars_stay_on_the_device_where_they_have_the_type_that_they_are_applied_in) {
    const jitgemm_problem *p = &spied_problem;
    handle.pointer_mode = CUBLAS_POINTER_MODE_DEVICE;
    cr_assert_eq(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, OTHER, ANOTHER), SERVED);
    cr_assert(p->device_alpha == OTHER && p->device_beta == ANOTHER && p->c.data == D);
    cr_assert_eq(gemm_ex(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, OTHER, ANOTHER), SERVED);
    cr_assert_eq(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, OTHER, ANOTHER), SERVED);
    assert_passed_on(gemm_ex(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F, OTHER, ANOTHER), "alpha and beta in device");
    assert_passed_on(gemm_ex(CUDA_R_8I, CUDA_R_8I, CUBLAS_COMPUTE_32I, OTHER, ANOTHER), "alpha and beta in device");
    assert_passed_on(sgemm(NULL), "a null alpha or beta");
}
