/* The number types, math modes, fusions and knobs that the library supports, found by asking it. */
#pragma once

#include "core/family.h"
#include "support/programs.h"

/* What a GEMM multiplies, and how. B's type may be another of the same class. Complex types are not among them, since
 * support/matrix.h has only real values. */
typedef struct input_kind {
    jitgemm_type type; /* A's */
    jitgemm_math math;
} input_kind;

int input_kind_count(void);
input_kind input_kind_at(int index);
int input_kind_index(input_kind input);

/* Sets a key's math, and the types of its operands and of a bias if it has an axis for one, to any supported mix. */
void draw_types(input_kind input, generator *random, jg_key *key);

/* What can be fused with a product. */
typedef enum feature {
    FEATURE_PACKED,
    FEATURE_BLOCKS, /* scales of blocks */
    FEATURE_SCALES, /* of a tensor or of channels */
    FEATURE_FP8_OUT,
    FEATURE_GATED,
    FEATURE_GROUPED,
    FEATURE_GATHERED,
    FEATURE_C,
    FEATURE_BIAS,
    FEATURE_ACTIVATION,
    FEATURE_FACTORS, /* in device memory */
    FEATURE_POINTERS,
    FEATURE_PROGRAM,
    FEATURES
} feature;

const char *feature_name(feature which);

/* Adds the feature to a supported key, in any form that keeps it so; this may change its orders, and the types of B and
 * D. False if there is no such form. */
bool add_feature(feature which, generator *random, jg_key *key);

/* A random program for a supported key, from which it takes what a program replaces. False if the key can have none. */
bool draw_program(generator *random, bool may_use_fp8, jg_key *key, program_text *program);

/* Any within its range. */
int random_knob_value(const jg_knob *knob, generator *random);
