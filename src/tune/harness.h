/* Where contenders are checked and timed: scratch operands on a stream of the tuner's own. */
#pragma once

#include "core/choice.h"
#include "plan/plan.h"
#include "tune/lock.h"
#include "tune/scratch.h"
#include "tune/standings.h"
#include "verify/check.h"

typedef enum jg_drop { JG_NOT_DROPPED, JG_DROPPED_UNFIT, JG_DROPPED_UNCOMPILED, JG_DROPPED_WRONG } jg_drop;

/* A candidate that has been entered. */
typedef struct jg_contender {
    jg_candidate candidate;
    jg_plan plan;
    jg_placement placement;
    bool needs_workspace;
    bool is_only_fallback; /* it lacks the order of summation that the winner must have */
    double estimate_us;
    double time_us;  /* of a spaced call on the scratch's problem, in its last race */
    double score_us; /* by which that race ranks it */
    int rounds, registers;
    jg_drop dropped;
    char why_dropped[sizeof((jg_trial){0}).dropped];
} jg_contender;

typedef struct jg_harness {
    jg_kernels *kernels;
    jg_stream stream;
    jg_scratch scratch;
    jg_recording *flush; /* of the L2, before each turn */
    double spacer_us;
    bool is_prepared;

    /* Processes that tune on one GPU hold its lock in turn. */
    const atomic_bool *cancelled;
    jg_lock gpu_lock;
    bool has_gpu, has_raced, met_other_work;
    double gpu_ms, locked_at_ms; /* for how long it has held the lock, and since when */
    jg_steadiness steadiness;
} jg_harness;

/* `limit_bytes` is as for jg_scratch_allocate. Fails with OUT_OF_MEMORY if there is no room for scratch. Closing is
 * safe after a failure. */
jitgemm_status jg_harness_open(jg_harness *harness, jg_kernels *kernels, jg_context *context, const jg_key *key,
                               double estimate_us, int64_t limit_bytes, const atomic_bool *cancelled, jg_error *error);
void jg_harness_close(jg_harness *harness);

/* Lets another process have the GPU, until the next of the functions below. */
void jg_harness_yield(jg_harness *harness);

/* Whether other work ran during the races: this runtime's calls, a process that would not take turns, or whatever made
 * the times erratic. */
bool jg_harness_was_disturbed(const jg_harness *harness);

/* The functions below fail only if tuning cannot go on. A contender that cannot run, or is wrong, is dropped instead.
 */

/* Loads the contender, checks it bit for bit on exact data, and times spaced calls once. The caller releases its plan.
 */
jitgemm_status jg_harness_qualify(jg_harness *harness, jg_contender *contender, jg_error *error);

/* Times spaced calls of the contenders in turns of about `turn_us`, and sets their times. Heat and power move times too
 * much for one contender to be timed after another. */
jitgemm_status jg_harness_race(jg_harness *harness, jg_contender *const *contenders, int count, int rounds,
                               double turn_us, jg_error *error);

/* Times long chains of calls with nothing between them, and gives each contender's time for one call. */
jitgemm_status jg_harness_race_back_to_back(jg_harness *harness, jg_contender *const *contenders, int count, int rounds,
                                            double *times_us, jg_error *error);

/* Checks the contender on full-mantissa data, with alpha and beta in play, against the bound for its type. Nothing can
 * qualify or race afterwards. */
jitgemm_status jg_harness_confirm(jg_harness *harness, jg_contender *contender, jg_error *error);

__attribute__((format(printf, 3, 4))) void jg_contender_drop(jg_contender *contender, jg_drop kind, const char *format,
                                                             ...);
