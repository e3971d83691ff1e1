/* A problem's key: all that the choice of a kernel may depend on. */
#pragma once

#include "core/program.h"

#include <arguments/emulation.h>

#include <string.h>

#define JG_MATH_IN_F64 ((jitgemm_math)JG_IN_F64)
#define JG_MATH_F16_PAIRS ((jitgemm_math)JG_F16_PAIRS)
#define JG_MATH_RESIDUES ((jitgemm_math)JG_RESIDUES)

enum { JG_FULL_ALIGN_BYTES = 16 };

typedef struct jg_format {
    jitgemm_type type;
    jitgemm_order order;
    int32_t align_bytes; /* the power of two, up to JG_FULL_ALIGN_BYTES, that divides the address and both strides; see
                            jg_storage_align_bytes */
} jg_format;

/* What is fused with A or B. Callers can gate only B and group only A, but a family may see the two swapped. */
typedef struct jg_fusion {
    jitgemm_scaling scaling;
    int32_t is_gated;   /* it has twice D's channels: a gate's, and then as many that the gate multiplies */
    int32_t is_grouped; /* it and D are one matrix each, whose lines are divided among the other input's batch */
} jg_fusion;

/* Has no padding, so keys are hashed and compared as bytes. Flags are 0 or 1.
 *
 * The epilogue is either `program`, or else what the fields from `bias_type` to `activation` and a C make. core/graph.h
 * gives both one form. */
typedef struct jg_key {
    int64_t m, n, k, batch;

    /* Packed weights count as K-major. D's alignment class is also that of a C of its type, and of a program's
     * matrices. */
    jg_format formats[JG_MATRICES];
    jitgemm_math math;
    jitgemm_type bias_type; /* both 0 without a bias */
    jitgemm_axis bias_axis;
    jitgemm_type c_type; /* 0 where it is D's */
    jitgemm_activation activation;
    jg_fusion fusions[2];
    int32_t device_factors; /* alpha or beta is in device memory */
    int32_t reproducible;   /* every legal candidate must give the same bits */

    /* C is read, and is aligned as D is. A kernel that is legal without this flag takes any beta and any C, slowly. */
    int32_t has_addend;
    int32_t is_gathered; /* the grouped input's lines are picked by their indices */

    /* A bit for each of A, B and D whose batch entries are found through an array of pointers. C goes with D. Callers
     * give all or none, but a family may see copies of some. */
    int32_t indirect;

    /* A word in workspace counts the batch entries to compute. Only families see it, in an emulated product. */
    int32_t is_guarded;
    jg_program program;
} jg_key;

/* A scale takes so many bytes: an f32, or a word of the scales of packed weights. */
enum { JG_SCALE_BYTES = 4 };

/* The leading bytes of a key that can differ from zero. Comparing only these keeps a hit cheap. */
static inline size_t jg_key_used_bytes(const jg_key *key) {
    return key->program.node_count ? sizeof *key : offsetof(jg_key, program.operands);
}

/* Orders two jg_key by their bytes, so literals of 0 and -0 differ. It suits qsort and tsearch. */
static inline int jg_key_compare(const void *left, const void *right) {
    return memcmp(left, right, jg_key_used_bytes(left));
}

static inline bool jg_key_is_empty(const jg_key *key) {
    return key->m == 0 || key->n == 0 || key->batch == 0;
}

static inline jg_operand jg_other_input(jg_operand input) {
    return input == JG_A ? JG_B : JG_A;
}

static inline bool jg_key_is_gated(const jg_key *key) {
    return key->fusions[JG_A].is_gated || key->fusions[JG_B].is_gated;
}

static inline bool jg_key_is_grouped(const jg_key *key) {
    return key->fusions[JG_A].is_grouped || key->fusions[JG_B].is_grouped;
}

static inline bool jg_key_gathers(const jg_key *key, jg_operand operand) {
    return key->is_gathered && operand <= JG_B && key->fusions[operand].is_grouped;
}

enum { JG_ALL_INDIRECT = (1 << JG_MATRICES) - 1 };

static inline bool jg_key_is_indirect(const jg_key *key, jg_operand operand) {
    return key->indirect >> (operand == JG_C ? JG_D : operand) & 1;
}

static inline bool jg_key_is_complex(const jg_key *key) {
    return jg_type_is_complex(key->formats[JG_A].type);
}

static inline bool jg_order_is_packed(jitgemm_order order) {
    return order == JITGEMM_PACKED_V1 || order == JITGEMM_PACKED_V2;
}

/* For each type of activations, a bit for each type of weights that is packed for it. */
extern const uint32_t jg_weight_types[JG_TF32_PAIR + 1];

/* Whether the operand is weights in a format of core/weights.h. Every call asks many times, mostly with equal types. */
static inline bool jg_key_is_packed(const jg_key *key, jg_operand operand) {
    return operand <= JG_B && key->formats[JG_A].type != key->formats[JG_B].type &&
           jg_weight_types[key->formats[jg_other_input(operand)].type] >> key->formats[operand].type % 32 & 1;
}

/* Whether they are packed weights that become 8-bit numbers. */
static inline bool jg_key_has_narrow_weights(const jg_key *key, jg_operand input) {
    return jg_key_is_packed(key, input) && jg_type_bits(key->formats[jg_other_input(input)].type) == 8;
}

/* Whether they are packed weights with an f32 for each channel, as in JITGEMM_PACKED_V2. */
static inline bool jg_key_has_factored_weights(const jg_key *key, jg_operand input) {
    return jg_key_is_packed(key, input) &&
           (!jg_type_is_integer(key->formats[input].type) || jg_key_has_narrow_weights(key, input));
}

/* For a key with packed weights. */
static inline jg_operand jg_key_packed_input(const jg_key *key) {
    return jg_key_is_packed(key, JG_A) ? JG_A : JG_B;
}

static inline bool jg_key_has_packed_weights(const jg_key *key) {
    return jg_key_is_packed(key, JG_A) || jg_key_is_packed(key, JG_B);
}

static inline jitgemm_type jg_key_c_type(const jg_key *key) {
    return key->c_type ? key->c_type : key->formats[JG_D].type;
}

static inline jitgemm_type jg_key_accumulator_type(const jg_key *key) {
    return jg_type_of_accumulators(key->formats[jg_key_is_packed(key, JG_A) ? JG_B : JG_A].type);
}

/* The rows of A, or the columns of B. */
static inline int64_t jg_key_channels(const jg_key *key, jg_operand input) {
    return (input == JG_A ? key->m : key->n) << key->fusions[input].is_gated;
}

/* The operand's batch entries. */
static inline int64_t jg_key_matrices(const jg_key *key, jg_operand operand) {
    return (operand == JG_D ? jg_key_is_grouped(key) : key->fusions[operand].is_grouped) ? 1 : key->batch;
}

/* How much of K shares a scale; 0 for all of it. */
static inline int jg_scaling_depth(jitgemm_scaling scaling) {
    return scaling < JITGEMM_SCALE_1X32    ? 0
           : scaling == JITGEMM_SCALE_1X16 ? 16
           : scaling == JITGEMM_SCALE_1X32 ? 32
           : scaling == JITGEMM_SCALE_1X64 ? 64
                                           : 128;
}

/* How many channels share a scale, unless the whole tensor does. */
static inline int jg_scaling_width(jitgemm_scaling scaling) {
    return scaling == JITGEMM_SCALE_128X128 ? 128 : 1;
}

/* How many scales one batch entry of a scaled input has. */
typedef struct jg_scale_counts {
    int64_t across_channels, along_k;
} jg_scale_counts;
jg_scale_counts jg_key_scale_counts(const jg_key *key, jg_operand input);

/* Whether the main loop applies scales of the input, and whether the epilogue does. Both do for factored weights
 * in blocks. */
static inline bool jg_key_has_block_scales(const jg_key *key, jg_operand input) {
    return jg_scaling_depth(key->fusions[input].scaling) ||
           (jg_key_is_packed(key, input) && jg_type_is_integer(key->formats[input].type));
}
static inline bool jg_key_has_epilogue_scales(const jg_key *key, jg_operand input) {
    return key->fusions[input].scaling &&
           (!jg_key_has_block_scales(key, input) || jg_key_has_factored_weights(key, input));
}

/* One operand as memory holds it: for each batch entry, `outer` lines of `inner` consecutive elements. */
typedef struct jg_extent {
    int64_t inner, outer;
} jg_extent;

enum { JG_PACKED_K_STEP = 128 }; /* the lines of packed weights are padded to it */

static inline jg_extent jg_key_extent(const jg_key *key, jg_operand operand) {
    const int64_t k = jg_key_is_packed(key, operand) ? jg_round_up(key->k, JG_PACKED_K_STEP) : key->k;
    const int64_t rows = operand == JG_D ? key->m : operand == JG_B ? k : jg_key_channels(key, JG_A);
    const int64_t columns = operand == JG_D ? key->n : operand == JG_A ? k : jg_key_channels(key, JG_B);
    return key->formats[operand].order == JITGEMM_ROW_MAJOR ? (jg_extent){.inner = columns, .outer = rows}
                                                            : (jg_extent){.inner = rows, .outer = columns};
}

/* Whether the consecutive elements of A or B run along K. */
static inline bool jg_key_is_k_major(const jg_key *key, jg_operand operand) {
    return key->formats[operand].order == (operand == JG_A ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR);
}

static inline jitgemm_order jg_other_order(jitgemm_order order) {
    return order == JITGEMM_ROW_MAJOR ? JITGEMM_COL_MAJOR : JITGEMM_ROW_MAJOR;
}

/* The math mode of a native product. Over a short K, splitting is less accurate than the plain f32 that it stands for;
 * f64 is split only by emulation; and sums that are scaled block by block cannot stay in the tensor cores. */
enum { JG_SHORTEST_SPLIT_K = 256 };
static inline jitgemm_math jg_key_math(const jg_key *key) {
    const bool is_plain = key->math == JITGEMM_MATH_SPLIT
                              ? key->k < JG_SHORTEST_SPLIT_K || key->formats[JG_A].type == JITGEMM_F64
                              : key->math == JITGEMM_MATH_FAST && jg_scaling_depth(key->fusions[JG_A].scaling);
    return is_plain ? JITGEMM_MATH_DEFAULT : key->math;
}

/* Whether the product does without tensor cores. */
static inline bool jg_key_multiplies_scalars(const jg_key *key) {
    return jg_type_of_parts(key->formats[JG_A].type) == JITGEMM_F32 && jg_key_math(key) == JITGEMM_MATH_DEFAULT;
}

/* The same product written as D' = B' A'. */
void jg_key_transpose(jg_key *key);
jg_key jg_key_transposed(const jg_key *key);

/* Of a problem and its transposed twin, the canonical one is that whose D is row-major. Where callers cannot give the
 * twin, it is the one that they can. */
bool jg_key_is_canonical(const jg_key *key);
jg_key jg_key_canonical(const jg_key *key);

/* The real operations of one multiply-add, and of all. */
static inline double jg_key_operations_per_product(const jg_key *key) {
    return jg_key_is_complex(key) ? 8 : 2;
}
double jg_key_operations(const jg_key *key);
