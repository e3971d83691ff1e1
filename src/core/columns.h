/* How a key is spelled in the columns of the database and of shape lists. */
#pragma once

#include "core/problem.h"

/* The fields that are not plain numbers. */
typedef struct jg_key_columns {
    char layout[4];        /* the orders of A, B and D, as in "rcr" */
    char type[16];         /* of the inputs: as in "bf16", "u8xi8" where they differ, "tf32" or "f32split" */
    const char *out;       /* D's type */
    const char *bias;      /* "none", "row" or "column" */
    const char *bias_type; /* NULL without a bias */
} jg_key_columns;

jg_key_columns jg_key_spell(const jg_key *key);

/* The name of f32 inputs under a math mode; NULL for the default mode. */
const char *jg_math_type_name(jitgemm_math math);

/* "none" for 0, else "row" or "column". */
const char *jg_bias_axis_name(jitgemm_axis axis);
