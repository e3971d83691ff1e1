#include "core/columns.h"

#include <stdio.h>

const char *jg_math_type_name(jitgemm_math math) {
    static const char *const names[] = {[JITGEMM_MATH_TF32] = "tf32", [JITGEMM_MATH_SPLIT] = "f32split"};
    return names[math];
}

const char *jg_bias_axis_name(jitgemm_axis axis) {
    static const char *const names[] = {"none", [JITGEMM_PER_ROW] = "row", [JITGEMM_PER_COLUMN] = "column"};
    return names[axis];
}

jg_key_columns jg_key_spell(const jg_key *key) {
    jg_key_columns columns = {
        .out = jg_type_name(key->formats[JG_D].type),
        .bias = jg_bias_axis_name(key->bias_axis),
        .bias_type = jg_type_name(key->bias_type),
    };
    for (int operand = 0; operand < JG_OPERANDS; ++operand)
        columns.layout[operand] = key->formats[operand].order == JITGEMM_ROW_MAJOR ? 'r' : 'c';

    const jitgemm_type a = key->formats[JG_A].type;
    const jitgemm_type b = key->formats[JG_B].type;
    if (key->math != JITGEMM_MATH_DEFAULT)
        snprintf(columns.type, sizeof columns.type, "%s", jg_math_type_name(key->math));
    else if (a == b)
        snprintf(columns.type, sizeof columns.type, "%s", jg_type_name(a));
    else
        snprintf(columns.type, sizeof columns.type, "%sx%s", jg_type_name(a), jg_type_name(b));
    return columns;
}
