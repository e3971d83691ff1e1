/* Choosing for the database, ahead of any call. */
#include "choose/stand_in.h"

#include "plan/rule.h"

enum { CLAIM_WAIT_MS = 600 };

/* Adopts the stored choice, unless an option forces the knobs. JITGEMM_FORCE applies only to keys that would be tuned
 * anyway, so under it this GPU's own choice still counts. Another GPU's does not, since it would be copied without the
 * forced knobs. */
static void look(jg_lookup *r) {
    jg_found found;
    r->uses_stored = true;
    if (!jg_lookup_find(r, &found) || r->chooser->replaces_pins) return;
    if (!found.is_borrowed || !jg_chooser_is_forced(r->chooser)) jg_lookup_adopt(r, &found, JG_FROM_DATABASE);
}

/* Whether a search at the runtime's effort is likely to improve on a choice. */
static bool falls_short(const jg_chooser *chooser, const jg_choice *choice) {
    if (choice->state != JG_MEASURED) return choice->state != JG_PINNED;
    if (choice->search < JG_OLDEST_CURRENT_SEARCH) return true;
    return choice->search <= JG_SEARCH_VERSION && choice->effort < chooser->search.effort;
}

static bool is_worth_tuning(const jg_lookup *r) {
    const jg_choice *stored = &r->outcome.choice;
    return r->key.k > 0 &&
           (!r->has_choice || falls_short(r->chooser, stored) || (r->chooser->retunes && stored->state != JG_PINNED));
}

static bool lacks_own_choice(const jg_lookup *r) {
    return !r->has_choice || r->outcome.is_borrowed;
}

/* An estimate has the rule's order, as the key would without it. The model is least sure of just where to cut K. */
static jitgemm_status guess(jg_lookup *r, const jg_policy *policy, jg_error *error) {
    const jg_sum_order order = jg_rule_order(&r->key, r->device);
    r->order = jg_chooser_is_forced(r->chooser) ? NULL : &order;
    const jitgemm_status status =
        policy ? jg_stand_in(r, policy, NULL, error) : jg_stand_in_from_model(r, false, error);
    r->order = NULL;
    return status;
}

static jitgemm_status ask_model(jg_lookup *r, jg_error *error) {
    return guess(r, NULL, error);
}

/* Fails if the result could not be stored. It comes before the search, so that none runs in vain. */
static jitgemm_status check_place(const jg_lookup *r, jg_error *error) {
    JG_TRY(jg_store_check_lasting(r->chooser->store, error));
    if (!r->is_blocked) return JITGEMM_OK;
    return JG_UNSUPPORTED(error,
                          "%s has a choice that this version does not understand, and may not replace; jitgemm forget "
                          "removes it",
                          jg_store_path(r->chooser->store));
}

/* The saved choice may have been outranked. That is a success only if what serves instead is all that was asked for,
 * as when another process has pinned or tuned the key meanwhile. */
static jitgemm_status confirm(jg_lookup *r, bool was_timed, jg_error *error) {
    const jg_choice *saved = &r->outcome.choice;
    jg_found found;
    if (!jg_lookup_find(r, &found) || found.is_borrowed)
        return JG_UNSUPPORTED(error, "the choice cannot be read back from %s", jg_store_path(r->chooser->store));
    const jg_choice *serving = &found.choice;
    if (serving->state == saved->state && serving->time_us == saved->time_us &&
        jg_choice_compare_kernels(serving, saved) == 0) {
        jg_lookup_adopt(r, &found, r->outcome.origin);
        return JITGEMM_OK;
    }
    jg_error_format(error, "the result, %s at %s effort, is outranked by the %s choice in %s",
                    jg_state_name(saved->state), saved->effort ? jg_effort_name(saved->effort) : "unknown",
                    jg_state_name(serving->state), found.path);
    if (r->chooser->replaces_pins || (was_timed && falls_short(r->chooser, serving))) return JITGEMM_UNSUPPORTED;
    jg_log(r->chooser->search.logger, JITGEMM_LOG_WARN, "%s: %s", jg_key_describe(&r->given).text, error->message);
    jg_lookup_adopt(r, &found, JG_FROM_DATABASE);
    return jg_lookup_save(r, false, JG_BY_TUNE, error);
}

static jitgemm_status choose_and_save(jg_lookup *r, const jg_stream *stream, jg_error *error) {
    const jg_chooser *chooser = r->chooser;
    const bool is_tuned = stream && is_worth_tuning(r);
    if (!is_tuned && !lacks_own_choice(r)) return jg_lookup_save(r, false, JG_BY_TUNE, error);

    JG_TRY(check_place(r, error));
    if (is_tuned) JG_TRY(jg_lookup_tune(r, stream->context, stream, NULL, NULL, error));
    if (!r->has_choice) JG_TRY(ask_model(r, error));
    if (jg_chooser_is_forced(chooser)) r->outcome.choice.state = JG_PINNED;
    const jg_writer writer = chooser->replaces_pins ? JG_BY_FORCING : chooser->retunes ? JG_BY_RETUNE : JG_BY_TUNE;
    JG_TRY(jg_lookup_save(r, true, writer, error));
    return confirm(r, is_tuned, error);
}

jitgemm_status jg_choose_for_database(jg_chooser *chooser, const jg_stream *stream, const jg_device *device,
                                      const jg_key *key, jg_outcome *outcome, jg_error *error) {
    jg_store_be_patient(chooser->store);
    jg_lookup r = jg_lookup_start(chooser, device, key);
    jg_lock claim = {0};
    /* The search goes ahead even if another process keeps the claim. */
    if (stream) (void)jg_lookup_claim(&r, CLAIM_WAIT_MS, &claim);
    look(&r);
    const jitgemm_status status = choose_and_save(&r, stream, error);
    jg_lock_release(&claim);
    jg_lookup_finish(&r, status == JITGEMM_OK);
    *outcome = r.outcome;
    return status;
}

/* ---- Questions ---- */

jitgemm_status jg_choose_untuned(jg_chooser *chooser, const jg_device *device, const jg_key *key, jg_outcome *outcome,
                                 jg_error *error) {
    jg_lookup r = jg_lookup_start(chooser, device, key);
    jg_lookup_look(&r);
    if (!r.has_choice) JG_TRY(guess(&r, jg_policy_for(JITGEMM_TUNE_NEVER, JG_EAGER_CALL), error));
    *outcome = r.outcome;
    return JITGEMM_OK;
}

jg_coverage jg_choose_coverage(jg_chooser *chooser, const jg_device *device, const jg_key *key) {
    jg_lookup r = jg_lookup_start(chooser, device, key);
    r.uses_stored = true; /* strict mode forces nothing */
    jg_lookup_look(&r);
    if (!r.has_choice)
        return jg_lookup_ask_neighbours(&r, NULL, JG_LEND_STORED) ? JG_COVERED_BY_NEIGHBOUR : JG_NOT_COVERED;
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    const int count = jg_choice_recipes(&r.outcome.choice, key, device, JG_FOR_WINNER, recipes);
    return jg_kernels_have(chooser->search.kernels, device->arch, recipes, count, false) ? JG_COVERED_EXACTLY
                                                                                         : JG_NOT_COVERED;
}

int jg_choose_first_recipes(jg_chooser *chooser, const jg_device *device, bool is_present, const jg_key *key,
                            jg_recipe recipes[JG_MAX_FIRST_RECIPES]) {
    jg_lookup r = jg_lookup_start(chooser, device, key);
    look(&r);
    const bool is_stored = !lacks_own_choice(&r), is_tuned = is_present && is_worth_tuning(&r);
    jg_error ignored;
    if (!is_tuned && !r.has_choice) (void)ask_model(&r, &ignored);
    if (is_tuned) r.outcome.choice = (jg_choice){0};
    const int count = jg_choice_recipes(&r.outcome.choice, key, device, JG_FOR_SERVING, recipes);
    if (is_tuned) return count + jg_tune_first_recipes(&chooser->search, &r.key, device, recipes + count);
    return is_stored && jg_kernels_have(chooser->search.kernels, device->arch, recipes, count, false) ? 0 : count;
}
