/* Complex products against the host's complex arithmetic, on whole numbers, so that each element has one right value.
 */
#pragma once

#include "core/key.h"

#include <complex.h>

typedef struct complex_plan {
    int64_t m, n, k, batch;
    jitgemm_type type;
    const char *orders;
    int64_t padding;   /* elements after each line and each entry, and before the first */
    int64_t d_padding; /* more for D and C */
    double complex alpha, beta;
    bool is_conjugated[2], has_c, has_pointer_arrays, has_device_factors;
    bool is_inexact;
} complex_plan;

/* The canonical key. */
jg_key complex_key_of(const complex_plan *plan);

/* Makes one call, and compares all of D's allocation. It describes a difference on stderr. */
bool complex_call_is_right(jitgemm_runtime *runtime, const complex_plan *plan);

/* Makes one call, and hashes the bits of D's allocation. */
uint64_t complex_call_digest(jitgemm_runtime *runtime, const complex_plan *plan);
