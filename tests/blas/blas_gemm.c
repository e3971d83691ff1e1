#include "blas_gemm.h"

/* The transpose of a column-major matrix is the same memory read as row-major. */
static jitgemm_order order_of(char trans) {
    return trans == 'N' || trans == 'n' ? JITGEMM_COL_MAJOR : JITGEMM_ROW_MAJOR;
}

jitgemm_status blas_gemm(jitgemm_runtime *runtime, void *stream, jitgemm_type type, char transa, char transb, int m,
                         int n, int k, double alpha, const void *a, int lda, const void *b, int ldb, double beta,
                         void *c, int ldc) {
    jitgemm_problem p = JITGEMM_PROBLEM_INIT;
    p.m = m;
    p.n = n;
    p.k = k;
    p.alpha = alpha;
    p.beta = beta;
    p.a = (jitgemm_input){.data = a, .type = type, .order = order_of(transa), .ld = lda};
    p.b = (jitgemm_input){.data = b, .type = type, .order = order_of(transb), .ld = ldb};
    p.d = (jitgemm_output){.data = c, .type = type, .order = JITGEMM_COL_MAJOR, .ld = ldc};
    return jitgemm_gemm(runtime, &p, stream);
}
