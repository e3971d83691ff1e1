// One element of D in f64, with a bound on the error of a right kernel. A first call waits for this to compile, so two
// defines leave out what most problems do without: FUSED, for more than a bias and a C, and INTEGER_D.
#pragma once

#include <parts/reference_activation.cuh>

struct Element {
    i64 batch, row, column;
};

INLINE double load_value(const jg_probe_matrix &matrix, const Element &element) {
    return load_value(matrix, element.batch, element.row, element.column);
}

INLINE double load_fused_factor(const jg_probe_matrix &factor, double otherwise) {
    return FUSED && is_present(factor) ? load_value(factor, 0, 0, 0) : otherwise;
}

// In a grouped problem the row decides the batch entry, which A, C and D then ignore.
INLINE Element with_group(const jg_check_arguments &check, Element element) {
    const jg_probe_matrix &offsets = check.fusions.group_offsets;
    const i64 last_group = FUSED ? offsets.columns - 2 : 0;
#pragma unroll 1
    while (element.batch < last_group && load_value(offsets, 0, 0, element.batch + 1) <= element.row) ++element.batch;
    return element;
}

// ---- Sums ----

// 1 unless the input has scales that apply at this stage.
INLINE double load_scale(const jg_probe_scales &scales, bool within_sum, i64 batch, i64 channel, i64 k) {
    if (!FUSED || !is_present(scales.matrix) || scales.are_within_sums != within_sum) return 1;
    return load_value(scales.matrix, batch, channel >> scales.channel_shift, k >> scales.depth_shift);
}

INLINE double load_input(const jg_check_arguments &check, const jg_probe_matrix &input, i64 index) {
    constexpr int BITS_BEYOND_TF32 = 13;
    const u64 bits = load_bits(input, index);
    return value_of(input.format, check.rounds_to_tf32 ? round_off(bits, BITS_BEYOND_TF32) : bits);
}

// Each 16 bytes of packed weights are a matrix with 8 depths to a row, stored by columns.
INLINE i64 place_of_weight(int bits, i64 k) {
    const int rows = bits == 4 ? 4 : 2, within = k & (8 * rows - 1);
    return k - within + within % 8 * rows + within / 8;
}

INLINE double load_b(const jg_check_arguments &check, const Element &element, i64 k) {
    const jg_check_fusions &fusions = check.fusions;
    const bool is_packed = FUSED && is_present(fusions.zero_points);
    const i64 place = is_packed ? place_of_weight(check.b.format.bits, k) : k;
    const double stored = load_input(check, check.b, index_of(check.b, element.batch, place, element.column));
    const double scale = load_scale(fusions.b_scales, true, element.batch, element.column, k);
    if (!is_packed) return stored * scale;
    const double zero_point =
        load_value(fusions.zero_points, element.batch, element.column, k >> fusions.b_scales.depth_shift);
    return value_of(check.a.format, bits_of(check.a.format, (stored - zero_point) * scale));
}

// The element's column is one of B's.
INLINE double sum_of_products(const jg_check_arguments &check, const Element &element, i64 first_k, i64 end_k) {
    if (load_fused_factor(check.fusions.alpha, check.alpha) == 0) return 0;
    double sum = 0;
#pragma unroll 1
    for (i64 k = first_k; k < end_k; ++k) {
        const double a = load_input(check, check.a, index_of(check.a, element.batch, element.row, k)) *
                         load_scale(check.fusions.a_scales, true, element.batch, element.row, k);
        const double b = load_b(check, element, k);
        sum += check.counts_differences ? a != b : a * b;
    }
    return sum;
}

// ---- After the sums ----

INLINE u32 wrapped(double whole) {
    return static_cast<u32>(static_cast<i64>(whole));
}

INLINE double take_step(const jg_check_arguments &check, double left, double right, double addend = 0) {
    if (INTEGER_D && check.d.format.bits == 32)
        return static_cast<int>(wrapped(left) * wrapped(right) + wrapped(addend));
    return check.rounds_steps ? multiply_add(float(left), float(right), float(addend)) : left * right + addend;
}

// The scaled sum with its bias. `parts` is the sum of the absolute values of the sums over parts of K.
INLINE jg_sample term_of(const jg_check_arguments &check, const Element &element, double sum, double parts) {
    const jg_check_fusions &fusions = check.fusions;
    double factor = load_fused_factor(fusions.alpha, check.alpha);
    if (FUSED && factor != 0)
        factor = take_step(check, factor,
                           take_step(check, load_scale(fusions.a_scales, false, element.batch, element.row, 0),
                                     load_scale(fusions.b_scales, false, element.batch, element.column, 0)));
    if (is_integer(check.a.format)) sum = static_cast<int>(wrapped(sum));
    const double bias = is_present(check.bias) ? load_value(check.bias, element) : 0;
    return {take_step(check, factor, sum, bias),
            check.tolerances.of_parts * (absolute(factor * parts) + absolute(bias)) +
                check.tolerances.of_sum * absolute(factor * sum)};
}

INLINE jg_sample activated(const jg_check_arguments &check, const jg_sample &term) {
    if (!FUSED || !check.fusions.activation) return term;
    const double value = reference_activation(check.fusions.activation, term.value);
    return {value, STEEPEST_ACTIVATION * term.error +
                       check.tolerances.of_activation * (absolute(term.value) + absolute(value))};
}

INLINE jg_sample with_c(const jg_check_arguments &check, const Element &element, const jg_sample &term) {
    const double beta = load_fused_factor(check.fusions.beta, check.beta);
    const double c = beta != 0 ? load_value(check.c, element) : 0;
    return {take_step(check, beta, c, term.value), term.error + check.tolerances.of_parts * absolute(beta * c)};
}

INLINE jg_sample gated(const jg_check_arguments &check, const jg_sample &gate, const jg_sample &up) {
    return {take_step(check, gate.value, up.value),
            gate.error * (absolute(up.value) + up.error) + absolute(gate.value) * up.error};
}

INLINE bool is_gated(const jg_check_arguments &check) {
    return FUSED && check.fusions.is_gated;
}

// `up` counts only in a gated problem, where `term` is the gate's.
INLINE jg_sample result_of(const jg_check_arguments &check, const Element &element, const jg_sample &term,
                           const jg_sample &up) {
    jg_sample result = activated(check, is_gated(check) ? term : with_c(check, element, term));
    if (is_gated(check)) result = with_c(check, element, gated(check, result, up));
    const double d_scale = load_fused_factor(check.fusions.d_scale, 1);
    if (FUSED) result = {take_step(check, result.value, d_scale), result.error * absolute(d_scale)};
    return {result.value, result.error + check.tolerances.of_result * absolute(result.value) + check.tolerances.of_one};
}

// As D holds it. Its 8-bit types saturate.
INLINE double rounded(const jg_probe_format &format, double value) {
    return value_of(format, bits_of(format, format.bits == 8 ? clamped(value, format.lowest, format.highest) : value));
}

// Rounding keeps order, so a right result lies between the rounded ends of the sample's range.
INLINE bool allows(const jg_probe_format &format, const jg_sample &sample, double result) {
    return result >= rounded(format, sample.value - sample.error) &&
           result <= rounded(format, sample.value + sample.error);
}
