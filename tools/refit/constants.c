#include "refit/constants.h"

#include <stdio.h>

jitgemm_status jg_constants_list(jg_constants *constants, jg_error *error) {
    constants->count = 0;
    for (const jg_fitted_field *const *fields = jg_fitted_structs; *fields; ++fields)
        for (const jg_fitted_field *field = *fields; field->name; ++field)
            for (double *value = field->values; value < field->values + field->count; ++value) {
                if (constants->count == JG_MAX_CONSTANTS)
                    return JG_UNSUPPORTED(error, "the cost model has more than %d constants", JG_MAX_CONSTANTS);
                constants->items[constants->count++] = (jg_constant){field, value, *value};
            }
    return JITGEMM_OK;
}

jg_constant_text jg_constant_describe(const jg_constant *constant) {
    const jg_fitted_field *field = constant->field;
    jg_constant_text described;
    if (field->count == 1)
        snprintf(described.text, sizeof described.text, "%s %s", field->path, field->name);
    else
        snprintf(described.text, sizeof described.text, "%s %s[%td]", field->path, field->name,
                 constant->value - field->values);
    return described;
}
