/* exit() may be called from a signal handler, so the handler takes no lock. */
#include "core/exit.h"

#include "core/base.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POLL_US = 1000,
    WAIT_MS = 10000, /* a holder can be stuck behind a kernel that never ends */
    LINGER_MS = 2000,
};

static atomic_bool is_exiting;
static _Atomic(double) linger_until_ms; /* 0 until the holders have stopped */
static atomic_int holds;
static _Thread_local int own_holds;
static _Thread_local bool is_exiting_thread;

static void stop_holders(void) {
    is_exiting_thread = true;
    if (atomic_exchange(&is_exiting, true)) return;
    const double deadline_ms = jg_now_ms() + WAIT_MS;
    while (holds > own_holds && jg_now_ms() < deadline_ms) usleep(POLL_US);
    linger_until_ms = jg_now_ms() + LINGER_MS;
}

static void forget_other_threads(void) {
    holds = own_holds;
}

static void watch_forks(void) {
    (void)pthread_atfork(NULL, NULL, forget_other_threads);
}

void jg_exit_watch(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    (void)atexit(stop_holders);
}

void jg_exit_hold(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, jg_exit_watch);
    ++own_holds;
    ++holds;
}

void jg_exit_release(void) {
    --holds;
    --own_holds;
}

bool jg_is_cancelled(const atomic_bool *flag) {
    return is_exiting || (flag && *flag);
}

void jg_exit_linger(void) {
    while (is_exiting && !is_exiting_thread && (linger_until_ms == 0 || jg_now_ms() < linger_until_ms)) usleep(POLL_US);
}
