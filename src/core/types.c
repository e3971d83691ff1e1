#include "core/types.h"

#include "core/words.h"

#include <assert.h>
#include <string.h>

#define FACTS(id, number, name, bits, fraction_bits, kind, accumulators, oldest_sm)                                    \
    [number] = {name, bits, fraction_bits, kind, JITGEMM_##accumulators, oldest_sm},
const jg_type_facts jg_types[] = {JG_FOR_FORMATS(FACTS)};

#define CHECK_NUMBER(id, number, ...) static_assert(JITGEMM_##id == (number), "kernels number types as jitgemm.h does");
JG_FOR_PUBLIC_FORMATS(CHECK_NUMBER)

bool jg_type_is_valid(jitgemm_type type) {
    return (unsigned)type < JG_COUNT(jg_types) && jg_types[type].name;
}

const char *jg_type_name(jitgemm_type type) {
    return jg_type_is_valid(type) ? jg_types[type].name : NULL;
}

jitgemm_type jg_type_named(const char *name) {
    for (jitgemm_type type = JITGEMM_F16; jg_type_is_valid(type); ++type)
        if (jg_is_word(name, jg_types[type].name)) return type;
    return 0;
}

jg_type_names jg_type_list(unsigned types) {
    jg_type_names names = {""};
    char *end = names.text;
    for (jitgemm_type type = JITGEMM_F16; jg_type_is_valid(type); ++type)
        if (types >> type & 1) end = stpcpy(stpcpy(end, end == names.text ? "" : "/"), jg_types[type].name);
    return names;
}
