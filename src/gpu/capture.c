#include "gpu/capture.h"

enum { MAX_VISITS = 1024, MAX_PARENTS = 32 };

jitgemm_status jg_capture_of(const jg_stream *stream, jg_capture *capture, jg_error *error) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUgraphEdgeData *edges = NULL; /* the driver refuses to give nodes without their edges */
    CUresult result = jg_driver.cuStreamGetCaptureInfo(stream->handle, &status, &capture->id, &capture->graph,
                                                       &capture->tips, &edges, &capture->tip_count);
    if (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return jg_driver_check(result, "find the graph that is being captured", error);
}

static int place_of(CUgraphNode node, const CUgraphNode *nodes, int count) {
    for (int place = 0; place < count; ++place)
        if (nodes[place] == node) return place;
    return -1;
}

/* Breadth first, since the last call on the same branch is seldom far. A programmatic edge orders this library's
 * kernels as any other does: each waits for the kernels before it to end. */
int jg_capture_find_ancestor(const jg_capture *capture, const CUgraphNode *nodes, int count) {
    CUgraphNode met[MAX_VISITS], parents[MAX_PARENTS];
    CUgraphEdgeData edges[MAX_PARENTS];
    int met_count = 0;
    for (; met_count < (int)jg_min((int64_t)capture->tip_count, MAX_VISITS); ++met_count)
        met[met_count] = capture->tips[met_count];
    for (int visited = 0; visited < met_count && count > 0; ++visited) {
        const int place = place_of(met[visited], nodes, count);
        if (place >= 0) return place;
        size_t parent_count = MAX_PARENTS;
        if (jg_driver.cuGraphNodeGetDependencies(met[visited], parents, edges, &parent_count) != CUDA_SUCCESS) continue;
        for (int parent = 0; parent < jg_min((int64_t)parent_count, MAX_PARENTS) && met_count < MAX_VISITS; ++parent)
            if (place_of(parents[parent], met, met_count) < 0) met[met_count++] = parents[parent];
    }
    return -1;
}

jitgemm_status jg_capture_hold(const jg_capture *capture, void *resource, void (*let_go)(void *resource),
                               jg_error *error) {
    CUuserObject object = NULL;
    CUresult result = jg_driver.cuUserObjectCreate(&object, resource, let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (result != CUDA_SUCCESS) {
        let_go(resource);
    } else {
        result = jg_driver.cuGraphRetainUserObject(capture->graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
        if (result != CUDA_SUCCESS) (void)jg_driver.cuUserObjectRelease(object, 1);
    }
    return jg_driver_check(result, "tie a kernel or workspace to the captured graph", error);
}
