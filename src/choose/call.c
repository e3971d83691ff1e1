/* Choosing for a call, as its policy says. */
#include "choose/provisional.h"
#include "choose/stand_in.h"

#include "plan/rule.h"

typedef struct call {
    jg_chooser *chooser;
    const jg_ask *ask;
    jg_chosen *chosen;
    jg_lookup own;
    jg_target target;
    jg_lookup *rung; /* NULL unless another key is tuned in this one's place */

    jg_first first;     /* The key has served with this candidate. It has no family if the key is new. */
    jg_sum_order order; /* That of `first`, else of the stored choice, else the rule's. */
    bool is_overruled;  /* A timed choice is stored, and has another order than `first`. */
    bool has_retreated; /* The chosen kernel could not be loaded, and another serves instead. */
} call;

static bool is_timed(const jg_lookup *r) {
    return r->has_choice && (r->key.k == 0 || r->outcome.choice.state > JG_ESTIMATED);
}

static bool may_store_choice(const jg_lookup *r) {
    return r->uses_stored && !r->is_blocked;
}

static bool save_or_warn(const jg_lookup *r, bool with_choice) {
    jg_error error;
    if (jg_lookup_save(r, with_choice, JG_BY_CALL, &error) == JITGEMM_OK) return true;
    const char *what = r->outcome.origin == JG_FROM_TUNER ? "winner" : "kernels";
    jg_log(r->chooser->search.logger, JITGEMM_LOG_WARN, "could not store the %s for %s: %s", what,
           jg_key_describe(&r->given).text, error.message);
    return false;
}

/* ---- The order of summation ---- */

static bool has_served(const call *c) {
    return c->first.candidate.family != NULL;
}

/* Forced knobs need not allow the rule's order. */
static void start_order(call *c) {
    jg_lookup *r = &c->own;
    if (r->key.k == 0) return;
    if (c->ask->serving)
        c->first = (jg_first){c->ask->serving->plan.candidate, c->ask->serving->origin};
    else
        jg_firsts_find(&c->chooser->firsts, &r->key, r->device, &c->first);
    c->order = has_served(c) ? jg_candidate_sum_order(&c->first.candidate, &r->key, r->device)
                             : jg_rule_order(&r->key, r->device);
    r->order = has_served(c) || !jg_chooser_is_forced(c->chooser) ? &c->order : NULL;
}

static bool may_serve(const call *c, const jg_choice *choice) {
    const jg_lookup *r = &c->own;
    jg_candidate winner;
    return !has_served(c) || (jg_settings_are_legal(&choice->winner, &r->key, r->device, &winner) &&
                              jg_candidate_sums_as(&winner, &r->key, r->device, &c->order));
}

/* A stored choice gives a new key its order, and is passed over if the key has served with another. */
static void look(call *c, jg_lookup *r) {
    jg_lookup_look(r);
    if (r != &c->own || !r->has_choice || r->key.k == 0) return;
    if (!may_serve(c, &r->outcome.choice)) {
        c->is_overruled = is_timed(r);
        r->has_choice = false;
    } else if (!has_served(c)) {
        const jg_candidate winner = jg_lookup_winner(r);
        c->order = jg_candidate_sum_order(&winner, &r->key, r->device);
    }
}

/* The order that a search keeps to, if it is not free. */
static bool find_order_to_search(const call *c, const jg_lookup *r, jg_sum_order *order) {
    const bool is_fixed = is_timed(r) || (r == &c->own && has_served(c));
    if (!is_fixed && (c->ask->policy->order == JG_ORDER_BY_SEARCH || jg_chooser_is_forced(c->chooser))) return false;
    if (r == &c->own) {
        *order = c->order;
    } else if (r->has_choice) {
        const jg_candidate winner = jg_lookup_winner(r);
        *order = jg_candidate_sum_order(&winner, &r->key, r->device);
    } else {
        *order = jg_rule_order(&r->key, r->device);
    }
    return order->arithmetic != JG_SUM_EXACT;
}

/* ---- Tuning ---- */

/* The kernel that serves the key races too, cut anew if the search is its rung's. */
static jitgemm_status search(call *c, jg_lookup *r, jg_error *error) {
    const jg_sum_order *usual_order = r->order;
    jg_sum_order order;
    r->order = find_order_to_search(c, r, &order) ? &order : NULL;
    const jg_wanted wanted = jg_lookup_wants(r);
    jg_candidate incumbent = c->first.candidate;
    const bool has_incumbent = c->ask->serving && jg_guess_adapt(&wanted, &incumbent);
    jg_ranges_count_search(&c->chooser->ranges, &c->target);
    const jitgemm_status status =
        jg_lookup_tune(r, c->ask->context, c->ask->caller, &c->target, has_incumbent ? &incumbent : NULL, error);
    r->order = usual_order;
    return status;
}

/* Tunes, stores, and then takes whichever choice the database kept, so that machines that raced agree. A search that
 * fails leaves the key to a guess, unless it was cancelled or has shown that an unchecked kernel may be wrong. After a
 * sticky error the guess fails by itself. */
static jitgemm_status measure(call *c, jg_lookup *r, jg_error *error) {
    const jitgemm_status status = search(c, r, error);
    if (status != JITGEMM_OK || r->outcome.choice.state != JG_MEASURED) c->chooser->trusts_provisional = true;
    if (status == JITGEMM_NOT_TUNED) return status;
    if (status != JITGEMM_OK && r->tuned.met_wrong_result && !is_timed(r)) return JITGEMM_UNSUPPORTED;
    if (status != JITGEMM_OK) {
        jg_log(c->chooser->search.logger, JITGEMM_LOG_WARN, "not tuning %s: %s", jg_key_describe(&r->given).text,
               error->message);
        return JITGEMM_OK;
    }
    if ((!save_or_warn(r, may_store_choice(r)) || r->is_blocked) && r->uses_stored) {
        jg_store_remember(c->chooser->store, r->device, &r->given, &r->outcome.choice);
        c->chooser->trusts_provisional = true;
    }
    jg_found kept;
    if (jg_lookup_find(r, &kept) && kept.choice.state >= r->outcome.choice.state &&
        (r != &c->own || may_serve(c, &kept.choice)))
        jg_lookup_adopt(r, &kept, JG_FROM_TUNER);
    return JITGEMM_OK;
}

static bool needs_search(const call *c, const jg_lookup *r) {
    return !c->is_overruled && (!is_timed(r) || jg_provisional_is_due(r));
}

/* Returns whether the search is put off. */
static bool tune_if_free(call *c, jg_lookup *r, jitgemm_status *status, jg_error *error) {
    jg_chooser *chooser = c->chooser;
    if (c->ask->policy->search != JG_SEARCH_NOW || atomic_exchange(&chooser->tuning, true)) return true;
    jg_lock claim;
    const bool is_claimed = jg_lookup_claim(r, 0, &claim);
    if (is_claimed) {
        look(c, r); /* The claim's last holder may have just stored a choice. */
        if (needs_search(c, r) && (!is_timed(r) || jg_provisional_gpu_is_idle(c->ask, &chooser->cancelled)))
            *status = measure(c, r, error);
        jg_lock_release(&claim);
    }
    c->chosen->is_tuned_elsewhere = !is_claimed && !is_timed(r);
    atomic_store(&chooser->tuning, false);
    return !is_claimed;
}

/* A provisional choice has one chance to be measured again: in this call, or else in the background. */
static jitgemm_status tune_or_put_off(call *c, jg_lookup *r, jg_error *error) {
    const jg_policy *policy = c->ask->policy;
    if (policy->search == JG_SEARCH_NEVER || !needs_search(c, r) || !jg_ranges_allow(&c->chooser->ranges, &c->target))
        return JITGEMM_OK;
    jitgemm_status status = JITGEMM_OK;
    c->chosen->is_temporary =
        tune_if_free(c, r, &status, error) && (!is_timed(r) || jg_policy_leaves_to_background(policy));
    return status;
}

/* ---- Guessing ---- */

/* Such a rung's choice promises more than one for the exact size that was timed without the addend. */
static bool has_raced_addend(const jg_lookup *rung) {
    return is_timed(rung) && !rung->outcome.is_without_addend;
}

/* The rung is the nearest tuned size above the key's, so its choice is taken without comparing other neighbours'. */
static void borrow_from_rung(call *c) {
    jg_lookup *r = &c->own;
    jg_picks picks = {0};
    jg_wanted wanted = jg_lookup_wants(r);
    if (!has_served(c) && c->ask->policy->order != JG_ORDER_BY_RULE) wanted.order = NULL;
    const jg_choice *lent = &c->rung->outcome.choice;
    if (!c->rung->has_choice || !jg_settings_are_legal(&lent->winner, &r->key, r->device, &picks.winner) ||
        !jg_guess_adapt(&wanted, &picks.winner))
        return;
    jg_choice choice = jg_picks_choice(&picks);
    choice.fallback = lent->fallback;
    jg_lookup_settle(r, &choice, JG_FROM_NEIGHBOUR);
}

static jitgemm_status guess(call *c, jg_error *error) {
    if (!has_served(c)) return jg_stand_in(&c->own, c->ask->policy, &c->target, error);
    const jg_choice choice = jg_picks_choice(&(jg_picks){.winner = c->first.candidate});
    jg_lookup_settle(&c->own, &choice, c->first.origin);
    return JITGEMM_OK;
}

/* The background compiles the choice's own kernels later. */
static void stand_in_if_uncompiled(call *c) {
    jg_lookup *r = &c->own;
    if (c->ask->policy->waits_for_stored || r->key.k == 0) return;
    const jg_candidate winner = jg_lookup_winner(r);
    if (!jg_guess_is_compiled(c->chooser->search.kernels, &winner, &r->key, r->device, true))
        c->chosen->is_temporary |= jg_stand_in_at_hand(r, c->ask->policy);
}

/* ---- Loading ---- */

/* The cost model's pick is stored only where a search would have stored its winner, and no other process is tuning the
 * key. */
static bool is_worth_storing(const call *c) {
    return c->own.outcome.origin == JG_FROM_MODEL && c->ask->policy->stores_guess && !c->has_retreated &&
           !c->is_overruled && !c->target.changing_sizes && !c->chosen->is_tuned_elsewhere &&
           may_store_choice(&c->own) && jg_ranges_allow(&c->chooser->ranges, &c->target);
}

static jitgemm_status load(call *c, jg_error *error) {
    const jg_lookup *r = &c->own;
    jg_kernels *kernels = c->chooser->search.kernels;
    const int compiled = jg_lookup_compiled(r), loaded = jg_kernels_loaded(kernels);
    const jg_candidate winner = r->key.k ? jg_lookup_winner(r) : (jg_candidate){0};
    JG_TRY(jg_plan_load(kernels, c->ask->context, r->key.k ? &winner : NULL, &r->key, &c->chosen->plan, error));
    if (!jg_settings_are_legal(&r->outcome.choice.fallback, &r->key, r->device, &c->chosen->fallback))
        c->chosen->fallback.family = NULL;

    const bool with_choice = is_worth_storing(c);
    if (with_choice || jg_lookup_compiled(r) > compiled) save_or_warn(r, with_choice);
    /* Unloading waits for running kernels, so it is left to a call whose own loading has waited for them already. */
    if (jg_kernels_loaded(kernels) > loaded && !(c->ask->caller && c->ask->caller->capturing)) jg_kernels_trim(kernels);
    return JITGEMM_OK;
}

/* Another kernel may serve where one is refused: one of the same order if there is any, and else of any order unless
 * the key has served already. It is not stored, since the next process may fare better. */
static jitgemm_status load_or_retreat(call *c, jg_error *error) {
    jg_lookup *r = &c->own;
    const jitgemm_status status = load(c, error);
    if (!jg_status_blames_kernel(status) || r->key.k == 0 || jg_chooser_is_forced(c->chooser)) return status;

    c->has_retreated = true;
    for (int attempt = 0; attempt < (has_served(c) ? 1 : 2) * JG_RETREATS; ++attempt) {
        jg_error ignored;
        if (attempt == JG_RETREATS) r->order = NULL;
        if (!jg_stand_in_retreat(r, attempt % JG_RETREATS) || load(c, &ignored) != JITGEMM_OK) continue;
        jg_log(c->chooser->search.logger, JITGEMM_LOG_WARN, "a %s kernel serves %s: %s",
               r->outcome.choice.winner.family, jg_key_describe(&r->given).text, error->message);
        return JITGEMM_OK;
    }
    return status;
}

/* Another thread may have given a new key its first plan meanwhile. If that has another order, it serves here too. */
static jitgemm_status keep_first_order(call *c, jg_error *error) {
    jg_lookup *r = &c->own;
    jg_plan *plan = &c->chosen->plan;
    if (r->key.k == 0 || has_served(c)) return JITGEMM_OK;
    c->first = (jg_first){plan->candidate, r->outcome.origin};
    jg_firsts_add(&c->chooser->firsts, &r->key, r->device, &c->first);
    if (jg_candidates_equal(&c->first.candidate, &plan->candidate)) return JITGEMM_OK;
    c->order = jg_candidate_sum_order(&c->first.candidate, &r->key, r->device);
    if (may_serve(c, &r->outcome.choice)) return JITGEMM_OK;
    jg_plan_release(plan);
    c->is_overruled = true;
    JG_TRY(guess(c, error));
    return load(c, error);
}

static jitgemm_status choose(call *c, jg_lookup *rung, jg_error *error) {
    jg_chooser *chooser = c->chooser;
    const jg_policy *policy = c->ask->policy;
    jg_lookup *r = &c->own;
    r->uses_stored &= policy->uses_database;
    start_order(c);
    look(c, r);
    const bool is_miss = (!r->has_choice || r->outcome.is_without_addend) && r->uses_stored && !c->is_overruled;
    if (is_miss && chooser->records_misses && !c->ask->is_repeated)
        jg_store_record_miss(chooser->store, r->device, &r->given);
    if (is_miss && !is_timed(r) && policy->compiling != JG_COMPILE_NOTHING && !chooser->tunes_every_size)
        c->target = jg_ranges_target(&chooser->ranges, &r->key);

    if (jg_key_compare(&c->target.key, &r->key) != 0) {
        const bool is_transposed = !jg_key_is_canonical(&r->given);
        const jg_key shown = is_transposed ? jg_key_transposed(&c->target.key) : c->target.key;
        *rung = jg_lookup_start(chooser, r->device, &shown);
        c->rung = rung;
        jg_lookup_look(rung);
    }
    JG_TRY(tune_or_put_off(c, c->rung ? c->rung : r, error));
    if (c->chosen->is_temporary && c->ask->serving) return JITGEMM_OK;
    if (c->rung && (!r->has_choice || has_raced_addend(c->rung))) borrow_from_rung(c);
    if (r->has_choice)
        stand_in_if_uncompiled(c);
    else
        JG_TRY(guess(c, error));
    JG_TRY(load_or_retreat(c, error));
    return keep_first_order(c, error);
}

jitgemm_status jg_choose_for_call(jg_chooser *chooser, const jg_ask *ask, jg_chosen *chosen, jg_error *error) {
    *chosen = (jg_chosen){0};
    call c = {chooser, ask, chosen, .own = jg_lookup_start(chooser, jg_context_device(ask->context), ask->key)};
    c.target.key = c.own.key;
    jg_lookup rung = {0};
    const int capture_mode = jg_gpu_relax_capture();
    const jitgemm_status status = choose(&c, &rung, error);
    jg_gpu_restore_capture(capture_mode);
    if (c.rung) jg_lookup_finish(c.rung, c.rung->outcome.origin == JG_FROM_TUNER);
    jg_lookup_finish(&c.own, jg_chosen_has_plan(chosen));

    const jg_outcome *outcome = &c.own.outcome;
    chosen->origin = outcome->origin;
    chosen->path = outcome->path;
    chosen->state = outcome->choice.state;
    chosen->time_us = outcome->choice.time_us;
    chosen->compiled_kernels = outcome->compiled_kernels;
    chosen->timed_candidates = outcome->timed_candidates;
    return status;
}
