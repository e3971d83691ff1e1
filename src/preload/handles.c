#include "preload/handles.h"

#include "preload/serve.h"

#include <pthread.h>
#include <stdlib.h>

/* Entries are reused but never freed, since a call points to its entry's flag. */
typedef struct entry {
    struct entry *next;
    const void *handle; /* NULL in a vacant one */
    bool is_set;
    void *address;
    size_t bytes;
    atomic_bool is_busy;
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *entries;

/* With the mutex held. */
static entry *find(const void *handle) {
    entry *found = entries;
    while (found && found->handle != handle) found = found->next;
    return found;
}

bool jg_preload_find_workspace(const void *handle, jg_request_workspace *workspace) {
    pthread_mutex_lock(&mutex);
    entry *found = find(handle);
    const bool is_set = found && found->is_set;
    if (is_set) *workspace = (jg_request_workspace){found->address, found->bytes, &found->is_busy};
    pthread_mutex_unlock(&mutex);
    return is_set;
}

/* Without memory for an entry, the handle's calls use the library's workspace. */
static void set(const void *handle, void *address, size_t bytes) {
    pthread_mutex_lock(&mutex);
    entry *found = find(handle);
    if (!found) found = find(NULL);
    if (!found && (found = calloc(1, sizeof *found))) {
        found->next = entries;
        entries = found;
    }
    if (found) {
        found->handle = handle;
        found->is_set = true;
        found->address = address;
        found->bytes = bytes;
    }
    pthread_mutex_unlock(&mutex);
}

static void reset(const void *handle, bool is_destroyed) {
    pthread_mutex_lock(&mutex);
    entry *found = find(handle);
    if (found) found->is_set = false;
    if (found && is_destroyed) found->handle = NULL;
    pthread_mutex_unlock(&mutex);
}

JG_INTERPOSED int cublasCreate_v2(void **handle) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasCreate_v2, handle);
    if (status == JG_CUBLAS_STATUS_SUCCESS) jg_preload_note_new_handle(cublas);
    return status;
}

JG_INTERPOSED int cublasSetWorkspace_v2(void *handle, void *address, size_t bytes) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasSetWorkspace_v2, handle, address, bytes);
    if (status == JG_CUBLAS_STATUS_SUCCESS) set(handle, address, bytes);
    return status;
}

JG_INTERPOSED int cublasSetStream_v2(void *handle, void *stream) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasSetStream_v2, handle, stream);
    reset(handle, false);
    return status;
}

JG_INTERPOSED int cublasDestroy_v2(void *handle) {
    JG_FIND_CUBLAS(cublas);
    reset(handle, true); /* first, since another thread may get the same handle at once */
    JG_FORWARD(status, cublas, cublasDestroy_v2, handle);
    return status;
}
