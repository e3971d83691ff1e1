/* A peer of a grouped GEMM: cublasGemmGroupedBatchedEx. */
#pragma once

#include "classic_peer.h"
#include "groups.h"

typedef struct grouped_peer {
    classic classic;
    cudaDataType_t types[JG_MATRICES];
    struct grouped_arrays *arrays;
    int group_count;
    uint64_t pointers; /* in device memory: for each set and operand, where each group's matrix is */
} grouped_peer;

/* Release the peer even after a failure; a zeroed one is allowed. */
jitgemm_status grouped_peer_prepare(grouped_peer *self, const groups *list, const lt_library *library,
                                    const jg_rotation *operands, const jg_stream *stream, contender *entry,
                                    jg_error *error);
void grouped_peer_release(grouped_peer *self);
