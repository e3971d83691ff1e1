/* A peer of what scientific codes ask: cuBLAS's own functions, which have kernels for small batches and for complex
 * types that cuBLASLt does not offer. */
#pragma once

#include "lt.h"

typedef struct classic {
    const lt_library *library;
    cublasHandle_t handle;
} classic;

/* A handle on the stream, with the library's workspace. Close it even after a failure; a zeroed one is allowed. */
jitgemm_status classic_open(const lt_library *library, const jg_stream *stream, classic *self, jg_error *error);
void classic_close(classic *self);

/* Whether those functions have arguments for the problem: nothing is fused, and the inputs are not fp8. */
bool classic_can_say(const jg_key *key);

/* Whether it is also one of those that they have their own kernels for. */
bool classic_peer_suits(const jg_key *key);

/* `self` outlives the contender. */
contender classic_peer_enter(const classic *self, const jg_rotation *operands, const jg_stream *stream);
