/* From a key to a choice: the database's, the tuner's, a neighbour's or the cost model's. Keys are supported and not
 * empty, and come as the caller gave them. Thread-safe. */
#pragma once

#include "choose/firsts.h"
#include "choose/guess.h"
#include "choose/policy.h"
#include "choose/ranges.h"
#include "choose/recipes.h"
#include "plan/plan.h"

#include <stdatomic.h>

/* Calls add nothing to a database that holds this much. */
#define JG_DATABASE_LIMIT_BYTES (1024 * JG_MIB)

typedef struct jg_chooser {
    jg_store *store;
    jg_search search;
    _Atomic(jitgemm_tune) mode; /* or JG_TUNE_SEALED */
    bool records_misses;
    bool tunes_every_size; /* Calls tune each size itself, and never round it up to a rung. */
    bool retunes;          /* jg_choose_for_database replaces any choice but a pin */
    /* jg_choose_for_database replaces pins too. Set when an option forces the knobs, and not JITGEMM_FORCE, which may
     * have been left set by mistake. */
    bool replaces_pins;

    /* Set while a search runs, since two at once would disturb each other's times. No call waits for it to clear: the
     * search loads modules, so it can itself be waiting for a kernel that only the waiting thread can unblock. */
    atomic_bool tuning;
    atomic_bool cancelled;
    /* A search has failed, was disturbed or could not be stored, so provisional choices are not measured again. */
    atomic_bool trusts_provisional;

    _Atomic(int64_t) searches, search_us, search_gpu_us;
    jg_at_hand at_hand;
    jg_firsts firsts;
    jg_ranges ranges;
    jg_memo memo;
} jg_chooser;

/* ---- For calls ---- */

/* A loaded choice. It is small, since a runtime keeps many. */
typedef struct jg_chosen {
    jg_plan plan; /* Zeroed where jg_ask.serving is to go on serving for now. */
    jg_candidate fallback;
    jg_origin origin;
    const char *path; /* as in jg_outcome */
    jg_state state;
    double time_us;
    int compiled_kernels, timed_candidates;
    bool is_temporary;       /* The key is still to be tuned, or its stored choice to be compiled. */
    bool is_tuned_elsewhere; /* Another process is tuning the key right now. */
} jg_chosen;

typedef struct jg_ask {
    jg_context *context;     /* The context, which is current on this thread. */
    const jg_stream *caller; /* NULL in the background */
    const jg_key *key;
    const jg_policy *policy;
    const jg_chosen *serving; /* the key's temporary plan, or NULL */
    bool is_repeated;         /* The key has been asked for before, so its miss is not recorded again. */
} jg_ask;

static inline bool jg_chosen_has_plan(const jg_chosen *chosen) {
    return chosen->plan.kernels[JG_FAMILY_KERNEL] || chosen->plan.kernels[JG_FINISH_KERNEL];
}

/* Chooses a kernel for a call and loads it. It has the order of summation of the first that was chosen for the key. A
 * bad database causes no failure, except in strict mode. The caller releases chosen->plan. */
jitgemm_status jg_choose_for_call(jg_chooser *chooser, const jg_ask *ask, jg_chosen *chosen, jg_error *error);

/* The plan for a call that has too little workspace for the winner. The key is canonical. */
jitgemm_status jg_choose_fallback(jg_chooser *chooser, jg_context *context, const jg_key *key, const jg_chosen *chosen,
                                  jg_plan *plan, jg_error *error);

/* ---- For the database: see runtime.h ---- */

/* With a NULL `stream` nothing is timed, and the cost model picks for `device`. */
jitgemm_status jg_choose_for_database(jg_chooser *chooser, const jg_stream *stream, const jg_device *device,
                                      const jg_key *key, jg_outcome *outcome, jg_error *error);

jg_coverage jg_choose_coverage(jg_chooser *chooser, const jg_device *device, const jg_key *key);

jitgemm_status jg_choose_untuned(jg_chooser *chooser, const jg_device *device, const jg_key *key, jg_outcome *outcome,
                                 jg_error *error);

enum { JG_MAX_FIRST_RECIPES = JG_MAX_HEAT_RECIPES + JG_MAX_CHOICE_RECIPES };
int jg_choose_first_recipes(jg_chooser *chooser, const jg_device *device, bool is_present, const jg_key *key,
                            jg_recipe recipes[JG_MAX_FIRST_RECIPES]);
