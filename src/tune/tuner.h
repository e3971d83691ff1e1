/* Finds the fastest correct kernel for a problem by racing candidates. */
#pragma once

#include "core/choice.h"
#include "core/log.h"
#include "plan/at_hand.h"
#include "tune/shortlist.h"
#include "tune/standings.h"

/* The version of the search, which each stored choice records. It rises when searching again is likely to find
 * something faster, or when a choice comes to mean something else. */
enum {
    JG_SEARCH_VERSION = 3,
    JG_SEARCH_FOR_EVERY_BETA = 1, /* up to this one keys had no addend, and a choice stood for calls with one too */
    JG_OLDEST_CURRENT_SEARCH = 3, /* the choices of this one and later ones are not worth tuning again */
};

enum {
    JG_TOOL_KERNELS = 3, /* check, fill and spacer */
    JG_HELPER_KERNELS =
        6, /* repack, clear, the interpreter and three forms of finish, which a key's candidates share */
    JG_MAX_HEAT_RECIPES = JG_TOOL_KERNELS + JG_HELPER_KERNELS + JG_MAX_RACE_SIZE,
};

/* A search that reuses cubins compiles nothing if a kernel in memory is estimated within this factor of the best. */
#define JG_REUSE_MARGIN 1.02

typedef struct jg_search {
    jg_kernels *kernels;
    jg_at_hand *at_hand;
    const jg_logger *logger;
    jg_settings forced;
    jitgemm_effort effort;
    int budget_ms;               /* 0 for none. A search goes on past it until one candidate has passed its checks. */
    int64_t scratch_limit_bytes; /* of GPU memory; 0 for the tuner's own limit */

    /* The search uses only the kernels in memory if one of them is good enough, and its effort counts as quick. */
    bool reuses_cubins;

    /* Where kernels are ready, it compiles only those that are estimated to beat them, and its effort then counts as
     * quick. An exhaustive search spares nothing. */
    bool spares_compiles;

    const jg_sum_order *order; /* the only one that candidates may have, and the effort then counts as quick; or NULL */

    /* NULL, or what serves the key now. If other work disturbs the races, another wins only by clearly beating it. */
    const jg_candidate *incumbent;
    const atomic_bool *cancelled;
} jg_search;

static inline jg_wanted jg_search_wants(const jg_search *search, const jg_key *key, const jg_device *device) {
    return (jg_wanted){key, device, &search->forced, .order = search->order};
}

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

/* The kernels that every search for this canonical key needs, beside its candidates'. */
void jg_tune_tool_recipes(const jg_key *key, jg_recipe recipes[JG_TOOL_KERNELS]);

/* Lists the kernels that jg_tune would compile first, and returns how many. */
int jg_tune_first_recipes(const jg_search *search, const jg_key *key, const jg_device *device,
                          jg_recipe recipes[JG_MAX_HEAT_RECIPES]);

/* The cost model's pick among the wanted candidates that need no workspace, preferring those in memory. False if there
 * is none. */
bool jg_tune_pick_fallback(const jg_search *search, const jg_wanted *wanted, jg_candidate *pick);

/* jg_shortlist_admit for the cubins in memory. */
double jg_tune_admit_compiled(const jg_search *search, jg_shortlist *shortlist, const jg_key *key,
                              const jg_device *device);
