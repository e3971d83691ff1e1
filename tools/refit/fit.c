#include "refit/fit.h"

#include "refit/score.h"

#include <cminpack.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ITERATIONS = 100 };
enum { GIVEN_SCALES = 2, RAN_OUT_OF_CALLS = 5 }; /* lmdif's `mode`, and one of its results */

/* An unknown is this plus log(value / initial). MINPACK's finite differences are relative to the unknown, and would
 * drown in rounding near zero. */
static const double origin = 100;
static const double difference_step = 1e-6; /* in an unknown */
static const double first_step = 1;         /* the most that the first iteration moves all unknowns together */
static const double tolerance = 1e-4;       /* the fit ends when an iteration gains less than this share */

typedef struct fitting {
    const jg_timed_problem *problems;
    int problem_count, trial_count;
    double *root_weights; /* for each trial */
    double stiffness;
    const jg_constant *reached[JG_MAX_CONSTANTS];
    int reached_count;
} fitting;

static void weigh_trials(fitting *self) {
    double *weights = self->root_weights;
    for (int index = 0; index < self->problem_count; weights += self->problems[index++].trial_count)
        jg_weigh_trials(&self->problems[index], weights);
    for (int trial = 0; trial < self->trial_count; ++trial) self->root_weights[trial] = sqrt(self->root_weights[trial]);
}

static void find_trial_residuals(const fitting *self, double *residuals) {
    int row = 0;
    for (const jg_timed_problem *problem = self->problems; problem < self->problems + self->problem_count; ++problem)
        for (int trial = 0; trial < problem->trial_count; ++trial, ++row)
            residuals[row] = self->root_weights[row] * jg_log_error(problem, &problem->trials[trial]);
}

/* Both arrays are scratch, with a place for each trial. */
static void list_reached(fitting *self, const jg_constants *constants, double *residuals, double *moved_residuals) {
    find_trial_residuals(self, residuals);
    for (const jg_constant *constant = constants->items; constant < constants->items + constants->count; ++constant) {
        *constant->value = constant->initial * exp(difference_step);
        find_trial_residuals(self, moved_residuals);
        *constant->value = constant->initial;
        if (memcmp(moved_residuals, residuals, (size_t)self->trial_count * sizeof *residuals) != 0)
            self->reached[self->reached_count++] = constant;
    }
}

static double value_of(const jg_constant *constant, double unknown) {
    return constant->initial * exp(unknown - origin);
}

/* For lmdif: a residual for each trial, and then one for each unknown. */
static int find_residuals(void *closure, int residual_count, int unknown_count, const double *unknowns,
                          double *residuals, int purpose) {
    const fitting *self = closure;
    (void)residual_count, (void)purpose;
    for (int index = 0; index < unknown_count; ++index) {
        *self->reached[index]->value = value_of(self->reached[index], unknowns[index]);
        residuals[self->trial_count + index] = self->stiffness * (unknowns[index] - origin);
    }
    find_trial_residuals(self, residuals);
    return 0;
}

static double to_three_digits(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.3g", value);
    return strtod(text, NULL);
}

/* A constant that has more digits keeps them unless the fit moves it. */
static void settle(const jg_constant *constant, double unknown) {
    const double rounded = to_three_digits(value_of(constant, unknown));
    *constant->value = rounded == to_three_digits(constant->initial) ? constant->initial : rounded;
}

/* `residuals` and `spare_residuals` have a place for each trial and each reached constant. */
static jitgemm_status minimise(fitting *self, double *residuals, double *spare_residuals, bool *has_converged,
                               jg_error *error) {
    const int columns = self->reached_count, rows = self->trial_count + columns;
    if (columns == 0) return JG_INVALID(error, "no trial's estimate depends on a constant");
    if (rows > INT_MAX / columns)
        return JG_INVALID(error, "%d trials are more than MINPACK can index", self->trial_count);
    double *jacobian = calloc((size_t)rows * (size_t)columns, sizeof *jacobian);
    if (!jacobian) return JG_FAIL_HOST_MEMORY(error);

    double unknowns[JG_MAX_CONSTANTS], scales[JG_MAX_CONSTANTS], work[4][JG_MAX_CONSTANTS];
    int pivots[JG_MAX_CONSTANTS], call_count;
    for (int index = 0; index < columns; ++index) {
        unknowns[index] = origin;
        scales[index] = 1;
    }
    const int result = lmdif(find_residuals, self, rows, columns, unknowns, residuals, tolerance, 0, 0,
                             MOST_ITERATIONS * (columns + 1), pow(difference_step / origin, 2), scales, GIVEN_SCALES,
                             first_step / (origin * sqrt(columns)), 0, &call_count, jacobian, rows, pivots, work[0],
                             work[1], work[2], work[3], spare_residuals);
    free(jacobian);
    if (result <= 0) return JG_INVALID(error, "MINPACK refused its input");
    *has_converged = result != RAN_OUT_OF_CALLS;
    for (int index = 0; index < columns; ++index) settle(self->reached[index], unknowns[index]);
    return JITGEMM_OK;
}

jitgemm_status jg_fit(const jg_constants *constants, const jg_timed_problem *problems, int count, double stiffness,
                      jg_fit_outcome *outcome, jg_error *error) {
    fitting self = {problems, count, .stiffness = stiffness};
    for (int index = 0; index < count; ++index) self.trial_count += problems[index].trial_count;
    const size_t most_rows = (size_t)self.trial_count + (size_t)constants->count;
    double *vectors = calloc(3 * most_rows, sizeof *vectors);
    if (!vectors) return JG_FAIL_HOST_MEMORY(error);
    self.root_weights = vectors;
    double *residuals = vectors + most_rows, *spare_residuals = residuals + most_rows;

    weigh_trials(&self);
    list_reached(&self, constants, residuals, spare_residuals);
    outcome->reached_count = self.reached_count;
    const jitgemm_status status = minimise(&self, residuals, spare_residuals, &outcome->has_converged, error);
    free(vectors);
    return status;
}
