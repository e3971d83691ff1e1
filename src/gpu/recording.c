/* Timing by graphs and events. */
#include "gpu/driver.h"
#include "gpu/gpu.h"

#include <stdlib.h>

/* A jg_recording is the driver's executable graph under another name. */
static CUgraphExec executable_of(jg_recording *recording) {
    return (CUgraphExec)recording;
}

static jitgemm_status capture_graph(const jg_stream *stream, jg_queue_function queue, void *closure, CUgraph *graph,
                                    jg_error *error) {
    JG_TRY(jg_driver_check(jg_driver.cuStreamBeginCapture(stream->handle, CU_STREAM_CAPTURE_MODE_RELAXED),
                           "begin a capture", error));
    const jitgemm_status status = queue(closure, stream, error);
    const CUresult result = jg_driver.cuStreamEndCapture(stream->handle, graph);
    return status != JITGEMM_OK ? status : jg_driver_check(result, "end a capture", error);
}

static jitgemm_status upload_graph(CUgraph graph, const jg_stream *stream, jg_recording **recording, jg_error *error) {
    CUgraphExec executable = NULL;
    JG_TRY(jg_driver_check(jg_driver.cuGraphInstantiateWithFlags(&executable, graph, 0), "instantiate a graph", error));
    const CUresult result = jg_driver.cuGraphUpload(executable, stream->handle);
    if (result == CUDA_SUCCESS)
        *recording = (jg_recording *)executable;
    else
        (void)jg_driver.cuGraphExecDestroy(executable);
    return jg_driver_check(result, "upload a graph", error);
}

jitgemm_status jg_recording_create(const jg_stream *stream, jg_queue_function queue, void *closure,
                                   jg_recording **recording, jg_error *error) {
    const int mode = jg_gpu_relax_capture();
    CUgraph graph = NULL;
    jitgemm_status status = capture_graph(stream, queue, closure, &graph, error);
    if (status == JITGEMM_OK) status = upload_graph(graph, stream, recording, error);
    if (graph) (void)jg_driver.cuGraphDestroy(graph);
    jg_gpu_restore_capture(mode);
    return status;
}

void jg_recording_destroy(jg_recording *recording) {
    if (!recording) return;
    const int mode = jg_gpu_relax_capture();
    (void)jg_driver.cuGraphExecDestroy(executable_of(recording));
    jg_gpu_restore_capture(mode);
}

/* `events` has room for count + 1, and keeps those that were created. */
static jitgemm_status replay(const jg_stream *stream, jg_recording *const *recordings, int count, CUevent *events,
                             double *times_us, jg_error *error) {
    /* All events come first, so that the GPU does not wait for the host between two replays. */
    for (int index = 0; index <= count; ++index)
        JG_TRY(jg_driver_check(jg_driver.cuEventCreate(&events[index], CU_EVENT_DEFAULT), "create an event", error));

    for (int index = 0; index <= count; ++index) {
        JG_TRY(jg_driver_check(jg_driver.cuEventRecord(events[index], stream->handle), "record an event", error));
        if (index < count)
            JG_TRY(jg_driver_check(jg_driver.cuGraphLaunch(executable_of(recordings[index]), stream->handle),
                                   "launch a graph", error));
    }
    JG_TRY(jg_stream_wait(stream, error));

    for (int index = 0; index < count; ++index) {
        float elapsed_ms = 0;
        JG_TRY(jg_driver_check(jg_driver.cuEventElapsedTime(&elapsed_ms, events[index], events[index + 1]),
                               "read a time", error));
        times_us[index] = 1e3 * elapsed_ms;
    }
    return JITGEMM_OK;
}

jitgemm_status jg_recordings_time(const jg_stream *stream, jg_recording *const *recordings, int count, double *times_us,
                                  jg_error *error) {
    CUevent *events = calloc((size_t)count + 1, sizeof(CUevent));
    if (!events) return JG_FAIL_HOST_MEMORY(error);

    const int mode = jg_gpu_relax_capture();
    const jitgemm_status status = replay(stream, recordings, count, events, times_us, error);
    for (int index = 0; index <= count && events[index]; ++index) (void)jg_driver.cuEventDestroy(events[index]);
    jg_gpu_restore_capture(mode);
    free(events);
    return status;
}
