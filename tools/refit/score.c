#include "refit/score.h"

#include <math.h>
#include <xxhash.h>

enum { HELD_OUT_ONE_IN = 5 };
static const double absurd_log_error = 20;

static bool is_held_out(const jg_key *key) {
    const int64_t sizes[] = {jg_min(key->m, key->n), jg_max(key->m, key->n), key->k}; /* the same for its transpose */
    return XXH3_64bits(sizes, sizeof sizes) % HELD_OUT_ONE_IN == 0;
}

int jg_hold_out(jg_trials *trials) {
    int kept = 0;
    for (int index = 0; index < trials->problem_count; ++index) {
        const jg_timed_problem problem = trials->problems[index];
        if (is_held_out(&problem.key)) continue;
        trials->problems[index] = trials->problems[kept];
        trials->problems[kept++] = problem;
    }
    return kept;
}

static double relative_weight(const jg_timed_problem *problem, int trial) {
    return pow(problem->trials[0].time_us / problem->trials[trial].time_us, 4);
}

static double estimate_us(const jg_timed_problem *problem, const jg_timed_candidate *trial) {
    return jg_candidate_estimate_us(&trial->candidate, &problem->key, &problem->device);
}

void jg_weigh_trials(const jg_timed_problem *problem, double *weights) {
    double lowest_us = INFINITY, sum = 0;
    for (int trial = 0; trial < problem->trial_count; ++trial)
        lowest_us = fmin(lowest_us, weights[trial] = estimate_us(problem, &problem->trials[trial]));
    for (int trial = 0; trial < problem->trial_count; ++trial)
        sum += weights[trial] = fmax(relative_weight(problem, trial), pow(lowest_us / weights[trial], 4));
    for (int trial = 0; trial < problem->trial_count; ++trial) weights[trial] /= sum;
}

double jg_log_error(const jg_timed_problem *problem, const jg_timed_candidate *trial) {
    const double log_error = log(estimate_us(problem, trial) / trial->time_us);
    return isfinite(log_error) ? log_error : absurd_log_error;
}

static double mean_square_error(const jg_timed_problem *problem) {
    double squares = 0, weights = 0;
    for (int trial = 0; trial < problem->trial_count; ++trial) {
        squares += relative_weight(problem, trial) * pow(jg_log_error(problem, &problem->trials[trial]), 2);
        weights += relative_weight(problem, trial);
    }
    return squares / weights;
}

/* The model is blind to some knobs. Trials that it cannot tell apart count with their mean, since taking the fastest of
 * them would credit it with the race's work. */
static double log_regret(const jg_timed_problem *problem) {
    double lowest_us = INFINITY, log_sum = 0;
    int tied = 0;
    for (const jg_timed_candidate *trial = problem->trials; trial < problem->trials + problem->trial_count; ++trial) {
        const double trial_us = estimate_us(problem, trial);
        if (trial_us < lowest_us) {
            lowest_us = trial_us;
            log_sum = tied = 0;
        }
        if (trial_us != lowest_us) continue;
        log_sum += log(trial->time_us / problem->trials[0].time_us);
        ++tied;
    }
    return log_sum / tied;
}

jg_score jg_score_problems(const jg_timed_problem *problems, int count) {
    double squares = 0, log_regrets = 0, worst_log_regret = 0;
    int trial_count = 0;
    for (const jg_timed_problem *problem = problems; problem < problems + count; ++problem) {
        const double own_log_regret = log_regret(problem);
        log_regrets += own_log_regret;
        worst_log_regret = fmax(worst_log_regret, own_log_regret);
        squares += mean_square_error(problem);
        trial_count += problem->trial_count;
    }
    return (jg_score){trial_count, sqrt(squares / count), exp(log_regrets / count), exp(worst_log_regret)};
}
