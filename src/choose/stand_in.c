#include "choose/stand_in.h"

#include "families/families.h"

#include <stdio.h>

static void settle_on(jg_lookup *r, const jg_picks *picks) {
    const jg_choice choice = jg_picks_choice(picks);
    jg_lookup_settle(r, &choice, JG_FROM_MODEL);
}

static bool find_at_hand(const jg_lookup *r, bool must_have_ready, jg_picks *picks) {
    const jg_wanted wanted = jg_lookup_wants(r);
    jg_offers offers;
    jg_at_hand_rank(r->chooser->search.at_hand, &wanted, 1, &offers);
    *picks = (jg_picks){.winner = offers.candidates[0]};
    return offers.count > 0 && (offers.has_ready || !must_have_ready);
}

static bool find_allowed(const jg_lookup *r, const jg_policy *policy, jg_picks *picks) {
    return policy->uses_ready && find_at_hand(r, policy->compiling == JG_COMPILE_UNLESS_READY, picks);
}

bool jg_stand_in_at_hand(jg_lookup *r, const jg_policy *policy) {
    jg_picks picks;
    if (!find_allowed(r, policy, &picks)) return false;
    settle_on(r, &picks);
    return true;
}

jitgemm_status jg_stand_in_from_model(jg_lookup *r, bool reuses_cubins, jg_error *error) {
    const jg_search search = jg_lookup_search(r);
    jg_picks picks;
    JG_TRY(jg_guess_from_model(&search, &r->key, r->device, reuses_cubins, &picks, error));
    settle_on(r, &picks);
    return JITGEMM_OK;
}

jitgemm_status jg_stand_in(jg_lookup *r, const jg_policy *policy, const jg_target *target, jg_error *error) {
    jg_picks picks;
    const bool is_at_hand = find_allowed(r, policy, &picks), may_compile = policy->compiling != JG_COMPILE_NOTHING;
    const jg_sum_order *lent_order = policy->order == JG_ORDER_BY_LENDER ? NULL : r->order;
    const jg_lending lending = !policy->uses_ready          ? JG_LEND_STORED
                               : is_at_hand || !may_compile ? JG_LEND_READY
                                                            : JG_LEND_UNCOMPILED;
    if (jg_lookup_ask_neighbours(r, lent_order, lending)) return JITGEMM_OK;
    if (!is_at_hand && !may_compile)
        return JG_FAIL(error, JITGEMM_NOT_TUNED, "no ready kernel serves %s", jg_key_describe(&r->given).text);
    if (!is_at_hand && !(target && target->changing_sizes)) return jg_stand_in_from_model(r, true, error);
    if (!is_at_hand) {
        jg_search search = r->chooser->search;
        search.order = lent_order;
        JG_TRY(jg_guess_from_rung(&search, &r->chooser->memo, &target->key, &r->key, r->device, &picks, error));
    }
    settle_on(r, &picks);
    return JITGEMM_OK;
}

/* The first family asks the least of a compiler, a driver and a green context. */
static bool find_in_first_family(const jg_lookup *r, jg_picks *picks) {
    jg_search search = jg_lookup_search(r);
    jg_error ignored;
    snprintf(search.forced.family, sizeof search.forced.family, "%s", jg_families[0]->name);
    return jg_guess_from_model(&search, &r->key, r->device, true, picks, &ignored) == JITGEMM_OK;
}

bool jg_stand_in_retreat(jg_lookup *r, jg_retreat way) {
    if (way == JG_RETREAT_NEIGHBOUR) return jg_lookup_ask_neighbours(r, r->order, JG_LEND_READY);
    jg_picks picks;
    if (!(way == JG_RETREAT_AT_HAND ? find_at_hand(r, false, &picks) : find_in_first_family(r, &picks))) return false;
    settle_on(r, &picks);
    return true;
}
