/* Finds the fastest correct kernel for a problem by racing candidates. */
#pragma once

#include "core/choice.h"
#include "tune/search.h"

/* The version of the search, which each stored choice records. It rises when searching again is likely to find
 * something faster, or when a choice comes to mean something else. */
enum {
    JG_SEARCH_VERSION = 3,
    JG_SEARCH_FOR_EVERY_BETA = 1, /* up to this one keys had no addend, and a choice stood for calls with one too */
    JG_OLDEST_CURRENT_SEARCH = 3, /* the choices of this one and later ones are not worth tuning again */
};

typedef struct jg_tuned {
    jg_choice choice;
    jg_trial *trials; /* from malloc */
    int trial_count;
    double gpu_ms; /* for which it kept the GPU busy; also set after a failure */
    /* A candidate computed a wrong result. Also set after a failure, when it means that an unchecked kernel cannot be
     * relied on. */
    bool met_wrong_result;
} jg_tuned;

/* Tunes a canonical key with k > 0 in `context`, which is current. `caller` is NULL, or a stream that is not capturing,
 * on which nothing is queued. The result is provisional if other work was seen on the GPU.
 *
 * Fails with OUT_OF_MEMORY if there is no room to time, with UNSUPPORTED if no candidate passes, and with NOT_TUNED if
 * it is cancelled. */
jitgemm_status jg_tune(const jg_search *search, jg_context *context, const jg_stream *caller, const jg_key *key,
                       jg_tuned *tuned, jg_error *error);

/* Lists the kernels that jg_tune would compile first, and returns how many. */
int jg_tune_first_recipes(const jg_search *search, const jg_key *key, const jg_device *device,
                          jg_recipe recipes[JG_MAX_HEAT_RECIPES]);
