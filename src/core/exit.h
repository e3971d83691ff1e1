/* Lets the host program call exit() while other threads compile or tune. Exit handlers tear down NVRTC and the driver,
 * so one of the library's runs first: it cancels that work, and waits until it has stopped. Thread-safe. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Puts that handler ahead of all that are registered so far. Call it after loading a library that the work uses. */
void jg_exit_watch(void);

/* The handler waits, for some seconds at most, while another thread is between these two. They nest. */
void jg_exit_hold(void);
void jg_exit_release(void);

/* Whether long work should stop, because `flag` is set or the process is exiting. `flag` may be NULL. */
bool jg_is_cancelled(const atomic_bool *flag);

/* If another thread is exiting, gives it time to end the process. A host thread whose call was cancelled then does not
 * act on a failure that the exit caused, and still returns if an exit handler waits for it. */
void jg_exit_linger(void);
