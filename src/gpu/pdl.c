/* When a dependent launch pays. It saves most of a microsecond behind a kernel that lets it start early, and costs a
 * few tenths behind any other. Only a graph shows which kernel that is. */
#include "gpu/capture.h"
#include "gpu/recording.h"

/* A node's address is used again once its graph is gone, so the graph counts too. */
typedef struct graph_node {
    CUgraphNode node;
    unsigned long long capture_id, recording_number; /* one of them is 0 */
} graph_node;

/* The last nodes that this thread noted: enough for a program that captures several branches in turn. */
static _Thread_local graph_node noted[16];
static _Thread_local unsigned noted_count;

/* It has no node unless the stream's next launch will follow exactly one node of a graph. */
static graph_node last_node(const jg_stream *stream) {
    if (jg_recording_is_open(stream)) return (graph_node){jg_recording_last_node(), 0, jg_recording_number()};
    jg_capture capture;
    jg_error ignored; /* the launch will meet it too */
    if (!stream->capturing || jg_capture_of(stream, &capture, &ignored) != JITGEMM_OK || capture.tip_count != 1)
        return (graph_node){0};
    return (graph_node){capture.tips[0], capture.id, 0};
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
    const graph_node last = last_node(stream);
    if (!last.node) return true;
    for (int place = 0; place < JG_COUNT(noted); ++place)
        if (memcmp(&noted[place], &last, sizeof last) == 0) return true;
    return starts_early(last.node);
}

void jg_pdl_note_launch(const jg_stream *stream) {
    const graph_node last = last_node(stream);
    if (last.node) noted[noted_count++ % JG_COUNT(noted)] = last;
}
