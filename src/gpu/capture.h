/* The graph that a caller's stream is capturing. Private to src/gpu. */
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

typedef struct jg_capture {
    cuuint64_t id; /* never reused in a process */
    CUgraph graph;
    const CUgraphNode *tips; /* what the stream's next node will depend on; valid until the stream is next used */
    size_t tip_count;
} jg_capture;

/* Stands for no capture, where an id is kept. */
#define JG_NO_CAPTURE UINT64_MAX

jitgemm_status jg_capture_of(const jg_stream *stream, jg_capture *capture, jg_error *error);

/* The place in `nodes` of one that the stream's next node will come after, or -1 if a bounded search finds none. */
int jg_capture_find_ancestor(const jg_capture *capture, const CUgraphNode *nodes, int count);

/* Calls let_go(resource) exactly once: when the graph, its clones and their instances are destroyed and their work is
 * done, or because this function fails. It may run on any thread and after jg_gpu_close, and may not call CUDA. */
jitgemm_status jg_capture_hold(const jg_capture *capture, void *resource, void (*let_go)(void *resource),
                               jg_error *error);
