/* A peer of what scientific codes ask: cuBLAS's own functions, which have kernels for small batches and for complex
 * types that cuBLASLt does not offer. */
#pragma once

#include "lt.h"

#include <cublas_v2.h>

/* A handle on the stream, with the library's workspace. Destroy it even after a failure, unless it is NULL. */
jitgemm_status classic_open(const lt_library *library, const jg_stream *stream, cublasHandle_t *handle,
                            jg_error *error);

/* Whether the key is such a problem, with nothing fused. */
bool classic_peer_suits(const jg_key *key);

/* `handle` outlives the contender. */
contender classic_peer_enter(const cublasHandle_t *handle, const jg_rotation *operands, const jg_stream *stream);
