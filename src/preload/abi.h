/* The numbers of cuBLAS's binary interface, which versions 12 and 13 share. They are here so that building needs no
 * cuBLAS. Each has its name there behind JG_, and the tests compare them with cuBLAS's headers. */
#pragma once

#define JG_CUBLAS_CONSTANTS(X)                                                                                         \
    X(CUBLAS_STATUS_SUCCESS, 0)                                                                                        \
    X(CUBLAS_STATUS_NOT_INITIALIZED, 1)                                                                                \
    X(CUBLAS_STATUS_EXECUTION_FAILED, 13)                                                                              \
    X(CUBLAS_OP_N, 0)                                                                                                  \
    X(CUBLAS_OP_T, 1)                                                                                                  \
    X(CUBLAS_OP_C, 2)                                                                                                  \
    X(CUBLAS_FILL_MODE_FULL, 2)                                                                                        \
    X(CUBLAS_POINTER_MODE_HOST, 0)                                                                                     \
    X(CUBLAS_POINTER_MODE_DEVICE, 1)                                                                                   \
    X(CUBLAS_DEFAULT_MATH, 0)                                                                                          \
    X(CUBLAS_TENSOR_OP_MATH, 1)                                                                                        \
    X(CUBLAS_PEDANTIC_MATH, 2)                                                                                         \
    X(CUBLAS_TF32_TENSOR_OP_MATH, 3)                                                                                   \
    X(CUBLAS_FP32_EMULATED_BF16X9_MATH, 4)                                                                             \
    X(CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH, 8)                                                                         \
    X(CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)                                                            \
    X(CUBLAS_GEMM_DEFAULT, -1)                                                                                         \
    X(CUBLAS_GEMM_DEFAULT_TENSOR_OP, 99)                                                                               \
    X(CUBLAS_COMPUTE_16F, 64)                                                                                          \
    X(CUBLAS_COMPUTE_16F_PEDANTIC, 65)                                                                                 \
    X(CUBLAS_COMPUTE_32F, 68)                                                                                          \
    X(CUBLAS_COMPUTE_32F_PEDANTIC, 69)                                                                                 \
    X(CUBLAS_COMPUTE_64F, 70)                                                                                          \
    X(CUBLAS_COMPUTE_64F_PEDANTIC, 71)                                                                                 \
    X(CUBLAS_COMPUTE_32I, 72)                                                                                          \
    X(CUBLAS_COMPUTE_32I_PEDANTIC, 73)                                                                                 \
    X(CUBLAS_COMPUTE_32F_FAST_16F, 74)                                                                                 \
    X(CUBLAS_COMPUTE_32F_FAST_16BF, 75)                                                                                \
    X(CUBLAS_COMPUTE_32F_FAST_TF32, 77)                                                                                \
    X(CUBLAS_COMPUTE_32F_EMULATED_16BFX9, 78)                                                                          \
    X(CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT, 79)                                                                      \
    X(CUDA_R_32F, 0)                                                                                                   \
    X(CUDA_R_64F, 1)                                                                                                   \
    X(CUDA_R_16F, 2)                                                                                                   \
    X(CUDA_R_8I, 3)                                                                                                    \
    X(CUDA_C_32F, 4)                                                                                                   \
    X(CUDA_C_64F, 5)                                                                                                   \
    X(CUDA_R_32I, 10)                                                                                                  \
    X(CUDA_R_16BF, 14)                                                                                                 \
    X(CUDA_R_8F_E4M3, 28)                                                                                              \
    X(CUDA_R_8F_E5M2, 29)                                                                                              \
    X(CUBLASLT_ORDER_COL, 0)                                                                                           \
    X(CUBLASLT_ORDER_ROW, 1)                                                                                           \
    X(CUBLASLT_EPILOGUE_DEFAULT, 1)                                                                                    \
    X(CUBLASLT_EPILOGUE_RELU, 2)                                                                                       \
    X(CUBLASLT_EPILOGUE_BIAS, 4)                                                                                       \
    X(CUBLASLT_EPILOGUE_GELU, 32)                                                                                      \
    X(CUBLASLT_EPILOGUE_RELU_AUX, 130)                                                                                 \
    X(CUBLASLT_EPILOGUE_DRELU, 136)                                                                                    \
    X(CUBLASLT_EPILOGUE_GELU_AUX, 160)                                                                                 \
    X(CUBLASLT_EPILOGUE_DGELU, 192)                                                                                    \
    X(CUBLASLT_EPILOGUE_DRELU_BGRAD, 152)                                                                              \
    X(CUBLASLT_EPILOGUE_DGELU_BGRAD, 208)                                                                              \
    X(CUBLASLT_EPILOGUE_BGRADA, 256)                                                                                   \
    X(CUBLASLT_EPILOGUE_BGRADB, 512)                                                                                   \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F, 0)                                                                      \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F, 3)                                                                   \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F, 4)                                                                      \
    X(CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F, 5)                                                                  \
    X(CUBLASLT_MATRIX_LAYOUT_TYPE, 0)                                                                                  \
    X(CUBLASLT_MATRIX_LAYOUT_ORDER, 1)                                                                                 \
    X(CUBLASLT_MATRIX_LAYOUT_ROWS, 2)                                                                                  \
    X(CUBLASLT_MATRIX_LAYOUT_COLS, 3)                                                                                  \
    X(CUBLASLT_MATRIX_LAYOUT_LD, 4)                                                                                    \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                                                                           \
    X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)                                                                  \
    X(CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, 8)                                                                            \
    X(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, 0)                                                                            \
    X(CUBLASLT_MATMUL_DESC_SCALE_TYPE, 1)                                                                              \
    X(CUBLASLT_MATMUL_DESC_POINTER_MODE, 2)                                                                            \
    X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                                                                                  \
    X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                                                                                  \
    X(CUBLASLT_MATMUL_DESC_TRANSC, 5)                                                                                  \
    X(CUBLASLT_MATMUL_DESC_FILL_MODE, 6)                                                                               \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                                                                                \
    X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                                                                            \
    X(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, 10)                                                                      \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, 11)                                                                   \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 12)                                                                        \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, 13)                                                              \
    X(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, 15)                                                                        \
    X(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, 17)                                                                        \
    X(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, 18)                                                                        \
    X(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER, 19)                                                                        \
    X(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, 20)                                                                        \
    X(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, 21)                                                                         \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, 22)                                                                 \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, 23)                                                             \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, 24)                                                              \
    X(CUBLASLT_MATMUL_DESC_FAST_ACCUM, 25)                                                                             \
    X(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, 26)                                                                         \
    X(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, 31)                                                                           \
    X(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, 32)                                                                           \
    X(CUBLASLT_MATMUL_DESC_D_SCALE_MODE, 34)                                                                           \
    X(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, 35)                                                                \
    X(CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER, 36)                                                                    \
    X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)                                                                     \
    X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)                                                                   \
    X(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, 2)                                                                              \
    X(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, 3)                                                                        \
    X(CUBLASLT_REDUCTION_SCHEME_NONE, 0)

#define JG_CUBLAS_CONSTANT(name, value) JG_##name = (value),
enum { JG_CUBLAS_CONSTANTS(JG_CUBLAS_CONSTANT) };

/* Only version 12 has these. */
enum {
    JG_CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_IN_COUNTERS_POINTER = 29,
    JG_CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_OUT_COUNTERS_POINTER = 30
};

/* Only versions from 13.4 on have these. */
enum {
    JG_CUBLASLT_MATMUL_DESC_BATCH_INVARIANCE_FLAGS = 41,
    JG_CUBLASLT_BATCH_INVARIANCE_DISABLED = 0,
    JG_CUBLASLT_BATCH_INVARIANCE_UNSET = 32768
};

/* The type of a bias or an aux matrix that the caller has not set. */
enum { JG_CUBLASLT_TYPE_UNSET = -1 };

/* The size of a cublasLtMatmulAlgo_t, with which a heuristic's result starts. */
enum { JG_CUBLASLT_ALGORITHM_BYTES = 64 };

/* Marks a function that takes the place of cuBLAS's. It gets no symbol version, and so matches every caller's. */
#define JG_INTERPOSED __attribute__((visibility("default")))
