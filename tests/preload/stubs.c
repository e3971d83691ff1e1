/* A library that defines cuBLAS's functions itself, as stubs that open cuBLAS when they are first called. */
#include <cublas_v2.h>
#include <dlfcn.h>

static void *cublas;

/* With `path` NULL, the stub looks among the process's global symbols, and so finds the preload library's. */
void stubs_open(const char *path) {
    cublas = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the others are NVIDIA's */
cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n,
                           int k, const float *alpha, const float *a, int lda, const float *b, int ldb,
                           const float *beta, float *c, int ldc) {
    __typeof__(cublasSgemm) *real = dlsym(cublas, __func__);
    const volatile cublasStatus_t status = real(handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    return status; /* volatile, or it would be a tail call */
}
