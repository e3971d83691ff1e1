/* What a program would run for a problem if it had only NVIDIA's libraries. */
#pragma once

#include "gated_peer.h"
#include "grouped_peer.h"
#include "loop_peer.h"

typedef struct peer {
    contender entries[RACE_MAX_CONTENDERS]; /* what it would run without tuning comes first */
    int count;

    /* Private. */
    jg_rotation dense; /* in place of operands with packed weights */
    lt_gemm gemm;
    gated_peer gated;
    groups list;
    loop_peer loop;
    grouped_peer grouped;
} peer;

/* Where a peer cannot be set up, the cause goes to stderr and it has no contenders. They use the same operands, except
 * that packed weights give way to weights of A's type, in a filled rotation of their own. `self` must not move. */
void peer_prepare(peer *self, const lt_library *library, const jg_rotation *operands, jg_kernels *kernels,
                  const jg_stream *stream);
void peer_release(peer *self);
