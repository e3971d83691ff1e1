/* The threads that compile a batch. */
#include "core/exit.h"
#include "core/thread.h"
#include "jit/compile.h"
#include "jit/confine.h"
#include "jit/cpus.h"
#include "jit/jit.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORKERS = 64 };

typedef struct job {
    jg_cubin_id id;
    const jg_compiler *compiler;
    jitgemm_status status;
    jg_cubin cubin;
    jg_error error;
    struct job *next_ended;
} job;

struct jg_jit_batch {
    pthread_t workers[MAX_WORKERS];
    int worker_count;
    atomic_int next_job;
    atomic_bool is_finished;
    jg_jit_limits limits;

    pthread_mutex_t mutex; /* guards the queue of jobs that have ended and not been taken */
    pthread_cond_t job_ended;
    job *first_ended, *last_ended;

    int job_count, taken_count;
    job jobs[];
};

static void announce(jg_jit_batch *batch, job *ended) {
    pthread_mutex_lock(&batch->mutex);
    if (batch->first_ended)
        batch->last_ended->next_ended = ended;
    else
        batch->first_ended = ended;
    batch->last_ended = ended;
    pthread_cond_signal(&batch->job_ended);
    pthread_mutex_unlock(&batch->mutex);
}

static int is_unwanted(void *closure, void *reserved) {
    const jg_jit_batch *batch = closure;
    (void)reserved;
    return batch->is_finished || jg_is_cancelled(batch->limits.cancelled);
}

static jg_jit_delegate installed_delegate;

void jg_jit_set_delegate(jg_jit_delegate delegate) {
    installed_delegate = delegate;
}

static jitgemm_status compile(jg_jit_batch *batch, job *mine) {
    if (installed_delegate) {
        const jitgemm_status status =
            installed_delegate(&mine->id, batch->limits.driver_version, is_unwanted, batch, &mine->cubin, &mine->error);
        if (status != JITGEMM_UNSUPPORTED) return status;
    }
    jg_sources sources;
    jg_sources_of(&mine->id.recipe, &sources);
    return jg_compile(mine->compiler, &mine->id, &sources, is_unwanted, batch, &mine->cubin, &mine->error);
}

static void *work(void *closure) {
    jg_jit_batch *batch = closure;
    jg_confine_thread();
    jg_exit_hold(); /* of its own, since the thread that waits for the batch may be the one that exits */
    while (!batch->is_finished) {
        const int index = atomic_fetch_add(&batch->next_job, 1);
        if (index >= batch->job_count) break;
        job *mine = &batch->jobs[index];
        mine->status = compile(batch, mine);
        announce(batch, mine);
    }
    jg_exit_release();
    return NULL;
}

/* Starts as many as the system allows. Returns the error number of the first that it refuses. */
static int start_workers(jg_jit_batch *batch) {
    int64_t wanted = jg_min(jg_min(jg_cpus_usable(), MAX_WORKERS), batch->job_count);
    if (batch->limits.most_threads) wanted = jg_min(wanted, batch->limits.most_threads);
    int refusal = 0;
    while (batch->worker_count < wanted && !refusal) {
        refusal = jg_thread_start(&batch->workers[batch->worker_count], work, batch);
        if (!refusal) ++batch->worker_count;
    }
    return refusal;
}

jitgemm_status jg_jit_start(jg_jit_limits limits, const jg_cubin_id *ids, int count, jg_jit_batch **batch,
                            jg_error *error) {
    jg_jit_batch *started = calloc(1, sizeof *started + (size_t)count * sizeof(job));
    if (!started) return JG_FAIL_HOST_MEMORY(error);
    started->limits = limits;
    started->job_count = count;
    for (int index = 0; index < count; ++index) {
        job *added = &started->jobs[index];
        added->id = ids[index];
        const jitgemm_status status = jg_compiler_open(added->id.arch, limits.driver_version, &added->compiler, error);
        if (status == JITGEMM_OK) continue;
        free(started);
        return status;
    }
    pthread_mutex_init(&started->mutex, NULL);
    pthread_cond_init(&started->job_ended, NULL);

    const int refusal = start_workers(started);
    if (refusal && started->worker_count == 0) {
        jg_jit_finish(started);
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY, "cannot start a thread for the compiler: %s", strerror(refusal));
    }
    *batch = started;
    return JITGEMM_OK;
}

jitgemm_status jg_jit_next(jg_jit_batch *batch, int *index, jg_cubin *cubin, jg_error *error) {
    pthread_mutex_lock(&batch->mutex);
    assert(batch->taken_count < batch->job_count);
    ++batch->taken_count;
    while (!batch->first_ended) pthread_cond_wait(&batch->job_ended, &batch->mutex);
    job *ended = batch->first_ended;
    batch->first_ended = ended->next_ended;
    pthread_mutex_unlock(&batch->mutex);

    *index = (int)(ended - batch->jobs);
    if (ended->status == JITGEMM_OK)
        *cubin = ended->cubin;
    else
        *error = ended->error;
    return ended->status;
}

void jg_jit_finish(jg_jit_batch *batch) {
    if (!batch) return;
    batch->is_finished = true;
    for (int worker = 0; worker < batch->worker_count; ++worker) pthread_join(batch->workers[worker], NULL);
    for (job *left = batch->first_ended; left; left = left->next_ended) free(left->cubin.image);
    pthread_cond_destroy(&batch->job_ended);
    pthread_mutex_destroy(&batch->mutex);
    free(batch);
}
