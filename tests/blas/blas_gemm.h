/* BLAS's GEMM on matrices in device memory, through jitgemm: an example to copy. */
#pragma once

#include <jitgemm.h>

/* C = alpha op(A) op(B) + beta C, all column-major, queued on `stream`. `type` is JITGEMM_F32 for SGEMM and JITGEMM_F64
 * for DGEMM; the arguments from `transa` on are theirs. */
jitgemm_status blas_gemm(jitgemm_runtime *runtime, void *stream, jitgemm_type type, char transa, char transb, int m,
                         int n, int k, double alpha, const void *a, int lda, const void *b, int ldb, double beta,
                         void *c, int ldc);
