/* The state of a search that is under way. Private to src/tune. */
#pragma once

#include "core/exit.h"
#include "tune/harness.h"
#include "tune/search.h"

enum { JG_LEADERS = 4, JG_MAX_CONTENDERS = 512, JG_MAX_GENERATION = JG_MAX_RACE_SIZE - JG_LEADERS };

typedef struct jg_effort_sizes {
    int generations;
    int kernels, long_call_kernels, candidates; /* in each generation */
    int polish_passes, polished_leaders;
    int heat_rounds, final_rounds;
} jg_effort_sizes;

typedef struct jg_tuning {
    const jg_search *search;
    const jg_effort_sizes *sizes;
    const jg_key *key;
    const jg_device *device;
    jg_wanted wanted;
    double deadline_ms; /* 0 for none */
    bool has_spared_compiles, caller_was_busy;
    jg_shortlist *shortlist;
    jg_harness harness;

    jg_contender *leaders[JG_LEADERS]; /* fastest first */
    int leader_count;
    jg_contender *incumbent; /* or NULL */
    double drift;            /* The factor by which times have drifted since the first race. */
    int count, raced;        /* the contenders from `raced` on are this heat's */
    jg_contender contenders[JG_MAX_CONTENDERS];
} jg_tuning;

static inline bool jg_contender_is_running(const jg_contender *contender) {
    return contender->rounds > 0 && !contender->dropped;
}

static inline bool jg_contender_may_win(const jg_contender *contender) {
    return jg_contender_is_running(contender) && !contender->is_only_fallback;
}

static inline int jg_tuning_count_running(const jg_tuning *t) {
    int running = 0;
    for (int index = 0; index < t->count; ++index) running += jg_contender_may_win(&t->contenders[index]);
    return running;
}

static inline bool jg_tuning_is_out_of_time(const jg_tuning *t) {
    return jg_is_cancelled(t->search->cancelled) ||
           (t->deadline_ms && jg_now_ms() > t->deadline_ms && jg_tuning_count_running(t) > 0);
}
