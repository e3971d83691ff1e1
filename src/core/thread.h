/* The library's own threads. */
#pragma once

#include <pthread.h>

/* As pthread_create, for a thread with a main thread's stack, on which the host program's signal handlers never run. */
int jg_thread_start(pthread_t *thread, void *(*run)(void *closure), void *closure);
