/* The four GEMMs of a Fortran program that this is preloaded into. Its matrices are in host memory. */
#include "core/types.h"
#include "jitgemm_blas.h"
#include "support/device.h"

#include <stdio.h>
#include <string.h>

/* The program's own, which is told the place of a bad argument. */
void xerbla_(const char *routine, const int *position, size_t routine_length);

enum { MAX_MATRIX_BYTES = 2 * sizeof(double) * 66 * 65 }; /* the largest that Netlib's testers allow */

static jitgemm_runtime *runtime;
static CUdeviceptr copies[3];

static void open_runtime(void) {
    MUST(device_open() != NULL);
    MUST(jitgemm_open(NULL, &runtime));
    for (int index = 0; index < JG_COUNT(copies); ++index) MUST(jg_driver.cuMemAlloc(&copies[index], MAX_MATRIX_BYTES));
}

static bool is_one_of(char letter, const char *letters) {
    return letter && strchr(letters, letter);
}

static void gemm(const char *routine, jitgemm_type type, char transa, char transb, int m, int n, int k,
                 const void *alpha, const void *a, int lda, const void *b, int ldb, const void *beta, void *c,
                 int ldc) {
    if (!runtime) open_runtime();
    const jitgemm_blas blas = {runtime, .stream = device.stream};
    const bool plain_a = is_one_of(transa, "Nn"), plain_b = is_one_of(transb, "Nn");
    const bool is_bad[] = {
        [1] = !is_one_of(transa, "NnTtCc"),
        [2] = !is_one_of(transb, "NnTtCc"),
        [3] = m < 0,
        [4] = n < 0,
        [5] = k < 0,
        [8] = lda < jg_max(1, plain_a ? m : k),
        [10] = ldb < jg_max(1, plain_b ? k : n),
        [13] = ldc < jg_max(1, m),
    };
    for (int position = 1; position < JG_COUNT(is_bad); ++position)
        if (is_bad[position]) {
            MUST(jitgemm_gemm_ex(&blas, transa, transb, m, n, k, alpha, (void *)copies[0], type, lda, (void *)copies[1],
                                 type, ldb, beta, (void *)copies[2], type, ldc) != JITGEMM_INVALID_ARGUMENT);
            xerbla_(routine, &position, strlen(routine));
            return;
        }

    /* Padding travels too, both ways, so that the tester sees any write to it. */
    const void *const matrices[] = {a, b, c};
    const int elements[] = {lda * (plain_a ? k : m), ldb * (plain_b ? n : k), ldc * n};
    const size_t element_bytes = (size_t)jg_type_bytes(type);
    for (int index = 0; index < JG_COUNT(copies); ++index) {
        MUST(elements[index] * element_bytes > MAX_MATRIX_BYTES);
        MUST(device.cuMemcpyHtoDAsync(copies[index], matrices[index], elements[index] * element_bytes, device.stream));
    }
    const jitgemm_status status = jitgemm_gemm_ex(&blas, transa, transb, m, n, k, alpha, (void *)copies[0], type, lda,
                                                  (void *)copies[1], type, ldb, beta, (void *)copies[2], type, ldc);
    if (status != JITGEMM_OK) fprintf(stderr, "%s\n", jitgemm_last_error());
    MUST(status);
    MUST(jg_driver.cuMemcpyDtoHAsync(c, copies[2], elements[2] * element_bytes, device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
}

#define GEMM(name, routine, type)                                                                                      \
    void name(const char *transa, const char *transb, const int *m, const int *n, const int *k, const void *alpha,     \
              const void *a, const int *lda, const void *b, const int *ldb, const void *beta, void *c,                 \
              const int *ldc) {                                                                                        \
        gemm(routine, type, *transa, *transb, *m, *n, *k, alpha, a, *lda, b, *ldb, beta, c, *ldc);                     \
    }

GEMM(sgemm_, "SGEMM ", JITGEMM_F32)
GEMM(dgemm_, "DGEMM ", JITGEMM_F64)
GEMM(cgemm_, "CGEMM ", JITGEMM_CF32)
GEMM(zgemm_, "ZGEMM ", JITGEMM_CF64)
