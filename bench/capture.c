#include "capture.h"

jitgemm_status capture_graph(const jg_stream *stream, jg_queue_function queue, void *closure, CUgraph *graph,
                             jg_error *error) {
    PFN_cuStreamBeginCapture_v10010 begin = NULL;
    PFN_cuStreamEndCapture_v10000 end = NULL;
    const jg_driver_symbol symbols[] = {{"cuStreamBeginCapture", 10010, (void *)&begin},
                                        {"cuStreamEndCapture", 10000, (void *)&end}};
    JG_TRY(jg_driver_resolve(symbols, JG_COUNT(symbols), error));
    JG_TRY(jg_driver_check(begin(stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture", error));
    const jitgemm_status status = queue(closure, stream, error);
    const CUresult result = end(stream->handle, graph);
    if (status == JITGEMM_OK) return jg_driver_check(result, "end a capture", error);
    if (result == CUDA_SUCCESS) (void)jg_driver.cuGraphDestroy(*graph);
    *graph = NULL;
    return status;
}
