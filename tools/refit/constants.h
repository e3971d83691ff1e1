/* The cost model's constants, as variables. Setting one changes jg_candidate_estimate_us in this program alone;
 * expose.cmake tells how. */
#pragma once

#include "core/error.h"

#include <stddef.h>

/* A field of a struct `fitted`: one double, or an array of them. Any other type fails to compile. */
typedef struct jg_fitted_field {
    const char *path, *name;
    double *values;
    int count;
} jg_fitted_field;

#define JG_FIRST_DOUBLE(field) _Generic((field), double : &(field), double * : (field))
#define JG_FITTED_FIELD(path, name)                                                                                    \
    { path, #name, JG_FIRST_DOUBLE(fitted.name), sizeof fitted.name / sizeof(double) }

/* Each struct's fields, in the order of its initialiser and then a row of zeros. NULL ends the list. */
extern const jg_fitted_field *const jg_fitted_structs[];

enum { JG_MAX_CONSTANTS = 512 };

typedef struct jg_constant {
    const jg_fitted_field *field;
    double *value;  /* among the field's */
    double initial; /* the value when it was listed */
} jg_constant;

/* In the order of jg_fitted_structs. */
typedef struct jg_constants {
    int count;
    jg_constant items[JG_MAX_CONSTANTS];
} jg_constants;

jitgemm_status jg_constants_list(jg_constants *constants, jg_error *error);

/* As in "src/families/cost.c scalar_shares[1]". */
typedef struct jg_constant_text {
    char text[128];
} jg_constant_text;
jg_constant_text jg_constant_describe(const jg_constant *constant);
