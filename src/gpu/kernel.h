/* A loaded kernel. Private to src/gpu. */
#pragma once

#include "gpu/context.h"

#include <stdatomic.h>

/* A graph can keep it past its jg_context, so it does not point there. */
struct jg_kernel {
    atomic_int references;
    _Atomic(uint64_t) holding_capture; /* the last one that took a reference */
    jg_owner owner;
    CUmodule module;
    CUfunction function;
    int max_dynamic_shared_bytes;
    jg_kernel *next_abandoned;
};

/* Gives the graph that the stream is capturing a reference, unless it has one. */
jitgemm_status jg_kernel_hold(jg_kernel *kernel, const jg_stream *stream, jg_error *error);

/* Unloads the context's kernels whose last reference was a graph's, whichever runtime loaded them. */
void jg_kernel_collect(const jg_owner *owner);
