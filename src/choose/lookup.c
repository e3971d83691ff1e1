#include "choose/lookup.h"

#include "choose/ahead.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

jg_lookup jg_lookup_start(jg_chooser *chooser, const jg_device *device, const jg_key *key) {
    return (jg_lookup){
        .chooser = chooser,
        .device = device,
        .given = *key,
        .key = jg_key_canonical(key),
        .start_ms = jg_now_ms(),
        .compiled_before = jg_kernels_compiled(chooser->search.kernels),
        .outcome = {.origin = JG_FROM_RULES},
        .has_choice = key->k == 0,
        .uses_stored = !jg_chooser_is_forced(chooser),
    };
}

jg_search jg_lookup_search(const jg_lookup *r) {
    jg_search search = r->chooser->search;
    search.order = r->order;
    return search;
}

jg_wanted jg_lookup_wants(const jg_lookup *r) {
    return (jg_wanted){&r->key, r->device, &r->chooser->search.forced, .order = r->order};
}

jg_candidate jg_lookup_winner(const jg_lookup *r) {
    jg_candidate winner = {0};
    jg_error ignored; /* only usable choices are settled on */
    (void)jg_candidate_from_settings(&r->outcome.choice.winner, &winner, &ignored);
    return winner;
}

int jg_lookup_compiled(const jg_lookup *r) {
    return jg_kernels_compiled(r->chooser->search.kernels) - r->compiled_before;
}

void jg_lookup_finish(jg_lookup *r, bool is_news) {
    const jg_logger *logger = r->chooser->search.logger;
    jg_outcome *outcome = &r->outcome;
    outcome->compiled_kernels = jg_lookup_compiled(r);
    outcome->elapsed_ms = jg_now_ms() - r->start_ms;
    for (int index = 0; index < r->tuned.trial_count; ++index)
        outcome->timed_candidates += r->tuned.trials[index].rounds > 0;
    free(r->tuned.trials);
    if (is_news && logger->level >= JITGEMM_LOG_INFO)
        jg_log(logger, JITGEMM_LOG_INFO, "%s: %s from %s; compiled %d, timed %d, in %.1f ms",
               jg_key_describe(&r->given).text, r->key.k ? jg_settings_describe(&outcome->choice.winner).text : "scale",
               jg_origin_name(outcome->origin), outcome->compiled_kernels, outcome->timed_candidates,
               outcome->elapsed_ms);
}

void jg_lookup_settle(jg_lookup *r, const jg_choice *choice, jg_origin origin) {
    r->has_choice = true;
    r->outcome = (jg_outcome){.choice = *choice, .origin = origin};
}

/* ---- The database ---- */

bool jg_lookup_find(jg_lookup *r, jg_found *found) {
    if (r->key.k == 0 || !r->uses_stored) return false;
    const bool has_choice = jg_store_find_choice(r->chooser->store, r->device, &r->given, found);
    r->is_blocked = found->is_blocked;
    return has_choice;
}

void jg_lookup_adopt(jg_lookup *r, const jg_found *found, jg_origin origin) {
    jg_lookup_settle(r, &found->choice, origin);
    r->outcome.path = found->path;
    r->outcome.is_in_seed = found->is_in_seed;
    r->outcome.is_borrowed = found->is_borrowed;
    r->is_recent = found->is_recent;
}

/* A pin and a seed are the user's word that calls should not tune, and an old search's choice was made for every beta.
 * Any other choice was timed without the addend, and so is only an estimate for the key with one. */
static bool find_without_addend(const jg_lookup *r, jg_found *found) {
    const jg_key plain = jg_key_without_addend(&r->given);
    jg_candidate winner;
    if (!r->key.has_addend || r->key.k == 0 || !r->uses_stored ||
        !jg_store_find_choice(r->chooser->store, r->device, &plain, found) ||
        !jg_settings_are_legal(&found->choice.winner, &r->key, r->device, &winner))
        return false;
    if (found->choice.state != JG_PINNED && !found->is_in_seed && found->choice.search > JG_SEARCH_FOR_EVERY_BETA)
        jg_choice_borrow(&found->choice);
    return true;
}

/* Another GPU's choice is only an estimate, so it gives way to a choice without the addend that counts as more. */
void jg_lookup_look(jg_lookup *r) {
    jg_found found;
    const bool is_found = jg_lookup_find(r, &found);
    if (is_found) jg_lookup_adopt(r, &found, JG_FROM_DATABASE);
    if ((is_found && !found.is_borrowed) || !find_without_addend(r, &found)) return;
    if (is_found && found.choice.state == JG_ESTIMATED) return;
    jg_lookup_adopt(r, &found, JG_FROM_DATABASE);
    r->outcome.is_without_addend = true;
}

/* Returns whether a neighbour of `centre` lends its choice. */
static bool ask_neighbours_of(jg_lookup *r, const jg_key *centre, const jg_sum_order *order, jg_lending lending) {
    jg_neighbours *neighbours = r->uses_stored ? malloc(sizeof *neighbours) : NULL;
    if (!neighbours) return false;
    jg_store_find_neighbours(r->chooser->store, r->device, centre, neighbours);
    jg_picks picks;
    const jg_wanted wanted = {&r->key, r->device, .order = order};
    const jg_neighbour *lender =
        jg_guess_from_neighbours(r->chooser->search.kernels, neighbours, &wanted, lending, &picks);
    if (lender) {
        const jg_choice choice = jg_picks_choice(&picks);
        jg_lookup_settle(r, &choice, JG_FROM_NEIGHBOUR);
        memcpy(r->outcome.neighbour_sizes, lender->sizes, sizeof lender->sizes);
    }
    free(neighbours);
    return lender != NULL;
}

bool jg_lookup_ask_neighbours(jg_lookup *r, const jg_sum_order *order, jg_lending lending) {
    if (ask_neighbours_of(r, &r->key, order, lending)) return true;
    const jg_key plain = jg_key_without_addend(&r->key);
    if (!r->key.has_addend || !ask_neighbours_of(r, &plain, order, lending)) return false;
    r->outcome.is_without_addend = true;
    return true;
}

/* ---- The tuner ---- */

bool jg_lookup_claim(const jg_lookup *r, int wait_ms, jg_lock *lock) {
    *lock = (jg_lock){0};
    const char *path = jg_store_path(r->chooser->store);
    if (path[0] != '/' || jg_chooser_is_forced(r->chooser)) return true; /* no other could adopt the result */
    char name[PATH_MAX + sizeof r->device->name + sizeof(jg_key_text)];
    snprintf(name, sizeof name, "%s %s %s", jg_key_describe(&r->key).text, r->device->name, path);
    return jg_lock_take(lock, name, wait_ms, &r->chooser->cancelled);
}

static bool is_ready(const jg_lookup *r) {
    const jg_wanted wanted = jg_lookup_wants(r);
    jg_offers offers;
    jg_at_hand_rank(r->chooser->search.at_hand, &wanted, 1, &offers);
    return offers.has_ready;
}

jitgemm_status jg_lookup_tune(jg_lookup *r, jg_context *context, const jg_stream *caller, const jg_target *target,
                              const jg_candidate *incumbent, jg_error *error) {
    jg_chooser *chooser = r->chooser;
    jg_search search = jg_lookup_search(r);
    search.incumbent = incumbent;
    search.spares_compiles = target && caller; /* a call is waiting */
    search.reuses_cubins = target && target->reuses_cubins && search.effort != JITGEMM_EFFORT_EXHAUSTIVE;
    const double start_ms = jg_now_ms();
    if (search.reuses_cubins && target->changing_sizes == 1 && !(caller && is_ready(r)))
        jg_ahead_compile(&search, *target, r->device);
    const jitgemm_status status = jg_tune(&search, context, caller, &r->key, &r->tuned, error);
    jg_kernels_trim(search.kernels);
    jg_gpu_collect(context);
    chooser->search_us += (int64_t)(1e3 * (jg_now_ms() - start_ms));
    chooser->search_gpu_us += (int64_t)(1e3 * r->tuned.gpu_ms);
    if (status != JITGEMM_OK) return status;
    ++chooser->searches;
    jg_lookup_settle(r, &r->tuned.choice, JG_FROM_TUNER);
    return JITGEMM_OK;
}

/* ---- Saving ---- */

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

jitgemm_status jg_lookup_save(const jg_lookup *r, bool with_choice, jg_writer writer, jg_error *error) {
    const bool for_call = writer == JG_BY_CALL;
    jg_kernels *kernels = r->chooser->search.kernels;
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    jg_cubin cubins[JG_MAX_CHOICE_RECIPES];
    jg_record record = {
        .device = r->device,
        .key = &r->given,
        .choice = with_choice ? &r->outcome.choice : NULL,
        .trials = r->tuned.trials,
        .trial_count = with_choice ? r->tuned.trial_count : 0,
        .cubins = cubins,
        .writer = writer,
        .can_be_late = for_call && r->outcome.origin != JG_FROM_TUNER,
        .limit_bytes = for_call ? JG_DATABASE_LIMIT_BYTES : 0,
    };
    const jg_choice *choice = &r->outcome.choice;
    const int serving = jg_choice_recipes(choice, &r->key, r->device, JG_FOR_SERVING, recipes);
    const int count = serving + jg_choice_recipes(choice, &r->key, r->device, JG_FOR_TUNING, recipes + serving);
    const int required = for_call ? 0 : serving;
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < count && status == JITGEMM_OK; ++index) {
        if (index >= required && !jg_kernels_in_memory(kernels, r->device->arch, &recipes[index])) continue;
        status = jg_kernels_cubin(kernels, r->device->arch, &recipes[index], &cubins[record.cubin_count], error);
        record.cubin_count += status == JITGEMM_OK;
    }
    jg_store *store = r->chooser->store;
    if (status == JITGEMM_OK && adds_to_store(store, &record)) {
        if (!for_call) status = jg_store_check_lasting(store, error);
        if (status == JITGEMM_OK) status = jg_store_save(store, &record, error);
    }
    for (int index = 0; index < record.cubin_count; ++index) free(cubins[index].image);
    return status;
}
