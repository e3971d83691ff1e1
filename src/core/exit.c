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

/* NOLINTBEGIN(bugprone-reserved-identifier): what C++ compilers use for thread_local objects */
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

static atomic_bool is_exiting;
static _Atomic(double) linger_until_ms; /* 0 until the holders have stopped */
static _Atomic(double) no_loads_until_ms;
static atomic_int holds, loads;
static _Thread_local int own_holds, own_loads;
static _Thread_local bool is_exiting_thread;

static void wait_for_others(const atomic_int *count, int own_count) {
    const double deadline_ms = jg_now_ms() + WAIT_MS;
    while (*count > own_count && jg_now_ms() < deadline_ms) usleep(POLL_US);
}

static void stop_holders(void) {
    is_exiting_thread = true;
    if (atomic_exchange(&is_exiting, true)) return;
    wait_for_others(&holds, own_holds);
    linger_until_ms = jg_now_ms() + LINGER_MS;
}

static void await_loads(void *unused) {
    (void)unused;
    is_exiting_thread = true;
    no_loads_until_ms = jg_now_ms() + LINGER_MS;
    wait_for_others(&loads, own_loads);
}

static void forget_other_threads(void) {
    holds = own_holds;
    loads = own_loads;
}

/* exit() destroys its own thread's objects before it runs any handler. */
__attribute__((constructor)) static void watch_main_thread(void) {
    if (gettid() == getpid()) (void)__cxa_thread_atexit_impl(await_loads, NULL, (void *)&__dso_handle);
    (void)pthread_atfork(NULL, NULL, forget_other_threads);
}

static void watch(void) {
    (void)atexit(stop_holders);
}

void jg_exit_begin_loading(void) {
    for (++loads; !is_exiting_thread && !is_exiting && jg_now_ms() < no_loads_until_ms; ++loads) {
        --loads;
        usleep(POLL_US);
    }
    ++own_loads;
}

void jg_exit_end_loading(bool has_loaded) {
    if (has_loaded) watch();
    --own_loads;
    --loads;
}

void jg_exit_hold(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch);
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
