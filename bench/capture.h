/* Stream capture, by which a program puts the calls of any library into a graph. */
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

/* The caller destroys the graph. */
jitgemm_status capture_graph(const jg_stream *stream, jg_queue_function queue, void *closure, CUgraph *graph,
                             jg_error *error);
