/* Lets the host program call exit() while other threads compile or tune. Exit handlers tear down NVRTC and the driver,
 * so one of the library's runs first: it cancels that work, and waits until it has stopped. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Go round the loading of a library that the work uses. If it has loaded, the second puts that handler ahead of its
 * own.
 *
 * Between them the library's constructors register handlers that nothing can get ahead of, so an exit on the main
 * thread waits first. The C library has no such hook for threads that never ran our code. */
void jg_exit_begin_loading(void);
void jg_exit_end_loading(bool has_loaded);

/* The handler waits, for some seconds at most, while another thread is between these two. They nest. */
void jg_exit_hold(void);
void jg_exit_release(void);

/* Whether long work should stop, because `flag` is set or the process is exiting. `flag` may be NULL. */
bool jg_is_cancelled(const atomic_bool *flag);

/* If another thread is exiting, gives it time to end the process. A host thread whose call was cancelled then does not
 * act on a failure that the exit caused, and still returns if an exit handler waits for it. */
void jg_exit_linger(void);
