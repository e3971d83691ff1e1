#include "core/key.h"

#include <assert.h>

static_assert(sizeof(jg_key) == 4 * sizeof(int64_t) + 26 * sizeof(int32_t) + sizeof(jg_program),
              "keys are compared as bytes");

#define OF_4_BITS (1U << JITGEMM_I4 | 1U << JITGEMM_U4 | 1U << JITGEMM_E2M1)
#define OF_8_BITS (1U << JITGEMM_I8 | 1U << JITGEMM_U8 | 1U << JITGEMM_E4M3)
const uint32_t jg_weight_types[JG_TF32_PAIR + 1] = {
    [JITGEMM_F16] = OF_4_BITS | OF_8_BITS,
    [JITGEMM_BF16] = OF_4_BITS | OF_8_BITS,
    [JITGEMM_E4M3] = OF_4_BITS,
    [JITGEMM_I8] = OF_4_BITS,
};

jg_scale_counts jg_key_scale_counts(const jg_key *key, jg_operand input) {
    const jitgemm_scaling scaling = key->fusions[input].scaling;
    const int64_t channels = jg_key_channels(key, input), depth = jg_scaling_depth(scaling);
    return (jg_scale_counts){
        .across_channels = scaling == JITGEMM_SCALE_TENSOR ? 1 : jg_divide_up(channels, jg_scaling_width(scaling)),
        .along_k = depth ? jg_divide_up(key->k, depth) : 1,
    };
}

static jg_format transposed_format(jg_format format) {
    format.order = jg_other_order(format.order);
    return format;
}

static int transposed_axis(int axis) {
    return axis == JG_PER_ROW ? JG_PER_COLUMN : axis == JG_PER_COLUMN ? JG_PER_ROW : axis;
}

void jg_key_transpose(jg_key *key) {
    const int64_t m = key->m;
    const jg_format a_format = key->formats[JG_A];
    const jg_fusion a_fusion = key->fusions[JG_A];
    key->m = key->n;
    key->n = m;
    key->formats[JG_A] = transposed_format(key->formats[JG_B]);
    key->formats[JG_B] = transposed_format(a_format);
    key->formats[JG_D] = transposed_format(key->formats[JG_D]);
    key->fusions[JG_A] = key->fusions[JG_B];
    key->fusions[JG_B] = a_fusion;
    key->bias_axis = transposed_axis(key->bias_axis);
    if (jg_key_is_indirect(key, JG_A) != jg_key_is_indirect(key, JG_B)) key->indirect ^= 1 << JG_A | 1 << JG_B;
    for (int index = 0; index < key->program.operand_count; ++index)
        key->program.operands[index].extent = transposed_axis(key->program.operands[index].extent);
}

jg_key jg_key_transposed(const jg_key *key) {
    jg_key twin = *key;
    jg_key_transpose(&twin);
    return twin;
}

bool jg_key_is_canonical(const jg_key *key) {
    if (key->fusions[JG_A].is_grouped || key->fusions[JG_B].is_gated || jg_key_is_packed(key, JG_B)) return true;
    if (key->fusions[JG_B].is_grouped || key->fusions[JG_A].is_gated || jg_key_is_packed(key, JG_A)) return false;
    return key->formats[JG_D].order == JITGEMM_ROW_MAJOR;
}

jg_key jg_key_canonical(const jg_key *key) {
    return jg_key_is_canonical(key) ? *key : jg_key_transposed(key);
}

double jg_key_operations(const jg_key *key) {
    return jg_key_operations_per_product(key) * (double)jg_key_channels(key, JG_A) *
           (double)jg_key_channels(key, JG_B) * (double)key->k * (double)jg_key_matrices(key, JG_D);
}
