// Streams, events and capture.
#include "driver.hpp"

#include <utility>

struct CUevent_st {
    CUcontext context;
    bool timed, recorded = false, captured = false;
    double time_us = 0;
    CUstream_st stream = {}; // as it was when it recorded the event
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

CUresult resolve_for_work(CUstream &stream) {
    TRY(resolve(stream));
    if (CUstream other = implicit_capture(stream)) return invalidate(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(stream->capture_status != CU_STREAM_CAPTURE_STATUS_INVALIDATED, STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult queue(CUstream stream, Work work) {
    TRY(resolve_for_work(stream));
    if (stream->graph)
        stream->tips = {add_node(stream->graph, std::move(work), stream->tips)};
    else
        work();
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
    *event = {event->context, event->timed, true, stream->graph != nullptr, clock_us, *stream};
    return CUDA_SUCCESS;
}

// Waiting for an event of a capture joins that capture.
FUNCTION(cuStreamWaitEvent, 3020, CUstream stream, CUevent event, unsigned) {
    TRY(resolve_for_work(stream));
    REQUIRE(is_live(event), INVALID_HANDLE);
    const CUstream_st &source = event->stream;
    if (!event->captured) return CUDA_SUCCESS;
    REQUIRE(!stream->graph || stream->graph == source.graph, STREAM_CAPTURE_MERGE);
    stream->graph = source.graph;
    stream->capture_status = source.capture_status;
    stream->capture_mode = source.capture_mode;
    stream->capturer = source.capturer;
    stream->capture_id = source.capture_id;
    stream->tips.insert(stream->tips.end(), source.tips.begin(), source.tips.end());
    return CUDA_SUCCESS;
}

// A capture on any stream of the context forbids it, whatever the modes are.
FUNCTION(cuCtxSynchronize, 2000, void) {
    for (const auto &[handle, stream] : live<CUstream_st>())
        if (stream->graph && stream->context == current_context())
            return invalidate(stream.get(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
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
    stream->tips.clear();
    for (const auto &[handle, joined] : live<CUstream_st>())
        if (joined->graph == *graph) *joined = {joined->context, joined->id, joined->blocking};
    if (std::exchange(stream->capture_status, CU_STREAM_CAPTURE_STATUS_NONE) == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    destroy(std::exchange(*graph, nullptr));
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

FUNCTION(cuStreamIsCapturing, 10000, CUstream stream, CUstreamCaptureStatus *status) {
    TRY(resolve(stream));
    REQUIRE(!implicit_capture(stream), STREAM_CAPTURE_IMPLICIT);
    return *status = stream->capture_status, CUDA_SUCCESS;
}

FUNCTION(cuStreamGetCaptureInfo, 12030, CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
         const CUgraphNode **tips, const CUgraphEdgeData **edges, size_t *tip_count) {
    REQUIRE(edges, LOSSY_QUERY);
    TRY(stand_in_cuStreamIsCapturing(stream, status));
    TRY(resolve(stream));
    *id = stream->capture_id;
    *graph = stream->graph;
    *tips = stream->tips.data();
    return *tip_count = stream->tips.size(), CUDA_SUCCESS;
}

FUNCTION(cuStreamUpdateCaptureDependencies, 11030, CUstream stream, CUgraphNode *tips, size_t count, unsigned flags) {
    TRY(resolve(stream));
    REQUIRE(stream->graph && flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES, ILLEGAL_STATE);
    return stream->tips.assign(tips, tips + count), CUDA_SUCCESS;
}
