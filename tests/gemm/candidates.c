#include "candidates.h"

#include "core/validate.h"
#include "plan/propose.h"
#include "support/kinds.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

jg_key key_of(const product_plan *plan) {
    jitgemm_problem given = product_plan_problem(plan);
    bound_program *program = product_plan_bind_program(plan, &given);
    jg_problem problem;
    jg_error error;
    const jitgemm_status status = jg_validate_problem(&given, &problem, &error);
    if (status != JITGEMM_OK) {
        fprintf(stderr, "%s: ", error.message);
        product_plan_print(plan);
    }
    MUST(status);
    free(program);
    return jg_key_canonical(&problem.key);
}

jg_settings_text force_text(const jg_candidate *candidate) {
    const jg_settings settings = jg_candidate_settings(candidate);
    return jg_settings_describe(&settings);
}

typedef struct picker {
    const jg_key *key;
    const jg_sum_order *order;
    generator *random; /* NULL to go by the cost model */
    uint64_t taste;    /* a seed, which stands for a wish for each knob and how much it weighs */
    jg_candidate *picked;
    double least_cost;
} picker;

/* A few modes have most of the proposals, so an even draw would seldom meet the others. Instead the knobs with few
 * values each have a wish, and chance only decides among the proposals that come closest. */
static double distance_from_wishes(const picker *self, const jg_candidate *candidate) {
    generator taste = {self->taste};
    double distance = 1e-6 * (double)random_between(self->random, 0, 999999);
    for (int index = 0; index < jg_candidate_knob_count(candidate->family); ++index) {
        const jg_knob *knob = jg_candidate_knob(candidate->family, index);
        const int64_t weight = random_between(&taste, 1, 100);
        if (knob->max - knob->min <= 3 && candidate->knobs[index] != random_knob_value(knob, &taste))
            distance += (double)weight;
    }
    return distance;
}

static void consider(void *closure, const jg_candidate *candidate) {
    picker *self = closure;
    const double cost = self->random ? distance_from_wishes(self, candidate)
                                     : jg_candidate_estimate_us(candidate, self->key, &device.facts);
    if (cost >= self->least_cost) return;
    self->least_cost = cost;
    *self->picked = *candidate;
}

static bool pick(picker self, const char *forced) {
    jg_settings settings;
    jg_error error;
    self.least_cost = INFINITY;
    MUST(jg_settings_parse(forced, &settings, &error));
    return jg_propose_all(&(jg_wanted){self.key, &device.facts, &settings, .order = self.order}, consider, &self,
                          &error) == JITGEMM_OK;
}

bool pick_likeliest(const jg_key *key, const char *forced, jg_candidate *candidate) {
    return pick((picker){.key = key, .picked = candidate}, forced);
}

bool pick_in_order(const jg_key *key, const char *forced, const jg_sum_order *order, generator *random,
                   jg_candidate *candidate) {
    return pick((picker){key, order, random, random_bits(random), .picked = candidate}, forced);
}

bool pick_at_random(const jg_key *key, const char *forced, generator *random, jg_candidate *candidate) {
    return pick_in_order(key, forced, NULL, random, candidate);
}

void mutate(jg_candidate *candidate, const jg_key *key, generator *random) {
    const int knob_count = jg_candidate_knob_count(candidate->family);
    for (int attempt = 0; attempt < 2 * knob_count; ++attempt) {
        jg_candidate changed = *candidate;
        for (int64_t changes = random_between(random, 1, 3); changes > 0; --changes) {
            const int index = (int)random_between(random, 0, knob_count - 1);
            changed.knobs[index] = random_knob_value(jg_candidate_knob(changed.family, index), random);
        }
        if (!jg_candidate_reject_reason(&changed, key, &device.facts)) *candidate = changed;
    }
}

int knob_value(const jg_candidate *candidate, const char *name, int otherwise) {
    const jg_settings settings = jg_candidate_settings(candidate);
    const jg_setting *setting = jg_settings_find(&settings, name);
    return setting ? setting->value : otherwise;
}
