/* Buffers that are lent to streams and graphs.
 *
 * Each follows one line of work, in which calls run in order and so may share it: a stream, or one stream's part of a
 * capture. It passes to another line only when that work is over. A stream's buffer knows so from its event, and a
 * graph's from the graph's destructor. */
#include "gpu/workspace.h"

#include "gpu/capture.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SMALLEST_BYTES = 64 * 1024 };

typedef struct line_of_work {
    unsigned long long context_id, stream_id;
    uint64_t capture_id; /* JG_NO_CAPTURE outside graphs */
} line_of_work;

struct jg_workspace {
    jg_workspace *next;
    uint64_t address;
    int64_t bytes;
    line_of_work line;

    /* A call is queuing work on it. Set under the list's lock; while set, that call alone writes the fields below. */
    atomic_bool lent;
    atomic_bool held; /* by a graph */
    CUevent done;     /* follows the last work; NULL in a graph's buffer */
    bool unfenced;    /* recording `done` failed, so it proves nothing */
    bool retired;     /* its stream has outgrown it */
};

typedef struct buffer_list {
    pthread_mutex_t *lock;
    jg_workspace **head;
} buffer_list;

/* Graphs outlive runtimes, so their buffers belong to the process. */
static buffer_list graph_buffers(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static jg_workspace *head;
    return (buffer_list){&lock, &head};
}

static buffer_list stream_buffers(jg_context *context) {
    return (buffer_list){&context->workspace_lock, &context->workspaces};
}

/* ---- Lending ---- */

static bool follows(const jg_workspace *buffer, const line_of_work *line) {
    return buffer->line.stream_id == line->stream_id && buffer->line.capture_id == line->capture_id;
}

static bool can_serve(const jg_workspace *buffer, const line_of_work *line, int64_t bytes) {
    return !atomic_load(&buffer->lent) && buffer->line.context_id == line->context_id && buffer->bytes >= bytes;
}

/* Does not wait. */
static bool work_is_over(const jg_workspace *buffer) {
    if (!buffer->done) return !atomic_load(&buffer->held);
    if (buffer->unfenced) return false;
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuEventQuery(buffer->done);
    jg_gpu_restore_capture(mode);
    return result == CUDA_SUCCESS;
}

/* The line's own buffer, else the smallest whose work is over, else NULL. Under the list's lock. */
static jg_workspace *find_buffer(jg_workspace *head, const line_of_work *line, int64_t bytes) {
    for (jg_workspace *buffer = head; buffer; buffer = buffer->next)
        if (can_serve(buffer, line, bytes) && follows(buffer, line) && !buffer->retired) return buffer;

    jg_workspace *smallest = NULL;
    for (jg_workspace *buffer = head; buffer; buffer = buffer->next)
        if (can_serve(buffer, line, bytes) && (!smallest || buffer->bytes < smallest->bytes) && work_is_over(buffer))
            smallest = buffer;
    return smallest;
}

/* Under the list's lock. */
static void lend(jg_workspace *head, jg_workspace *buffer, const line_of_work *line) {
    if (!follows(buffer, line) && buffer->done)
        for (jg_workspace *other = head; other; other = other->next)
            if (!atomic_load(&other->lent) && follows(other, line) && other->bytes < buffer->bytes)
                other->retired = true;
    buffer->line = *line;
    buffer->retired = false;
    atomic_store_explicit(&buffer->lent, true, memory_order_relaxed);
}

static int64_t grown_bytes(int64_t bytes, int64_t limit_bytes) {
    int64_t grown = SMALLEST_BYTES;
    while (grown < bytes) grown *= 2;
    return jg_max(bytes, jg_min(grown, limit_bytes));
}

/* In its context, and under a relaxed capture mode. */
static void free_device_side(const jg_workspace *buffer) {
    if (buffer->done) {
        (void)jg_driver.cuEventSynchronize(buffer->done);
        (void)jg_driver.cuEventDestroy(buffer->done);
    }
    jg_memory_free(buffer->address);
}

/* The buffer follows no line yet. */
static jitgemm_status create_buffer(int64_t bytes, bool for_graph, jg_workspace **buffer, jg_error *error) {
    jg_workspace *created = malloc(sizeof *created);
    if (!created) return JG_FAIL_HOST_MEMORY(error);
    *created = (jg_workspace){.bytes = bytes};

    jitgemm_status status = JITGEMM_OK;
    CUevent done = NULL;
    if (!for_graph)
        status = jg_driver_check(jg_driver.cuEventCreate(&done, CU_EVENT_DISABLE_TIMING), "create an event", error);
    if (status == JITGEMM_OK) {
        status = jg_memory_allocate(bytes, &created->address, error);
        if (status != JITGEMM_OK && done) (void)jg_driver.cuEventDestroy(done);
    }
    if (status != JITGEMM_OK) {
        free(created);
        return status;
    }
    created->done = done;
    *buffer = created;
    return JITGEMM_OK;
}

static void let_go(void *resource) {
    atomic_store(&((jg_workspace *)resource)->held, false);
}

jitgemm_status jg_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                    jg_workspace **workspace, uint64_t *address, jg_error *error) {
    jg_capture capture = {.id = JG_NO_CAPTURE};
    if (stream->capturing) JG_TRY(jg_capture_of(stream, &capture, error));
    line_of_work line = {.context_id = stream->context->owner.id, .stream_id = stream->id, .capture_id = capture.id};
    /* Asking a capturing stream for its id ends the capture. So its handle stands in, except for the one that
     * means another stream in each thread. A handle that is reused within one capture passes for the same line. */
    if (stream->capturing)
        line.stream_id = stream->handle == CU_STREAM_PER_THREAD ? (uintptr_t)pthread_self() : (uintptr_t)stream->handle;
    else if (!stream->id)
        JG_TRY(jg_driver_check(jg_driver.cuStreamGetId(stream->handle, &line.stream_id), "identify the stream", error));

    const buffer_list list = stream->capturing ? graph_buffers() : stream_buffers(stream->context);
    pthread_mutex_lock(list.lock);
    jg_workspace *buffer = find_buffer(*list.head, &line, bytes);
    if (!buffer) {
        pthread_mutex_unlock(list.lock);
        JG_TRY(create_buffer(grown_bytes(bytes, limit_bytes), stream->capturing, &buffer, error));
        pthread_mutex_lock(list.lock);
        buffer->next = *list.head;
        *list.head = buffer;
    }
    lend(*list.head, buffer, &line);
    pthread_mutex_unlock(list.lock);

    if (stream->capturing && !atomic_exchange(&buffer->held, true)) {
        const jitgemm_status status = jg_capture_hold(&capture, buffer, let_go, error);
        if (status != JITGEMM_OK) {
            /* The destructor may be yet to run, and until then the buffer must not pass for this graph's. */
            pthread_mutex_lock(list.lock);
            buffer->line.capture_id = JG_NO_CAPTURE;
            atomic_store(&buffer->lent, false);
            pthread_mutex_unlock(list.lock);
            return status;
        }
    }
    *workspace = buffer;
    *address = buffer->address;
    return JITGEMM_OK;
}

void jg_workspace_release(const jg_stream *stream, jg_workspace *workspace) {
    if (!workspace) return;
    if (workspace->done) workspace->unfenced = jg_driver.cuEventRecord(workspace->done, stream->handle) != CUDA_SUCCESS;
    atomic_store_explicit(&workspace->lent, false, memory_order_release);
}

/* ---- Freeing ---- */

static bool is_unwanted(const jg_workspace *buffer, const jg_owner *owner) {
    if (atomic_load(&buffer->lent) || buffer->line.context_id != owner->id) return false;
    return buffer->done ? buffer->retired : !atomic_load(&buffer->held);
}

static void free_unwanted(buffer_list list, const jg_owner *owner) {
    jg_workspace *unwanted = NULL;
    pthread_mutex_lock(list.lock);
    for (jg_workspace **link = list.head; *link;) {
        jg_workspace *buffer = *link;
        if (is_unwanted(buffer, owner)) {
            *link = buffer->next;
            buffer->next = unwanted;
            unwanted = buffer;
        } else {
            link = &buffer->next;
        }
    }
    pthread_mutex_unlock(list.lock);

    for (jg_workspace *next = NULL; unwanted; unwanted = next) {
        next = unwanted->next;
        int mode = 0;
        if (jg_owner_enter(owner, &mode)) {
            free_device_side(unwanted);
            jg_context_leave(mode);
        }
        free(unwanted);
    }
}

void jg_workspace_collect(jg_context *context) {
    free_unwanted(stream_buffers(context), &context->owner);
    free_unwanted(graph_buffers(), &context->owner);
}

void jg_workspace_retire_all(jg_context *context) {
    for (jg_workspace *buffer = context->workspaces; buffer; buffer = buffer->next) buffer->retired = true;
}
