/* Fits the cost model's constants to trials, by MINPACK's Levenberg-Marquardt. */
#pragma once

#include "refit/constants.h"
#include "trials/trials.h"

/* At this stiffness, changing a constant by a factor of e costs as much as one problem that is estimated 10% off. */
#define JG_DEFAULT_STIFFNESS 0.1

typedef struct jg_fit_outcome {
    int reached_count; /* of the constants that some trial's estimate depends on */
    bool has_converged;
} jg_fit_outcome;

/* Sets the constants to the values, of three digits, that minimise
 *
 *     sum over trials of weight * log_error^2  +  sum over constants of (stiffness * log(value / initial))^2
 *
 * with the weights and errors of score.h. A constant keeps its sign. One that is zero, that no estimate depends on, or
 * that is only a threshold keeps its value. `count` and `stiffness` are positive. */
jitgemm_status jg_fit(const jg_constants *constants, const jg_timed_problem *problems, int count, double stiffness,
                      jg_fit_outcome *outcome, jg_error *error);
