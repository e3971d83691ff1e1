#include "tune/tuner.h"

#include "core/exit.h"
#include "tune/harness.h"
#include "verify/distribution.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A search is a few generations of shortlisted candidates, then polishing passes over the leaders' launch knobs, then
 * a final. Each generation and pass is a heat: its contenders qualify alone, and the fast ones race the leaders.
 * Calls are spaced, as in a model, and near ties then race back to back too. */
typedef struct effort_sizes {
    int generations;
    int kernels, long_call_kernels, candidates; /* in each generation */
    int polish_passes, polished_leaders;
    int heat_rounds, final_rounds;
} effort_sizes;

static const effort_sizes efforts[] = {
    [JITGEMM_EFFORT_QUICK] = {1, 3, 3, 6, 1, 1, 1, 3},
    [JITGEMM_EFFORT_DEFAULT] = {1, 8, 16, 24, 2, 3, 3, 7},
    [JITGEMM_EFFORT_EXHAUSTIVE] = {3, 32, 32, 56, 3, 4, 3, 9},
};
static const effort_sizes reusing_effort = {1, 8, 8, 16, 1, 2, 3, 5};

enum {
    LEADERS = 4,
    MAX_CONTENDERS = 512,
    MAX_GENERATION = JG_MAX_RACE_SIZE - LEADERS,
    EXTRA_POLISH_PASSES = 3, /* while each gains: a pass changes one knob, and knobs can gain together */
    BACK_TO_BACK_ROUNDS = 2, /* at most, since their turns are long */
    MAX_NEAR_TIES = 20,
    SPARE_GENERATIONS = 2, /* for when no candidate of the planned ones passes */
};
static const double long_call_us = 100;      /* from here on, a small gain soon repays more compiling */
static const double qualifying_margin = 1.3; /* times taken alone are rough */
static const double heat_turn_us = 150, final_turn_us = JG_LONGEST_COLD_TURN_US;
static const double longest_overlapping_call_us = 200; /* longer calls take the same time both ways */
static const double telling_gain = 1.01, telling_disturbed_gain = 1.02;
static const double compiling_gain = 1.05; /* that the model must expect over the ready kernels, given its errors */

typedef struct tuning {
    const jg_search *search;
    const effort_sizes *sizes;
    const jg_key *key;
    const jg_device *device;
    jg_wanted wanted;
    double deadline_ms; /* 0 for none */
    bool has_spared_compiles, caller_was_busy;
    jg_shortlist *shortlist;
    jg_harness harness;

    jg_contender *leaders[LEADERS]; /* fastest first */
    int leader_count;
    jg_contender *incumbent; /* or NULL */
    double drift;            /* The factor by which times have drifted since the first race. */
    int count, raced;        /* the contenders from `raced` on are this heat's */
    jg_contender contenders[MAX_CONTENDERS];
} tuning;

static bool is_running(const jg_contender *contender) {
    return contender->rounds > 0 && !contender->dropped;
}

static bool may_win(const jg_contender *contender) {
    return is_running(contender) && !contender->is_only_fallback;
}

static int count_running(const tuning *t) {
    int running = 0;
    for (int index = 0; index < t->count; ++index) running += may_win(&t->contenders[index]);
    return running;
}

static bool is_out_of_time(const tuning *t) {
    return jg_is_cancelled(t->search->cancelled) ||
           (t->deadline_ms && jg_now_ms() > t->deadline_ms && count_running(t) > 0);
}

static void enter(void *closure, const jg_candidate *candidate) {
    tuning *t = closure;
    for (int index = 0; index < t->count; ++index)
        if (jg_candidates_equal(&t->contenders[index].candidate, candidate)) return;
    if (t->count == MAX_CONTENDERS) return;
    t->contenders[t->count++] = (jg_contender){
        .candidate = *candidate,
        .needs_workspace = jg_candidate_needs_workspace(candidate, t->key, t->device),
        .is_only_fallback = !jg_candidate_sums_as(candidate, t->key, t->device, t->search->order),
        .estimate_us = jg_candidate_estimate_us(candidate, t->key, t->device),
    };
}

/* ---- Qualifying, as the cubins arrive ---- */

/* The kernels that a heat needs, once each. */
typedef struct order {
    jg_recipe recipes[JG_MAX_HEAT_RECIPES];
    bool arrived[JG_MAX_HEAT_RECIPES];
    int count;
    int needs[MAX_GENERATION][JG_MAX_PLAN_KERNELS]; /* each contender's, as places in `recipes`; 0 where it has fewer */
} order;

static int add_recipe(order *o, const jg_recipe *recipe) {
    for (int index = 0; index < o->count; ++index)
        if (strcmp(o->recipes[index].text, recipe->text) == 0) return index;
    o->recipes[o->count] = *recipe;
    return o->count++;
}

void jg_tune_tool_recipes(const jg_key *key, jg_recipe recipes[JG_TOOL_KERNELS]) {
    recipes[0] = jg_check_recipe(key);
    recipes[1] = jg_fill_recipe();
    recipes[2] = jg_spacer_recipe();
}

static void write_order(const tuning *t, order *o) {
    *o = (order){.count = JG_TOOL_KERNELS};
    jg_tune_tool_recipes(t->key, o->recipes);
    for (int index = t->raced; index < t->count; ++index) {
        jg_recipe recipes[JG_MAX_PLAN_KERNELS];
        const int count = jg_candidate_recipes(&t->contenders[index].candidate, t->key, recipes);
        for (int kernel = 0; kernel < count; ++kernel)
            o->needs[index - t->raced][kernel] = add_recipe(o, &recipes[kernel]);
    }
}

/* A kernel that spills or serialises is right but slow, so it races only if it was asked for, or serves already. */
static jitgemm_status screen(const tuning *t, jg_contender *contender, const jg_recipe *recipe, jg_error *error) {
    jg_cubin cubin;
    JG_TRY(jg_kernels_cubin(t->search->kernels, t->device->arch, recipe, &cubin, error));
    free(cubin.image);
    contender->registers = cubin.registers;
    if (t->search->forced.count > 0 || contender == t->incumbent) return JITGEMM_OK;
    if (cubin.serialised) jg_contender_drop(contender, JG_DROPPED_UNFIT, "its wgmma instructions are serialised");
    if (cubin.spill_bytes > JG_TOLERATED_SPILL_BYTES)
        jg_contender_drop(contender, JG_DROPPED_UNFIT, "spills %d bytes", cubin.spill_bytes);
    return JITGEMM_OK;
}

static bool all_arrived(const order *o, const int *needs) {
    for (int kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
        if (!o->arrived[needs[kernel]]) return false;
    return true;
}

static bool have_tools(const order *o) {
    for (int tool = 0; tool < JG_TOOL_KERNELS; ++tool)
        if (!o->arrived[tool]) return false;
    return true;
}

static jitgemm_status qualify_arrived(tuning *t, const order *o, jg_error *error) {
    for (int index = t->raced; index < t->count && !is_out_of_time(t); ++index) {
        jg_contender *contender = &t->contenders[index];
        const int *needs = o->needs[index - t->raced];
        if (contender->rounds || contender->dropped || !all_arrived(o, needs)) continue;
        JG_TRY(screen(t, contender, &o->recipes[needs[0]], error));
        if (!contender->dropped) JG_TRY(jg_harness_qualify(&t->harness, contender, error));
    }
    return JITGEMM_OK;
}

/* A candidate that does not compile is dropped. Without the tools, nothing can go on. */
static jitgemm_status receive(tuning *t, order *o, jg_fetch *fetch, jg_error *error) {
    int place;
    const jitgemm_status status = jg_fetch_next(fetch, &place, error);
    if (status == JITGEMM_OK) o->arrived[place] = true;
    if (status != JITGEMM_NO_COMPILER || place < JG_TOOL_KERNELS) return status;
    for (int index = t->raced; index < t->count; ++index)
        for (int kernel = 0; kernel < JG_MAX_PLAN_KERNELS; ++kernel)
            if (o->needs[index - t->raced][kernel] == place)
                jg_contender_drop(&t->contenders[index], JG_DROPPED_UNCOMPILED, "did not compile: %s", error->message);
    return JITGEMM_OK;
}

/* Without a compiler, the ready kernels can still race. */
static jitgemm_status qualify_in_memory(tuning *t, order *o, jg_error *error) {
    for (int place = 0; place < o->count; ++place)
        o->arrived[place] = jg_kernels_in_memory(t->search->kernels, t->device->arch, &o->recipes[place]);
    if (!have_tools(o)) return JITGEMM_NO_COMPILER;
    for (int index = t->raced; index < t->count; ++index)
        if (!all_arrived(o, o->needs[index - t->raced]))
            jg_contender_drop(&t->contenders[index], JG_DROPPED_UNCOMPILED, "did not compile: %s", error->message);
    return qualify_arrived(t, o, error);
}

static jitgemm_status qualify_all(tuning *t, jg_error *error) {
    order *o = malloc(sizeof *o);
    if (!o) return JG_FAIL_HOST_MEMORY(error);
    write_order(t, o);
    jg_fetch *fetch = NULL;
    jitgemm_status status = jg_fetch_start(t->search->kernels, t->device->arch, o->recipes, o->count, &fetch, error);
    if (status == JITGEMM_NO_COMPILER && t->has_spared_compiles) status = qualify_in_memory(t, o, error);
    for (int received = 0; fetch && status == JITGEMM_OK && received < o->count && !is_out_of_time(t); ++received) {
        status = receive(t, o, fetch, error);
        if (status == JITGEMM_OK && have_tools(o)) status = qualify_arrived(t, o, error);
        jg_harness_yield(&t->harness);
    }
    jg_fetch_finish(fetch);
    free(o);
    return status;
}

/* ---- Heats ---- */

static int by_time(const void *left, const void *right) {
    const jg_contender *first = *(jg_contender *const *)left, *second = *(jg_contender *const *)right;
    return (first->time_us > second->time_us) - (first->time_us < second->time_us);
}

static void sort_by_time(jg_contender **contenders, int count) {
    qsort(contenders, (size_t)count, sizeof(jg_contender *), by_time);
}

static int by_score(const void *left, const void *right) {
    const jg_contender *first = *(jg_contender *const *)left, *second = *(jg_contender *const *)right;
    return (first->score_us > second->score_us) - (first->score_us < second->score_us);
}

/* Sorts a field that has just raced by score. Some knobs, such as dependent launch, matter mostly back to back. */
static jitgemm_status break_near_ties(tuning *t, jg_contender **field, int count, int rounds, jg_error *error) {
    sort_by_time(field, count);
    int tied = 1;
    while (tied < jg_min(count, MAX_NEAR_TIES) && field[tied]->time_us <= (1 + JG_NEAR_TIE_SHARE) * field[0]->time_us)
        ++tied;

    double times_us[JG_MAX_RACE_SIZE] = {0}, best_us = INFINITY;
    for (int index = 0; index < count; ++index) times_us[index] = index < tied ? field[0]->time_us : INFINITY;
    if (tied > 1 && field[0]->time_us < longest_overlapping_call_us)
        JG_TRY(jg_harness_race_back_to_back(&t->harness, field, tied, rounds, times_us, error));
    for (int index = 0; index < tied; ++index) best_us = fmin(best_us, times_us[index]);
    for (int index = 0; index < count; ++index) {
        field[index]->score_us = jg_standings_score_us(field[index]->time_us, times_us[index] / best_us);
        if (index < tied && t->search->logger->level >= JITGEMM_LOG_DEBUG) {
            const jg_settings settings = jg_candidate_stored_settings(&field[index]->candidate);
            jg_log(t->search->logger, JITGEMM_LOG_DEBUG, "near the lead: %.2f us spaced, %.2f us back to back: %s",
                   field[index]->time_us, times_us[index], jg_settings_describe(&settings).text);
        }
    }
    qsort(field, (size_t)count, sizeof(jg_contender *), by_score);
    return JITGEMM_OK;
}

/* Sorts the field, which includes the leaders. Power moves the clock from one race to the next, so the leaders serve
 * as a yardstick that puts all earlier times on this race's scale. */
static jitgemm_status race(tuning *t, jg_contender **field, int count, int rounds, double turn_us, jg_error *error) {
    if (count < 2) return JITGEMM_OK;
    double before_us = 0, after_us = 0;
    for (int index = 0; index < t->leader_count; ++index) before_us += t->leaders[index]->time_us;
    JG_TRY(jg_harness_race(&t->harness, field, count, rounds, turn_us, error));
    for (int index = 0; index < t->leader_count; ++index) after_us += t->leaders[index]->time_us;

    const double drift = t->leader_count ? after_us / before_us : 1;
    for (int index = 0; index < t->count; ++index) t->contenders[index].time_us *= drift;
    for (int index = 0; index < count; ++index) field[index]->time_us /= drift;
    t->drift *= drift;
    JG_TRY(break_near_ties(t, field, count, (int)jg_min(rounds, BACK_TO_BACK_ROUNDS), error));
    jg_harness_yield(&t->harness);
    return JITGEMM_OK;
}

static jitgemm_status run_heat(tuning *t, jg_error *error) {
    if (t->raced == t->count) return JITGEMM_OK;
    t->count = (int)jg_min(t->count, t->raced + MAX_GENERATION);
    const double start_ms = jg_now_ms();
    JG_TRY(qualify_all(t, error));
    if (jg_is_cancelled(t->search->cancelled)) return JG_FAIL_CANCELLED(error);
    const double qualified_ms = jg_now_ms();

    jg_contender *field[MAX_GENERATION + LEADERS];
    int count = 0;
    for (; t->raced < t->count; ++t->raced) {
        jg_contender *contender = &t->contenders[t->raced];
        if (may_win(contender)) field[count++] = contender;
        if (!contender->rounds && !contender->dropped)
            jg_contender_drop(contender, JG_DROPPED_UNFIT, "the time budget ran out");
    }
    if (count == 0) return JITGEMM_OK;
    sort_by_time(field, count);
    while (field[count - 1]->time_us > qualifying_margin * field[0]->time_us) --count;
    for (int index = 0; index < t->leader_count; ++index) field[count++] = t->leaders[index];

    JG_TRY(race(t, field, count, t->sizes->heat_rounds, heat_turn_us, error));
    jg_log(t->search->logger, JITGEMM_LOG_DEBUG, "heat: %.1f ms to compile and qualify, %.1f ms to race %d",
           qualified_ms - start_ms, jg_now_ms() - qualified_ms, count);
    t->leader_count = (int)jg_min(count, LEADERS);
    memcpy(t->leaders, field, (size_t)t->leader_count * sizeof(jg_contender *));
    return JITGEMM_OK;
}

/* What the times on the scratch's slice must be multiplied by. */
static double slices_per_problem(const tuning *t) {
    return jg_key_operations(t->key) / jg_key_operations(&t->harness.scratch.key);
}

/* The fastest that needs no workspace, or NULL. */
static jg_contender *best_fallback(tuning *t) {
    jg_contender *best = NULL;
    for (jg_contender *contender = t->contenders; contender < t->contenders + t->count; ++contender)
        if (is_running(contender) && !contender->needs_workspace && (!best || contender->time_us < best->time_us))
            best = contender;
    return best;
}

typedef struct cubin_question {
    jg_kernels *kernels;
    const jg_key *key;
    const char *arch;
} cubin_question;

static bool is_in_memory(void *closure, const jg_candidate *candidate) {
    const cubin_question *question = closure;
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    jg_candidate_recipes(candidate, question->key, recipes);
    return jg_kernels_in_memory(question->kernels, question->arch, &recipes[0]);
}

double jg_tune_admit_compiled(const jg_search *search, jg_shortlist *shortlist, const jg_key *key,
                              const jg_device *device) {
    return jg_shortlist_admit(shortlist, is_in_memory, &(cubin_question){search->kernels, key, device->arch});
}

bool jg_tune_pick_fallback(const jg_search *search, const jg_wanted *wanted, jg_candidate *pick) {
    jg_wanted own = *wanted;
    own.without_workspace = true;
    jg_shortlist *shortlist;
    jg_error ignored;
    if (jg_shortlist_create(&own, &shortlist, &ignored) != JITGEMM_OK) return false;
    jg_tune_admit_compiled(search, shortlist, own.key, own.device);
    jg_shortlist_take_without_workspace(shortlist, true, pick);
    jg_shortlist_destroy(shortlist);
    return true;
}

/* Enters the best of the kernels at hand, if some are ready. Those are not among the proposals where they serve more
 * keys than this one. */
static void enter_ready(tuning *t) {
    jg_offers offers;
    jg_at_hand_rank(t->search->at_hand, &t->wanted, (int)jg_min(t->sizes->kernels, JG_MAX_OFFERS), &offers);
    if (!offers.has_ready) return;
    for (int index = 0; index < offers.count; ++index) enter(t, &offers.candidates[index]);
    t->has_spared_compiles = t->search->spares_compiles && t->search->effort != JITGEMM_EFFORT_EXHAUSTIVE;
    if (!t->has_spared_compiles) return;
    jg_tune_admit_compiled(t->search, t->shortlist, t->key, t->device);
    jg_shortlist_drop_new(t->shortlist, offers.estimates_us[0] / compiling_gain);
}

static void enter_generation(tuning *t) {
    jg_candidate picks[MAX_GENERATION];
    int kernels = jg_shortlist_best_us(t->shortlist) < long_call_us ? t->sizes->kernels : t->sizes->long_call_kernels;
    if (t->count > 0) {
        jg_shortlist_drop_new(t->shortlist, INFINITY);
    } else {
        if (t->search->incumbent) enter(t, t->search->incumbent);
        t->incumbent = t->count ? t->contenders : NULL;
        enter_ready(t);
        if (t->search->reuses_cubins &&
            jg_tune_admit_compiled(t->search, t->shortlist, t->key, t->device) < JG_REUSE_MARGIN)
            kernels = 0;
    }
    const int room = MAX_GENERATION - (t->count - t->raced) - 1; /* which leaves a place for a fallback */
    const int count = jg_shortlist_take(t->shortlist, kernels, (int)jg_min(t->sizes->candidates, room), picks);
    for (int index = 0; index < count; ++index) enter(t, &picks[index]);

    bool has_fallback = best_fallback(t) != NULL;
    for (int index = t->raced; index < t->count; ++index) has_fallback |= !t->contenders[index].needs_workspace;
    if (has_fallback) return;
    const jg_wanted any_order = {t->key, t->device, .forced = &t->search->forced};
    if (jg_shortlist_take_without_workspace(t->shortlist, t->search->reuses_cubins || t->has_spared_compiles, picks) ||
        (t->search->order && jg_tune_pick_fallback(t->search, &any_order, picks)))
        enter(t, picks);
}

static jitgemm_status run_generations(tuning *t, jg_context *context, jg_error *error) {
    const int planned = t->sizes->generations;
    for (int generation = 0; generation < planned + (t->leader_count ? 0 : SPARE_GENERATIONS) && !is_out_of_time(t);
         ++generation) {
        const int first = t->count;
        enter_generation(t);
        if (generation == 0)
            JG_TRY(jg_harness_open(&t->harness, t->search->kernels, context, t->key, jg_shortlist_best_us(t->shortlist),
                                   t->search->scratch_limit_bytes, t->search->cancelled, error));
        JG_TRY(run_heat(t, error));
        for (const jg_contender *contender = t->contenders + first; contender < t->contenders + t->count; ++contender)
            if (is_running(contender))
                jg_shortlist_learn(t->shortlist, &contender->candidate, contender->estimate_us,
                                   contender->time_us * slices_per_problem(t) / t->drift);
    }
    return JITGEMM_OK;
}

static jitgemm_status polish(tuning *t, jg_error *error) {
    const int planned = t->sizes->polish_passes;
    bool has_gained = false;
    for (int pass = 0; t->leader_count && pass < planned + (has_gained ? EXTRA_POLISH_PASSES : 0) && !is_out_of_time(t);
         ++pass) {
        const jg_contender *former = t->leaders[0];
        const int polished = (int)jg_min(t->leader_count, pass == 0 ? t->sizes->polished_leaders : 1);
        for (int index = 0; index < polished; ++index)
            jg_propose_polished(&t->wanted, &t->leaders[index]->candidate, enter, t);
        JG_TRY(run_heat(t, error));
        has_gained = former->score_us > telling_gain * t->leaders[0]->score_us;
    }
    return JITGEMM_OK;
}

/* ---- The result ---- */

static jitgemm_status fail_without_winner(const tuning *t, jg_error *error) {
    const jg_contender *first = &t->contenders[0];
    const jg_settings settings = jg_candidate_settings(&first->candidate);
    const bool compiled = first->dropped != JG_DROPPED_UNCOMPILED;
    return JG_FAIL(error, compiled ? JITGEMM_UNSUPPORTED : JITGEMM_NO_COMPILER,
                   "no kernel for %s passed. The first, %s: %s", jg_key_describe(t->key).text,
                   jg_settings_describe(&settings).text, first->why_dropped);
}

static bool was_disturbed(const tuning *t) {
    return t->caller_was_busy || jg_harness_was_disturbed(&t->harness);
}

/* Races the leaders and the incumbent, and lists those that may win, best first. Times beside other work are too rough
 * for a near tie to displace the incumbent. */
static jitgemm_status run_final(tuning *t, jg_contender *field[LEADERS + 1], int *count, jg_error *error) {
    jg_contender *incumbent = t->incumbent;
    bool has_place = false;
    for (*count = 0; *count < t->leader_count; ++*count) has_place |= (field[*count] = t->leaders[*count]) == incumbent;
    const bool is_added = incumbent && is_running(incumbent) && !has_place;
    if (is_added) field[(*count)++] = incumbent;
    if (is_added || !is_out_of_time(t)) JG_TRY(race(t, field, *count, t->sizes->final_rounds, final_turn_us, error));
    if (!incumbent || incumbent->dropped == JG_DROPPED_WRONG || !was_disturbed(t)) return JITGEMM_OK;
    if (!is_running(incumbent))
        return JG_UNSUPPORTED(error, "other work disturbed the races, in which the serving kernel had no part: %s",
                              incumbent->why_dropped);
    int ahead = 0;
    while (field[ahead] != incumbent && telling_disturbed_gain * field[ahead]->score_us < incumbent->score_us) ++ahead;
    field[ahead] = incumbent;
    *count = ahead + 1;
    return JITGEMM_OK;
}

static jitgemm_status decide(tuning *t, jg_choice *choice, jg_error *error) {
    if (jg_is_cancelled(t->search->cancelled)) return JG_FAIL_CANCELLED(error);
    jg_contender *field[LEADERS + 1];
    int count;
    JG_TRY(run_final(t, field, &count, error));

    const jg_contender *winner = NULL;
    for (int index = 0; index < count && !winner; ++index) {
        JG_TRY(jg_harness_confirm(&t->harness, field[index], error));
        if (is_running(field[index])) winner = field[index];
    }
    if (!winner) return fail_without_winner(t, error);
    choice->winner = jg_candidate_stored_settings(&winner->candidate);
    choice->time_us = winner->time_us * slices_per_problem(t);

    for (jg_contender *fallback;
         winner->needs_workspace && !choice->fallback.family[0] && (fallback = best_fallback(t));) {
        JG_TRY(jg_harness_confirm(&t->harness, fallback, error));
        if (is_running(fallback)) choice->fallback = jg_candidate_stored_settings(&fallback->candidate);
    }
    return JITGEMM_OK;
}

static jitgemm_status list_trials(const tuning *t, jg_tuned *tuned, jg_error *error) {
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
                                   tuning **started, jg_error *error) {
    tuning *t = calloc(1, sizeof *t);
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

static void finish_tuning(tuning *t) {
    for (int index = 0; index < t->count; ++index) jg_plan_release(&t->contenders[index].plan);
    jg_shortlist_destroy(t->shortlist);
    free(t);
}

int jg_tune_first_recipes(const jg_search *search, const jg_key *key, const jg_device *device,
                          jg_recipe recipes[JG_MAX_HEAT_RECIPES]) {
    tuning *t;
    jg_error ignored;
    if (start_tuning(search, key, device, &t, &ignored) != JITGEMM_OK) return 0;
    enter_generation(t);
    order o;
    write_order(t, &o);
    finish_tuning(t);
    memcpy(recipes, o.recipes, (size_t)o.count * sizeof *recipes);
    return o.count;
}

jitgemm_status jg_tune(const jg_search *search, jg_context *context, const jg_stream *caller, const jg_key *key,
                       jg_tuned *tuned, jg_error *error) {
    *tuned = (jg_tuned){.choice = {.search = JG_SEARCH_VERSION, .effort = search->effort}};
    tuning *t;
    JG_TRY(start_tuning(search, key, jg_context_device(context), &t, error));
    jitgemm_status status = run_generations(t, context, error);
    t->caller_was_busy = caller && jg_stream_is_busy(caller);
    if (status == JITGEMM_OK) status = polish(t, error);

    /* A search that lacked time, memory or candidates counts as a quick one, so that a full one can replace it. */
    if (is_out_of_time(t) || search->reuses_cubins || t->has_spared_compiles || search->order ||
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
