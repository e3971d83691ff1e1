/* Usage: choose-ready PROBLEMS TRIALS CACHE COUNT [LIST...]
 * Prints, as an export of choices, the COUNT kernels that best serve PROBLEMS, a shape list with a column `weight`, and
 * the measured problems of the same kinds in TRIALS. Each problem has the rule's order of summation. The kernels of
 * each LIST are ready already. */
#include "choose/guess.h"
#include "core/support.h"
#include "plan/correction.h"
#include "plan/rule.h"
#include "ready/cache.h"
#include "ready/cover.h"
#include "shapes/export.h"
#include "trials/trials.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_PROBLEMS = 32768, MAX_KERNELS = 262144, KERNELS_PER_PROBLEM = 6, MAX_COUNT = 1536 };

/* A measured problem weighs so much. A kernel that did not race on it is taken to lose to its winner by the factor. */
static const double measured_weight = 2, unraced_factor = 1.04;
static const double penalty_power = 3, most_cost = 2;

typedef struct problem {
    jg_key key;
    jg_sum_order order;
    const jg_timed_problem *timed; /* or NULL */
    double best_us;                /* the lowest corrected estimate on its shortlist */
} problem;

/* A kernel that could be made ready, with a problem that it suits; or without one, a kernel that is. */
typedef struct kernel {
    jg_candidate candidate;
    const problem *example;
    jg_recipe recipe;
} kernel;

typedef struct chooser {
    jg_ready_cache cache;
    int problem_count, kernel_count;
    problem problems[MAX_PROBLEMS];
    jg_cover_need needs[MAX_PROBLEMS];
    kernel kernels[MAX_KERNELS]; /* sorted by their recipes, once all are there */
    jg_cover_option options[MAX_KERNELS];
    const problem *current;
    bool lacks_memory;
} chooser;

static jg_wanted wanted_for(const chooser *c, const problem *p) {
    return (jg_wanted){&p->key, &c->cache.device, .order = &p->order};
}

/* ---- Problems ---- */

static jitgemm_status add_problem(chooser *c, const jg_key *key, double weight, const jg_timed_problem *timed,
                                  jg_error *error) {
    if (c->problem_count == MAX_PROBLEMS) return JG_INVALID(error, "there are over %d problems", MAX_PROBLEMS);
    c->needs[c->problem_count].weight = weight;
    c->problems[c->problem_count++] = (problem){*key, jg_rule_order(key, &c->cache.device), .timed = timed};
    return JITGEMM_OK;
}

static bool is_of_listed_kind(const chooser *c, jg_key key) {
    for (const problem *p = c->problems; p < c->problems + c->problem_count; ++p) {
        key.m = p->key.m, key.n = p->key.n, key.k = p->key.k, key.batch = p->key.batch;
        if (jg_key_compare(&key, &p->key) == 0) return true;
    }
    return false;
}

static jitgemm_status add_problems(chooser *c, const jg_shapes *shapes, const jg_trials *trials, jg_error *error) {
    for (const jg_shape *shape = shapes->items; shape < shapes->items + shapes->count; ++shape) {
        const jg_key key = jg_key_canonical(&shape->key);
        const double weight = strtod(shape->label, NULL);
        JG_TRY(jg_validate_support(&key, error));
        if (!(weight > 0) || jg_key_operations(&key) == 0)
            return JG_INVALID(error, "%s needs a positive weight and sizes", jg_key_describe(&key).text);
        JG_TRY(add_problem(c, &key, weight, NULL, error));
    }
    for (const jg_timed_problem *timed = trials->problems; timed < trials->problems + trials->problem_count; ++timed)
        if (strcmp(timed->device.name, c->cache.device.name) == 0 && is_of_listed_kind(c, timed->key))
            JG_TRY(add_problem(c, &timed->key, measured_weight, timed, error));
    return JITGEMM_OK;
}

/* ---- The kernels to choose from ---- */

static void add_kernel(chooser *c, const problem *p, const jg_candidate *candidate) {
    kernel added = {*candidate, .example = p};
    jg_candidate_recipe(candidate, &p->key, JG_FAMILY_KERNEL, &added.recipe);
    if (c->kernel_count < MAX_KERNELS) c->kernels[c->kernel_count++] = added;
}

static jitgemm_status add_given_kernel(void *closure, const jg_export_row *row, jg_error *error) {
    chooser *c = closure;
    if (c->kernel_count == MAX_KERNELS) return JG_INVALID(error, "the lists have over %d kernels", MAX_KERNELS);
    kernel *given = &c->kernels[c->kernel_count++];
    const jg_key key = jg_key_canonical(&row->key);
    JG_TRY(jg_candidate_from_settings(&row->choice.winner, &given->candidate, error));
    jg_candidate_recipe(&given->candidate, &key, JG_FAMILY_KERNEL, &given->recipe);
    return JITGEMM_OK;
}

/* Of equal recipes, one that is given comes first. */
static int by_recipe(const void *left, const void *right) {
    const kernel *first = left, *second = right;
    const int order = strcmp(first->recipe.text, second->recipe.text);
    return order ? order
                 : ((uintptr_t)first->example > (uintptr_t)second->example) -
                       ((uintptr_t)first->example < (uintptr_t)second->example);
}

/* The fastest that raced on each problem, and the cost model's shortlist. */
static jitgemm_status gather_kernels(chooser *c, jg_error *error) {
    for (problem *p = c->problems; p < c->problems + c->problem_count; ++p) {
        const jg_wanted wanted = wanted_for(c, p);
        jg_shortlist *shortlist;
        jg_candidate picks[KERNELS_PER_PROBLEM];
        JG_TRY(jg_shortlist_create(&wanted, &shortlist, error));
        const int count = jg_shortlist_take(shortlist, KERNELS_PER_PROBLEM, KERNELS_PER_PROBLEM, picks);
        jg_shortlist_destroy(shortlist);
        p->best_us = INFINITY;
        for (int index = 0; index < count; ++index) {
            add_kernel(c, p, &picks[index]);
            p->best_us = fmin(p->best_us, jg_corrected_estimate_us(&picks[index], &p->key, wanted.device));
        }
        for (int index = 0; p->timed && index < jg_min(p->timed->trial_count, KERNELS_PER_PROBLEM); ++index)
            add_kernel(c, p, &p->timed->trials[index].candidate);
    }
    if (c->kernel_count == MAX_KERNELS) return JG_INVALID(error, "the problems have over %d kernels", MAX_KERNELS);
    qsort(c->kernels, (size_t)c->kernel_count, sizeof c->kernels[0], by_recipe);
    int kept = 0;
    for (int index = 0; index < c->kernel_count; ++index)
        if (kept == 0 || strcmp(c->kernels[kept - 1].recipe.text, c->kernels[index].recipe.text) != 0)
            c->kernels[kept++] = c->kernels[index];
    c->kernel_count = kept;
    for (int index = 0; index < kept; ++index) c->options[index].is_given = !c->kernels[index].example;
    return JITGEMM_OK;
}

/* ---- What each costs on each problem ---- */

static bool is_same_kernel(const jg_candidate *first, const jg_candidate *second) {
    if (first->family != second->family) return false;
    for (int index = 0; index < jg_candidate_knob_count(first->family); ++index)
        if (jg_candidate_knob(first->family, index)->kind == JG_KNOB_COMPILED &&
            first->knobs[index] != second->knobs[index])
            return false;
    return true;
}

/* The log of the candidate's time over the problem's best: as measured if its kernel raced, else as estimated. */
static double cost_of(const chooser *c, const problem *p, const jg_candidate *candidate) {
    const double estimated = log(jg_corrected_estimate_us(candidate, &p->key, &c->cache.device) / p->best_us);
    if (!p->timed) return estimated;
    for (const jg_timed_candidate *trial = p->timed->trials; trial < p->timed->trials + p->timed->trial_count; ++trial)
        if (is_same_kernel(&trial->candidate, candidate)) return log(trial->time_us / p->timed->trials[0].time_us);
    return fmax(estimated, 0) + log(unraced_factor);
}

/* One problem that takes twice its best time is worse than many that take a little more. */
static double penalty_of(double cost) {
    return expm1(penalty_power * fmin(cost, most_cost));
}

static void add_offer(chooser *c, jg_cover_option *option, jg_cover_offer offer) {
    jg_cover_offer *last = option->offer_count ? &option->offers[option->offer_count - 1] : NULL;
    if (last && last->need == offer.need) {
        last->cost = fminf(last->cost, offer.cost);
        return;
    }
    jg_cover_offer *grown = reallocarray(option->offers, (size_t)option->offer_count + 1, sizeof offer);
    c->lacks_memory |= !grown;
    if (grown) (option->offers = grown)[option->offer_count++] = offer;
}

/* The first kernel whose recipe does not sort before the text. */
static int first_from(const chooser *c, const char *text) {
    int first = 0;
    for (int end = c->kernel_count; first < end;) {
        const int middle = (first + end) / 2;
        if (strcmp(c->kernels[middle].recipe.text, text) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* As src/plan/at_hand.c will: finds the kernels that go with these knobs of the plan, and estimates each. */
static void price_kernels(void *closure, const jg_candidate *plan) {
    chooser *c = closure;
    const problem *p = c->current;
    const jg_wanted wanted = wanted_for(c, p);
    const jg_recipe start = jg_candidate_recipe_start(plan, &p->key);
    const size_t length = strlen(start.text);
    for (int index = first_from(c, start.text); index < c->kernel_count; ++index) {
        const char *text = c->kernels[index].recipe.text;
        if (text[length] != ' ' || memcmp(text, start.text, length) != 0) return;
        jg_candidate candidate = *plan;
        jg_candidate_read_recipe_end(text + length, &candidate);
        if (isfinite(jg_propose_best_launch(&wanted, &candidate, &candidate)))
            add_offer(c, &c->options[index],
                      (jg_cover_offer){(int)(p - c->problems), (float)penalty_of(cost_of(c, p, &candidate))});
    }
}

/* ---- Choosing ---- */

/* Compiles the chosen kernels, and bans those that spill or serialise. */
static jitgemm_status ban_unfit(chooser *c, int *banned, jg_error *error) {
    static jg_recipe recipes[MAX_COUNT];
    static jg_cubin cubins[MAX_COUNT];
    int places[MAX_COUNT], count = 0;
    for (int index = 0; index < c->kernel_count; ++index) {
        if (!c->options[index].is_chosen) continue;
        recipes[count] = c->kernels[index].recipe;
        cubins[count] = (jg_cubin){0};
        places[count++] = index;
    }
    const jitgemm_status status = jg_ready_cache_fetch(&c->cache, recipes, count, cubins, error);
    *banned = 0;
    for (int index = 0; index < count; ++index) {
        *banned += c->options[places[index]].is_banned = !jg_cubin_is_fit(&cubins[index]);
        free(cubins[index].image);
    }
    return status;
}

static jitgemm_status report(const chooser *c, jg_error *error) {
    double cost = 0, weight = 0, worst = 0;
    for (int index = 0; index < c->problem_count; ++index) {
        const jg_cover_need *need = &c->needs[index];
        if (need->cost == JG_UNCOVERED_COST)
            return JG_INVALID(error, "COUNT is too low to serve %s", jg_key_describe(&c->problems[index].key).text);
        const double own_cost = log1p(need->cost) / penalty_power;
        cost += need->weight * own_cost;
        weight += need->weight;
        worst = fmax(worst, own_cost);
    }
    fprintf(stderr,
            "On %d problems, the best ready kernel takes %.3f times as long as the best of all, and %.2f at worst.\n",
            c->problem_count, exp(cost / weight), exp(worst));
    return JITGEMM_OK;
}

static void print_list(const chooser *c) {
    jg_export_write_start(stdout, JG_NEWEST_EXPORT_FORMAT);
    for (int index = 0; index < c->kernel_count; ++index) {
        if (!c->options[index].is_chosen) continue;
        const kernel *chosen = &c->kernels[index];
        jg_export_row row = {chosen->example->key, .choice = jg_picks_choice(&(jg_picks){.winner = chosen->candidate})};
        memcpy(row.device, c->cache.device.name, sizeof row.device);
        memcpy(row.arch, c->cache.device.arch, sizeof row.arch);
        jg_export_write_row(stdout, JG_NEWEST_EXPORT_FORMAT, &row);
    }
    jg_export_write_end(stdout);
}

static jitgemm_status choose(chooser *c, char **arguments, jg_shapes *shapes, jg_trials *trials, jg_error *error) {
    char *end;
    const long count = strtol(arguments[3], &end, 10);
    if (*end || count < 1 || count > MAX_COUNT) return JG_INVALID(error, "COUNT must be from 1 to %d", MAX_COUNT);
    JG_TRY(jg_shapes_read(shapes, arguments[0], NULL, error));
    JG_TRY(jg_trials_read(arguments[1], trials, error));
    JG_TRY(jg_ready_cache_open(arguments[2], &c->cache, error));
    JG_TRY(add_problems(c, shapes, trials, error));
    for (char **list = arguments + 4; *list; ++list) JG_TRY(jg_export_read(*list, add_given_kernel, c, error));
    JG_TRY(gather_kernels(c, error));
    for (c->current = c->problems; c->current < c->problems + c->problem_count; ++c->current)
        jg_propose_plans(&c->current->key, &c->cache.device, price_kernels, c);
    if (c->lacks_memory) return JG_FAIL_HOST_MEMORY(error);
    for (int banned = 1; banned > 0;) {
        jg_cover_choose(c->options, c->kernel_count, c->needs, c->problem_count, (int)count);
        JG_TRY(ban_unfit(c, &banned, error));
    }
    JG_TRY(report(c, error));
    print_list(c);
    return fflush(stdout) == 0 ? JITGEMM_OK : JG_UNSUPPORTED(error, "cannot write the list");
}

int main(int argc, char **argv) {
    static chooser c;
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    jg_shapes shapes = {&logger, .label_column = "weight"};
    jg_trials trials = {0};
    jg_error error;
    const jitgemm_status status = argc >= 5
                                      ? choose(&c, argv + 1, &shapes, &trials, &error)
                                      : JG_INVALID(&error, "usage: choose-ready PROBLEMS TRIALS CACHE COUNT [LIST...]");
    if (status != JITGEMM_OK) fprintf(stderr, "choose-ready: %s\n", error.message);
    for (int index = 0; index < c.kernel_count; ++index) free(c.options[index].offers);
    jg_ready_cache_close(&c.cache);
    jg_trials_free(&trials);
    jg_shapes_free(&shapes);
    return status == JITGEMM_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
