/* A GEMM as a caller of cuBLAS or cuBLASLt asks for it. */
#pragma once

#include "jitgemm.h"
#include "preload/abi.h"

#include <stdatomic.h>
#include <stdbool.h>

/* Why a call goes to cuBLAS: a constant text that completes "passed on:". NULL where nothing is in the way. */
typedef const char *jg_obstacle;

#define JG_TRY_TO_SERVE(step)                                                                                          \
    do {                                                                                                               \
        const jg_obstacle obstacle_ = (step);                                                                          \
        if (obstacle_) return obstacle_;                                                                               \
    } while (0)

/* Types, operations and modes are cuBLAS's numbers. */
typedef struct jg_request_matrix {
    const void *data;
    int32_t type;
    int32_t operation;
    int32_t order;
    int64_t ld, batch_stride;
} jg_request_matrix;

typedef struct jg_request_scale {
    const float *data;
    int32_t mode;
} jg_request_scale;

/* cuBLAS cannot split K without workspace, so callers who want batch invariance give it a token one, of up to this
 * much: vLLM gives from 1 byte to the 128 KiB of CUBLAS_WORKSPACE_CONFIG=:16:8. */
enum { JG_TOKEN_WORKSPACE_BYTES = 128 * 1024 };

typedef struct jg_request_workspace {
    void *address;
    size_t bytes;
    atomic_bool *is_busy; /* set while a call is queued on a handle's, which threads may share; else NULL */
} jg_request_workspace;

typedef enum jg_aux_use { JG_NO_AUX, JG_WRITES_AUX, JG_READS_AUX } jg_aux_use;

/* D = d_scale * activation(alpha * a_scale * op(A) * b_scale * op(B) + beta * C + bias). Zero is "off" in every field
 * from pointer_mode on. */
typedef struct jg_request {
    int64_t m, n, k, batch;
    jg_request_matrix a, b, c, d;
    const void *alpha, *beta;
    int32_t compute_type;
    void *stream;

    int32_t pointer_mode;
    jitgemm_type scalar_type; /* of alpha and beta, if not the compute type's */
    int32_t sm_count_target;
    bool allows_fast_sums;
    bool has_pointer_arrays; /* as the data of all four matrices */
    bool has_bias;
    const void *bias;  /* a value for each row of D */
    int32_t bias_type; /* may be JG_CUBLASLT_TYPE_UNSET, as may the aux matrix's */
    int64_t bias_batch_stride;
    jitgemm_activation activation;
    jg_request_scale a_scale, b_scale;
    const float *d_scale;
    jg_aux_use aux_use; /* preload/lt_epilogue.h says what this and the next four do */
    jg_request_matrix aux;
    const float *aux_scale;
    float *aux_amax, *d_amax;
    jg_request_workspace workspace;
    bool wants_invariance; /* the caller forbade split-K, or asked for batch invariance */
} jg_request;

/* The same type in jitgemm's terms, or 0. */
jitgemm_type jg_preload_type(int32_t cuda_type);

static inline bool jg_preload_is_complex(jitgemm_type type) {
    return type == JITGEMM_CF32 || type == JITGEMM_CF64;
}

static inline bool jg_preload_has_f32_parts(int32_t cuda_type) {
    return cuda_type == JG_CUDA_R_32F || cuda_type == JG_CUDA_C_32F;
}

/* The compute type that stands for this one where a math mode or a variable asks to emulate either precision. */
static inline int32_t jg_preload_emulated(int32_t compute_type, int32_t a_type, bool emulates_f32, bool emulates_f64) {
    if (emulates_f32 && jg_preload_has_f32_parts(a_type) && compute_type == JG_CUBLAS_COMPUTE_32F)
        return JG_CUBLAS_COMPUTE_32F_EMULATED_16BFX9;
    return emulates_f64 && compute_type == JG_CUBLAS_COMPUTE_64F ? JG_CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT
                                                                 : compute_type;
}

/* cuBLAS's emulated compute types are a permission, which only large products are served with. */
static inline bool jg_preload_is_worth_splitting(int64_t m, int64_t n, int64_t k, bool has_pointer_arrays) {
    enum { LEAST_SIZE = 1024 };
    return m >= LEAST_SIZE && n >= LEAST_SIZE && k >= LEAST_SIZE && !has_pointer_arrays;
}

static inline bool jg_preload_is_fp8(jitgemm_type type) {
    return type == JITGEMM_E4M3 || type == JITGEMM_E5M2;
}
