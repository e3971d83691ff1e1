/* Timing by graphs and events. The graphs are built node by node, because while any stream is being captured, the host
 * program's other threads cannot synchronise the device. */
#include "gpu/recording.h"

#include <stdlib.h>

/* A jg_recording is the driver's executable graph under another name. */
static CUgraphExec executable_of(jg_recording *recording) {
    return (CUgraphExec)recording;
}

/* ---- Recording ---- */

/* A chain of kernel nodes. */
typedef struct recorder {
    CUstream stream;
    CUgraph graph;
    CUgraphNode last;
} recorder;

static _Thread_local recorder *open_recorder;
static _Thread_local unsigned long long recording_count;

bool jg_recording_is_open(const jg_stream *stream) {
    return open_recorder && open_recorder->stream == stream->handle;
}

CUgraphNode jg_recording_last_node(void) {
    return open_recorder->last;
}

unsigned long long jg_recording_number(void) {
    return recording_count;
}

CUresult jg_recording_add(const CUlaunchConfig *config, CUfunction function, void **parameters) {
    const CUDA_KERNEL_NODE_PARAMS kernel = {
        .func = function,
        .gridDimX = config->gridDimX,
        .gridDimY = config->gridDimY,
        .gridDimZ = config->gridDimZ,
        .blockDimX = config->blockDimX,
        .blockDimY = config->blockDimY,
        .blockDimZ = config->blockDimZ,
        .sharedMemBytes = config->sharedMemBytes,
        .kernelParams = parameters,
    };
    CUgraphNode node = NULL;
    CUgraphEdgeData edge = {0};
    CUresult result = jg_driver.cuGraphAddKernelNode(&node, open_recorder->graph, NULL, 0, &kernel);
    for (unsigned index = 0; index < config->numAttrs && result == CUDA_SUCCESS; ++index) {
        const CUlaunchAttribute *attribute = &config->attrs[index];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            edge = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                     .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
        else
            result = jg_driver.cuGraphKernelNodeSetAttribute(node, attribute->id, &attribute->value);
    }
    if (result == CUDA_SUCCESS && open_recorder->last)
        result = jg_driver.cuGraphAddDependencies(open_recorder->graph, &open_recorder->last, &node, &edge, 1);
    open_recorder->last = node;
    return result;
}

jitgemm_status jg_recording_of_graph(void *graph, const jg_stream *stream, jg_recording **recording, jg_error *error) {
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
    recorder own = {.stream = stream->handle};
    ++recording_count;
    JG_TRY(jg_driver_check(jg_driver.cuGraphCreate(&own.graph, 0), "create a graph", error));
    const int mode = jg_gpu_relax_capture();
    recorder *outer = open_recorder; /* a recorded call may tune */
    open_recorder = &own;
    jitgemm_status status = queue(closure, stream, error);
    open_recorder = outer;
    if (status == JITGEMM_OK) status = jg_recording_of_graph(own.graph, stream, recording, error);
    (void)jg_driver.cuGraphDestroy(own.graph);
    jg_gpu_restore_capture(mode);
    return status;
}

void jg_recording_destroy(jg_recording *recording) {
    if (!recording) return;
    const int mode = jg_gpu_relax_capture();
    (void)jg_driver.cuGraphExecDestroy(executable_of(recording));
    jg_gpu_restore_capture(mode);
}

/* ---- Timing ---- */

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
