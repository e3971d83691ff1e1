/* The number types and math modes that the library supports, found by asking it. */
#pragma once

#include "core/problem.h"
#include "support/random.h"

/* What a GEMM multiplies, and how. B's type may be another of the same class. */
typedef struct input_kind {
    jitgemm_type type; /* A's */
    jitgemm_math math;
} input_kind;

int input_kind_count(void);
input_kind input_kind_at(int index);

/* Sets a key's math, and the types of its operands and of a bias if it has an axis for one, to any supported mix. */
void draw_types(input_kind input, generator *random, jg_key *key);
