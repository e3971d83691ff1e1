/* Facts about element types, from the table in arguments/formats.h. */
#pragma once

#include "core/base.h"
#include "jitgemm.h"

#include <arguments/formats.h>

#define JG_TF32_PAIR ((jitgemm_type)JG_FORMAT_TF32_PAIR)

/* Whether it is one of the public types. */
bool jg_type_is_valid(jitgemm_type type);

/* The lower-case name, or NULL if `type` is none. */
const char *jg_type_name(jitgemm_type type);

/* The type with that name in any letter case, or 0. */
jitgemm_type jg_type_named(const char *name);

/* The names of a set, which has a bit for each type, as in "f16/bf16". */
typedef struct jg_type_names {
    char text[96];
} jg_type_names;
jg_type_names jg_type_list(unsigned types);

typedef struct jg_type_facts {
    const char *name;
    int bits, fraction_bits, kind;
    jitgemm_type accumulators;
    int oldest_sm;
} jg_type_facts;
extern const jg_type_facts jg_types[];

/* These take valid types only. They are inline because every call asks dozens of times. */
static inline int jg_type_bits(jitgemm_type type) {
    return jg_types[type].bits;
}
static inline int jg_type_bytes(jitgemm_type type) {
    return (jg_types[type].bits + 7) >> 3;
}
static inline int64_t jg_type_span_bytes(jitgemm_type type, int64_t elements) {
    return (elements * jg_types[type].bits + 7) >> 3;
}
static inline bool jg_type_is_integer(jitgemm_type type) {
    return jg_types[type].accumulators == JITGEMM_I32;
}
/* Whether kernels compute with it as a floating type, which they never do with e2m1 or e8m0. */
static inline bool jg_type_is_float(jitgemm_type type) {
    return jg_types[type].kind >= JG_FLOAT;
}
static inline bool jg_type_is_complex(jitgemm_type type) {
    return jg_types[type].kind == JG_COMPLEX;
}
/* That of each part of a complex type; any other is its own. */
static inline jitgemm_type jg_type_of_parts(jitgemm_type type) {
    return type == JITGEMM_CF32 ? JITGEMM_F32 : type == JITGEMM_CF64 ? JITGEMM_F64 : type;
}
static inline bool jg_type_is_fp8(jitgemm_type type) {
    return jg_types[type].bits == 8 && jg_type_is_float(type);
}
/* Of a floating type's exponent. */
static inline int jg_type_bias(jitgemm_type type) {
    const int exponent_bits = jg_types[type].bits - jg_types[type].fraction_bits - (type != JITGEMM_E8M0);
    return (int)((1U << exponent_bits >> 1) - 1);
}
static inline jitgemm_type jg_type_of_accumulators(jitgemm_type input) {
    return jg_types[input].accumulators;
}

/* The type in which an epilogue computes, and so that of alpha and beta. Only residues are stored as u8. */
static inline jitgemm_type jg_type_of_factors(jitgemm_type output) {
    if (output == JITGEMM_U8) return JITGEMM_I32;
    return output == JITGEMM_I32 || output == JITGEMM_F64 || jg_type_is_complex(output) ? output : JITGEMM_F32;
}
