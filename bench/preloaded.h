/* The preload library as a contender. It gets the call that a program would make of cuBLAS, and one that it passes on
 * is timed too. Its options are its variables. */
#pragma once

#include "classic_peer.h"

typedef struct preloaded {
    lt_library library; /* with the preload library's functions */
    classic classic;
    lt_gemm gemm;
} preloaded;

/* It borrows the real library's handle. The file stays loaded until the process ends. `self` must not move, and is
 * closed even after a failure; a zeroed one is allowed. */
jitgemm_status preloaded_open(preloaded *self, const char *path, const lt_library *real, uint64_t workspace,
                              int64_t workspace_bytes, const jg_stream *stream, jg_error *error);
void preloaded_close(preloaded *self);

/* False if the problem is no single call of cuBLAS or cuBLASLt. The contender lasts until the next one is entered. */
bool preloaded_enter(preloaded *self, const jg_rotation *operands, const jg_stream *stream, contender *entry);
