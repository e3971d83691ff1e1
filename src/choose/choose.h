/* From a key to a choice: the database's, else the tuner's, else the cost model's. Keys are supported and not empty,
 * and come as the caller gave them. Thread-safe. */
#pragma once

#include "choose/outcome.h"
#include "plan/plan.h"
#include "tune/tuner.h"

#include <stdatomic.h>

typedef struct jg_chooser {
    jg_store *store;
    jg_search search;

    /* Two searches at once would disturb each other's times. No call waits for one, since it loads modules, and so can
     * itself be waiting for a kernel that the waiting thread has yet to unblock. */
    atomic_bool tuning;
} jg_chooser;

typedef struct jg_chosen {
    jg_outcome outcome;
    jg_plan plan;
    bool is_stopgap; /* it would have been tuned, but for a capture or another thread's search */
} jg_chosen;

/* Whether a call on this stream could tune right now. */
static inline bool jg_chooser_can_tune(const jg_chooser *chooser, const jg_stream *stream) {
    return !stream->capturing && !atomic_load_explicit(&chooser->tuning, memory_order_relaxed);
}

/* For a call. Nothing about the database can make it fail. The caller releases chosen->plan. */
jitgemm_status jg_choose_for_call(jg_chooser *chooser, const jg_stream *stream, const jg_key *key, jg_chosen *chosen,
                                  jg_error *error);

/* The plan for a call that has too little workspace for the winner. */
jitgemm_status jg_choose_fallback(jg_chooser *chooser, jg_context *context, const jg_key *key, const jg_choice *choice,
                                  jg_plan *plan, jg_error *error);

/* For the database: see jg_runtime_tune. With a NULL `stream` it estimates for `device`. */
jitgemm_status jg_choose_for_database(jg_chooser *chooser, const jg_stream *stream, const jg_device *device,
                                      const jg_key *key, jg_outcome *outcome, jg_error *error);
