/* The peer of a gated GEMM: one cuBLASLt GEMM of both projections into a temporary, and then gate.cu. */
#pragma once

#include "lt.h"

typedef struct gated_peer {
    lt_gemm gemm;
    jg_kernel *kernel;
    uint64_t projections; /* all sets share it, as a model's layers would */
} gated_peer;

/* Writes up to RACE_MAX_CONTENDERS contenders. Release the peer even after a failure; a zeroed one is allowed. */
jitgemm_status gated_peer_prepare(gated_peer *self, const lt_library *library, const jg_rotation *operands,
                                  const jg_stream *stream, contender *entries, int *count, jg_error *error);
void gated_peer_release(gated_peer *self);
