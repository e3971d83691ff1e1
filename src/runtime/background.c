#include "runtime/background.h"

#include "core/thread.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* guards these two */
static jg_background *running;
static enum { UNREGISTERED, REGISTERED, EXITING } exit_handler;

static void *run(void *closure) {
    jg_background *background = closure;
    while (!*background->cancelled) {
        while (sem_trywait(&background->wakings) == 0) {
        }
        if (*background->cancelled) break; /* its waking may have been among those */
        if (background->work(background->closure)) {
            if (sem_trywait(&background->wakings) != 0) usleep(JG_RETRY_MS * 1000);
        } else {
            sem_wait(&background->wakings);
        }
    }
    return NULL;
}

static void cancel(jg_background *background) {
    *background->cancelled = true;
    sem_post(&background->wakings);
}

static void stop_all(void) {
    if (jg_gpu_is_forked()) return; /* the threads are the parent's */
    pthread_mutex_lock(&mutex);
    exit_handler = EXITING;
    for (jg_background *background = running; background; background = background->next) cancel(background);
    for (; running; running = running->next)
        if (!pthread_equal(running->thread, pthread_self())) pthread_join(running->thread, NULL);
    pthread_mutex_unlock(&mutex);
}

static void start(jg_background *background) {
    pthread_mutex_lock(&mutex);
    if (exit_handler == UNREGISTERED && atexit(stop_all) == 0) exit_handler = REGISTERED;
    if (exit_handler == REGISTERED && !background->is_started && sem_init(&background->wakings, 0, 0) == 0 &&
        jg_thread_start(&background->thread, run, background) == 0) {
        background->next = running;
        running = background;
        background->is_started = true;
    }
    pthread_mutex_unlock(&mutex);
}

bool jg_background_wake(jg_background *background) {
    if (!background->is_started) start(background);
    if (background->is_started) sem_post(&background->wakings);
    return background->is_started;
}

void jg_background_stop(jg_background *background) {
    if (!background->is_started) return;
    pthread_mutex_lock(&mutex);
    jg_background **link = &running;
    while (*link && *link != background) link = &(*link)->next;
    const bool is_running = *link != NULL; /* or the exit handler came first */
    if (is_running) *link = background->next;
    pthread_mutex_unlock(&mutex);
    cancel(background);
    if (is_running) pthread_join(background->thread, NULL);
    sem_destroy(&background->wakings);
}
