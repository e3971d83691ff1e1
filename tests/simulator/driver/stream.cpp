// Streams, events, capture and graphs.
#include "driver.hpp"

#include <utility>

struct CUevent_st {
    CUcontext context;
    bool timed, recorded = false, captured = false;
    double time_us = 0;
};

struct CUgraphExec_st {
    CUgraph_st graph;
};

// The library makes each with one reference, which it then gives up or hands to a graph.
struct CUuserObject_st {
    std::shared_ptr<void> resource;
};

double clock_us;
static thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(CUstream stream, CUresult result) {
    stream->capture_status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
    return result;
}

CUresult resolve(CUstream &stream) {
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
        REQUIRE(is_live(stream), INVALID_HANDLE);
        return CUDA_SUCCESS;
    }
    CUcontext context = current_context();
    REQUIRE(is_live(context), INVALID_CONTEXT);
    if (stream != CU_STREAM_PER_THREAD) return stream = &context->legacy_stream, CUDA_SUCCESS;
    const CUstream_st fresh = {context, new_id(), true};
    stream = &context->thread_streams.emplace(std::this_thread::get_id(), fresh).first->second;
    return CUDA_SUCCESS;
}

// The capturing stream that work on this one would implicitly wait for, if any.
static CUstream implicit_capture(CUstream stream) {
    if (stream != &stream->context->legacy_stream) return nullptr;
    for (const auto &[handle, other] : live<CUstream_st>())
        if (other->graph && other->blocking && other->context == stream->context) return other.get();
    return nullptr;
}

static CUresult resolve_for_work(CUstream &stream) {
    TRY(resolve(stream));
    if (CUstream other = implicit_capture(stream)) return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(stream->capture_status != CU_STREAM_CAPTURE_STATUS_INVALIDATED, STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult queue(CUstream stream, Work work) {
    TRY(resolve_for_work(stream));
    stream->graph ? stream->graph->work.push_back(std::move(work)) : work();
    return CUDA_SUCCESS;
}

CUresult check_not_forbidden() {
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
    for (const auto &[handle, stream] : live<CUstream_st>()) {
        if (!stream->graph || stream->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        const bool global = thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && stream->capture_mode == thread_mode;
        if (global || stream->capturer == std::this_thread::get_id())
            return invalidate(stream.get(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

FUNCTION(cuStreamCreate, 2000, CUstream *stream, unsigned flags) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    return create(stream, {current_context(), new_id(), flags != CU_STREAM_NON_BLOCKING});
}

FUNCTION(cuStreamDestroy, 4000, CUstream stream) {
    return destroy(stream);
}

FUNCTION(cuStreamGetCtx, 9020, CUstream stream, CUcontext *context) {
    TRY(resolve(stream));
    return *context = stream->context, CUDA_SUCCESS;
}

FUNCTION(cuStreamGetId, 12000, CUstream stream, unsigned long long *id) {
    TRY(resolve(stream));
    if (stream->graph) return invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return *id = stream->id, CUDA_SUCCESS;
}

FUNCTION(cuStreamSynchronize, 2000, CUstream stream) {
    TRY(resolve_for_work(stream));
    return stream->graph ? invalidate(stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : check_not_forbidden();
}

FUNCTION(cuStreamQuery, 2000, CUstream stream) {
    TRY(stand_in_cuStreamSynchronize(stream));
    return jitgemm_stand_in.busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

FUNCTION(cuEventCreate, 2000, CUevent *event, unsigned flags) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    return create(event, {current_context(), !(flags & CU_EVENT_DISABLE_TIMING)});
}

FUNCTION(cuEventDestroy, 4000, CUevent event) {
    return destroy(event);
}

FUNCTION(cuEventRecord, 2000, CUevent event, CUstream stream) {
    TRY(resolve_for_work(stream));
    REQUIRE(is_live(event) && event->context == stream->context, INVALID_HANDLE);
    *event = {event->context, event->timed, true, stream->graph != nullptr, clock_us};
    return CUDA_SUCCESS;
}

FUNCTION(cuEventSynchronize, 2000, CUevent event) {
    REQUIRE(is_live(event), INVALID_HANDLE);
    REQUIRE(!event->captured, CAPTURED_EVENT);
    return check_not_forbidden();
}

FUNCTION(cuEventQuery, 2000, CUevent event) {
    TRY(stand_in_cuEventSynchronize(event));
    return jitgemm_stand_in.busy && event->recorded ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

FUNCTION(cuEventElapsedTime, 2000, float *elapsed_ms, CUevent start, CUevent end) {
    for (CUevent event : {start, end})
        REQUIRE(is_live(event) && event->timed && event->recorded && !event->captured, INVALID_HANDLE);
    ++jitgemm_stand_in.timings;
    return *elapsed_ms = float((end->time_us - start->time_us) / 1e3), CUDA_SUCCESS;
}

FUNCTION(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *mode) {
    return std::swap(*mode, thread_mode), CUDA_SUCCESS;
}

FUNCTION(cuStreamBeginCapture, 10010, CUstream stream, CUstreamCaptureMode mode) {
    TRY(resolve(stream));
    REQUIRE(stream != &stream->context->legacy_stream, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->graph, ILLEGAL_STATE);
    stream->capture_status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    stream->capture_mode = mode;
    stream->capturer = std::this_thread::get_id();
    stream->capture_id = new_id();
    return create(&stream->graph, {});
}

FUNCTION(cuStreamEndCapture, 10000, CUstream stream, CUgraph *graph) {
    TRY(resolve(stream));
    REQUIRE(stream->graph, ILLEGAL_STATE);
    *graph = std::exchange(stream->graph, nullptr);
    if (std::exchange(stream->capture_status, CU_STREAM_CAPTURE_STATUS_NONE) == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    destroy(std::exchange(*graph, nullptr));
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

FUNCTION(cuStreamGetCaptureInfo, 11030, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
         const CUgraphNode **, size_t *) {
    TRY(resolve(stream));
    REQUIRE(!implicit_capture(stream), STREAM_CAPTURE_IMPLICIT);
    if (id) *id = stream->capture_id;
    if (graph) *graph = stream->graph;
    return *status = stream->capture_status, CUDA_SUCCESS;
}

FUNCTION(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus *status) {
    return stand_in_cuStreamGetCaptureInfo(stream, status, nullptr, nullptr, nullptr, nullptr);
}

FUNCTION(cuGraphInstantiateWithFlags, 11040, CUgraphExec *executable, CUgraph graph, unsigned long long) {
    REQUIRE(is_live(graph), INVALID_VALUE);
    return create(executable, {*graph});
}

FUNCTION(cuGraphUpload, 11010, CUgraphExec executable, CUstream stream) {
    REQUIRE(is_live(executable), INVALID_VALUE);
    return resolve_for_work(stream);
}

FUNCTION(cuGraphLaunch, 10000, CUgraphExec executable, CUstream stream) {
    REQUIRE(is_live(executable), INVALID_VALUE);
    for (const Work &work : executable->graph.work) TRY(queue(stream, work));
    return CUDA_SUCCESS;
}

FUNCTION(cuGraphExecDestroy, 10000, CUgraphExec executable) {
    return destroy(executable);
}
FUNCTION(cuGraphDestroy, 10000, CUgraph graph) {
    return destroy(graph);
}

FUNCTION(cuUserObjectCreate, 11030, CUuserObject *object, void *resource, CUhostFn destructor, unsigned references,
         unsigned flags) {
    REQUIRE(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    REQUIRE(references == 1, NOT_SUPPORTED);
    return create(object, {std::shared_ptr<void>(resource, destructor)});
}

FUNCTION(cuUserObjectRelease, 11030, CUuserObject object, unsigned) {
    return destroy(object);
}

FUNCTION(cuGraphRetainUserObject, 11030, CUgraph graph, CUuserObject object, unsigned, unsigned flags) {
    REQUIRE(is_live(graph) && is_live(object), INVALID_VALUE);
    graph->user_objects.push_back(live<CUuserObject_st>().at(object));
    return flags & CU_GRAPH_USER_OBJECT_MOVE ? destroy(object) : CUDA_SUCCESS;
}
