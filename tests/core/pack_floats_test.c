/* JITGEMM_PACKED_V2, against a decoder that follows docs/weights.md and shares nothing with the library. */
#include "support/numbers.h"
#include "support/weights.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

typedef struct decoder {
    const unsigned char *bytes;
    jitgemm_type a_type, b_type; /* the first is f16 for an 8-bit A */
    int64_t channels, padded_k, line_bytes, block_k, word_k, words, used_bytes, entry_bytes;
    bool is_narrow;
} decoder;

static decoder decoder_of(const product_plan *plan, const unsigned char *bytes) {
    decoder self = {bytes, plan->a.type, plan->b.type, plan->n << plan->is_gated,
                    .padded_k = (plan->k + 127) / 128 * 128};
    self.is_narrow = number_bits(plan->a.type) == 8;
    if (self.is_narrow) self.a_type = JITGEMM_F16;
    self.line_bytes = number_bytes(self.b_type, self.padded_k);
    self.block_k = scale_block_of(plan->b_scales.scaling).depth;
    self.word_k = self.b_type == JITGEMM_E2M1 ? 4 * self.block_k : self.block_k;
    self.words = self.block_k == INT64_MAX ? self.is_narrow : (plan->k + self.word_k - 1) / self.word_k;
    self.used_bytes = self.channels * (self.line_bytes + 4 * self.words + 4);
    self.entry_bytes = (self.used_bytes + 127) / 128 * 128;
    return self;
}

static uint32_t word_at(const decoder *self, int64_t entry, int64_t byte) {
    uint32_t word;
    memcpy(&word, self->bytes + entry * self->entry_bytes + byte, sizeof word);
    return word;
}

static double scale_word(const decoder *self, int64_t entry, int64_t row, int64_t channel) {
    return word_at(self, entry, self->channels * (self->line_bytes + 4 * row) + 4 * channel);
}

static double stored_weight(const decoder *self, int64_t entry, int64_t depth, int64_t channel) {
    static const int signs_first[][4][4] = {
        [JITGEMM_F16] = {{15, 11, 10, 9}, {7, 3, 2, 1}, {8, 14, 13, 12}, {0, 6, 5, 4}},
        [JITGEMM_BF16] = {{9, 2, 1, 0}, {13, 6, 5, 4}, {19, 12, 11, 10}, {15, 8, 7, 14}},
    };
    const int64_t run_k = 128 / number_bits(self->b_type), own = depth % run_k, second = depth % 2;
    const int64_t pair = self->is_narrow ? own / 16 * 2 + own / 2 % 2 : own / 8;
    const int64_t place = self->is_narrow ? own % 16 / 4 : own % 8 / 2;
    const uint32_t word = word_at(self, entry, channel * self->line_bytes + depth / run_k * 16 + place * 4);
    if (number_is_integer(self->b_type)) {
        const int64_t row = jg_min(depth / self->word_k, self->words - 1);
        const uint32_t zero_point = (uint32_t)scale_word(self, entry, row, channel) >> 16;
        return (word >> (4 * pair + 16 * second) & 0xf) - number_decode(JITGEMM_F16, zero_point);
    }
    if (self->b_type == JITGEMM_E4M3) return number_decode(JITGEMM_E4M3, word >> (8 * pair + 16 * second) & 0xff);
    uint64_t bits = 0;
    for (int bit = 0; bit < 4; ++bit)
        bits = bits << 1 | (word >> (signs_first[self->a_type][pair][bit] + 16 * second) % 32 & 1);
    return number_decode(JITGEMM_E2M1, bits);
}

static double block_scale(const decoder *self, int64_t entry, int64_t depth, int64_t channel) {
    if (self->words == 0) return 1;
    const bool is_f16 = self->a_type == JITGEMM_F16;
    const uint32_t word = (uint32_t)scale_word(self, entry, depth / self->word_k, channel);
    if (number_is_integer(self->b_type)) return number_decode(JITGEMM_F16, word & 0xffff);
    if (self->b_type == JITGEMM_E4M3) return ldexp(number_decode(self->a_type, word), is_f16 ? -8 : -120);
    const int byte = (int)(word >> depth / self->block_k % 4 * 8 & 0xff);
    if (byte == 0) return 0;
    return self->block_k == 32 ? ldexp(1, byte - (is_f16 ? 29 : 253)) : ldexp(1 + byte % 8 / 8.0, byte / 8 - 29);
}

static double channel_scale(const decoder *self, int64_t entry, int64_t channel) {
    return number_decode(JITGEMM_F32, (uint64_t)scale_word(self, entry, self->words, channel));
}

/* The scales of e4m3's blocks keep the digits of A's type. */
static void round_block_scales(quantised_weights *weights) {
    if (weights->problem.b.type != JITGEMM_E4M3 || weights->problem.b_scales.scaling <= JITGEMM_SCALE_CHANNEL) return;
    matrix *scales = &weights->scales;
    for (double *scale = scales->values; scale < scales->values + matrix_table_size(scales); ++scale)
        *scale = ldexp(number_round(weights->problem.a.type, ldexp(*scale, -ilogb(*scale))), ilogb(*scale));
}

static bool element_is_right(const decoder *self, const quantised_weights *weights, int64_t entry, int64_t depth,
                             int64_t channel) {
    const double weight = stored_weight(self, entry, depth, channel);
    if (depth >= weights->problem.k) return weight == 0;
    const double scaled = weight * block_scale(self, entry, depth, channel),
                 factor = channel_scale(self, entry, channel);
    if (!self->is_narrow) return scaled * factor == weights_at(weights, entry, depth, channel);
    const jitgemm_type type = weights->problem.a.type;
    double expected_factor;
    const double expected = weights_narrow_at(weights, entry, depth, channel, &expected_factor);
    return number_round(type, number_round(JITGEMM_F16, scaled) * (type == JITGEMM_I8 ? 8 : 1)) == expected &&
           (factor == expected_factor || expected == 0);
}

static bool entry_is_right(const decoder *self, const quantised_weights *weights, int64_t entry) {
    bool is_right = true;
    for (int64_t channel = 0; channel < self->channels; ++channel)
        for (int64_t depth = 0; depth < self->padded_k; ++depth)
            is_right &= element_is_right(self, weights, entry, depth, channel);
    for (int64_t byte = self->used_bytes; byte < self->entry_bytes; byte += 4) is_right &= !word_at(self, entry, byte);
    return is_right;
}

Test(pack_floats, every_value_is_kept_as_documented_at_any_exponent) {
    generator random = {1};
    for (int round = 0; round < 300; ++round) {
        const product_plan plan = weights_random_layer(true, &random);
        quantised_weights weights = weights_create(&plan, &random);
        const int most = weights.scales.layout.type == JITGEMM_F16 ? 4 : (int)random_between(&random, -100, 100);
        weights_use_every_value(&weights, most - 23, most, &random);
        int64_t bytes = 0;
        unsigned char *packed = weights_pack(&weights, &bytes);
        const decoder format = decoder_of(&plan, packed);
        cr_assert_eq(bytes, plan.batch * format.entry_bytes, "round %d", round);
        round_block_scales(&weights);
        for (int64_t entry = 0; entry < plan.batch; ++entry)
            if (!entry_is_right(&format, &weights, entry)) {
                product_plan_print(&plan);
                cr_assert_fail("round %d", round);
            }
        free(packed);
        weights_destroy(&weights);
    }
}

Test(pack_floats, a_nan_reaches_the_scales_of_its_own_channels_and_no_other) {
    generator random = {2};
    for (int round = 0; round < 200; ++round) {
        const product_plan plan = weights_random_layer(true, &random);
        quantised_weights weights = weights_create(&plan, &random);
        matrix *source = &weights.sources[random_between(&random, SOURCE_WEIGHTS, SOURCE_EXTRAS)];
        if (!source->values || number_bits(source->layout.type) == 4) source = &weights.scales;
        source->values[random_between(&random, 0, matrix_table_size(source) - 1)] = NAN;
        int64_t bytes = 0;
        unsigned char *packed = weights_pack(&weights, &bytes);
        const decoder format = decoder_of(&plan, packed);
        for (int64_t line = 0; line < plan.batch * format.channels; ++line) {
            const int64_t entry = line / format.channels, channel = line % format.channels;
            double sum = 0;
            for (int64_t depth = 0; depth < plan.k; ++depth) sum += weights_at(&weights, entry, depth, channel);
            cr_assert_eq(!isnan(channel_scale(&format, entry, channel)), !isnan(sum), "round %d", round);
        }
        free(packed);
        weights_destroy(&weights);
    }
}
