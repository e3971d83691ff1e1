#include "core/weights.h"

#define BIT(value) (1U << (value))
#define GROUPS (BIT(JITGEMM_SCALE_1X32) | BIT(JITGEMM_SCALE_1X64) | BIT(JITGEMM_SCALE_1X128))

#define INT4 (BIT(JITGEMM_I4) | BIT(JITGEMM_U4))
#define FLOATS (BIT(JITGEMM_F32) | BIT(JITGEMM_F16) | BIT(JITGEMM_BF16))

static const jg_weight_format formats[] = {
    {JG_INTEGER_WEIGHTS, JITGEMM_PACKED_V1, 16, INT4 | BIT(JITGEMM_I8) | BIT(JITGEMM_U8),
     BIT(JITGEMM_SCALE_CHANNEL) | GROUPS, 0},
    {JG_INTEGER_WEIGHTS, JITGEMM_PACKED_V2, 8, INT4, BIT(JITGEMM_SCALE_CHANNEL) | GROUPS, FLOATS},
    {JG_MXFP4_WEIGHTS, JITGEMM_PACKED_V2, 16 | 8, BIT(JITGEMM_E2M1), BIT(JITGEMM_SCALE_1X32), BIT(JITGEMM_E8M0)},
    {JG_NVFP4_WEIGHTS, JITGEMM_PACKED_V2, 16 | 8, BIT(JITGEMM_E2M1), BIT(JITGEMM_SCALE_1X16), BIT(JITGEMM_E4M3)},
    {JG_E4M3_WEIGHTS, JITGEMM_PACKED_V2, 16, BIT(JITGEMM_E4M3),
     BIT(JITGEMM_SCALE_TENSOR) | BIT(JITGEMM_SCALE_CHANNEL) | GROUPS | BIT(JITGEMM_SCALE_128X128),
     FLOATS | BIT(JITGEMM_E8M0)},
};

/* The first that has the key's types, and one of these scalings. */
static const jg_weight_format *find(const jg_key *key, jg_operand input, unsigned scalings) {
    const int activation_bits = jg_type_bits(key->formats[jg_other_input(input)].type);
    for (const jg_weight_format *format = formats; format < formats + JG_COUNT(formats); ++format)
        if (format->types & BIT(key->formats[input].type) && format->activation_bits & activation_bits &&
            format->scalings & scalings)
            return format;
    return NULL;
}

const jg_weight_format *jg_weight_format_of(const jg_key *key, jg_operand input) {
    return find(key, input, BIT(key->fusions[input].scaling));
}

unsigned jg_weight_scalings(const jg_key *key, jg_operand input) {
    unsigned scalings = 0;
    for (const jg_weight_format *format; (format = find(key, input, ~scalings));) scalings |= format->scalings;
    return scalings;
}

jitgemm_order jg_weight_order(const jg_key *key, jg_operand input) {
    return find(key, input, ~0U)->order;
}

jitgemm_scaling jg_weights_word_scaling(const jg_key *key, jg_operand input) {
    const jitgemm_scaling own = key->fusions[input].scaling;
    const jitgemm_type type = key->formats[input].type;
    if (jg_type_is_integer(type)) return own;
    if (type == JITGEMM_E2M1) return own == JITGEMM_SCALE_1X16 ? JITGEMM_SCALE_1X64 : JITGEMM_SCALE_1X128; /* 4 bytes */
    return own == JITGEMM_SCALE_128X128 ? JITGEMM_SCALE_1X128 : jg_scaling_depth(own) ? own : JITGEMM_NO_SCALES;
}

static int shift_of(jitgemm_scaling scaling) {
    return jg_scaling_depth(scaling) ? __builtin_ctz((unsigned)jg_scaling_depth(scaling)) : JG_WHOLE_SHIFT;
}

jg_weight_code jg_weight_code_of(const jg_key *key, jg_operand input) {
    /* From the lowest bit up. Each type has the places from which parts/float_weights.cuh takes pairs soonest. */
    static const unsigned char f16_places[4][4] = {{9, 10, 11, 15}, {1, 2, 3, 7}, {12, 13, 14, 8}, {4, 5, 6, 0}},
                               bf16_places[4][4] = {{0, 1, 2, 9}, {4, 5, 6, 13}, {10, 11, 12, 19}, {14, 7, 8, 15}};
    const jitgemm_type type = key->formats[input].type, target = jg_weights_pair_type(key, input);
    jg_weight_code code = {
        .kind = jg_weight_format_of(key, input)->kind,
        .bits = jg_type_bits(type),
        .is_narrow = jg_key_has_narrow_weights(key, input),
        .gain_exponent = key->formats[jg_other_input(input)].type == JITGEMM_I8 ? JG_I8_GAIN_EXPONENT : 0,
        .block_shift = shift_of(key->fusions[input].scaling),
        .word_shift = shift_of(jg_weights_word_scaling(key, input)),
    };
    if (code.kind == JG_INTEGER_WEIGHTS) return code;
    code.unit_exponent = jg_type_bias(type) - jg_type_bias(target);
    code.scale_shift = JG_WEIGHT_SCALE_SHIFT(code.kind, jg_types[target].fraction_bits);
    code.scale_base = JG_WEIGHT_SCALE_BASE(code.kind, jg_types[target].fraction_bits);
    memcpy(code.places, target == JITGEMM_F16 ? f16_places : bf16_places, sizeof code.places);
    return code;
}

jg_weights_layout jg_weights_layout_of(const jg_key *key, jg_operand input) {
    enum { ENTRY_ALIGN_BYTES = 128 };
    const jg_extent extent = jg_key_extent(key, input);
    const jitgemm_scaling words = jg_weights_word_scaling(key, input);
    jg_weights_layout layout = {
        .words = jg_scaling_depth(words) ? jg_divide_up(key->k, jg_scaling_depth(words)) : words != JITGEMM_NO_SCALES,
        .line_bytes = jg_type_span_bytes(key->formats[input].type, extent.inner),
    };
    layout.words_offset = extent.outer * layout.line_bytes;
    layout.channel_scales_offset = layout.words_offset + layout.words * extent.outer * JG_SCALE_BYTES;
    layout.used_bytes =
        layout.channel_scales_offset + jg_key_has_factored_weights(key, input) * extent.outer * JG_SCALE_BYTES;
    layout.entry_bytes = jg_round_up(layout.used_bytes, ENTRY_ALIGN_BYTES);
    return layout;
}
