#include "candidates.h"

#include "core/validate.h"
#include "plan/propose.h"

#include <stdio.h>

jg_key key_of(const product_plan *plan) {
    const jitgemm_problem given = product_plan_problem(plan);
    jg_problem problem;
    jg_error error;
    const jitgemm_status status = jg_validate_problem(&given, &problem, &error);
    if (status != JITGEMM_OK) {
        fprintf(stderr, "%s: ", error.message);
        product_plan_print(plan);
    }
    MUST(status);
    return jg_key_canonical(&problem.key);
}

jg_settings_text force_text(const jg_candidate *candidate) {
    const jg_settings settings = jg_candidate_settings(candidate);
    return jg_settings_describe(&settings);
}

typedef struct picker {
    const jg_key *key;
    generator *random; /* NULL to go by the cost model */
    jg_candidate *picked;
    int64_t seen;
    double best_us;
} picker;

static void consider(void *closure, const jg_candidate *candidate) {
    picker *self = closure;
    ++self->seen;
    if (self->random) {
        if (one_in(self->random, self->seen)) *self->picked = *candidate;
        return;
    }
    const double estimate_us = jg_candidate_estimate_us(candidate, self->key, &device.facts);
    if (self->seen > 1 && estimate_us >= self->best_us) return;
    self->best_us = estimate_us;
    *self->picked = *candidate;
}

static bool pick(picker self, const char *forced) {
    jg_settings settings;
    jg_error error;
    MUST(jg_settings_parse(forced, &settings, &error));
    return jg_propose_all(self.key, &device.facts, &settings, consider, &self, &error) == JITGEMM_OK;
}

bool pick_likeliest(const jg_key *key, const char *forced, jg_candidate *candidate) {
    return pick((picker){.key = key, .picked = candidate}, forced);
}

bool pick_at_random(const jg_key *key, const char *forced, generator *random, jg_candidate *candidate) {
    return pick((picker){.key = key, .random = random, .picked = candidate}, forced);
}

static int random_value(const jg_knob *knob, generator *random) {
    if (knob->step)
        return knob->min + knob->step * (int)random_between(random, 0, (knob->max - knob->min) / knob->step);
    int doublings = 0;
    while (knob->min << (doublings + 1) <= knob->max) ++doublings;
    return knob->min << random_between(random, 0, doublings);
}

void mutate(jg_candidate *candidate, const jg_key *key, generator *random) {
    const int knob_count = jg_candidate_knob_count(candidate->family);
    for (int attempt = 0; attempt < 2 * knob_count; ++attempt) {
        jg_candidate changed = *candidate;
        for (int64_t changes = random_between(random, 1, 3); changes > 0; --changes) {
            const int index = (int)random_between(random, 0, knob_count - 1);
            changed.knobs[index] = random_value(jg_candidate_knob(changed.family, index), random);
        }
        if (!jg_candidate_reject_reason(&changed, key, &device.facts)) *candidate = changed;
    }
}

int knob_value(const jg_candidate *candidate, const char *name, int otherwise) {
    const jg_settings settings = jg_candidate_settings(candidate);
    const jg_setting *setting = jg_settings_find(&settings, name);
    return setting ? setting->value : otherwise;
}
