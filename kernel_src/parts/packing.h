/* Packs weights, in the part of C that is also CUDA C, so that the host and the GPU give the same bytes. It uses only
 * integers, so no rounding mode of the host's matters.
 *
 * The includer defines INLINE and UNROLLED, and read_byte, write_word and write_run for addresses that are integers. It
 * also says how many SHARERS pack a channel's scales together, and defines sharer() and greatest_of_sharers(). */
#pragma once

#include <arguments/weights.h>

/* ---- Scales as numbers ---- */

enum { F32_FRACTION_BITS = 23, F32_BIAS = 127, F32_ONE = 1 << 23, F32_INFINITY = 0x7f800000, F32_NAN = 0x7fc00000 };

/* The significand is 0, or has its leading one where an f32 implies it. */
typedef struct scale_value {
    unsigned is_negative, is_special, significand;
    int exponent;
} scale_value;

INLINE long long source_index(const jg_pack_source *source, long long batch, long long row, long long channel) {
    return batch * source->batch_stride + row * source->row_stride +
           (channel >> source->channel_shift) * source->column_stride;
}

INLINE unsigned read_element(const jg_pack_source *source, long long index, int bits) {
    const unsigned long long address = source->address + (unsigned long long)(index * bits >> 3);
    unsigned element = read_byte(address);
    for (int byte = 1; byte < bits / 8; ++byte) element |= read_byte(address + byte) << 8 * byte;
    return bits == 4 ? element >> 4 * (index & 1) & 0xf : element;
}

INLINE scale_value read_scale(const jg_pack_source *source, long long batch, long long row, long long channel) {
    const jg_float_format *format = &source->format;
    const unsigned bits = read_element(source, source_index(source, batch, row, channel), format->bits);
    const unsigned sign = (unsigned)format->has_sign << (format->bits - 1), magnitude = bits & ~sign;
    const unsigned field = magnitude >> format->fraction_bits, is_normal = field != 0 || !sign;
    scale_value value = {(bits & sign) != 0, magnitude >= format->first_special, 0, 0};
    if (value.is_special || (magnitude == 0 && !is_normal)) return value;
    value.significand = (magnitude - ((field - is_normal) << format->fraction_bits))
                        << (F32_FRACTION_BITS - format->fraction_bits);
    value.exponent = (int)(field + !is_normal) - format->bias;
    for (; value.significand >> F32_FRACTION_BITS == 0; --value.exponent) value.significand <<= 1;
    return value;
}

/* The bits of its magnitude, with `bias` added to the exponent. It rounds to nearest even, and does not saturate. */
INLINE unsigned round_scale(scale_value value, int bias, int fraction_bits) {
    const int field = value.exponent + bias;
    const int dropped_bits = F32_FRACTION_BITS - fraction_bits + (field < 1 ? 1 - field : 0);
    if (value.significand == 0 || dropped_bits > F32_FRACTION_BITS + 1) return 0;
    const unsigned nudge = ((1U << dropped_bits) - 1 + (value.significand >> dropped_bits & 1)) / 2;
    return ((field < 1 ? 0 : (unsigned)field - 1) << fraction_bits) + ((value.significand + nudge) >> dropped_bits);
}

/* The divisor is positive. The last bit is set if the quotient is inexact, so that it then rounds rightly to 16 bits.
 */
INLINE scale_value divide_scale(scale_value value, scale_value divisor) {
    value.exponent -= divisor.exponent;
    if (divisor.significand == F32_ONE) return value;
    const int is_less = value.significand < divisor.significand;
    const unsigned long long dividend = (unsigned long long)value.significand << (F32_FRACTION_BITS + is_less);
    value.significand = (unsigned)(dividend / divisor.significand) | (dividend % divisor.significand != 0);
    value.exponent -= is_less;
    return value;
}

/* ---- A channel's scales ---- */

INLINE unsigned long long entry_address(const jg_pack_arguments *job, long long batch) {
    return job->packed + (unsigned long long)(batch * job->entry_bytes);
}

INLINE void write_scale_word(const jg_pack_arguments *job, long long batch, long long channel, long long word,
                             unsigned value) {
    write_word(entry_address(job, batch) + job->words_offset + 4 * (word * job->channels + channel), value);
}

INLINE void write_channel_scale(const jg_pack_arguments *job, long long batch, long long channel, unsigned bits) {
    write_word(entry_address(job, batch) + job->channel_scales_offset + 4 * channel, bits);
}

INLINE unsigned stored_zero_point(const jg_pack_arguments *job, long long batch, long long group, long long channel) {
    const jg_pack_source *points = &job->zero_points;
    if (!points->address) return job->sign_bit;
    return read_element(points, source_index(points, batch, group, channel), job->code.bits) ^ job->sign_bit;
}

/* In the upper half of a word. Both 16-bit types hold every zero point exactly. */
INLINE unsigned zero_point_bits(const jg_pack_arguments *job, long long batch, long long group, long long channel) {
    scale_value point = {0, 0, stored_zero_point(job, batch, group, channel) << (F32_FRACTION_BITS - 7), 7};
    for (; point.significand && point.significand >> F32_FRACTION_BITS == 0; --point.exponent) point.significand <<= 1;
    return round_scale(point, job->pairs.bias, job->pairs.fraction_bits) << 16;
}

/* In version 1 a scale keeps its bits. */
INLINE void copy_scales(const jg_pack_arguments *job, long long batch, long long channel) {
    for (long long group = sharer(); group < job->groups; group += SHARERS)
        write_scale_word(job, batch, channel, group,
                         read_element(&job->scales, source_index(&job->scales, batch, group, channel), 16) |
                             zero_point_bits(job, batch, group, channel));
}

/* What moves from a channel's blocks to its own scale. For integers it is the greatest magnitude among them. Otherwise
 * it is a power of two, which leaves the greatest stored scale at the top of its range. */
INLINE scale_value channel_factor(const jg_pack_arguments *job, long long batch, long long channel) {
    enum { NVFP4_EXPONENT = 7, MXFP4_TOP = 1, E4M3_TOP = 6, LEAST_EXPONENT = -150 };
    const int kind = job->code.kind;
    scale_value factor = {0, 0, F32_ONE, 0};
    if (kind == JG_NVFP4_WEIGHTS && !job->code.is_narrow) {
        factor.exponent = NVFP4_EXPONENT;
        return factor;
    }
    unsigned top = 0; /* the exponent from LEAST_EXPONENT on, above the fraction */
    for (long long group = sharer(); group < (job->words ? job->groups : 0); group += SHARERS) {
        const scale_value scale = read_scale(&job->scales, batch, group, channel);
        const unsigned own = (unsigned)(scale.exponent - LEAST_EXPONENT) * F32_ONE + scale.significand % F32_ONE;
        if (scale.significand && own > top) top = own;
    }
    top = greatest_of_sharers(top);
    if (!top) return factor;
    if (kind == JG_INTEGER_WEIGHTS) factor.significand += top % F32_ONE;
    factor.exponent = (int)(top / F32_ONE) + LEAST_EXPONENT -
                      (kind == JG_MXFP4_WEIGHTS  ? MXFP4_TOP
                       : kind == JG_E4M3_WEIGHTS ? E4M3_TOP
                                                 : 0);
    return factor;
}

/* Returns whether all are finite. A byte has no sign: the runs take that. */
INLINE int pack_block_scales(const jg_pack_arguments *job, long long batch, long long channel, scale_value factor) {
    const jg_weight_code *code = &job->code;
    const int bias = job->pairs.bias - code->unit_exponent;
    const int word_scales = 1 << (code->word_shift - code->block_shift);
    unsigned is_special = 0;
    for (long long word = sharer(); word < job->words; word += SHARERS) {
        unsigned value = 0;
        for (int own = 0; own < word_scales && word * word_scales + own < job->groups; ++own) {
            const scale_value scale =
                divide_scale(read_scale(&job->scales, batch, word * word_scales + own, channel), factor);
            const unsigned stored = round_scale(scale, bias, job->pairs.fraction_bits - code->scale_shift);
            value |= word_scales > 1 ? (stored & 0xff) << 8 * own : stored | scale.is_negative << 15;
            is_special |= scale.is_special;
        }
        if (code->kind == JG_INTEGER_WEIGHTS) value |= zero_point_bits(job, batch, word, channel);
        write_scale_word(job, batch, channel, word, value);
    }
    return !greatest_of_sharers(is_special);
}

/* Only one of the factor and the source's own scale is not a power of two. */
INLINE void factor_scales(const jg_pack_arguments *job, long long batch, long long channel) {
    const scale_value factor = channel_factor(job, batch, channel);
    const int are_finite = pack_block_scales(job, batch, channel, factor);
    if (sharer() > 0) return;
    scale_value own = {0, 0, factor.significand, 0};
    if (job->tensor_scales.address) own = read_scale(&job->tensor_scales, batch, 0, channel >= job->n);
    if (job->code.kind == JG_E4M3_WEIGHTS && job->code.word_shift == JG_WHOLE_SHIFT)
        own = read_scale(&job->scales, batch, 0, channel);
    const unsigned magnitude =
        round_scale(own, F32_BIAS + factor.exponent - job->code.gain_exponent, F32_FRACTION_BITS);
    write_channel_scale(job, batch, channel,
                        own.is_special || !are_finite
                            ? (unsigned)F32_NAN
                            : own.is_negative << 31 | (magnitude < F32_INFINITY ? magnitude : (unsigned)F32_INFINITY));
}

/* The first channel also pads its batch entry. */
INLINE void pack_scales(const jg_pack_arguments *job, long long batch, long long channel) {
    if (job->code.kind == JG_INTEGER_WEIGHTS && !job->code.is_narrow)
        copy_scales(job, batch, channel);
    else
        factor_scales(job, batch, channel);
    for (long long byte = job->used_bytes; byte < job->entry_bytes && channel == 0 && sharer() == 0; byte += 4)
        write_word(entry_address(job, batch) + byte, 0);
}

/* ---- Runs ---- */

/* Reads `count` weights along K, from element `first` on, and fills up with `padding`. Where the arguments from `bits`
 * on are constants, every place in the unrolled loop is one too. */
INLINE void gather_run(const jg_pack_arguments *job, long long first, unsigned padding, unsigned words[JG_RUN_WORDS],
                       int bits, int is_narrow, long long stride, int count) {
    const unsigned long long start = job->weights.address + (unsigned long long)(first * bits >> 3);
    const int first_shift = bits == 4 && stride != 1 ? 4 * (int)(first & 1) : 0; /* other strides end on a byte */
    const int run_k = JG_RUN_BITS / bits;
    UNROLLED
    for (int k = 0; k < run_k; ++k) {
        const int shift = bits == 4 && stride == 1 ? 4 * (k & 1) : first_shift;
        const unsigned weight =
            k < count ? (read_byte(start + (k * stride * bits >> 3)) >> shift & ((1U << bits) - 1)) ^ job->sign_bit
                      : padding;
        const int word = is_narrow ? k % 16 / 4 : k % 8 / 2, pair = is_narrow ? k / 16 * 2 + k / 2 % 2 : k / 8;
        words[word] |= weight << (k % 2 * 16 + pair * bits);
    }
}

/* A block with a negative scale has its signs flipped, and one with a scale of zero is cleared. */
INLINE void apply_nvfp4_signs(const jg_pack_arguments *job, long long batch, long long channel, long long run,
                              unsigned words[JG_RUN_WORDS]) {
    for (int half = 0; half < 2 && 2 * run + half < job->groups; ++half) {
        const scale_value scale = read_scale(&job->scales, batch, 2 * run + half, channel);
        const unsigned block = 0x00ff00ffU << 8 * half, flipped = scale.is_negative ? block & 0x88888888U : 0;
        UNROLLED
        for (int word = 0; word < JG_RUN_WORDS; ++word)
            words[word] = scale.significand ? words[word] ^ flipped : words[word] & ~block;
    }
}

INLINE unsigned scatter_e2m1(const jg_weight_code *code, unsigned word) {
    unsigned scattered = 0;
    UNROLLED
    for (int bit = 0; bit < 16; ++bit) {
        const unsigned both = word >> bit & 0x10001, place = code->places[bit / 4][bit % 4];
        scattered |= both << place | both >> (-place & 31);
    }
    return scattered;
}

INLINE int holds_e4m3_nan(unsigned word) {
    return (((word & 0x7f7f7f7f) + 0x01010101) & 0x80808080) != 0;
}

INLINE void gather_run_of_width(const jg_pack_arguments *job, long long batch, long long channel, long long run,
                                unsigned words[JG_RUN_WORDS], int bits, int is_narrow) {
    const int run_k = JG_RUN_BITS / bits;
    const long long first = source_index(&job->weights, batch, run * run_k, channel), left = job->k - run * run_k;
    if (left < run_k)
        gather_run(job, first, stored_zero_point(job, batch, job->groups - 1, channel), words, bits, is_narrow,
                   job->weights.row_stride, left < 0 ? 0 : (int)left);
    else if (job->weights.row_stride == 1)
        gather_run(job, first, 0, words, bits, is_narrow, 1, run_k);
    else
        gather_run(job, first, 0, words, bits, is_narrow, job->weights.row_stride, run_k);
}

INLINE void pack_run(const jg_pack_arguments *job, long long batch, long long channel, long long run) {
    const jg_weight_code *code = &job->code;
    unsigned words[JG_RUN_WORDS] = {0};
    if (code->is_narrow)
        gather_run_of_width(job, batch, channel, run, words, 4, 1);
    else if (code->bits == 4)
        gather_run_of_width(job, batch, channel, run, words, 4, 0);
    else
        gather_run_of_width(job, batch, channel, run, words, 8, 0);
    if (code->kind == JG_NVFP4_WEIGHTS) apply_nvfp4_signs(job, batch, channel, run, words);
    UNROLLED
    for (int word = 0; word < JG_RUN_WORDS; ++word) {
        if (code->kind == JG_MXFP4_WEIGHTS || code->kind == JG_NVFP4_WEIGHTS)
            words[word] = scatter_e2m1(code, words[word]);
        if (code->kind == JG_E4M3_WEIGHTS && holds_e4m3_nan(words[word]))
            write_channel_scale(job, batch, channel, F32_NAN);
    }
    write_run(entry_address(job, batch) + channel * job->line_bytes + run * (JG_RUN_BITS / 8), words);
}
