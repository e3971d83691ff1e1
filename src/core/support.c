#include "core/support.h"

#include <stdio.h>
#include <string.h>

#define BIT(value) (1U << (value))
#define FLOATS (BIT(JITGEMM_F16) | BIT(JITGEMM_BF16) | BIT(JITGEMM_F32))

/* A and B may each have any type of one row. */
static const struct combination {
    unsigned inputs, outputs, other_maths;
} supported[] = {
    {BIT(JITGEMM_F16), FLOATS, 0},
    {BIT(JITGEMM_BF16), FLOATS, 0},
    {BIT(JITGEMM_F32), BIT(JITGEMM_F32), BIT(JITGEMM_MATH_TF32) | BIT(JITGEMM_MATH_SPLIT)},
    {BIT(JITGEMM_F64), BIT(JITGEMM_F64), 0},
    {BIT(JITGEMM_E4M3) | BIT(JITGEMM_E5M2), FLOATS, BIT(JITGEMM_MATH_FAST)},
    {BIT(JITGEMM_I8) | BIT(JITGEMM_U8), FLOATS | BIT(JITGEMM_I8) | BIT(JITGEMM_I32), 0},
    {BIT(JITGEMM_I4) | BIT(JITGEMM_U4), BIT(JITGEMM_I32), 0},
    {BIT(JITGEMM_B1), BIT(JITGEMM_I32), BIT(JITGEMM_MATH_XOR)},
};

static const char *const math_names[] = {"JITGEMM_MATH_DEFAULT", "JITGEMM_MATH_TF32", "JITGEMM_MATH_SPLIT",
                                         "JITGEMM_MATH_FAST", "JITGEMM_MATH_XOR"};

typedef struct list {
    char text[256];
} list;

static void append(list *names, const char *separator, const char *name) {
    const size_t length = strlen(names->text);
    snprintf(names->text + length, sizeof names->text - length, "%s%s", length ? separator : "", name);
}

static list list_types(unsigned types) {
    list names = {""};
    for (jitgemm_type type = JITGEMM_F16; jg_type_is_valid(type); ++type)
        if (types & BIT(type)) append(&names, "/", jg_type_name(type));
    return names;
}

static jitgemm_status refuse_types(const jg_key *key, jg_error *error) {
    list rows = {""};
    for (const struct combination *row = supported; row < supported + JG_COUNT(supported); ++row) {
        append(&rows, "; ", list_types(row->inputs).text);
        append(&rows, " to ", list_types(row->outputs).text);
    }
    return JG_FAIL(error, JITGEMM_UNSUPPORTED, "a.type is %s, b.type is %s and d.type is %s: supported are %s",
                   jg_type_name(key->formats[JG_A].type), jg_type_name(key->formats[JG_B].type),
                   jg_type_name(key->formats[JG_D].type), rows.text);
}

static jitgemm_status refuse_math(const jg_key *key, const struct combination *row, jg_error *error) {
    list maths = {""};
    for (int math = 0; math < JG_COUNT(math_names); ++math)
        if (math == JITGEMM_MATH_DEFAULT || row->other_maths & BIT(math)) append(&maths, ", ", math_names[math]);
    return JG_FAIL(error, JITGEMM_UNSUPPORTED, "math is %s: %s inputs support %s", math_names[key->math],
                   list_types(row->inputs).text, maths.text);
}

jitgemm_status jg_validate_support(const jg_key *key, jg_error *error) {
    const jitgemm_type d = key->formats[JG_D].type, factors = jg_type_of_factors(d);
    const unsigned inputs = BIT(key->formats[JG_A].type) | BIT(key->formats[JG_B].type);
    const struct combination *row = supported, *const end = supported + JG_COUNT(supported);
    while (row < end && inputs & ~row->inputs) ++row;
    if (row == end || !(row->outputs & BIT(d))) return refuse_types(key, error);
    if (key->math != JITGEMM_MATH_DEFAULT && !(row->other_maths & BIT(key->math))) return refuse_math(key, row, error);
    if (key->bias_type && key->bias_type != d && key->bias_type != factors)
        return JG_FAIL(error, JITGEMM_UNSUPPORTED, "bias.type is %s: with d.type %s, supported are %s",
                       jg_type_name(key->bias_type), jg_type_name(d), list_types(BIT(d) | BIT(factors)).text);
    return JITGEMM_OK;
}
