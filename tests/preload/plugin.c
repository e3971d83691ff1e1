/* A library that brings its own cuBLAS, as a Python module does. */
#include <cublas_v2.h>

int plugin_multiply(cublasHandle_t handle) {
    static float values[3] = {1};
    const volatile int status = (int)cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, values, values, 1, values,
                                                 1, values, values + 2, 1);
    return status; /* volatile, or it would be a tail call */
}
