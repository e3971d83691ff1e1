/* Finds the fastest correct kernel for a problem by racing candidates. */
#pragma once

#include "core/choice.h"
#include "core/log.h"
#include "plan/kernels.h"

/* Rises when a search of stored problems is likely to find something faster than the last one did. */
enum { JG_SEARCH_VERSION = 1 };

typedef struct jg_search {
    jg_kernels *kernels;
    const jg_logger *logger;
    jg_settings forced;
    jitgemm_effort effort;
    int budget_ms; /* 0 for none. A search goes on past it until one candidate has passed its checks. */
} jg_search;

typedef struct jg_tuned {
    jg_choice choice;
    jg_trial *trials; /* from malloc */
    int trial_count;
} jg_tuned;

/* Tunes a canonical key with k > 0 in the context of `caller`, which must not be capturing. Nothing is queued on that
 * stream; work that is still running there makes the result provisional.
 *
 * Fails with OUT_OF_MEMORY if there is no room to time, and with UNSUPPORTED if no candidate passes. */
jitgemm_status jg_tune(const jg_search *search, const jg_stream *caller, const jg_key *key, jg_tuned *tuned,
                       jg_error *error);
