/* cuBLAS's GEMM functions. Their matrices are column-major, C is D, and the handle holds the stream and the modes. */
#include "preload/environment.h"
#include "preload/handles.h"
#include "preload/serve.h"

typedef struct arguments {
    void *handle;
    int64_t m, n, k, batch;
    jg_request_matrix a, b, c;
    const void *alpha, *beta;
    int32_t compute_type;
    bool names_compute_type; /* or else it follows from the function's name */
    int32_t algorithm;
    bool has_pointer_arrays;
} arguments;

/* Puts the math mode into the compute type, as cuBLASLt has it. jitgemm never reduces in less precision. */
static jg_obstacle merge_math_mode(const arguments *call, int mode, int32_t *compute_type) {
    enum { EMULATES_F32 = JG_CUBLAS_FP32_EMULATED_BF16X9_MATH, EMULATES_F64 = JG_CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH };
    const bool has_f32_inputs = jg_preload_has_f32_parts(call->a.type);
    *compute_type = call->compute_type;
    switch (mode & ~(JG_CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | EMULATES_F32 | EMULATES_F64)) {
    case JG_CUBLAS_DEFAULT_MATH:
        *compute_type = jg_preload_emulated(call->compute_type, call->a.type, mode & EMULATES_F32, mode & EMULATES_F64);
        return NULL;
    case JG_CUBLAS_PEDANTIC_MATH:
        if (call->compute_type == JG_CUBLAS_COMPUTE_64F) *compute_type = JG_CUBLAS_COMPUTE_64F_PEDANTIC;
        if (has_f32_inputs && call->compute_type == JG_CUBLAS_COMPUTE_32F) {
            *compute_type = JG_CUBLAS_COMPUTE_32F_PEDANTIC;
            return NULL;
        }
        return call->a.type == JG_CUDA_R_64F || call->a.type == JG_CUDA_C_64F || call->a.type == JG_CUDA_R_8I
                   ? NULL
                   : "pedantic math";
    case JG_CUBLAS_TENSOR_OP_MATH:
    case JG_CUBLAS_TF32_TENSOR_OP_MATH:
        if (!has_f32_inputs || call->compute_type != JG_CUBLAS_COMPUTE_32F) return NULL;
        /* Either guess could be wrong: one is less precise than cuBLAS, the other several times slower. */
        if (call->names_compute_type) return "a math mode that allows tf32, with a compute type that does not";
        *compute_type = JG_CUBLAS_COMPUTE_32F_FAST_TF32;
        return NULL;
    default: return "an unknown math mode";
    }
}

static void read_workspace(const void *handle, jg_request *request) {
    const size_t bytes = jg_preload_find_workspace(handle, &request->workspace)
                             ? request->workspace.bytes
                             : jg_preload_environment()->default_workspace_bytes;
    request->wants_invariance = bytes <= JG_TOKEN_WORKSPACE_BYTES;
}

static jg_obstacle read_call(const jg_cublas *cublas, const void *given, jg_request *request) {
    const arguments *call = given;
    *request = (jg_request){.m = call->m,
                            .n = call->n,
                            .k = call->k,
                            .batch = call->batch,
                            .a = call->a,
                            .b = call->b,
                            .c = call->c,
                            .d = call->c,
                            .alpha = call->alpha,
                            .beta = call->beta,
                            .has_pointer_arrays = call->has_pointer_arrays};
    int math_mode;
    if (cublas->get_stream(call->handle, &request->stream) || cublas->get_math_mode(call->handle, &math_mode) ||
        cublas->get_pointer_mode(call->handle, &request->pointer_mode) ||
        cublas->get_sm_count_target(call->handle, &request->sm_count_target))
        return "a handle that cannot be read";
    if (call->algorithm != JG_CUBLAS_GEMM_DEFAULT && call->algorithm != JG_CUBLAS_GEMM_DEFAULT_TENSOR_OP)
        return "a chosen algorithm";
    read_workspace(call->handle, request);
    return merge_math_mode(call, math_mode, &request->compute_type);
}

/* ---- The functions ----
 *
 * They differ in whether a matrix has a type and a batch stride after it, and in what follows C. Enums pass as int. */

/* clang-format off */
#define HEAD_PARAMETERS(index) void *handle, int transa, int transb, index m, index n, index k, const void *alpha
#define HEAD handle, transa, transb, m, n, k, alpha

#define CALL(a_type, b_type, c_type, a_stride, b_stride, c_stride, count, compute, is_named, chosen, ...)              \
    (&(const arguments){.handle = handle, .m = m, .n = n, .k = k, .batch = (count), .alpha = alpha, .beta = beta,      \
        .a = {.data = a, .type = (a_type), .operation = transa, .ld = lda, .batch_stride = (a_stride)},                \
        .b = {.data = b, .type = (b_type), .operation = transb, .ld = ldb, .batch_stride = (b_stride)},                \
        .c = {.data = c, .type = (c_type), .ld = ldc, .batch_stride = (c_stride)},                                     \
        .compute_type = (compute), .names_compute_type = (is_named), .algorithm = (chosen), __VA_ARGS__})

#define GEMM(name, index, type, compute)                                                                               \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, index lda, const void *b, index ldb,                 \
                           const void *beta, void *c, index ldc) {                                                     \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(type, type, type, 0, 0, 0, 1, compute, false, JG_CUBLAS_GEMM_DEFAULT),                \
                            HEAD, a, lda, b, ldb, beta, c, ldc);                                                       \
    }

#define STRIDED_GEMM(name, index, type, compute)                                                                       \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, index lda, long long a_stride, const void *b,        \
                           index ldb, long long b_stride, const void *beta, void *c, index ldc, long long c_stride,    \
                           index batch) {                                                                              \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(type, type, type, a_stride, b_stride, c_stride, batch, compute, false,                \
                                 JG_CUBLAS_GEMM_DEFAULT),                                                              \
                            HEAD, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batch);                  \
    }

#define SGEMM_EX(name, index)                                                                                          \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, int a_type, index lda, const void *b, int b_type,    \
                           index ldb, const void *beta, void *c, int c_type, index ldc) {                              \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(a_type, b_type, c_type, 0, 0, 0, 1, JG_CUBLAS_COMPUTE_32F, false,                     \
                                 JG_CUBLAS_GEMM_DEFAULT),                                                              \
                            HEAD, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc);                               \
    }

#define GEMM_EX(name, index)                                                                                           \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, int a_type, index lda, const void *b, int b_type,    \
                           index ldb, const void *beta, void *c, int c_type, index ldc, int compute, int algorithm) {  \
        JG_SERVE_OR_FORWARD(name, read_call, CALL(a_type, b_type, c_type, 0, 0, 0, 1, compute, true, algorithm),       \
                            HEAD, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm);           \
    }

#define STRIDED_GEMM_EX(name, index)                                                                                   \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, int a_type, index lda, long long a_stride,           \
                           const void *b, int b_type, index ldb, long long b_stride, const void *beta, void *c,        \
                           int c_type, index ldc, long long c_stride, index batch, int compute, int algorithm) {       \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(a_type, b_type, c_type, a_stride, b_stride, c_stride, batch, compute, true,           \
                                 algorithm),                                                                           \
                            HEAD, a, a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c, c_type, ldc, c_stride,  \
                            batch, compute, algorithm);                                                                \
    }

#define BATCHED_GEMM(name, index, type, compute)                                                                       \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, index lda, const void *b, index ldb,                 \
                           const void *beta, void *c, index ldc, index batch) {                                        \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(type, type, type, 0, 0, 0, batch, compute, false, JG_CUBLAS_GEMM_DEFAULT,             \
                                 .has_pointer_arrays = true),                                                          \
                            HEAD, a, lda, b, ldb, beta, c, ldc, batch);                                                \
    }

#define BATCHED_GEMM_EX(name, index)                                                                                   \
    JG_INTERPOSED int name(HEAD_PARAMETERS(index), const void *a, int a_type, index lda, const void *b, int b_type,    \
                           index ldb, const void *beta, void *c, int c_type, index ldc, index batch, int compute,      \
                           int algorithm) {                                                                            \
        JG_SERVE_OR_FORWARD(name, read_call,                                                                           \
                            CALL(a_type, b_type, c_type, 0, 0, 0, batch, compute, true, algorithm,                     \
                                 .has_pointer_arrays = true),                                                          \
                            HEAD, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, batch, compute, algorithm);    \
    }

#define TYPED_FUNCTIONS(stem, version, suffix, index, type, compute)                                                   \
    GEMM(stem##version##suffix, index, type, compute)                                                                  \
    STRIDED_GEMM(stem##StridedBatched##suffix, index, type, compute)                                                   \
    BATCHED_GEMM(stem##Batched##suffix, index, type, compute)

#define FUNCTIONS(suffix, index)                                                                                       \
    TYPED_FUNCTIONS(cublasHgemm, , suffix, index, JG_CUDA_R_16F, JG_CUBLAS_COMPUTE_16F)                                \
    TYPED_FUNCTIONS(cublasSgemm, _v2, suffix, index, JG_CUDA_R_32F, JG_CUBLAS_COMPUTE_32F)                             \
    TYPED_FUNCTIONS(cublasDgemm, _v2, suffix, index, JG_CUDA_R_64F, JG_CUBLAS_COMPUTE_64F)                             \
    TYPED_FUNCTIONS(cublasCgemm, _v2, suffix, index, JG_CUDA_C_32F, JG_CUBLAS_COMPUTE_32F)                             \
    TYPED_FUNCTIONS(cublasZgemm, _v2, suffix, index, JG_CUDA_C_64F, JG_CUBLAS_COMPUTE_64F)                             \
    SGEMM_EX(cublasSgemmEx##suffix, index)                                                                             \
    GEMM_EX(cublasGemmEx##suffix, index)                                                                               \
    STRIDED_GEMM_EX(cublasGemmStridedBatchedEx##suffix, index)                                                         \
    BATCHED_GEMM_EX(cublasGemmBatchedEx##suffix, index)

FUNCTIONS(, int)
FUNCTIONS(_64, int64_t)
/* clang-format on */
