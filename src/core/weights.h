/* The formats of packed weights, which docs/weights.md describes. Users store them, so a released one never changes.
 *
 * Each batch entry is a line of weights for every channel; then, for every stretch of K, a word of scales for every
 * channel; and then, in version 2, an f32 for every channel, which the epilogue applies. */
#pragma once

#include "core/key.h"

#include <arguments/weights.h>

typedef struct jg_weight_format {
    int kind;
    jitgemm_order order;
    int activation_bits;      /* the widths of A that it goes with: 16, 8, or their sum */
    unsigned types, scalings; /* a bit for each value */
    unsigned scale_types;     /* of the source; 0 for A's type */
} jg_weight_format;

/* NULL if no format has the type and scaling of the input, which is packed. */
const jg_weight_format *jg_weight_format_of(const jg_key *key, jg_operand input);

/* The scalings that the input's type allows, and the order that it is packed in. */
unsigned jg_weight_scalings(const jg_key *key, jg_operand input);
jitgemm_order jg_weight_order(const jg_key *key, jg_operand input);

/* The 16-bit type in which weights are scaled. Narrow ones pass through f16. */
static inline jitgemm_type jg_weights_pair_type(const jg_key *key, jg_operand input) {
    return jg_key_has_narrow_weights(key, input) ? JITGEMM_F16 : key->formats[jg_other_input(input)].type;
}

/* ---- These take an input that has a format. ---- */

/* Which weights share a word of scales: JITGEMM_SCALE_CHANNEL or blocks of one channel. NO_SCALES without words. */
jitgemm_scaling jg_weights_word_scaling(const jg_key *key, jg_operand input);

jg_weight_code jg_weight_code_of(const jg_key *key, jg_operand input);

typedef struct jg_weights_layout {
    int64_t words; /* of scales, for each channel */
    int64_t line_bytes, words_offset, channel_scales_offset, used_bytes;
    int64_t entry_bytes; /* from one batch entry to the next */
} jg_weights_layout;

jg_weights_layout jg_weights_layout_of(const jg_key *key, jg_operand input);
