#include "tune/tuner.h"

#include "tune/heat.h"
#include "tune/qualify.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A search is a few generations of shortlisted candidates, then polishing passes over the leaders' launch knobs, then
 * a final. Each generation and pass is a heat. */
static const jg_effort_sizes efforts[] = {
    [JITGEMM_EFFORT_QUICK] = {1, 3, 3, 6, 1, 1, 1, 3},
    [JITGEMM_EFFORT_DEFAULT] = {1, 8, 16, 24, 2, 3, 3, 7},
    [JITGEMM_EFFORT_EXHAUSTIVE] = {3, 32, 32, 56, 3, 4, 3, 9},
};
static const jg_effort_sizes reusing_effort = {1, 8, 8, 16, 1, 2, 3, 5};

enum {
    EXTRA_POLISH_PASSES = 3, /* while each gains: a pass changes one knob, and knobs can gain together */
    SPARE_GENERATIONS = 2,   /* for when no candidate of the planned ones passes */
    AMPLE_READY_KERNELS = 24,
};
static const double long_call_us = 100; /* from here on, a small gain soon repays more compiling */
static const double final_turn_us = JG_LONGEST_COLD_TURN_US;
static const double telling_gain = 1.01, telling_disturbed_gain = 1.02;
static const double model_error = 1.05;

static void enter(void *closure, const jg_candidate *candidate) {
    jg_tuning *t = closure;
    for (int index = 0; index < t->count; ++index)
        if (jg_candidates_equal(&t->contenders[index].candidate, candidate)) return;
    if (t->count == JG_MAX_CONTENDERS) return;
    t->contenders[t->count++] = (jg_contender){
        .candidate = *candidate,
        .needs_workspace = jg_candidate_needs_workspace(candidate, t->key, t->device),
        .is_only_fallback = !jg_candidate_sums_as(candidate, t->key, t->device, t->search->order),
        .estimate_us = jg_candidate_estimate_us(candidate, t->key, t->device),
    };
}

/* What the times on the scratch's slice must be multiplied by. */
static double slices_per_problem(const jg_tuning *t) {
    return jg_key_operations(t->key) / jg_key_operations(&t->harness.scratch.key);
}

/* The fastest that needs no workspace, or NULL. */
static jg_contender *best_fallback(jg_tuning *t) {
    jg_contender *best = NULL;
    for (jg_contender *contender = t->contenders; contender < t->contenders + t->count; ++contender)
        if (jg_contender_is_running(contender) && !contender->needs_workspace &&
            (!best || contender->time_us < best->time_us))
            best = contender;
    return best;
}

/* The estimate that a kernel must beat to be compiled while a call waits. The model also chose the ready kernels, and
 * only a race among many of them makes up for its errors. Among few, the winner is up to a sixth off the best. */
static double compiling_limit_us(const jg_tuning *t, const jg_offers *offers) {
    double least_us = INFINITY; /* uncorrected, as the shortlist's estimates are */
    for (int index = 0; index < offers->count; ++index)
        least_us = fmin(least_us, jg_candidate_estimate_us(&offers->candidates[index], t->key, t->device));
    return least_us * (offers->own_ready_count >= AMPLE_READY_KERNELS ? 1 / model_error : model_error);
}

/* Enters the best of the kernels at hand, if some are ready. Those are not among the proposals where they serve more
 * keys than this one. Returns whether there were ample ones to choose from. */
static bool enter_ready(jg_tuning *t) {
    jg_offers offers;
    jg_at_hand_rank(t->search->at_hand, &t->wanted, (int)jg_min(t->sizes->kernels, JG_MAX_OFFERS), &offers);
    if (!offers.has_ready) return false;
    for (int index = 0; index < offers.count; ++index) enter(t, &offers.candidates[index]);
    t->has_spared_compiles = t->search->spares_compiles && t->search->effort != JITGEMM_EFFORT_EXHAUSTIVE;
    if (t->has_spared_compiles) {
        jg_search_admit_compiled(t->search, t->shortlist, t->key, t->device);
        jg_shortlist_drop_new(t->shortlist, compiling_limit_us(t, &offers));
    }
    return offers.own_ready_count >= AMPLE_READY_KERNELS;
}

static void enter_generation(jg_tuning *t) {
    jg_candidate picks[JG_MAX_GENERATION];
    int kernels = jg_shortlist_best_us(t->shortlist) < long_call_us ? t->sizes->kernels : t->sizes->long_call_kernels;
    if (t->count > 0) {
        jg_shortlist_drop_new(t->shortlist, INFINITY);
    } else {
        if (t->search->incumbent) enter(t, t->search->incumbent);
        t->incumbent = t->count ? t->contenders : NULL;
        /* Compiling sets the pace of a whole list. Ample ready kernels stand in for a quarter of it, unless an order
         * rules some out. */
        if (enter_ready(t) && !t->has_spared_compiles && !t->search->order) kernels -= kernels / 4;
        if (t->search->reuses_cubins &&
            jg_search_admit_compiled(t->search, t->shortlist, t->key, t->device) < JG_REUSE_MARGIN)
            kernels = 0;
    }
    const int room = JG_MAX_GENERATION - (t->count - t->raced) - 1; /* which leaves a place for a fallback */
    const int count = jg_shortlist_take(t->shortlist, kernels, (int)jg_min(t->sizes->candidates, room), picks);
    for (int index = 0; index < count; ++index) enter(t, &picks[index]);

    bool has_fallback = best_fallback(t) != NULL;
    for (int index = t->raced; index < t->count; ++index) has_fallback |= !t->contenders[index].needs_workspace;
    if (has_fallback) return;
    const jg_wanted any_order = {t->key, t->device, .forced = &t->search->forced};
    if (jg_shortlist_take_without_workspace(t->shortlist, t->search->reuses_cubins || t->has_spared_compiles, picks) ||
        (t->search->order && jg_search_pick_fallback(t->search, &any_order, picks)))
        enter(t, picks);
}

static jitgemm_status run_generations(jg_tuning *t, jg_context *context, jg_error *error) {
    const int planned = t->sizes->generations;
    for (int generation = 0;
         generation < planned + (t->leader_count ? 0 : SPARE_GENERATIONS) && !jg_tuning_is_out_of_time(t);
         ++generation) {
        const int first = t->count;
        enter_generation(t);
        if (generation == 0)
            JG_TRY(jg_harness_open(&t->harness, t->search->kernels, context, t->key, jg_shortlist_best_us(t->shortlist),
                                   t->search->scratch_limit_bytes, t->search->cancelled, error));
        JG_TRY(jg_heat_run(t, error));
        for (const jg_contender *contender = t->contenders + first; contender < t->contenders + t->count; ++contender)
            if (jg_contender_is_running(contender))
                jg_shortlist_learn(t->shortlist, &contender->candidate, contender->estimate_us,
                                   contender->time_us * slices_per_problem(t) / t->drift);
    }
    return JITGEMM_OK;
}

static jitgemm_status polish(jg_tuning *t, jg_error *error) {
    const int planned = t->sizes->polish_passes;
    bool has_gained = false;
    for (int pass = 0;
         t->leader_count && pass < planned + (has_gained ? EXTRA_POLISH_PASSES : 0) && !jg_tuning_is_out_of_time(t);
         ++pass) {
        const jg_contender *former = t->leaders[0];
        const int polished = (int)jg_min(t->leader_count, pass == 0 ? t->sizes->polished_leaders : 1);
        for (int index = 0; index < polished; ++index)
            jg_propose_polished(&t->wanted, &t->leaders[index]->candidate, enter, t);
        JG_TRY(jg_heat_run(t, error));
        has_gained = former->score_us > telling_gain * t->leaders[0]->score_us;
    }
    return JITGEMM_OK;
}

/* ---- The result ---- */

static jitgemm_status fail_without_winner(const jg_tuning *t, jg_error *error) {
    const jg_contender *first = &t->contenders[0];
    const jg_settings settings = jg_candidate_settings(&first->candidate);
    const bool compiled = first->dropped != JG_DROPPED_UNCOMPILED;
    return JG_FAIL(error, compiled ? JITGEMM_UNSUPPORTED : JITGEMM_NO_COMPILER,
                   "no kernel for %s passed. The first, %s: %s", jg_key_describe(t->key).text,
                   jg_settings_describe(&settings).text, first->why_dropped);
}

static bool was_disturbed(const jg_tuning *t) {
    return t->caller_was_busy || jg_harness_was_disturbed(&t->harness);
}

/* Races the leaders and the incumbent, and lists those that may win, best first. Times beside other work are too rough
 * for a near tie to displace the incumbent. */
static jitgemm_status run_final(jg_tuning *t, jg_contender *field[JG_LEADERS + 1], int *count, jg_error *error) {
    jg_contender *incumbent = t->incumbent;
    bool has_place = false;
    for (*count = 0; *count < t->leader_count; ++*count) has_place |= (field[*count] = t->leaders[*count]) == incumbent;
    const bool is_added = incumbent && jg_contender_is_running(incumbent) && !has_place;
    if (is_added) field[(*count)++] = incumbent;
    if (is_added || !jg_tuning_is_out_of_time(t))
        JG_TRY(jg_heat_race(t, field, *count, t->sizes->final_rounds, final_turn_us, error));
    if (!incumbent || incumbent->dropped == JG_DROPPED_WRONG || !was_disturbed(t)) return JITGEMM_OK;
    if (!jg_contender_is_running(incumbent))
        return JG_UNSUPPORTED(error, "other work disturbed the races, in which the serving kernel had no part: %s",
                              incumbent->why_dropped);
    int ahead = 0;
    while (field[ahead] != incumbent && telling_disturbed_gain * field[ahead]->score_us < incumbent->score_us) ++ahead;
    field[ahead] = incumbent;
    *count = ahead + 1;
    return JITGEMM_OK;
}

static jitgemm_status decide(jg_tuning *t, jg_choice *choice, jg_error *error) {
    if (jg_is_cancelled(t->search->cancelled)) return JG_FAIL_CANCELLED(error);
    jg_contender *field[JG_LEADERS + 1];
    int count;
    JG_TRY(run_final(t, field, &count, error));

    const jg_contender *winner = NULL;
    for (int index = 0; index < count && !winner; ++index) {
        JG_TRY(jg_harness_confirm(&t->harness, field[index], error));
        if (jg_contender_is_running(field[index])) winner = field[index];
    }
    if (!winner) return fail_without_winner(t, error);
    choice->winner = jg_candidate_stored_settings(&winner->candidate);
    choice->time_us = winner->time_us * slices_per_problem(t);

    for (jg_contender *fallback;
         winner->needs_workspace && !choice->fallback.family[0] && (fallback = best_fallback(t));) {
        JG_TRY(jg_harness_confirm(&t->harness, fallback, error));
        if (jg_contender_is_running(fallback)) choice->fallback = jg_candidate_stored_settings(&fallback->candidate);
    }
    return JITGEMM_OK;
}

static jitgemm_status list_trials(const jg_tuning *t, jg_tuned *tuned, jg_error *error) {
    tuned->trials = calloc((size_t)t->count, sizeof *tuned->trials);
    if (!tuned->trials) return JG_FAIL_HOST_MEMORY(error);
    for (const jg_contender *contender = t->contenders; contender < t->contenders + t->count; ++contender) {
        jg_trial *trial = &tuned->trials[tuned->trial_count++];
        trial->settings = jg_candidate_stored_settings(&contender->candidate);
        trial->estimate_us = contender->estimate_us;
        trial->time_us = contender->time_us * slices_per_problem(t);
        trial->rounds = contender->rounds;
        trial->registers = contender->registers;
        memcpy(trial->dropped, contender->why_dropped, sizeof trial->dropped);

        /* A kernel that computes wrongly is a fault in this library, even if another takes its place. */
        const bool wrong = contender->dropped == JG_DROPPED_WRONG;
        if (wrong || t->search->logger->level >= JITGEMM_LOG_DEBUG)
            jg_log(t->search->logger, wrong ? JITGEMM_LOG_WARN : JITGEMM_LOG_DEBUG,
                   "%s: %s: estimated %.2f us, took %.2f us in %d rounds %s", jg_key_describe(t->key).text,
                   jg_settings_describe(&trial->settings).text, trial->estimate_us, trial->time_us, trial->rounds,
                   trial->dropped);
    }
    return JITGEMM_OK;
}

static jitgemm_status start_tuning(const jg_search *search, const jg_key *key, const jg_device *device,
                                   jg_tuning **started, jg_error *error) {
    jg_tuning *t = calloc(1, sizeof *t);
    if (!t) return JG_FAIL_HOST_MEMORY(error);
    t->search = search;
    t->sizes =
        search->reuses_cubins && search->effort > JITGEMM_EFFORT_QUICK ? &reusing_effort : &efforts[search->effort];
    t->key = key;
    t->drift = 1;
    t->device = device;
    t->deadline_ms = search->budget_ms ? jg_now_ms() + search->budget_ms : 0;
    t->wanted = jg_search_wants(search, key, device);
    const jitgemm_status status = jg_shortlist_create(&t->wanted, &t->shortlist, error);
    if (status != JITGEMM_OK)
        free(t);
    else
        *started = t;
    return status;
}

static void finish_tuning(jg_tuning *t) {
    for (int index = 0; index < t->count; ++index) jg_plan_release(&t->contenders[index].plan);
    jg_shortlist_destroy(t->shortlist);
    free(t);
}

int jg_tune_first_recipes(const jg_search *search, const jg_key *key, const jg_device *device,
                          jg_recipe recipes[JG_MAX_HEAT_RECIPES]) {
    jg_tuning *t;
    jg_error ignored;
    if (start_tuning(search, key, device, &t, &ignored) != JITGEMM_OK) return 0;
    enter_generation(t);
    const int count = jg_qualify_recipes(t, recipes);
    finish_tuning(t);
    return count;
}

jitgemm_status jg_tune(const jg_search *search, jg_context *context, const jg_stream *caller, const jg_key *key,
                       jg_tuned *tuned, jg_error *error) {
    *tuned = (jg_tuned){.choice = {.search = JG_SEARCH_VERSION, .effort = search->effort}};
    jg_tuning *t;
    JG_TRY(start_tuning(search, key, jg_context_device(context), &t, error));
    jitgemm_status status = run_generations(t, context, error);
    t->caller_was_busy = caller && jg_stream_is_busy(caller);
    if (status == JITGEMM_OK) status = polish(t, error);

    /* A search that lacked time, memory or candidates counts as a quick one, so that a full one can replace it. */
    if (jg_tuning_is_out_of_time(t) || search->reuses_cubins || t->has_spared_compiles || search->order ||
        t->harness.scratch.is_cramped)
        tuned->choice.effort = JITGEMM_EFFORT_QUICK;
    if (status == JITGEMM_OK) status = decide(t, &tuned->choice, error);
    tuned->choice.state = was_disturbed(t) ? JG_PROVISIONAL : JG_MEASURED;
    if (status == JITGEMM_OK) status = list_trials(t, tuned, error);
    for (int index = 0; index < t->count; ++index)
        tuned->met_wrong_result |= t->contenders[index].dropped == JG_DROPPED_WRONG;

    jg_harness_close(&t->harness);
    tuned->gpu_ms = t->harness.gpu_ms;
    finish_tuning(t);
    return status;
}
