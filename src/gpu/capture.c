#include "gpu/capture.h"

jitgemm_status jg_capture_of(const jg_stream *stream, jg_capture *capture, jg_error *error) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result =
        jg_driver.cuStreamGetCaptureInfo(stream->handle, &status, &capture->id, &capture->graph, NULL, NULL);
    if (result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        result = CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    return jg_driver_check(result, "find the graph that is being captured", error);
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
