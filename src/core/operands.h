/* The operands that a key has, described alike so that code can walk them. */
#pragma once

#include "core/key.h"

typedef struct jg_operand_facts {
    jitgemm_type type;
    jg_operand_kind kind;
    bool is_read, is_written;
    bool is_optional; /* a problem may have no address for it */
    jg_extent extent; /* of one batch entry, without padding; a vector is one line */
    int64_t matrices; /* its batch entries */
} jg_operand_facts;

/* A bit for each operand. */
typedef uint32_t jg_operand_set;

#define JG_FUSED_OPERANDS (~0U << JG_MATRICES) /* all but A, B and D */

/* Every call walks A, B and D. In an unrolled loop, with its functions inlined, what is known of each folds away. */
#define JG_UNROLL_MATRICES _Pragma("GCC unroll 3")
#define JG_ALWAYS_INLINE inline __attribute__((always_inline))

jg_operand_set jg_key_operands(const jg_key *key);

/* Those that have a place in a kernel's arrays of JG_EPILOGUE_OPERANDS. */
static inline jg_operand_set jg_key_epilogue_operands(const jg_key *key) {
    return jg_key_operands(key) & ((1U << JG_EPILOGUE_OPERANDS) - 1) << JG_D;
}

/* The part of jg_key_operand that is not inline. */
jg_operand_facts jg_key_fused_operand(const jg_key *key, jg_operand operand);

/* Describes an operand that the key has. Every call asks about A, B and D many times, so that part is inline. */
static JG_ALWAYS_INLINE jg_operand_facts jg_key_operand(const jg_key *key, jg_operand operand) {
    if (operand >= JG_MATRICES) return jg_key_fused_operand(key, operand);
    return (jg_operand_facts){.type = key->formats[operand].type,
                              .kind = operand == JG_D ? JG_MATRIX : JG_INPUT,
                              .is_read = operand != JG_D,
                              .is_written = operand == JG_D,
                              .extent = jg_key_extent(key, operand),
                              .matrices = jg_key_matrices(key, operand)};
}

static inline jitgemm_type jg_key_operand_type(const jg_key *key, jg_operand operand) {
    return jg_key_operand(key, operand).type;
}

static inline bool jg_operand_set_has(jg_operand_set operands, jg_operand operand) {
    return operands >> operand & 1;
}

/* The first from `operand` on, or JG_OPERANDS. */
static inline jg_operand jg_operand_set_next(jg_operand_set operands, int operand) {
    return (jg_operand)__builtin_ctz((operands | 1U << JG_OPERANDS) >> operand << operand);
}

#define JG_FOR_OPERANDS(operand, set)                                                                                  \
    for (jg_operand_set operand##_set = (set), (operand) = jg_operand_set_next(operand##_set, 0);                      \
         (operand) < JG_OPERANDS; (operand) = jg_operand_set_next(operand##_set, (int)(operand) + 1))

static inline jg_operand jg_scales_of(jg_operand input) {
    return input == JG_A ? JG_A_SCALES : JG_B_SCALES;
}

static inline jg_operand jg_block_scales_of(const jg_key *key, jg_operand input) {
    return jg_key_is_packed(key, input) ? JG_WEIGHT_SCALES : jg_scales_of(input);
}

/* The operands that lie within packed weights. */
static inline jg_operand_set jg_key_inner_operands(const jg_key *key) {
    return jg_key_has_packed_weights(key) ? 1U << JG_WEIGHT_SCALES | 1U << jg_scales_of(jg_key_packed_input(key)) : 0;
}

/* The matrices of D's sizes that a call reads, and those that it writes, D among them. */
jg_operand_set jg_key_read_matrices(const jg_key *key);
jg_operand_set jg_key_written_matrices(const jg_key *key);

/* The bytes of the operand's elements, in all its batch entries. */
double jg_key_operand_bytes(const jg_key *key, jg_operand operand);

static inline double jg_key_input_bytes(const jg_key *key) {
    return jg_key_operand_bytes(key, JG_A) + jg_key_operand_bytes(key, JG_B);
}

/* The oldest architecture that has all the key's number formats, as in jg_device.sm. */
int jg_key_oldest_sm(const jg_key *key);
