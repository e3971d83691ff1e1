/* How well the cost model, with its constants as they are now, agrees with trials. */
#pragma once

#include "trials/trials.h"

/* Moves the problems that are held out of the fit to the end, and returns how many come before them. About one in five
 * is held out, by a hash of its sizes. So a shape is on one side in all its types and fusions, and stays there as the
 * data grow. */
int jg_hold_out(jg_trials *trials);

/* Sets a weight for each of the problem's trials. They add up to 1, so that every problem counts alike, and fall with
 * the fourth power of the time or of the present estimate, whichever is nearer to the best. The model only has to rank
 * the fast candidates, and those that it takes for fast. */
void jg_weigh_trials(const jg_timed_problem *problem, double *weights);

/* The natural logarithm of the estimate over the time. It is finite even where the estimate is not positive. */
double jg_log_error(const jg_timed_problem *problem, const jg_timed_candidate *trial);

/* A problem's regret is the time of the model's pick among its trials, over the best time. */
typedef struct jg_score {
    int trial_count;
    double log_error;   /* the weighted root mean square */
    double mean_regret; /* geometric */
    double worst_regret;
} jg_score;

/* `count` is positive. */
jg_score jg_score_problems(const jg_timed_problem *problems, int count);
