#include "core/thread.h"

#include <signal.h>

enum { STACK_BYTES = 8 << 20 };

int jg_thread_start(pthread_t *thread, void *(*run)(void *closure), void *closure) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    sigset_t all_signals, callers_signals;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &callers_signals); /* which the thread inherits */
    const int refusal = pthread_create(thread, &attributes, run, closure);
    pthread_sigmask(SIG_SETMASK, &callers_signals, NULL);
    pthread_attr_destroy(&attributes);
    return refusal;
}
