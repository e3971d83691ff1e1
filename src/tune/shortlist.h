/* Picks, from the thousands of candidates that the families propose, the few that are worth compiling. Pure.
 *
 * It ranks by the cost model, corrected by what candidates with similar knobs have measured, and spreads its picks,
 * since near twins share the model's errors. Each family has a model of its own, and those err unlike each other, so
 * every specialised family that comes near the best estimate gets a share of the picks. */
#pragma once

#include "plan/propose.h"

typedef struct jg_shortlist jg_shortlist;

/* Fails with UNSUPPORTED if no proposal is as wanted. */
jitgemm_status jg_shortlist_create(const jg_wanted *wanted, jg_shortlist **shortlist, jg_error *error);
void jg_shortlist_destroy(jg_shortlist *shortlist); /* NULL is allowed */

/* The lowest estimate of any candidate. */
double jg_shortlist_best_us(const jg_shortlist *shortlist);

/* Marks the kernels that `is_compiled` accepts as costing no compile, like those of earlier picks. Returns the lowest
 * estimate among their candidates divided by the lowest of all, or infinity if there is none. Only candidates with
 * competitive estimates are tested. */
typedef bool (*jg_candidate_test)(void *closure, const jg_candidate *candidate);
double jg_shortlist_admit(jg_shortlist *shortlist, jg_candidate_test is_compiled, void *closure);

/* Keeps jg_shortlist_take from the candidates that would need a new kernel, unless their estimates are below the limit.
 * A later call replaces the limit. */
void jg_shortlist_drop_new(jg_shortlist *shortlist, double limit_us);

/* Takes up to `most` candidates that need at most `new_kernels` kernels beyond those of earlier picks. The very first
 * is the model's favourite. Returns how many. */
int jg_shortlist_take(jg_shortlist *shortlist, int new_kernels, int most, jg_candidate *picks);

/* Takes the best one that needs no workspace, if there is any. With `prefers_known`, that is one that needs no new
 * kernel, if there is any such. */
bool jg_shortlist_take_without_workspace(jg_shortlist *shortlist, bool prefers_known, jg_candidate *pick);

/* Records a pick's measured time, which corrects the estimates of similar candidates for later picks. */
void jg_shortlist_learn(jg_shortlist *shortlist, const jg_candidate *candidate, double estimate_us, double time_us);
