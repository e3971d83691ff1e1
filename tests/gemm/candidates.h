/* Picks candidates to force. With every knob forced, a call compiles one kernel and runs no other. */
#pragma once

#include "plan/candidate.h"
#include "support/product.h"

/* The canonical key of a valid, supported plan. */
jg_key key_of(const product_plan *plan);

/* The text for jitgemm_options.force. */
jg_settings_text force_text(const jg_candidate *candidate);

/* Each is false if no proposal agrees with `forced`, which is written like jitgemm_options.force. */
bool pick_likeliest(const jg_key *key, const char *forced, jg_candidate *candidate);
bool pick_at_random(const jg_key *key, const char *forced, generator *random, jg_candidate *candidate);

/* Likewise at random, among those with that order of summation. */
bool pick_in_order(const jg_key *key, const char *forced, const jg_sum_order *order, generator *random,
                   jg_candidate *candidate);

/* Moves a few knobs to any values that are legal, whether or not the family would propose them. */
void mutate(jg_candidate *candidate, const jg_key *key, generator *random);

/* `otherwise` if the family has no such knob. */
int knob_value(const jg_candidate *candidate, const char *name, int otherwise);
