/* Choosing for the database, ahead of any call. */
#include "choose/request.h"

enum { CLAIM_WAIT_MS = 600 };

static bool is_worth_tuning(const jg_request *r) {
    const jg_choice *stored = &r->outcome.choice;
    if (r->key.k == 0 || (r->has_choice && stored->state == JG_PINNED)) return false;
    if (!r->has_choice || stored->state != JG_MEASURED || r->chooser->retunes) return true;
    if (stored->search != JG_SEARCH_VERSION) return stored->search < JG_SEARCH_VERSION;
    return stored->effort < r->chooser->search.effort;
}

static jitgemm_status ask_model(jg_request *r, jg_error *error) {
    jg_picks picks;
    JG_TRY(jg_guess_from_model(&r->chooser->search, &r->key, r->device, false, &picks, error));
    const jg_choice choice = jg_picks_choice(&picks);
    jg_request_settle(r, &choice, JG_FROM_MODEL);
    return JITGEMM_OK;
}

static jitgemm_status choose_and_save(jg_request *r, const jg_stream *stream, jg_error *error) {
    jg_chooser *chooser = r->chooser;
    if (jg_store_is_homeless(chooser->store))
        return JG_INVALID(error, "there is no home folder for the database; set JITGEMM_DB");
    jg_request_look(r);
    if (r->stored_is_foreign)
        return JG_UNSUPPORTED(error, "%s has a choice that this version does not understand, and may not replace",
                              jg_store_path(chooser->store));
    if (stream && is_worth_tuning(r)) {
        JG_TRY(jg_request_tune(r, stream->context, stream, NULL, error));
        r->replaces_any |= chooser->retunes;
    }
    if (!r->has_choice) JG_TRY(ask_model(r, error));
    const bool is_new = r->key.k > 0 && (r->outcome.origin != JG_FROM_DATABASE || r->borrowed);
    if (is_new && jg_chooser_is_forced(chooser)) {
        r->outcome.choice.state = JG_PINNED;
        r->replaces_any = true;
    }
    return jg_request_save(r, is_new, false, error);
}

jitgemm_status jg_choose_for_database(jg_chooser *chooser, const jg_stream *stream, const jg_device *device,
                                      const jg_key *key, jg_outcome *outcome, jg_error *error) {
    jg_store_be_patient(chooser->store);
    jg_request r = jg_request_start(chooser, device, key);
    jg_lock claim = {0};
    if (stream) (void)jg_request_claim(&r, CLAIM_WAIT_MS, &claim); /* a result is owed even if another is at it */
    const jitgemm_status status = choose_and_save(&r, stream, error);
    jg_lock_release(&claim);
    jg_request_finish(&r, status == JITGEMM_OK);
    *outcome = r.outcome;
    return status;
}

/* ---- Questions ---- */

jg_coverage jg_choose_coverage(jg_chooser *chooser, const jg_device *device, const jg_key *key) {
    jg_request r = jg_request_start(chooser, device, key);
    jg_request_look(&r);
    if (!r.has_choice) {
        jg_request_ask_neighbours(&r, false);
        return r.has_choice ? JG_COVERED_BY_NEIGHBOUR : JG_NOT_COVERED;
    }
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    r.outcome.choice.fallback.family[0] = '\0';
    const int count = jg_choice_recipes(&r.outcome.choice, key, device, recipes) - JG_TOOL_KERNELS;
    const int first = key->k > 0; /* past the kernel for alpha = 0 */
    const bool is_compiled = jg_kernels_have(chooser->search.kernels, device->arch, recipes + first, count - first);
    return is_compiled ? JG_COVERED_EXACTLY : JG_NOT_COVERED;
}

int jg_choose_first_recipes(jg_chooser *chooser, const jg_device *device, bool is_present, const jg_key *key,
                            jg_recipe recipes[JG_MAX_FIRST_RECIPES]) {
    jg_request r = jg_request_start(chooser, device, key);
    jg_request_look(&r);
    const bool is_stored = r.has_choice && !r.borrowed, is_tuned = is_present && is_worth_tuning(&r);
    jg_error ignored;
    if (!is_tuned && !r.has_choice) (void)ask_model(&r, &ignored);
    if (is_tuned) r.outcome.choice = (jg_choice){0};
    const int count = jg_choice_recipes(&r.outcome.choice, key, device, recipes) - JG_TOOL_KERNELS;
    if (is_tuned) return count + jg_tune_first_recipes(&chooser->search, &r.key, device, recipes + count);
    return is_stored && jg_kernels_have(chooser->search.kernels, device->arch, recipes, count) ? 0 : count;
}
