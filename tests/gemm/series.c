#include "series.h"

#include "candidates.h"
#include "core/columns.h"
#include "families/families.h"
#include "plan/propose.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The tally starts afresh after each round, so that a late kernel is found without drawing all before it. */
enum { ROUND_KERNELS = 128 };
enum { KIND_DRAWS = 24, SIZE_DRAWS = 2, MUTATIONS = 4, ATTEMPTS = 200, FILTER_DRAWS = 4000 };

/* ---- Filters ---- */

static bool meets_word(const problem_kind *kind, const traits *own, const char *word) {
    bool is_fused = false;
    for (feature which = 0; which < FEATURES; ++which) {
        if (strcmp(word, feature_name(which)) == 0) return own->values[which];
        is_fused |= own->values[which] && which != FEATURE_BIAS && which != FEATURE_C;
    }
    if (strcmp(word, is_fused ? "fused" : "plain") == 0) return true;
    const jg_format format = {kind->key.formats[JG_A].type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
    const jg_key plain = {.formats = {format, format, format}, .math = kind->key.math};
    return strcmp(word, jg_families[own->values[TRAIT_FAMILY]]->name) == 0 ||
           strcmp(word, jg_key_spell(&plain).text[JG_COLUMN_TYPE]) == 0;
}

/* The filter's knobs cannot be judged yet, and become `forced`, with the family. */
static bool passes(const char *filter, const problem_kind *kind, const traits *own, jg_settings *forced) {
    char words[256], settings[sizeof words + JG_NAME_BYTES], *rest = NULL;
    snprintf(words, sizeof words, "%s", filter);
    char *end = stpcpy(settings, jg_families[own->values[TRAIT_FAMILY]]->name);
    for (const char *word = strtok_r(words, ",", &rest); word; word = strtok_r(NULL, ",", &rest))
        if (strchr(word, '='))
            end += sprintf(end, ",%s", word);
        else if (!meets_word(kind, own, word))
            return false;
    jg_error error;
    return jg_settings_parse(settings, forced, &error) == JITGEMM_OK &&
           jg_propose_check_forced(forced, &error) == JITGEMM_OK;
}

/* ---- One kernel ---- */

typedef struct search {
    const pair_tally *tally;
    sweep_kernel *kernel;
    jg_settings forced;
    traits best_traits;
    knob_places places;
    double best_novelty;
    jg_key key, best_key; /* that which is being proposed for, and that of the best candidate */
} search;

static problem_kind random_kind(generator *random) {
    if (!one_in(random, 3)) return random_fused_kind((feature)random_between(random, 0, FEATURES - 1), random);
    return random_plain_kind(random);
}

static bool choose_kind(search *self, const char *filter) {
    generator *random = &self->kernel->random;
    double most = -1;
    for (int draw = 0, passed = 0; passed < KIND_DRAWS && draw < FILTER_DRAWS; ++draw) {
        const int family = (int)random_between(random, 0, jg_family_count - 1);
        if (device.facts.sm < jg_families[family]->min_sm || device.facts.sm > jg_families[family]->max_sm) continue;
        const problem_kind kind = random_kind(random);
        const traits own = traits_of_kind(&kind, family);
        jg_settings forced;
        if (!passes(filter, &kind, &own, &forced)) continue;
        ++passed;
        const double novelty = pairs_novelty(self->tally, &own, 0);
        if (novelty <= most) continue;
        most = novelty;
        self->kernel->kind = kind;
        self->best_traits = own;
        self->forced = forced;
        self->places = knob_places_of(jg_families[family]);
    }
    return most >= 0;
}

/* Chance decides among candidates with the same traits. */
static void consider(void *closure, const jg_candidate *candidate) {
    search *self = closure;
    traits own = self->best_traits;
    traits_set_knobs(&own, &self->places, candidate);
    const double novelty =
        pairs_novelty(self->tally, &own, TRAIT_KNOBS) + 1e-3 * random_fraction(&self->kernel->random);
    if (novelty <= self->best_novelty) return;
    self->best_novelty = novelty;
    self->best_traits = own;
    self->best_key = self->key;
    self->kernel->candidate = *candidate;
}

/* Sizes of every magnitude, since a family proposes by size. This problem is not run. */
static jg_key random_key(const problem_kind *kind, const char *family, generator *random) {
    if (strcmp(family, "tiny") == 0) {
        const product_plan plan = random_tiny_plan(kind, 1 << random_between(random, 0, 2), 4000, random);
        return key_in_kind(kind, &plan);
    }
    int64_t sizes[3];
    for (int index = 0; index < 3; ++index) {
        const int64_t scale = (index < 2 && device.simulated ? 16 : 64) << random_between(random, 0, index < 2 ? 6 : 9);
        sizes[index] = random_between(random, index == 2 ? scale : 1, 2 * scale);
    }
    if (strcmp(family, "skinny") == 0) sizes[0] = 1 + sizes[0] % 16, sizes[2] = jg_round_up(sizes[2], 32);
    const product_plan plan = random_plan(kind, (matrix_shape){1, sizes[0], sizes[1]}, sizes[2], random);
    return key_in_kind(kind, &plan);
}

static void consider_if_allowed(search *self, const jg_candidate *candidate) {
    for (const jg_setting *knob = self->forced.knobs; knob < self->forced.knobs + self->forced.count; ++knob)
        if (knob_value(candidate, knob->name, -1) != knob->value) return;
    if (!jg_candidate_reject_reason(candidate, &self->key, &device.facts)) consider(self, candidate);
}

/* A database may hold any legal knobs, proposed or not. With two stages, each is overwritten as soon as it is
 * released. */
static void consider_variations(search *self) {
    generator *random = &self->kernel->random;
    self->key = self->best_key;
    for (int count = one_in(random, 2) ? MUTATIONS : 0; count > 0; --count) {
        jg_candidate changed = self->kernel->candidate;
        mutate(&changed, &self->key, random);
        self->best_novelty -= 1e-3;
        consider_if_allowed(self, &changed);
    }
    static const jg_setting unproposed[] = {
        {"stages", 2}, {"persistent", 0}, {"persistent", 1}, {"unfused", 1}, {"k_in_order", 1}};
    for (int index = 0; index < JG_COUNT(unproposed); ++index) {
        jg_candidate changed = self->kernel->candidate;
        const int place = jg_candidate_find_knob(changed.family, unproposed[index].name);
        if (place < 0) continue;
        changed.knobs[place] = unproposed[index].value;
        consider_if_allowed(self, &changed);
    }
}

static bool choose_candidate(search *self) {
    self->best_novelty = -1;
    for (int draw = 0; draw < SIZE_DRAWS; ++draw) {
        jg_error error;
        self->key = random_key(&self->kernel->kind, self->forced.family, &self->kernel->random);
        (void)jg_propose_all(&(jg_wanted){&self->key, &device.facts, .forced = &self->forced}, consider, self, &error);
    }
    if (self->best_novelty < 0) return false;
    consider_variations(self);
    return true;
}

/* ---- The series ---- */

bool series_next(kernel_series *self, sweep_kernel *kernel) {
    *kernel = (sweep_kernel){.number = self->next_number++, .random = {self->seed}};
    kernel->random.state = random_bits(&kernel->random) ^ (uint64_t)kernel->number;
    if (kernel->number % ROUND_KERNELS == 0) memset(&self->tally, 0, sizeof self->tally);

    search state = {.tally = &self->tally, .kernel = kernel};
    for (int attempt = 0; attempt < ATTEMPTS && choose_kind(&state, self->filter); ++attempt) {
        /* A kind that the family declines counts too, or it would be chosen again and again. */
        const bool is_served = choose_candidate(&state);
        pairs_add(&self->tally, &state.best_traits);
        if (is_served) return true;
    }
    return false;
}

kernel_series *series_start(uint64_t seed, const char *filter, int first_number) {
    kernel_series *self = must_allocate(sizeof *self);
    self->seed = seed;
    self->filter = filter;
    self->next_number = first_number - first_number % ROUND_KERNELS;
    for (sweep_kernel skipped; self->next_number < first_number && series_next(self, &skipped);) continue;
    self->next_number = first_number;
    return self;
}
