/* Buffers for captured calls. Each belongs to one graph, and lasts as long. Within a capture, streams do not tell which
 * calls can run at once, since they can be moved between branches. So a call shares a buffer only if the graph's edges
 * put it after the last call that used that buffer. */
#include "core/exit.h"
#include "core/thread.h"
#include "gpu/capture.h"
#include "gpu/mapping.h"
#include "gpu/workspace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_CANDIDATES = 64,
    POLL_US = 100, /* about how late an H100's driver reports the death of a graph that has run */
    ROOM_WAIT_MS = 10,
    ROOM_PAUSE_MS = 200,
};

struct jg_graph_buffer {
    jg_graph_buffer *next;
    jg_mapping mapping;
    unsigned long long context_id;
    cuuint64_t capture_id;
    CUgraphNode last_use; /* NULL while a call has it, or if that is unknown */
    atomic_bool is_dead;  /* its graph has let go of it */
};

/* Graphs outlive runtimes, so their buffers belong to the process. No driver call under this lock waits for kernels. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jg_graph_buffer *buffers;

/* ---- Freeing ---- */

/* Under the lock. */
static void free_dead_buffers(void) {
    for (jg_graph_buffer **link = &buffers; *link;) {
        jg_graph_buffer *buffer = *link;
        if (buffer->is_dead) {
            *link = buffer->next;
            jg_mapping_destroy(&buffer->mapping);
            free(buffer);
        } else {
            link = &buffer->next;
        }
    }
}

void jg_graph_workspace_collect(void) {
    const int mode = jg_gpu_relax_capture();
    pthread_mutex_lock(&lock);
    free_dead_buffers();
    pthread_mutex_unlock(&lock);
    jg_gpu_restore_capture(mode);
}

static atomic_bool is_collection_due;

static void *collect(void *unused) {
    is_collection_due = false;
    jg_exit_hold();
    if (!jg_is_cancelled(NULL)) jg_graph_workspace_collect();
    jg_exit_release();
    return unused;
}

/* A graph's destructor may neither call CUDA nor wait for a thread that does, so it leaves the freeing to a new one. */
static void let_go(void *buffer) {
    ((jg_graph_buffer *)buffer)->is_dead = true;
    if (jg_is_cancelled(NULL) || atomic_exchange(&is_collection_due, true)) return;
    pthread_t thread;
    if (jg_thread_start(&thread, collect, NULL) == 0)
        pthread_detach(thread);
    else
        is_collection_due = false;
}

/* ---- Lending ---- */

/* One whose last use precedes the stream's next node, or NULL. Under the lock. */
static jg_graph_buffer *find_buffer(const jg_capture *capture, unsigned long long context_id, int64_t bytes) {
    jg_graph_buffer *candidates[MAX_CANDIDATES];
    CUgraphNode last_uses[MAX_CANDIDATES];
    int count = 0;
    for (jg_graph_buffer *buffer = buffers; buffer && count < MAX_CANDIDATES; buffer = buffer->next) {
        if (buffer->capture_id != capture->id || buffer->context_id != context_id || !buffer->last_use ||
            buffer->mapping.bytes < bytes)
            continue;
        candidates[count] = buffer;
        last_uses[count++] = buffer->last_use;
    }
    const int place = jg_capture_find_ancestor(capture, last_uses, count);
    return place < 0 ? NULL : candidates[place];
}

/* What live graphs hold. The rest is freed first, so that the bound holds however late its thread runs. Under the lock.
 */
static int64_t held_bytes(const jg_context *context) {
    free_dead_buffers();
    int64_t bytes = 0;
    for (const jg_graph_buffer *buffer = buffers; buffer; buffer = buffer->next)
        if (buffer->context_id == context->owner.id) bytes += buffer->mapping.bytes;
    return bytes;
}

/* The driver reports a graph's death late, so the graph that replaces it waits for its room. After a wait in vain there
 * is none for a while, which bounds the cost for a program whose graphs all live. Under the lock. */
static bool has_room(const jg_context *context, int64_t bytes, int64_t limit_bytes) {
    static double next_wait_ms;
    const double start_ms = jg_now_ms();
    while (bytes > limit_bytes - held_bytes(context)) {
        if (start_ms < next_wait_ms) return false;
        if (jg_now_ms() > start_ms + ROOM_WAIT_MS) {
            next_wait_ms = jg_now_ms() + ROOM_PAUSE_MS;
            return false;
        }
        usleep(POLL_US);
    }
    return true;
}

/* Under the lock. */
static jitgemm_status add_buffer(const jg_capture *capture, const jg_context *context, int64_t bytes,
                                 int64_t limit_bytes, jg_graph_buffer **added, jg_error *error) {
    if (!has_room(context, bytes, limit_bytes))
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY, "graphs hold %" PRId64 " bytes of workspace already",
                       held_bytes(context));

    jg_graph_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return JG_FAIL_HOST_MEMORY(error);
    *buffer = (jg_graph_buffer){.next = buffers, .context_id = context->owner.id, .capture_id = capture->id};
    const jitgemm_status status = jg_mapping_create(context->ordinal, bytes, &buffer->mapping, error);
    if (status != JITGEMM_OK) {
        free(buffer);
        return status;
    }
    *added = buffers = buffer;
    return jg_capture_hold(capture, buffer, let_go, error);
}

jitgemm_status jg_graph_workspace_acquire(const jg_stream *stream, int64_t bytes, int64_t limit_bytes,
                                          jg_workspace *workspace, jg_error *error) {
    jg_capture capture;
    JG_TRY(jg_capture_of(stream, &capture, error));
    const int mode = jg_gpu_relax_capture();
    pthread_mutex_lock(&lock);
    jg_graph_buffer *buffer = find_buffer(&capture, stream->context->owner.id, bytes);
    const jitgemm_status status =
        buffer ? JITGEMM_OK : add_buffer(&capture, stream->context, bytes, limit_bytes, &buffer, error);
    if (status == JITGEMM_OK) {
        buffer->last_use = NULL;
        *workspace = (jg_workspace){buffer->mapping.address, buffer};
    }
    pthread_mutex_unlock(&lock);
    jg_gpu_restore_capture(mode);
    return status;
}

void jg_graph_workspace_release(const jg_stream *stream, jg_graph_buffer *buffer) {
    jg_capture capture;
    jg_error ignored;
    if (jg_capture_of(stream, &capture, &ignored) != JITGEMM_OK || capture.tip_count != 1) return;
    pthread_mutex_lock(&lock);
    buffer->last_use = capture.tips[0];
    pthread_mutex_unlock(&lock);
}
