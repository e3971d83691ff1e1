#include "choose/guess.h"

#include "choose/firsts.h"
#include "choose/usability.h"
#include "plan/rule.h"
#include "tune/shortlist.h"

#include <math.h>
#include <string.h>

/* Penalties on a neighbour's estimate, as shares of it. A race of a near size knows more than the cost model, so a far
 * or untimed neighbour must be estimated clearly faster to be taken. */
static const double cost_per_octave = 0.08, cost_of_not_being_timed = 0.05;
static const double reuse_margin = 1.1;

jg_choice jg_picks_choice(const jg_picks *picks) {
    jg_choice choice = {.search = JG_SEARCH_VERSION, .effort = JITGEMM_EFFORT_QUICK};
    if (picks->winner.family) choice.winner = jg_candidate_stored_settings(&picks->winner);
    if (picks->fallback.family) choice.fallback = jg_candidate_stored_settings(&picks->fallback);
    return choice;
}

/* ---- Neighbours ---- */

typedef struct leader {
    jg_candidate candidate;
    double score;
    bool is_compiled;
} leader;

bool jg_guess_is_compiled(jg_kernels *kernels, const jg_candidate *candidate, const jg_key *key,
                          const jg_device *device, bool ready_counts) {
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    return jg_kernels_have(kernels, device->arch, recipes, jg_candidate_recipes(candidate, key, recipes), ready_counts);
}

bool jg_guess_adapt(const jg_wanted *wanted, jg_candidate *candidate) {
    if (!jg_candidate_reject_reason(candidate, wanted->key, wanted->device) &&
        jg_candidate_sums_as(candidate, wanted->key, wanted->device, wanted->order))
        return true;
    return wanted->order && isfinite(jg_propose_best_launch(wanted, candidate, candidate));
}

/* Returns whether the candidate now leads. */
static bool challenge(leader *best, jg_kernels *kernels, const jg_candidate *candidate, double score,
                      const jg_wanted *wanted, jg_lending lending) {
    if (best->is_compiled && score >= best->score) return false;
    const leader challenger = {
        *candidate, score,
        jg_guess_is_compiled(kernels, candidate, wanted->key, wanted->device, lending >= JG_LEND_READY)};
    const bool leads = challenger.is_compiled || (!best->is_compiled && score < best->score);
    if (leads) *best = challenger;
    return leads;
}

const jg_neighbour *jg_guess_from_neighbours(jg_kernels *kernels, const jg_neighbours *neighbours,
                                             const jg_wanted *wanted, jg_lending lending, jg_picks *picks) {
    leader winner = {.score = INFINITY}, fallback = winner;
    const jg_neighbour *lender = NULL;
    for (const jg_neighbour *near = neighbours->items; near < neighbours->items + neighbours->count; ++near) {
        const double doubt =
            1 + cost_per_octave * near->octaves + (near->choice.state == JG_ESTIMATED ? cost_of_not_being_timed : 0);
        const jg_settings *const offers[] = {&near->choice.winner, &near->choice.fallback};
        for (int index = 0; index < JG_COUNT(offers); ++index) {
            jg_candidate candidate;
            if (!jg_settings_are_legal(offers[index], wanted->key, wanted->device, &candidate) ||
                !jg_guess_adapt(wanted, &candidate))
                continue;
            const double score = doubt * jg_candidate_estimate_us(&candidate, wanted->key, wanted->device);
            if (challenge(&winner, kernels, &candidate, score, wanted, lending)) lender = near;
            if (!jg_candidate_needs_workspace(&candidate, wanted->key, wanted->device))
                challenge(&fallback, kernels, &candidate, score, wanted, lending);
        }
    }
    *picks = (jg_picks){winner.candidate, fallback.candidate};
    return winner.is_compiled || lending == JG_LEND_UNCOMPILED ? lender : NULL;
}

/* ---- The model ---- */

jitgemm_status jg_guess_from_model(const jg_search *search, const jg_key *key, const jg_device *device,
                                   bool reuses_cubins, jg_picks *picks, jg_error *error) {
    jg_shortlist *shortlist;
    const jg_wanted wanted = jg_search_wants(search, key, device);
    JG_TRY(jg_shortlist_create(&wanted, &shortlist, error));
    const bool reuses = reuses_cubins && jg_search_admit_compiled(search, shortlist, key, device) < reuse_margin;
    *picks = (jg_picks){0};
    jg_shortlist_take(shortlist, !reuses, 1, &picks->winner);
    if (jg_candidate_needs_workspace(&picks->winner, key, device) &&
        !jg_shortlist_take_without_workspace(shortlist, reuses, &picks->fallback) && search->order)
        jg_search_pick_fallback(search, &(jg_wanted){key, device, .forced = &search->forced}, &picks->fallback);
    jg_shortlist_destroy(shortlist);
    return JITGEMM_OK;
}

static bool recall(jg_memo *memo, uint64_t name, jg_picks *picks) {
    const struct jg_memo_entry *set = memo->sets[name % JG_MEMO_SETS];
    pthread_mutex_lock(&memo->mutex);
    int way = 0;
    while (way < JG_MEMO_WAYS && !(set[way].name == name && set[way].picks.winner.family)) ++way;
    if (way < JG_MEMO_WAYS) *picks = set[way].picks;
    pthread_mutex_unlock(&memo->mutex);
    return way < JG_MEMO_WAYS;
}

static void memorise(jg_memo *memo, uint64_t name, const jg_picks *picks) {
    struct jg_memo_entry *set = memo->sets[name % JG_MEMO_SETS];
    pthread_mutex_lock(&memo->mutex);
    memmove(set + 1, set, (JG_MEMO_WAYS - 1) * sizeof *set);
    set[0] = (struct jg_memo_entry){name, *picks};
    pthread_mutex_unlock(&memo->mutex);
}

jitgemm_status jg_guess_from_rung(const jg_search *search, jg_memo *memo, const jg_key *rung, const jg_key *key,
                                  const jg_device *device, jg_picks *picks, jg_error *error) {
    const uint64_t name = jg_key_name(rung, device);
    if (!recall(memo, name, picks)) {
        const jg_sum_order order = jg_rule_order(rung, device);
        jg_search own = *search;
        own.order = search->order ? &order : NULL;
        JG_TRY(jg_guess_from_model(&own, rung, device, true, picks, error));
        memorise(memo, name, picks);
    }
    const jg_wanted wanted = jg_search_wants(search, key, device);
    if (jg_guess_adapt(&wanted, &picks->winner)) return JITGEMM_OK;
    return jg_guess_from_model(search, key, device, true, picks, error);
}
