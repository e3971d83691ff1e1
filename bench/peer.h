/* cuBLASLt, set up for one problem. */
#pragma once

#include "core/problem.h"
#include "gpu/gpu.h"

#include <cublasLt.h>

enum { PEER_MAX_ALGORITHMS = 16 };
#define PEER_WORKSPACE_BYTES (256 * JG_MIB)

typedef struct peer {
    cublasLtHandle_t handle;
    uint64_t workspace; /* of PEER_WORKSPACE_BYTES */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layouts[JG_OPERANDS];
    cublasLtMatmulHeuristicResult_t algorithms[PEER_MAX_ALGORITHMS]; /* its first pick first */
    int algorithm_count;
} peer;

/* In the current context. peer_close accepts a zeroed or half-opened peer. */
jitgemm_status peer_open(peer *self, jg_error *error);
void peer_close(peer *self);

/* Asks for the algorithms that keep partial sums at full width. There are none where cuBLASLt has no such GEMM. */
jitgemm_status peer_prepare(peer *self, const jg_problem *problem, jg_error *error);

/* Queues the prepared problem, with alpha 1 and beta 0, on operands that are stored and aligned like its own. */
jitgemm_status peer_gemm(const peer *self, int algorithm, const jg_problem *problem, const jg_stream *stream,
                         jg_error *error);
