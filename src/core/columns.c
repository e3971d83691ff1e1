#include "core/columns.h"

#include <stdio.h>

const char *jg_math_type_name(jitgemm_math math) {
    return math == JITGEMM_MATH_TF32 ? "tf32" : math == JITGEMM_MATH_SPLIT ? "f32split" : NULL;
}

const char *jg_math_suffix(jitgemm_math math) {
    return math == JITGEMM_MATH_FAST ? "fast" : math == JITGEMM_MATH_XOR ? "xor" : "";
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
    if (jg_math_type_name(key->math))
        snprintf(columns.type, sizeof columns.type, "%s", jg_math_type_name(key->math));
    else
        snprintf(columns.type, sizeof columns.type, "%s%s%s%s", jg_type_name(a), a == b ? "" : "x",
                 a == b ? "" : jg_type_name(b), jg_math_suffix(key->math));
    return columns;
}
