/* jitgemm-list-features: prints each trial's time, estimate and features as CSV, for learn.py. */
#include "core/printable.h"
#include "refit/score.h"

#include <stdlib.h>

enum { EXIT_BAD_INPUT = 2 };

static void print_problem(const jg_timed_problem *problem, int number, bool is_held_out) {
    for (const jg_timed_candidate *trial = problem->trials; trial < problem->trials + problem->trial_count; ++trial) {
        jg_features features = {0};
        const double estimate_us =
            jg_candidate_noted_estimate_us(&trial->candidate, &problem->key, &problem->device, &features);
        printf("%d,%d,%g,%g", number, is_held_out, trial->time_us, estimate_us);
        for (int feature = 0; feature < JG_FEATURES; ++feature) printf(",%.9g", features.of[feature]);
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    jg_trials trials = {0};
    jg_error error;
    const jitgemm_status status = argc == 2 ? jg_trials_read(argv[1], &trials, &error)
                                            : JG_INVALID(&error, "usage: jitgemm-list-features TRIALS");
    if (status == JITGEMM_OK) {
#define HEADING(name) "," #name
        puts("problem,is_held_out,time_us,estimate_us" JG_FOR_FEATURES(HEADING));
        const int fitted_count = jg_hold_out(&trials);
        for (int number = 0; number < trials.problem_count; ++number)
            print_problem(&trials.problems[number], number, number >= fitted_count);
    } else {
        fputs("jitgemm-list-features: ", stderr);
        jg_printable_lines(stderr, error.message, "");
    }
    jg_trials_free(&trials);
    return status != JITGEMM_OK ? EXIT_BAD_INPUT : fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
