/* How a key is spelled in the columns of the database and of shape lists. */
#pragma once

#include "core/problem.h"

/* The fields that are not plain numbers. */
typedef struct jg_key_columns {
    char layout[4];        /* the orders of A, B and D, as in "rcr" */
    char type[16];         /* of the inputs: as in "bf16", "u8xi8" where they differ, "tf32", "e4m3fast" or "b1xor" */
    const char *out;       /* D's type */
    const char *bias;      /* "none", "row" or "column" */
    const char *bias_type; /* NULL without a bias */
} jg_key_columns;

jg_key_columns jg_key_spell(const jg_key *key);

/* The name of f32 inputs under a math mode that is theirs alone; else NULL. */
const char *jg_math_type_name(jitgemm_math math);

/* What follows the types' names under the other modes: "fast", "xor" or nothing. */
const char *jg_math_suffix(jitgemm_math math);

/* "none" for 0, else "row" or "column". */
const char *jg_bias_axis_name(jitgemm_axis axis);
