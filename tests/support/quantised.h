/* What quantising activations should give, by the formula in docs/experts.md. */
#pragma once

#include "support/numbers.h"

#include <float.h>
#include <math.h>

/* Quantises finite values that share a scale, and returns that. `codes` may be `values`. */
static inline double quantise_values(jitgemm_type type, const double *values, int64_t count, double *codes) {
    float greatest = 0;
    for (int64_t index = 0; index < count; ++index) greatest = fmaxf(greatest, fabsf((float)values[index]));
    const float scale = fmaxf(greatest / (type == JITGEMM_I8 ? 127.0F : 448.0F), FLT_MIN);
    for (int64_t index = 0; index < count; ++index) codes[index] = number_round(type, (float)values[index] / scale);
    return scale;
}
