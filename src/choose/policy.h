/* What a miss does: one table, from the runtime's mode and the occasion. And what tuning in the background may cost.
 * Pure. */
#pragma once

#include "jitgemm.h"

#include <stdbool.h>

/* The mode of a runtime after jitgemm_load_ready, beside those of jitgemm_tune. */
#define JG_TUNE_SEALED ((jitgemm_tune)0)

typedef enum jg_occasion {
    JG_EAGER_CALL,
    JG_CAPTURED_CALL,
    JG_PREPARATION,
    JG_BACKGROUND_WORK,
    JG_OCCASIONS
} jg_occasion;

/* When a key without a timed choice is searched. */
typedef enum jg_search_time {
    JG_SEARCH_NEVER,
    JG_SEARCH_NOW,          /* unless another thread or process is searching */
    JG_SEARCH_IN_NEXT_CALL, /* that is not captured */
    JG_SEARCH_SOON,         /* in the background */
    JG_SEARCH_ONCE_REPAID,  /* in the background, once the key has run long enough and tuning's share allows */
} jg_search_time;

/* What gives a new key its order of summation, if no choice is stored for it. The rule gives it where these do not. */
typedef enum jg_order_source {
    JG_ORDER_BY_RULE,
    JG_ORDER_BY_SEARCH, /* the winner of the key's search, or of its rung's */
    JG_ORDER_BY_LENDER, /* the choice of its rung or of a neighbour */
} jg_order_source;

/* What a key without a choice may wait to have compiled. */
typedef enum jg_compiling {
    JG_COMPILE_NOTHING,
    JG_COMPILE_AS_LAST_RESORT, /* any kernel at hand will do, since the background replaces a slow one first */
    JG_COMPILE_UNLESS_READY,   /* the plan may last, so a kernel that was compiled for another key must be near the best
                                */
} jg_compiling;

typedef struct jg_policy {
    jg_search_time search;
    jg_order_source order;
    jg_compiling compiling;
    bool uses_ready, uses_database;
    bool waits_for_stored; /* A stored choice's missing cubins are compiled. Else a kernel of its order stands in. */
    bool stores_guess;
} jg_policy;

const jg_policy *jg_policy_for(jitgemm_tune mode, jg_occasion occasion);

static inline bool jg_policy_leaves_to_background(const jg_policy *policy) {
    return policy->search == JG_SEARCH_SOON || policy->search == JG_SEARCH_ONCE_REPAID;
}

/* After how many calls the time that a winner would probably have saved equals the GPU time of its search. */
int64_t jg_policy_calls_to_repay(double estimate_us, double floor_us);

/* When the background may next start a search that nobody has asked for: the first, in a runtime that was opened at
 * `now_ms`; and the next, after one that could start at `last_ms` and held the GPU for `gpu_ms`. */
double jg_policy_first_search_ms(double now_ms);
double jg_policy_next_search_ms(double last_ms, double now_ms, double gpu_ms);
