/* What a runtime keeps for each CUDA context. Private to src/gpu. */
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

#include <pthread.h>
#include <stdatomic.h>

/* A CUDA context. Resetting a primary context keeps its handle, but not its id. */
typedef struct jg_owner {
    CUcontext handle;
    unsigned long long id;
} jg_owner;

/* For freeing what a context owns, from any thread and beside any capture: makes it current and relaxes the capture
 * mode until jg_context_leave. False if it is gone, and with it all that it owned. */
bool jg_owner_enter(const jg_owner *owner, int *capture_mode);

enum { JG_KNOWN_STREAMS = 64 };

typedef struct jg_stream_buffer jg_stream_buffer;

struct jg_context {
    jg_context *next;
    jg_owner owner;
    CUdevice ordinal;
    jg_device device;
    char uuid[2 * sizeof(CUuuid) + 1];
    atomic_bool had_work;
    _Atomic(unsigned long long) stream_ids[JG_KNOWN_STREAMS]; /* of some that it owns, each at its remainder */
    pthread_mutex_t workspace_lock;
    jg_stream_buffer *workspaces;
};

/* Describes the current context, which is `owner`. */
jitgemm_status jg_context_create(const jg_owner *owner, jg_context **context, jg_error *error);

/* Its workspaces have been freed. */
void jg_context_destroy(jg_context *context);
