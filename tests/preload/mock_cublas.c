#include "mock_cublas.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

static _Thread_local mock_call last_call;

const mock_call *mock_last_call(void) {
    return &last_call;
}

size_t cublasLtGetVersion(void) {
    return (size_t)MOCK_MAJOR * 10000;
}

int cublasCreate_v2(struct cublasContext **handle) {
    static struct cublasContext only;
    *handle = &only;
    return 0;
}

int cublasSetStream_v2(struct cublasContext *handle, void *stream) {
    handle->stream = stream;
    return 0;
}

int cublasSetMathMode(struct cublasContext *handle, int mode) {
    handle->math_mode = mode;
    return 0;
}

int cublasSetWorkspace_v2(struct cublasContext *handle, void *address, size_t bytes) {
    (void)handle, (void)bytes;
    return (uintptr_t)address % 256 ? MOCK_STATUS : 0;
}

int cublasDestroy_v2(struct cublasContext *handle) {
    *handle = (struct cublasContext){0};
    return 0;
}

enum { BATCH_INVARIANCE = 41, ALGORITHM_BYTES = 64 };
uint32_t mock_batch_invariance = 32768;

int cublasLtMatmulDescGetAttribute(void *descriptor, int attribute, void *value, size_t bytes, size_t *written) {
    __typeof__(cublasLtMatmulDescGetAttribute) *real = dlsym(RTLD_NEXT, __func__);
    if (attribute != BATCH_INVARIANCE) return real(descriptor, attribute, value, bytes, written);
    memcpy(value, &mock_batch_invariance, sizeof mock_batch_invariance);
    return bytes != sizeof mock_batch_invariance;
}

/* Given a handle, the answer is one algorithm of all zeros, which has no reduction. */
int cublasLtMatmulAlgoGetHeuristic(void *handle, void *matmul, void *a, void *b, void *c, void *d, void *preference,
                                   int wanted, void *results, int *found) {
    __typeof__(cublasLtMatmulAlgoGetHeuristic) *real = dlsym(RTLD_NEXT, __func__);
    if (!handle) return real(handle, matmul, a, b, c, d, preference, wanted, results, found);
    memset(results, 0, ALGORITHM_BYTES);
    *found = 1;
    return 0;
}

/* clang-format off */
#define GETTER(name, type, field)                                                                                      \
    int name(const struct cublasContext *handle, __typeof__(type) *value) {                                            \
        if (handle) *value = handle->field;                                                                            \
        return !handle;                                                                                                \
    }

GETTER(cublasGetStream_v2, void *, stream)
GETTER(cublasGetPointerMode_v2, int, pointer_mode)
GETTER(cublasGetMathMode, int, math_mode)
GETTER(cublasGetSmCountTarget, int, sm_count_target)

/* Every argument of a GEMM is an integer or a pointer, and takes one register or stack slot. So one list of parameters
 * fits them all. */
#define WORDS(type)                                                                                                    \
    type b, type c, type d, type e, type f, type g, type h, type i, type j, type k, type l, type m, type n, type o,    \
    type p, type q, type r, type s, type t, type u, type v, type w
#define GEMM(name)                                                                                                     \
    int name(const struct cublasContext *handle, WORDS(uint32_t)) {                                                    \
        if (handle && handle->during_call) handle->during_call();                                                      \
        last_call = (mock_call){#name, {(uint32_t)(uintptr_t)handle, WORDS()}};                                        \
        return MOCK_STATUS + MOCK_MAJOR;                                                                               \
    }
#define BOTH_WIDTHS(name) GEMM(name) GEMM(name##_64)

BOTH_WIDTHS(cublasHgemm)
BOTH_WIDTHS(cublasSgemm_v2)
BOTH_WIDTHS(cublasDgemm_v2)
BOTH_WIDTHS(cublasHgemmStridedBatched)
BOTH_WIDTHS(cublasSgemmStridedBatched)
BOTH_WIDTHS(cublasDgemmStridedBatched)
BOTH_WIDTHS(cublasCgemm_v2)
BOTH_WIDTHS(cublasZgemm_v2)
BOTH_WIDTHS(cublasCgemmStridedBatched)
BOTH_WIDTHS(cublasZgemmStridedBatched)
BOTH_WIDTHS(cublasHgemmBatched)
BOTH_WIDTHS(cublasSgemmBatched)
BOTH_WIDTHS(cublasDgemmBatched)
BOTH_WIDTHS(cublasCgemmBatched)
BOTH_WIDTHS(cublasZgemmBatched)
BOTH_WIDTHS(cublasGemmBatchedEx)
BOTH_WIDTHS(cublasSgemmEx)
BOTH_WIDTHS(cublasGemmEx)
BOTH_WIDTHS(cublasGemmStridedBatchedEx)
GEMM(cublasLtMatmul)
/* clang-format on */

int mock_solve(struct cublasContext *handle) {
    typedef int sgemm(void *, int, int, int, int, int, const float *, const float *, int, const float *, int,
                      const float *, float *, int);
    sgemm *volatile exported = (sgemm *)(void (*)(void))cublasSgemm_v2;
    static float values[3] = {1};
    const volatile int status = exported(handle, 0, 0, 1, 1, 1, values, values, 1, values, 1, values, values + 2, 1);
    return status; /* volatile, or it would be a tail call */
}
