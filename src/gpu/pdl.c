/* When a dependent launch pays. It saves most of a microsecond behind a kernel that lets it start early, and costs a
 * few tenths behind any other. Only a graph shows which kernel that is. */
#include "gpu/capture.h"
#include "gpu/recording.h"

/* The last nodes that this thread noted: enough for a program that captures several branches in turn. A stale one costs
 * no more than one needless dependent launch. */
static _Thread_local CUgraphNode noted[16];
static _Thread_local unsigned noted_count;

/* NULL unless the stream's next launch will follow exactly one node of a graph. */
static CUgraphNode last_node(const jg_stream *stream) {
    if (jg_recording_is_open(stream)) return jg_recording_last_node();
    if (!stream->capturing) return NULL;
    jg_capture capture;
    jg_error ignored; /* the launch will meet it too */
    return jg_capture_of(stream, &capture, &ignored) == JITGEMM_OK && capture.tip_count == 1 ? capture.tips[0] : NULL;
}

/* Another library's kernel that was itself launched early very likely lets the next one start early too. */
static bool starts_early(CUgraphNode node) {
    CUgraphNode parent = NULL;
    CUgraphEdgeData edge = {0};
    size_t count = 1;
    return jg_driver.cuGraphNodeGetDependencies(node, &parent, &edge, &count) == CUDA_SUCCESS && count > 0 &&
           edge.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
}

bool jg_pdl_may_pay(const jg_stream *stream) {
    CUgraphNode node = last_node(stream);
    if (!node) return true;
    for (int place = 0; place < JG_COUNT(noted); ++place)
        if (noted[place] == node) return true;
    return starts_early(node);
}

void jg_pdl_note_launch(const jg_stream *stream) {
    CUgraphNode node = last_node(stream);
    if (node) noted[noted_count++ % JG_COUNT(noted)] = node;
}
