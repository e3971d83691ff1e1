#include "core/types.h"

#include <strings.h>

const jg_type_facts jg_types[] = {
    [JITGEMM_F16] = {"f16", 16, JITGEMM_F32},  [JITGEMM_BF16] = {"bf16", 16, JITGEMM_F32},
    [JITGEMM_F32] = {"f32", 32, JITGEMM_F32},  [JITGEMM_F64] = {"f64", 64, JITGEMM_F64},
    [JITGEMM_E4M3] = {"e4m3", 8, JITGEMM_F32}, [JITGEMM_E5M2] = {"e5m2", 8, JITGEMM_F32},
    [JITGEMM_I8] = {"i8", 8, JITGEMM_I32},     [JITGEMM_U8] = {"u8", 8, JITGEMM_I32},
    [JITGEMM_I4] = {"i4", 4, JITGEMM_I32},     [JITGEMM_U4] = {"u4", 4, JITGEMM_I32},
    [JITGEMM_B1] = {"b1", 1, JITGEMM_I32},     [JITGEMM_I32] = {"i32", 32, JITGEMM_I32},
    [JG_TF32_PAIR] = {NULL, 64, JITGEMM_F32},
};

bool jg_type_is_valid(jitgemm_type type) {
    return (int)type > 0 && (int)type < (int)JG_TF32_PAIR;
}

const char *jg_type_name(jitgemm_type type) {
    return jg_type_is_valid(type) ? jg_types[type].name : NULL;
}

jitgemm_type jg_type_named(const char *name) {
    for (jitgemm_type type = JITGEMM_F16; jg_type_is_valid(type); ++type)
        if (strcasecmp(name, jg_types[type].name) == 0) return type;
    return 0;
}
