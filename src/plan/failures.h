/* The kernels that could not be compiled or loaded, and why. Trying again would take as long and end alike.
 * Thread-safe; all zeros is an empty list. */
#pragma once

#include "core/error.h"
#include "core/recipe.h"

#include <stdatomic.h>

typedef struct jg_failures {
    _Atomic(struct jg_failure *) newest;
    atomic_int count;
} jg_failures;

/* Does nothing once there are very many, or without memory. */
void jg_failures_add(jg_failures *failures, const jg_cubin_id *id, jitgemm_status status, const jg_error *error);

/* The status and message of the kernel's failure, or OK if it has had none. */
jitgemm_status jg_failures_recall(const jg_failures *failures, const jg_cubin_id *id, jg_error *error);

void jg_failures_free(jg_failures *failures);
