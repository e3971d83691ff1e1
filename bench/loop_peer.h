/* A peer of a grouped GEMM: a cuBLASLt call for each group. */
#pragma once

#include "groups.h"
#include "lt.h"

/* Its two contenders: every group takes the heuristic's first pick for its size, or the fastest in a race of its own.
 */
enum { LOOP_FIRST_PICKS, LOOP_FASTEST_PICKS, LOOP_CONTENDERS };

typedef struct loop_peer {
    const groups *list;
    struct loop_size *sizes; /* groups of one size share a GEMM */
    int size_count;
} loop_peer;

/* Keeps `list`. Release the peer even after a failure; a zeroed one is allowed. */
jitgemm_status loop_peer_prepare(loop_peer *self, const groups *list, const lt_library *library,
                                 const jg_rotation *operands, jg_kernels *kernels, const jg_stream *stream,
                                 contender entries[LOOP_CONTENDERS], jg_error *error);
void loop_peer_release(loop_peer *self);
