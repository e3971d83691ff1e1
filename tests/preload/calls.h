/* Calls of cuBLAS and cuBLASLt, as a program makes them under the preload library. */
#pragma once

#include "mock_cublas.h"
#include "scratch/scratch.h"

#include <criterion/criterion.h>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <string.h>

enum { SERVED = CUBLAS_STATUS_SUCCESS, PASSED_ON = MOCK_STATUS + 13 };

extern struct cublasContext handle;
extern const float zero, one;

/* Addresses that nothing follows. */
#define A ((void *)0x100000001000)
#define B ((void *)0x200000002000)
#define D ((void *)0x300000003000)
#define OTHER ((void *)0x400000004000)
#define ANOTHER ((void *)0x500000005000)

/* 5x6x7, without transposes. */
int sgemm(const float *beta);
int gemm_ex(cudaDataType in, cudaDataType out, cublasComputeType_t compute, const void *alpha, const void *beta);

typedef struct matmul {
    cublasLtMatmulDesc_t descriptor;
    cublasLtMatrixLayout_t a_layout, b_layout, c_layout, d_layout;
    const void *alpha, *beta, *a, *b, *c;
    void *d;
    const cublasLtMatmulAlgo_t *algorithm;
    void *workspace;
    size_t workspace_bytes;
} matmul;

/* As PyTorch's linear layers are: packed and column-major, with A transposed, C = D, alpha 1 and beta 0. */
matmul matmul_create(int m, int n, int k, cudaDataType in, cudaDataType out);
int matmul_run(const matmul *call);

/* Of e4m3, with the scales of A at OTHER and those of B at ANOTHER. */
matmul scaled_matmul_create(int m, int n, int k, cudaDataType out);

#define SET(call, attribute, type, value)                                                                              \
    cr_assert_eq(cublasLtMatmulDescSetAttribute((call).descriptor, CUBLASLT_MATMUL_DESC_##attribute,                   \
                                                (const void *)&(type){value}, sizeof(type)),                           \
                 0)
#define SET_LAYOUT(layout, attribute, type, value)                                                                     \
    cr_assert_eq(                                                                                                      \
        cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_##attribute, &(type){value}, sizeof(type)), 0)

/* Forks. The child gets true, and must end with exit. The parent gets false once that has exited with 0, and then
 * `report` is what it wrote to stderr. Needs a scratch folder. */
bool is_child(void);
extern const char *report;

/* Makes the call in a process of its own, and checks that cuBLAS got it and that the report says why. */
#define assert_passed_on(call, reason)                                                                                 \
    do {                                                                                                               \
        if (is_child()) exit((int)(call) != PASSED_ON);                                                                \
        assert_contains(report, "passed on: " reason);                                                                 \
    } while (0)
