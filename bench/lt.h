/* cuBLASLt, and one GEMM that is set up for it. */
#pragma once

#include "race.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#define LT_WORKSPACE_BYTES (256 * JG_MIB)

typedef struct lt_library {
    cublasLtHandle_t handle;
    uint64_t workspace;
    int64_t workspace_bytes;
    bool asks_for_emulation; /* for split products, which are otherwise native */

    /* The functions that the preload library can stand in for. */
    __typeof__(cublasLtMatmul) *matmul;
    __typeof__(cublasGemmBatchedEx_64) *gemm_batched;
    __typeof__(cublasGemmStridedBatchedEx_64) *gemm_strided;
    __typeof__(cublasSetWorkspace_v2) *set_workspace;
} lt_library;

/* In the current context. lt_close accepts a zeroed or half-opened library. */
jitgemm_status lt_open(lt_library *library, jg_error *error);
void lt_close(lt_library *library);

/* ---- For cuBLAS as well ---- */

/* What it does not have is UNSUPPORTED. */
jitgemm_status lt_check(cublasStatus_t status, jg_error *error);
jitgemm_status lt_data_type(jitgemm_type type, cudaDataType_t *data_type, jg_error *error);
cublasComputeType_t lt_compute_type(const lt_library *library, const jg_key *key);
void *lt_data_of(const jg_problem *problem, jg_operand operand);

/* Both are at their best with a column-major D, which is how their callers use them. */
jg_problem lt_column_major_form(const jg_problem *problem);

/* Alpha or beta, in the type that it is applied in. A real one is the first part of a complex one. */
typedef union lt_factor {
    _Alignas(16) double _Complex f64;
    float _Complex f32;
    int32_t i32;
} lt_factor;
lt_factor lt_factor_of(const jg_key *key, double _Complex value);

/* ---- One GEMM ---- */

typedef struct lt_gemm {
    const lt_library *library;
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[JG_OPERANDS];                     /* of A, B, D and any addend */
    cublasLtMatmulHeuristicResult_t algorithms[RACE_MAX_CONTENDERS]; /* its first pick first */
    int algorithm_count;
} lt_gemm;

/* Whether the problem has no gate, groups, packed weights or program, as the functions below need. */
bool lt_is_one_call(const jg_key *key);

/* Makes the descriptors alone. Release the GEMM even after a failure; a zeroed one is allowed. */
jitgemm_status lt_describe(lt_gemm *gemm, const lt_library *library, const jg_problem *problem, jg_error *error);

/* Also asks for the algorithms that keep partial sums at full width, and is UNSUPPORTED where there are none. */
jitgemm_status lt_prepare(lt_gemm *gemm, const lt_library *library, const jg_problem *problem, jg_error *error);
void lt_release(lt_gemm *gemm);

enum { LT_NO_ALGORITHM = -1 }; /* which leaves the choice to the call */

/* Queues the prepared problem on operands that are stored and aligned like its own. */
jitgemm_status lt_queue(const lt_gemm *gemm, int algorithm, const jg_problem *problem, const jg_stream *stream,
                        jg_error *error);

contender lt_contender(const lt_gemm *gemm, int algorithm, const jg_rotation *operands, const jg_stream *stream);

/* Writes a contender for each algorithm, and returns how many. */
int lt_enter(const lt_gemm *gemm, const jg_rotation *operands, const jg_stream *stream, contender *entries);
