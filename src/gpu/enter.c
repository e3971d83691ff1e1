/* From a caller's stream to its context. */
#include "gpu/context.h"
#include "gpu/kernel.h"
#include "gpu/workspace.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_DEVICES = 256 };

struct jg_gpu {
    _Atomic(jg_context *) contexts; /* only grows, at its head, so it is read without a lock */
    pid_t process;
};

jitgemm_status jg_gpu_open(jg_gpu **gpu, jg_error *error) {
    *gpu = calloc(1, sizeof **gpu);
    if (!*gpu) return JG_FAIL_HOST_MEMORY(error);
    (*gpu)->process = getpid();
    return JITGEMM_OK;
}

bool jg_gpu_is_inherited(const jg_gpu *gpu) {
    return jg_gpu_is_forked() && gpu->process != getpid();
}

void jg_gpu_collect(jg_context *context) {
    if (!jg_driver_is_usable()) return;
    jg_kernel_collect(&context->owner);
    jg_stream_workspace_collect(context);
    jg_graph_workspace_collect();
}

void jg_gpu_close(jg_gpu *gpu) {
    if (!gpu) return;
    for (jg_context *context = atomic_load(&gpu->contexts), *next = NULL; context; context = next) {
        next = context->next;
        jg_stream_workspace_retire_all(context);
        jg_gpu_collect(context);
        jg_context_destroy(context);
    }
    free(gpu);
}

/* Retains each device's primary context once, for the life of the process. */
static jitgemm_status primary_context(int ordinal, CUcontext *context, jg_error *error) {
    static _Atomic(CUcontext) retained[MAX_DEVICES];
    if (ordinal < 0 || ordinal >= MAX_DEVICES)
        return JG_UNSUPPORTED(error, "GPU %d is not among the first %d", ordinal, MAX_DEVICES);

    *context = atomic_load(&retained[ordinal]);
    if (*context) return JITGEMM_OK;
    CUdevice device = 0;
    JG_TRY(jg_driver_check(jg_driver.cuDeviceGet(&device, ordinal), "find the GPU", error));
    JG_TRY(jg_driver_check(jg_driver.cuDevicePrimaryCtxRetain(context, device), "create a context", error));
    atomic_store(&retained[ordinal], *context);
    return JITGEMM_OK;
}

jitgemm_status jg_gpu_use_first_device(jg_error *error) {
    JG_TRY(jg_driver_load(error));
    CUcontext context = NULL;
    JG_TRY(primary_context(0, &context, error));
    return jg_driver_check(jg_driver.cuCtxSetCurrent(context), "make a context current", error);
}

static jitgemm_status context_of_address(uint64_t address, CUcontext *context, jg_error *error) {
    if (!address) return primary_context(0, context, error);
    const char *action = "find the context of d.data";
    const CUresult result = jg_driver.cuPointerGetAttribute(context, CU_POINTER_ATTRIBUTE_CONTEXT, address);
    if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_INVALID_CONTEXT)
        return JG_INVALID(
            error, "d.data is 0x%" PRIx64 ": it is not device memory, and this thread has no current context", address);
    JG_TRY(jg_driver_check(result, action, error));
    if (*context) return JITGEMM_OK;

    /* Memory from a pool or a mapping belongs to a device, and to no context. */
    int ordinal = 0;
    JG_TRY(jg_driver_check(jg_driver.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address),
                           action, error));
    return primary_context(ordinal, context, error);
}

static jitgemm_status fail_in_broken_capture(CUstream stream, jg_error *error) {
    return JG_INVALID(error, "stream is %p: its capture has already failed", (void *)stream);
}

/* The others stand for a stream of the current context. */
static bool is_created(CUstream stream) {
    return stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
}

static jitgemm_status context_of_stream(CUstream stream, CUcontext current, uint64_t address, CUcontext *context,
                                        jg_error *error) {
    if (is_created(stream)) {
        const CUresult result = jg_driver.cuStreamGetCtx(stream, context);
        if (result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) return fail_in_broken_capture(stream, error);
        return jg_driver_check(result, "find the stream's context", error);
    }
    *context = current;
    return current ? JITGEMM_OK : context_of_address(address, context, error);
}

static jg_context *find_context(jg_context *list, unsigned long long id) {
    while (list && list->owner.id != id) list = list->next;
    return list;
}

/* `handle` is current. */
static jitgemm_status meet_context(jg_gpu *gpu, CUcontext handle, jg_context **context, jg_error *error) {
    jg_owner owner = {.handle = handle};
    JG_TRY(jg_driver_check(jg_driver.cuCtxGetId(handle, &owner.id), "identify the context", error));
    jg_context *head = atomic_load(&gpu->contexts);
    *context = find_context(head, owner.id);
    if (*context) return JITGEMM_OK;

    jg_context *created = NULL;
    JG_TRY(jg_context_create(&owner, &created, error));
    do {
        created->next = head;
        if (atomic_compare_exchange_strong(&gpu->contexts, &head, created)) {
            *context = created;
            return JITGEMM_OK;
        }
        *context = find_context(head, owner.id);
    } while (!*context);
    jg_context_destroy(created); /* another thread met it first */
    return JITGEMM_OK;
}

static jitgemm_status ask_if_capturing(jg_stream *stream, jg_error *error) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = jg_driver.cuStreamIsCapturing(stream->handle, &capture);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return JG_INVALID(
            error, "stream is the legacy stream, which cannot be used while a blocking stream is being captured");
    JG_TRY(jg_driver_check(result, "query the stream", error));
    if (capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED) return fail_in_broken_capture(stream->handle, error);
    stream->capturing = capture == CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return JITGEMM_OK;
}

/* The short way, for a stream that has been here before, is not capturing, and whose context is current. A stream's id
 * is never reused, but asking for it would end a capture. */
static bool recognise(jg_gpu *gpu, CUcontext current, jg_stream *stream) {
    CUstreamCaptureStatus capture;
    unsigned long long id = 0;
    if (!current || !is_created(stream->handle) ||
        jg_driver.cuStreamIsCapturing(stream->handle, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE || jg_driver.cuStreamGetId(stream->handle, &id) != CUDA_SUCCESS || !id)
        return false;
    stream->id = id;
    jg_context *context = atomic_load(&gpu->contexts);
    while (context && (context->owner.handle != current || context->stream_ids[id % JG_KNOWN_STREAMS] != id))
        context = context->next;
    stream->context = context;
    return context != NULL;
}

jitgemm_status jg_gpu_check_context(void *handle, jg_error *error) {
    JG_TRY(jg_driver_load(error));
    CUcontext current = NULL;
    JG_TRY(jg_driver_check(jg_driver.cuCtxGetCurrent(&current), "find the current context", error));
    return current || is_created(handle) ? JITGEMM_OK : JG_INVALID(error, "this thread has no current context");
}

jitgemm_status jg_gpu_enter(jg_gpu *gpu, void *handle, uint64_t address, jg_stream *stream, jg_error *error) {
    *stream = (jg_stream){.handle = handle};
    JG_TRY(jg_driver_load(error));

    CUcontext current = NULL;
    CUcontext wanted = NULL;
    JG_TRY(jg_driver_check(jg_driver.cuCtxGetCurrent(&current), "find the current context", error));
    if (recognise(gpu, current, stream)) return JITGEMM_OK;
    JG_TRY(context_of_stream(handle, current, address, &wanted, error));
    if (wanted != current) {
        JG_TRY(jg_driver_check(jg_driver.cuCtxPushCurrent(wanted), "make the stream's context current", error));
        stream->pushed = true;
    }

    jitgemm_status status = meet_context(gpu, wanted, &stream->context, error);
    if (status == JITGEMM_OK) status = ask_if_capturing(stream, error);
    if (status != JITGEMM_OK) {
        jg_gpu_leave(stream);
        *stream = (jg_stream){0};
    } else if (stream->id) {
        stream->context->stream_ids[stream->id % JG_KNOWN_STREAMS] = stream->id;
    }
    return status;
}

void jg_gpu_leave(const jg_stream *stream) {
    CUcontext popped = NULL;
    if (stream->pushed) (void)jg_driver.cuCtxPopCurrent(&popped);
}
