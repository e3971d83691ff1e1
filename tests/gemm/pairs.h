/* The traits of a kernel, and a tally of which pairs of them have met. Most faults need no more than two traits, so a
 * sweep that prefers new pairs finds them with few kernels. */
#pragma once

#include "problems.h"

/* The first FEATURES are the features of support/kinds.h: each is 0 where it is off, and else tells its form. */
enum {
    TRAIT_INPUT = FEATURES,
    TRAIT_D_BYTES,
    TRAIT_ORDER, /* of A, and then of B and D */
    TRAIT_ALIGNED = TRAIT_ORDER + JG_MATRICES,
    TRAIT_REPRODUCIBLE = TRAIT_ALIGNED + JG_MATRICES,
    TRAIT_MATRICES_READ,
    TRAIT_IN_PLACE,
    TRAIT_STORES,
    TRAIT_AMAX,
    TRAIT_FAMILY,
    TRAIT_KNOBS, /* and one more for each row of the table in pairs.c */
    TRAITS = TRAIT_KNOBS + 14,
    TRAIT_VALUES = 16,
    NO_TRAIT = -1,
};

typedef struct traits {
    int values[TRAITS];
} traits;

/* Those of the knobs are NO_TRAIT. */
traits traits_of_kind(const problem_kind *kind, int family);

/* Where a family has the knob behind each trait, or -1. */
typedef struct knob_places {
    int of[TRAITS - TRAIT_KNOBS];
} knob_places;
knob_places knob_places_of(const jg_family *family);
void traits_set_knobs(traits *self, const knob_places *places, const jg_candidate *candidate);

typedef struct pair_tally {
    uint8_t meetings[TRAITS][TRAIT_VALUES][TRAITS][TRAIT_VALUES]; /* the later trait comes first */
} pair_tally;

/* Greater the more of the pairs are new or rare. Only pairs with a trait from `first_trait` on count. */
double pairs_novelty(const pair_tally *tally, const traits *kernel, int first_trait);
void pairs_add(pair_tally *tally, const traits *kernel);

/* How many pairs have met. */
int pairs_count(const pair_tally *tally);
