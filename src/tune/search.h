/* The terms of a search, and which kernels it needs or has already. Nothing here uses the GPU. */
#pragma once

#include "core/log.h"
#include "plan/at_hand.h"
#include "tune/shortlist.h"
#include "tune/standings.h"

enum {
    JG_TOOL_KERNELS = 3, /* check, fill and spacer */
    /* repack, clear, the interpreter and three forms of finish, which a key's candidates share */
    JG_SHARED_KERNELS = 6,
    JG_MAX_HEAT_RECIPES = JG_TOOL_KERNELS + JG_SHARED_KERNELS + JG_MAX_RACE_SIZE,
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

/* The kernels that every search for this canonical key needs, beside its candidates'. */
void jg_search_tool_recipes(const jg_key *key, jg_recipe recipes[JG_TOOL_KERNELS]);

/* The cost model's pick among the wanted candidates that need no workspace, preferring those in memory. False if there
 * is none. */
bool jg_search_pick_fallback(const jg_search *search, const jg_wanted *wanted, jg_candidate *pick);

/* jg_shortlist_admit for the cubins in memory. */
double jg_search_admit_compiled(const jg_search *search, jg_shortlist *shortlist, const jg_key *key,
                                const jg_device *device);
