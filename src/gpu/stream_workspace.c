/* Buffers for calls outside graphs. Calls on one stream run in order, and so share one. A buffer passes to another
 * stream only when its event shows that its work is over. */
#include "gpu/workspace.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_BYTES = 64 * 1024 };

struct jg_stream_buffer {
    jg_stream_buffer *next;
    uint64_t address;
    int64_t bytes;
    unsigned long long stream_id;

    /* A call is queuing work on it. Set under the context's lock; while set, that call alone writes the fields below.
     */
    atomic_bool lent;
    CUevent done;  /* follows the last work */
    bool unfenced; /* recording `done` failed, so it proves nothing */
    bool retired;  /* its stream has outgrown it */
};

/* ---- Lending ---- */

static bool can_serve(const jg_stream_buffer *buffer, int64_t bytes) {
    return !atomic_load(&buffer->lent) && buffer->bytes >= bytes;
}

/* Does not wait. */
static bool work_is_over(const jg_stream_buffer *buffer) {
    if (buffer->unfenced) return false;
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuEventQuery(buffer->done);
    jg_gpu_restore_capture(mode);
    return result == CUDA_SUCCESS;
}

/* The stream's own buffer, else the smallest whose work is over, else NULL. Under the context's lock. */
static jg_stream_buffer *find_buffer(jg_stream_buffer *head, unsigned long long stream_id, int64_t bytes) {
    for (jg_stream_buffer *buffer = head; buffer; buffer = buffer->next)
        if (can_serve(buffer, bytes) && buffer->stream_id == stream_id && !buffer->retired) return buffer;

    jg_stream_buffer *smallest = NULL;
    for (jg_stream_buffer *buffer = head; buffer; buffer = buffer->next)
        if (can_serve(buffer, bytes) && (!smallest || buffer->bytes < smallest->bytes) && work_is_over(buffer))
            smallest = buffer;
    return smallest;
}

/* Under the context's lock. */
static void lend(jg_stream_buffer *head, jg_stream_buffer *buffer, unsigned long long stream_id) {
    if (buffer->stream_id != stream_id)
        for (jg_stream_buffer *other = head; other; other = other->next)
            if (!atomic_load(&other->lent) && other->stream_id == stream_id && other->bytes < buffer->bytes)
                other->retired = true;
    buffer->stream_id = stream_id;
    buffer->retired = false;
    atomic_store_explicit(&buffer->lent, true, memory_order_relaxed);
}

static int64_t grown_bytes(int64_t bytes, int64_t limit_bytes) {
    int64_t grown = SMALLEST_BYTES;
    while (grown < bytes) grown *= 2;
    return jg_max(bytes, jg_min(grown, limit_bytes));
}

/* The buffer is no stream's yet. */
static jitgemm_status create_buffer(int64_t bytes, jg_stream_buffer **buffer, jg_error *error) {
    jg_stream_buffer *created = malloc(sizeof *created);
    if (!created) return JG_FAIL_HOST_MEMORY(error);
    *created = (jg_stream_buffer){.bytes = bytes};
    jitgemm_status status =
        jg_driver_check(jg_driver.cuEventCreate(&created->done, CU_EVENT_DISABLE_TIMING), "create an event", error);
    if (status == JITGEMM_OK) {
        status = jg_memory_allocate(bytes, &created->address, error);
        if (status != JITGEMM_OK) (void)jg_driver.cuEventDestroy(created->done);
    }
    if (status == JITGEMM_OK)
        *buffer = created;
    else
        free(created);
    return status;
}

jitgemm_status jg_stream_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                           jg_workspace *workspace, jg_error *error) {
    jg_context *context = stream->context;
    unsigned long long id = stream->id;
    if (!id) JG_TRY(jg_driver_check(jg_driver.cuStreamGetId(stream->handle, &id), "identify the stream", error));

    pthread_mutex_lock(&context->workspace_lock);
    jg_stream_buffer *buffer = find_buffer(context->workspaces, id, bytes);
    if (!buffer) {
        pthread_mutex_unlock(&context->workspace_lock);
        JG_TRY(create_buffer(grown_bytes(bytes, limit_bytes), &buffer, error));
        pthread_mutex_lock(&context->workspace_lock);
        buffer->next = context->workspaces;
        context->workspaces = buffer;
    }
    lend(context->workspaces, buffer, id);
    pthread_mutex_unlock(&context->workspace_lock);
    *workspace = (jg_workspace){buffer->address, buffer};
    return JITGEMM_OK;
}

void jg_stream_workspace_release(const jg_stream *stream, jg_stream_buffer *buffer) {
    buffer->unfenced = jg_driver.cuEventRecord(buffer->done, stream->handle) != CUDA_SUCCESS;
    atomic_store_explicit(&buffer->lent, false, memory_order_release);
}

/* ---- Freeing ---- */

static void destroy_buffer(jg_stream_buffer *buffer, const jg_owner *owner) {
    int mode = 0;
    if (jg_owner_enter(owner, &mode)) {
        (void)jg_driver.cuEventSynchronize(buffer->done);
        (void)jg_driver.cuEventDestroy(buffer->done);
        jg_memory_free(buffer->address);
        jg_context_leave(mode);
    }
    free(buffer);
}

void jg_stream_workspace_collect(jg_context *context) {
    jg_stream_buffer *unwanted = NULL;
    pthread_mutex_lock(&context->workspace_lock);
    for (jg_stream_buffer **link = &context->workspaces; *link;) {
        jg_stream_buffer *buffer = *link;
        if (!atomic_load(&buffer->lent) && buffer->retired) {
            *link = buffer->next;
            buffer->next = unwanted;
            unwanted = buffer;
        } else {
            link = &buffer->next;
        }
    }
    pthread_mutex_unlock(&context->workspace_lock);

    for (jg_stream_buffer *next = NULL; unwanted; unwanted = next) {
        next = unwanted->next;
        destroy_buffer(unwanted, &context->owner);
    }
}

void jg_stream_workspace_retire_all(jg_context *context) {
    for (jg_stream_buffer *buffer = context->workspaces; buffer; buffer = buffer->next) buffer->retired = true;
}
