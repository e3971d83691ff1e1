#include "calls.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct cublasContext handle;
const float zero = 0, one = 1;
const char *report;

int sgemm(const float *beta) {
    return cublasSgemm(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 5, 6, 7, &one, A, 5, B, 7, beta, D, 5);
}

int gemm_ex(cudaDataType in, cudaDataType out, cublasComputeType_t compute, const void *alpha, const void *beta) {
    return cublasGemmEx(&handle, CUBLAS_OP_N, CUBLAS_OP_N, 5, 6, 7, alpha, A, in, 5, B, in, 7, beta, D, out, 5, compute,
                        CUBLAS_GEMM_DEFAULT_TENSOR_OP);
}

static cublasLtMatrixLayout_t layout_create(cudaDataType type, int rows, int columns) {
    cublasLtMatrixLayout_t layout;
    cr_assert_eq(cublasLtMatrixLayoutCreate(&layout, type, rows, columns, rows), 0);
    return layout;
}

matmul matmul_create(int m, int n, int k, cudaDataType in, cudaDataType out) {
    matmul call = {.a_layout = layout_create(in, k, m),
                   .b_layout = layout_create(in, k, n),
                   .c_layout = layout_create(out, m, n),
                   .d_layout = layout_create(out, m, n),
                   .alpha = &one,
                   .beta = &zero,
                   .a = A,
                   .b = B,
                   .c = D,
                   .d = D};
    cr_assert_eq(cublasLtMatmulDescCreate(&call.descriptor, CUBLAS_COMPUTE_32F, CUDA_R_32F), 0);
    SET(call, TRANSA, int32_t, CUBLAS_OP_T);
    return call;
}

matmul scaled_matmul_create(int m, int n, int k, cudaDataType out) {
    const matmul call = matmul_create(m, n, k, CUDA_R_8F_E4M3, out);
    SET(call, A_SCALE_POINTER, void *, OTHER);
    SET(call, B_SCALE_POINTER, void *, ANOTHER);
    return call;
}

int matmul_run(const matmul *call) {
    return cublasLtMatmul((cublasLtHandle_t)&handle, call->descriptor, call->alpha, call->a, call->a_layout, call->b,
                          call->b_layout, call->beta, call->c, call->c_layout, call->d, call->d_layout, call->algorithm,
                          call->workspace, call->workspace_bytes, handle.stream);
}

bool is_child(void) {
    const char *path = scratch_path("report");
    const pid_t child = fork();
    if (child == 0) return freopen(path, "w", stderr) != NULL;
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    report = scratch_read("report", NULL);
    cr_assert_eq(status, 0, "%s", report);
    return false;
}
