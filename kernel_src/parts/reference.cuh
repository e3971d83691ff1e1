// One element of the outputs in f64, as a range that holds a right kernel's. A first call waits for this to compile, so
// FUSED=0 leaves out what most problems do without.
#pragma once

#include <parts/reference_graph.cuh>

struct Element {
    i64 batch, row, column;
};

INLINE double load_value(const jg_probe_matrix &matrix, const Element &element) {
    return load_value(matrix, element.batch, element.row, element.column);
}

// In a grouped problem the row decides the batch entry, which A, C and D then ignore.
INLINE Element with_group(const jg_check_arguments &check, Element element) {
    const jg_probe_matrix &offsets = check.operands[JG_GROUP_OFFSETS];
    const i64 last_group = FUSED ? offsets.columns - 2 : 0;
#pragma unroll 1
    while (element.batch < last_group && load_value(offsets, 0, 0, element.batch + 1) <= element.row) ++element.batch;
    return element;
}

// ---- Sums ----

// 1 unless the input has block scales.
INLINE double load_scale(const jg_check_arguments &check, int input, i64 batch, i64 channel, i64 k) {
    const jg_probe_scaling &blocks = check.blocks[input];
    if (!FUSED || !blocks.is_present) return 1;
    return load_value(check.operands[JG_A_SCALES + input], batch, channel >> blocks.channel_shift,
                      k >> blocks.depth_shift);
}

INLINE double load_input(const jg_check_arguments &check, const jg_probe_matrix &input, i64 index) {
    constexpr int BITS_BEYOND_TF32 = 13;
    const u64 bits = load_bits(input, index);
    return value_of(input.format, check.rounds_to_tf32 ? round_off(bits, BITS_BEYOND_TF32) : bits);
}

// Each 16 bytes of packed weights are a matrix with 8 depths to a row, stored by columns. For narrow ones, bits 1 to 3
// of the depth are rotated first.
INLINE i64 place_of_weight(const jg_weight_code &code, i64 k) {
    if (code.is_narrow) k = (k & ~14) | (k >> 1 & 6) | (k << 2 & 8);
    const int rows = code.bits == 4 ? 4 : 2, within = k & (8 * rows - 1);
    return k - within + within % 8 * rows + within / 8;
}

// The bits of an e2m1 are scattered over its word, in which it has `place`.
INLINE double e2m1_at(const jg_weight_code &code, u32 word, int place) {
    const u32 own = place < 4 ? word : word >> 16 | word << 16;
    const unsigned char *bits = code.places[place % 4];
    const int exponent = (own >> bits[2] & 1) * 2 + (own >> bits[1] & 1), fraction = own >> bits[0] & 1;
    const double magnitude = exponent ? (2 + fraction) * (1 << exponent) / 4.0 : fraction / 2.0;
    return own >> bits[3] & 1 ? -magnitude : magnitude;
}

// Without its channel's scale, which the epilogue applies.
INLINE double load_weight(const jg_check_arguments &check, const Element &element, i64 k) {
    const jg_weight_code &code = check.weights;
    const jg_probe_matrix &b = check.operands[JG_B], &scales = check.operands[JG_WEIGHT_SCALES];
    const jg_probe_format &format = check.pairs, &input = check.operands[JG_A].format;
    const i64 index = index_of(b, element.batch, place_of_weight(code, k), element.column);
    const i64 word = k >> code.word_shift;
    double weight = value_of(b.format, load_bits(b, index)), scale = 1;
    if (code.word_shift > code.block_shift) {
        weight = e2m1_at(code, load_global<4>(b.address + index / 8 * 4).words[0], index % 8);
        const u64 byte =
            load_bits(scales, index_of(scales, element.batch, 4 * element.column + (k >> code.block_shift & 3), word));
        scale = value_of(format, code.scale_base | byte << code.scale_shift) * check.weight_scale_unit;
    } else if (is_present(scales)) {
        scale = load_value(scales, element.batch, element.column, word) * check.weight_scale_unit;
    }
    if (is_present(check.zero_points)) weight -= load_value(check.zero_points, element.batch, element.column, word);
    const double scaled = value_of(format, bits_of(format, weight * scale));
    return code.is_narrow ? value_of(input, bits_of(input, scaled * (1 << code.gain_exponent))) : scaled;
}

INLINE double load_b(const jg_check_arguments &check, const Element &element, i64 k) {
    if (FUSED && check.weights.bits) return load_weight(check, element, k);
    const jg_probe_matrix &b = check.operands[JG_B];
    return load_input(check, b, index_of(b, element.batch, k, element.column)) *
           load_scale(check, JG_B, element.batch, element.column, k);
}

// An element's sum over K from `first_k` up to `end_k`, for one half of a gate.
INLINE double sum_of_products(const jg_check_arguments &check, const Element &element, int half, i64 first_k,
                              i64 end_k) {
    const jg_probe_matrix &a = check.operands[JG_A];
    const Element of_b = {element.batch, element.row, half * check.operands[JG_D].columns + element.column};
    const jg_probe_matrix &indices = check.operands[JG_ROW_INDICES];
    const i64 row = FUSED && is_present(indices) ? i64(load_value(indices, 0, 0, element.row)) : element.row;
    double sum = 0;
#pragma unroll 1
    for (i64 k = first_k; k < end_k; ++k) {
        const double left = load_input(check, a, index_of(a, element.batch, row, k)) *
                            load_scale(check, JG_A, element.batch, element.row, k);
        const double right = load_b(check, of_b, k);
        sum += check.counts_differences ? left != right : left * right;
    }
    return sum;
}

// ---- After the sums ----

// `parts` is the sum of the absolute values of the sums over parts of K.
INLINE jg_interval range_of_accumulator(const jg_check_arguments &check, double sum, double parts) {
    const jg_tolerances &tolerances = check.tolerances;
    if (is_integer(check.operands[JG_A].format)) sum = static_cast<int>(wrapped(sum));
    const double error = tolerances.of_parts * parts + tolerances.of_sum * absolute(sum) + tolerances.of_one;
    return interval_of(sum - error, sum + error);
}

// Calls output(operand, is_amax, range) for each of the element's outputs.
template <typename Output>
INLINE void finish_element(const jg_check_arguments &check, const Element &element,
                           const jg_interval (&accumulators)[2], const Output &output) {
    const auto load_factor = [&](int factor) {
        return is_present(check.operands[factor]) ? load_value(check.operands[factor], element)
                                                  : check.factors[factor - JG_ALPHA];
    };
    const bool reads_c = load_factor(JG_BETA) != 0;
    const auto load = [&](int operand, int half) -> double {
        if (operand >= JG_ALPHA && operand <= JG_D_SCALE) return load_factor(operand);
        if (operand == JG_C && !reads_c) return 0;
        return load_value(check.operands[operand], element.batch, element.row,
                          half * check.operands[JG_D].columns + element.column);
    };
    evaluate_graph(check, accumulators, reads_c, load, output);
}

// As an output holds it. The 8-bit types saturate, and the narrow floats are reached through f32.
INLINE double rounded(const jg_probe_format &format, double value) {
    if (format.bits < 32) value = float(value);
    return value_of(format, bits_of(format, format.bits == 8 ? clamped(value, format.lowest, format.highest) : value));
}

INLINE bool allows(const jg_probe_format &format, const jg_interval &range, double result) {
    return is_anything(range) || (result >= rounded(format, range.low) && result <= rounded(format, range.high));
}
