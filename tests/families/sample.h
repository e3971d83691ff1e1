/* Seeded keys, and samples of what is proposed for them. */
#pragma once

#include "families/families.h"
#include "plan/propose.h"
#include "support/kinds.h"

/* Any supported, canonical key with k > 0, whose sizes are at most 2 ^ size_bits. */
jg_key sample_key(generator *random, int size_bits);
jg_key sample_key_of(input_kind input, generator *random, int size_bits);

/* An aligned layer of bf16. */
jg_key sample_linear_key(int64_t m, int64_t n, int64_t k);

/* The named GPU of that architecture; for a later one, an L40S under its number. */
jg_device sample_device(int sm);

typedef struct candidate_sample {
    int64_t count;
    jg_candidate likeliest; /* by the cost model */
    jg_candidate any;
} candidate_sample;

/* The count is 0 if the family has nothing for this key. NULL stands for all families. */
candidate_sample sample_candidates(generator *random, const jg_family *family, const jg_key *key,
                                   const jg_device *device);

/* Gives one of the family's knobs a random value, if that is legal. */
bool sample_another_knob(generator *random, jg_candidate *candidate, const jg_key *key, const jg_device *device);
