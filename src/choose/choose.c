#include "choose/choose.h"

#include "plan/scale.h"
#include "tune/check.h"
#include "tune/distribution.h"
#include "tune/shortlist.h"

#include <stdlib.h>
#include <string.h>

/* One key on one device, from the first look in the database to the save. */
typedef struct request {
    jg_chooser *chooser;
    const jg_device *device;
    const jg_key *given;
    jg_key key; /* canonical */
    double start_ms;
    int compiled_before;

    jg_outcome *outcome;
    bool has_choice;
    bool borrowed;          /* the choice is another GPU's */
    bool stored_is_illegal; /* so anything may replace it */
    bool stored_is_foreign; /* it may be a newer library's, so nothing may */
    jg_tuned tuned;
} request;

static bool is_forced(const jg_chooser *chooser) {
    return chooser->search.forced.family[0] || chooser->search.forced.count;
}

static request start_request(jg_chooser *chooser, const jg_device *device, const jg_key *key, jg_outcome *outcome) {
    *outcome = (jg_outcome){.origin = JG_FROM_RULES};
    return (request){
        .chooser = chooser,
        .device = device,
        .given = key,
        .key = jg_key_canonical(key),
        .start_ms = jg_now_ms(),
        .compiled_before = jg_kernels_compiled(chooser->search.kernels),
        .outcome = outcome,
        .has_choice = key->k == 0,
    };
}

static int compiled_since_start(const request *r) {
    return jg_kernels_compiled(r->chooser->search.kernels) - r->compiled_before;
}

static void finish_request(request *r, jitgemm_status status) {
    static const char *const origins[] = {"the database", "the tuner", "the cost model", "the rules for zero"};
    jg_outcome *outcome = r->outcome;
    outcome->compiled_kernels = compiled_since_start(r);
    outcome->elapsed_ms = jg_now_ms() - r->start_ms;
    for (int index = 0; index < r->tuned.trial_count; ++index)
        outcome->timed_candidates += r->tuned.trials[index].rounds > 0;
    free(r->tuned.trials);
    if (status == JITGEMM_OK)
        jg_log(r->chooser->search.logger, JITGEMM_LOG_INFO, "%s: %s from %s; compiled %d, timed %d, in %.1f ms",
               jg_key_describe(r->given).text, r->key.k ? jg_settings_describe(&outcome->choice.winner).text : "scale",
               origins[outcome->origin], outcome->compiled_kernels, outcome->timed_candidates, outcome->elapsed_ms);
}

/* Settings are only hints until they have passed the family's table and its rules. */
static bool is_legal(const jg_settings *settings, const jg_key *key, const jg_device *device, jg_candidate *candidate) {
    jg_error ignored;
    return jg_candidate_from_settings(settings, candidate, &ignored) == JITGEMM_OK &&
           !jg_candidate_reject_reason(candidate, key, device);
}

/* ---- The three sources ---- */

static bool find_stored(request *r, jg_choice *choice) {
    if (is_forced(r->chooser) || !jg_store_find_choice(r->chooser->store, r->device, r->given, choice, &r->borrowed))
        return false;
    jg_candidate candidate;
    jg_error why;
    const bool understood = jg_candidate_from_settings(&choice->winner, &candidate, &why) == JITGEMM_OK;
    const char *reason = understood ? jg_candidate_reject_reason(&candidate, &r->key, r->device) : why.message;
    if (!reason) return true;
    r->stored_is_illegal = understood && !r->borrowed;
    r->stored_is_foreign = !understood && !r->borrowed && choice->search >= JG_SEARCH_VERSION;
    jg_log(r->chooser->search.logger, JITGEMM_LOG_WARN, "ignoring the stored choice for %s: %s",
           jg_key_describe(r->given).text, reason);
    return false;
}

static void look_in_database(request *r) {
    if (r->has_choice || !find_stored(r, &r->outcome->choice)) return;
    r->has_choice = true;
    r->outcome->origin = JG_FROM_DATABASE;
}

static jitgemm_status pick_without_workspace(const jg_key *key, const jg_device *device, jg_candidate *pick,
                                             jg_error *error) {
    jg_shortlist *shortlist;
    JG_TRY(jg_shortlist_create(key, device, &(jg_settings){0}, &shortlist, error));
    jg_shortlist_take_without_workspace(shortlist, pick); /* the first family has one for every key */
    jg_shortlist_destroy(shortlist);
    return JITGEMM_OK;
}

static jitgemm_status ask_model(request *r, jg_error *error) {
    jg_shortlist *shortlist;
    jg_candidate pick;
    JG_TRY(jg_shortlist_create(&r->key, r->device, &r->chooser->search.forced, &shortlist, error));
    jg_shortlist_take(shortlist, 1, 1, &pick);
    jg_choice *choice = &r->outcome->choice;
    *choice = (jg_choice){
        .winner = jg_candidate_settings(&pick), .search = JG_SEARCH_VERSION, .effort = JITGEMM_EFFORT_QUICK};
    if (jg_candidate_needs_workspace(&pick, &r->key, r->device) &&
        jg_shortlist_take_without_workspace(shortlist, &pick))
        choice->fallback = jg_candidate_settings(&pick);
    jg_shortlist_destroy(shortlist);
    r->has_choice = true;
    r->outcome->origin = JG_FROM_MODEL;
    return JITGEMM_OK;
}

static jitgemm_status run_tuner(request *r, const jg_stream *stream, jg_error *error) {
    const jitgemm_status status = jg_tune(&r->chooser->search, stream, &r->key, &r->tuned, error);
    jg_kernels_trim(r->chooser->search.kernels);
    jg_gpu_collect(stream->context);
    if (status != JITGEMM_OK) return status;
    r->has_choice = true;
    r->outcome->choice = r->tuned.choice;
    r->outcome->origin = JG_FROM_TUNER;
    return JITGEMM_OK;
}

/* ---- Saving ---- */

enum { MAX_SAVED_KERNELS = 2 * JG_MAX_PLAN_KERNELS + 3 };

/* The kernels that serve the key, and those that tuning the next one will need. */
static int list_recipes(const request *r, bool with_scale, jg_recipe *recipes) {
    const jg_choice *choice = &r->outcome->choice;
    int count = 0;
    jg_candidate candidate;
    if (with_scale || r->key.k == 0) recipes[count++] = jg_scale_recipe(&r->key);
    if (r->key.k == 0) return count;
    if (is_legal(&choice->winner, &r->key, r->device, &candidate))
        count += jg_candidate_recipes(&candidate, &r->key, recipes + count);
    if (is_legal(&choice->fallback, &r->key, r->device, &candidate))
        count += jg_candidate_recipes(&candidate, &r->key, recipes + count);
    if (r->outcome->origin == JG_FROM_TUNER) {
        recipes[count++] = jg_fill_recipe();
        recipes[count++] = jg_check_recipe();
    }
    return count;
}

static bool adds_to_store(jg_store *store, const jg_record *record) {
    bool adds = record->choice != NULL;
    for (const jg_cubin *cubin = record->cubins; cubin < record->cubins + record->cubin_count && !adds; ++cubin) {
        jg_cubin stored;
        if (!jg_store_find_cubin(store, &cubin->id, &stored)) return true;
        adds = stored.image_bytes != cubin->image_bytes || memcmp(stored.image, cubin->image, cubin->image_bytes) != 0;
        free(stored.image);
    }
    return adds;
}

/* Saves the cubins, compiling any that are missing, and the choice too if `with_choice`. A database that has it all
 * is not written, and so may be read-only. */
static jitgemm_status save(const request *r, bool with_choice, bool with_scale, jg_error *error) {
    jg_recipe recipes[MAX_SAVED_KERNELS];
    jg_cubin cubins[MAX_SAVED_KERNELS];
    jg_record record = {
        .device = r->device,
        .key = r->given,
        .choice = with_choice ? &r->outcome->choice : NULL,
        .trials = r->tuned.trials,
        .trial_count = with_choice ? r->tuned.trial_count : 0,
        .cubins = cubins,
        .replaces_any = r->stored_is_illegal || is_forced(r->chooser),
    };
    const int count = list_recipes(r, with_scale, recipes);
    jitgemm_status status = JITGEMM_OK;
    while (record.cubin_count < count && status == JITGEMM_OK) {
        status = jg_kernels_cubin(r->chooser->search.kernels, r->device->arch, &recipes[record.cubin_count],
                                  &cubins[record.cubin_count], error);
        record.cubin_count += status == JITGEMM_OK;
    }
    jg_store *store = r->chooser->store;
    if (status == JITGEMM_OK && adds_to_store(store, &record)) status = jg_store_save(store, &record, error);
    for (int index = 0; index < record.cubin_count; ++index) free(cubins[index].image);
    return status;
}

static void save_or_warn(const request *r, bool with_choice) {
    jg_error error;
    if (save(r, with_choice, false, &error) != JITGEMM_OK)
        jg_log(r->chooser->search.logger, JITGEMM_LOG_WARN, "could not store %s: %s", jg_key_describe(r->given).text,
               error.message);
}

/* ---- For a call ---- */

static bool may_store_choice(const request *r) {
    return !is_forced(r->chooser) && !r->stored_is_foreign;
}

/* Tunes, stores, and then takes whichever choice the database kept, so that processes that raced agree. If there is
 * no room to time or nothing to compile with, what there is will do. */
static jitgemm_status measure_for_call(request *r, const jg_stream *stream, jg_error *error) {
    const jitgemm_status status = run_tuner(r, stream, error);
    if (status == JITGEMM_OUT_OF_MEMORY || (status == JITGEMM_NO_COMPILER && r->has_choice)) {
        jg_log(r->chooser->search.logger, JITGEMM_LOG_WARN, "not tuning %s: %s", jg_key_describe(r->given).text,
               error->message);
        return JITGEMM_OK;
    }
    if (status != JITGEMM_OK) return status;
    save_or_warn(r, may_store_choice(r));
    jg_choice kept;
    if (find_stored(r, &kept) && kept.state >= r->outcome->choice.state) r->outcome->choice = kept;
    return JITGEMM_OK;
}

static jitgemm_status choose_and_load(request *r, const jg_stream *stream, jg_chosen *chosen, jg_error *error) {
    jg_chooser *chooser = r->chooser;
    look_in_database(r);
    if (r->key.k > 0 && (!r->has_choice || r->outcome->choice.state == JG_ESTIMATED)) {
        chosen->is_stopgap = stream->capturing || atomic_exchange(&chooser->tuning, true);
        if (!chosen->is_stopgap) {
            const jitgemm_status status = measure_for_call(r, stream, error);
            atomic_store(&chooser->tuning, false);
            JG_TRY(status);
        }
    }
    if (!r->has_choice) JG_TRY(ask_model(r, error));

    const int compiled = compiled_since_start(r);
    jg_candidate winner;
    if (r->key.k > 0) JG_TRY(jg_candidate_from_settings(&r->outcome->choice.winner, &winner, error));
    JG_TRY(jg_plan_load(chooser->search.kernels, stream->context, r->key.k ? &winner : NULL, &r->key, &chosen->plan,
                        error));
    const bool is_new = r->outcome->origin == JG_FROM_MODEL && may_store_choice(r);
    if (is_new || compiled_since_start(r) > compiled) save_or_warn(r, is_new);
    return JITGEMM_OK;
}

jitgemm_status jg_choose_for_call(jg_chooser *chooser, const jg_stream *stream, const jg_key *key, jg_chosen *chosen,
                                  jg_error *error) {
    *chosen = (jg_chosen){0};
    request r = start_request(chooser, jg_context_device(stream->context), key, &chosen->outcome);
    const int capture_mode = jg_gpu_relax_capture();
    const jitgemm_status status = choose_and_load(&r, stream, chosen, error);
    jg_gpu_restore_capture(capture_mode);
    finish_request(&r, status);
    return status;
}

jitgemm_status jg_choose_fallback(jg_chooser *chooser, jg_context *context, const jg_key *key, const jg_choice *choice,
                                  jg_plan *plan, jg_error *error) {
    const jg_device *device = jg_context_device(context);
    const jg_key canonical = jg_key_canonical(key);
    jg_candidate candidate;
    if (!is_legal(&choice->fallback, &canonical, device, &candidate) ||
        jg_candidate_needs_workspace(&candidate, &canonical, device))
        JG_TRY(pick_without_workspace(&canonical, device, &candidate, error));
    const int capture_mode = jg_gpu_relax_capture();
    const jitgemm_status status = jg_plan_load(chooser->search.kernels, context, &candidate, &canonical, plan, error);
    jg_gpu_restore_capture(capture_mode);
    return status;
}

/* ---- For the database ---- */

static bool is_worth_tuning_again(const jg_choice *stored, jitgemm_effort effort) {
    if (stored->state != JG_MEASURED) return stored->state != JG_PINNED;
    return stored->search != JG_SEARCH_VERSION ? stored->search < JG_SEARCH_VERSION : stored->effort < effort;
}

/* The kernel for alpha = 0 is stored too, so that the database serves every call without a compiler. */
static jitgemm_status choose_and_save(request *r, const jg_stream *stream, jg_error *error) {
    jg_store_be_patient(r->chooser->store);
    if (jg_store_is_homeless(r->chooser->store))
        return JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, "there is no home folder for the database; set JITGEMM_DB");
    look_in_database(r);
    if (r->stored_is_foreign)
        return JG_FAIL(error, JITGEMM_UNSUPPORTED,
                       "%s has a choice that this version does not understand, and may not replace",
                       jg_store_path(r->chooser->store));
    if (r->key.k > 0 && stream &&
        (!r->has_choice || is_worth_tuning_again(&r->outcome->choice, r->chooser->search.effort)))
        JG_TRY(run_tuner(r, stream, error));
    if (!r->has_choice) JG_TRY(ask_model(r, error));
    const bool is_new = r->key.k > 0 && (r->outcome->origin != JG_FROM_DATABASE || r->borrowed);
    if (is_new && is_forced(r->chooser)) r->outcome->choice.state = JG_PINNED;
    return save(r, is_new, true, error);
}

jitgemm_status jg_choose_for_database(jg_chooser *chooser, const jg_stream *stream, const jg_device *device,
                                      const jg_key *key, jg_outcome *outcome, jg_error *error) {
    request r = start_request(chooser, device, key, outcome);
    const jitgemm_status status = choose_and_save(&r, stream, error);
    finish_request(&r, status);
    return status;
}
