/* GEMMs with the arguments of cuBLAS's, in their order and with their meanings, for porting a program call by call.
 *
 *     cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc);
 *     jitgemm_sgemm(&blas, CUBLAS_OP_N, CUBLAS_OP_T, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc);
 *
 * C = alpha op(A) op(B) + beta C, with column-major matrices in device memory. Unlike in a jitgemm_problem, a leading
 * dimension is at least 1, and an input's batch stride of 0 repeats one matrix. docs/porting.md has the rest. */
#ifndef JITGEMM_BLAS_H
#define JITGEMM_BLAS_H

#include "jitgemm.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a cublasHandle_t holds. It owns nothing, and a field that is zero has cuBLAS's default. */
typedef struct jitgemm_blas {
    jitgemm_runtime *runtime;
    void *stream;
    jitgemm_math math;         /* counts only for inputs that have such a mode */
    int32_t factors_on_device; /* 1 if alpha and beta point to device memory */
} jitgemm_blas;

/* The values of cublasOperation_t. The letters N, T and C serve too, in either case. */
enum { JITGEMM_OP_N = 0, JITGEMM_OP_T = 1, JITGEMM_OP_C = 2 };

/* For any mix of types that jitgemm has. Alpha and beta are f32, or of C's type where that is f64, complex or i32. */
JITGEMM_API jitgemm_status jitgemm_gemm_ex(const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n,
                                           int64_t k, const void *alpha, const void *a, jitgemm_type a_type,
                                           int64_t lda, const void *b, jitgemm_type b_type, int64_t ldb,
                                           const void *beta, void *c, jitgemm_type c_type, int64_t ldc);

JITGEMM_API jitgemm_status jitgemm_gemm_strided_batched_ex(
    const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n, int64_t k, const void *alpha, const void *a,
    jitgemm_type a_type, int64_t lda, int64_t stride_a, const void *b, jitgemm_type b_type, int64_t ldb,
    int64_t stride_b, const void *beta, void *c, jitgemm_type c_type, int64_t ldc, int64_t stride_c, int64_t batch);

/* `a`, `b` and `c` are arrays of `batch` pointers, and are in device memory too. */
JITGEMM_API jitgemm_status jitgemm_gemm_batched_ex(const jitgemm_blas *blas, int transa, int transb, int64_t m,
                                                   int64_t n, int64_t k, const void *alpha, const void *a,
                                                   jitgemm_type a_type, int64_t lda, const void *b, jitgemm_type b_type,
                                                   int64_t ldb, const void *beta, const void *c, jitgemm_type c_type,
                                                   int64_t ldc, int64_t batch);

/* jitgemm_sgemm, jitgemm_sgemm_strided_batched and jitgemm_sgemm_batched, and likewise with d, c and z. Complex numbers
 * pass as void, so that any pair of a real and an imaginary part serves. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `element` is a type */
#define JITGEMM_DEFINE_BLAS(name, element, type)                                                                       \
    static inline jitgemm_status name(const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n,          \
                                      int64_t k, const element *alpha, const element *a, int64_t lda,                  \
                                      const element *b, int64_t ldb, const element *beta, element *c, int64_t ldc) {   \
        return jitgemm_gemm_ex(blas, transa, transb, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c, type, ldc);  \
    }                                                                                                                  \
    static inline jitgemm_status name##_strided_batched(                                                               \
        const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n, int64_t k, const element *alpha,       \
        const element *a, int64_t lda, int64_t stride_a, const element *b, int64_t ldb, int64_t stride_b,              \
        const element *beta, element *c, int64_t ldc, int64_t stride_c, int64_t batch) {                               \
        return jitgemm_gemm_strided_batched_ex(blas, transa, transb, m, n, k, alpha, a, type, lda, stride_a, b, type,  \
                                               ldb, stride_b, beta, c, type, ldc, stride_c, batch);                    \
    }                                                                                                                  \
    static inline jitgemm_status name##_batched(const jitgemm_blas *blas, int transa, int transb, int64_t m,           \
                                                int64_t n, int64_t k, const element *alpha, const void *a,             \
                                                int64_t lda, const void *b, int64_t ldb, const element *beta,          \
                                                const void *c, int64_t ldc, int64_t batch) {                           \
        return jitgemm_gemm_batched_ex(blas, transa, transb, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c,      \
                                       type, ldc, batch);                                                              \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

JITGEMM_DEFINE_BLAS(jitgemm_sgemm, float, JITGEMM_F32)
JITGEMM_DEFINE_BLAS(jitgemm_dgemm, double, JITGEMM_F64)
JITGEMM_DEFINE_BLAS(jitgemm_cgemm, void, JITGEMM_CF32)
JITGEMM_DEFINE_BLAS(jitgemm_zgemm, void, JITGEMM_CF64)
#undef JITGEMM_DEFINE_BLAS

#ifdef __cplusplus
}
#endif
#endif
