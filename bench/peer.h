/* What a program would run for a problem if it had only NVIDIA's libraries. They have nothing like an epilogue
 * program, which is instead measured against jitgemm's own plain product. */
#pragma once

#include "build.h"
#include "classic_peer.h"
#include "gated_peer.h"
#include "grouped_peer.h"
#include "loop_peer.h"

typedef struct peer {
    contender entries[RACE_MAX_CONTENDERS]; /* what it would run without tuning comes first */
    int count;
    double extra_bytes_us; /* to add to their times: what moving the bytes that only a program moves must take */

    /* Private. */
    jg_rotation own_operands;
    lt_gemm gemm;
    classic classic;
    gated_peer gated;
    groups list;
    loop_peer loop;
    grouped_peer grouped;
} peer;

/* Where a peer cannot be set up, the cause goes to stderr and it has no contenders. They use the same operands, except
 * that a plain product, and one whose packed weights give way to weights of A's type, get a filled rotation of their
 * own. `ours` is the linked build, and is open. `self` must not move. */
void peer_prepare(peer *self, const lt_library *library, const build *ours, const jg_rotation *operands,
                  const jg_stream *stream);
void peer_release(peer *self);
