/* Named locks between the threads and processes of one machine. They only save work and keep times clean, so one that
 * cannot be created counts as taken. A process that dies lets go of its own. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* All zeros holds nothing. */
typedef struct jg_lock {
    bool is_held;
    int file;
} jg_lock;

/* False if another has held it for `wait_ms`, or until `cancelled` was set. */
bool jg_lock_take(jg_lock *lock, const char *name, int wait_ms, const atomic_bool *cancelled);
void jg_lock_release(jg_lock *lock);
