// One part of an element of a complex D in f64, as a range that holds a right kernel's. Filling and comparing take a
// complex matrix for a real one with lines twice as long.
#pragma once

#include <parts/reference.cuh>

struct Parts {
    double real, imaginary;

    INLINE Parts times(const Parts &other) const {
        return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
    }
    INLINE double size() const { return absolute(real) + absolute(imaginary); }
};

// `row` and `column` count complex elements.
INLINE Parts load_parts(const jg_probe_matrix &matrix, i64 batch, i64 row, i64 column) {
    const i64 index = index_of(matrix, batch, row << !matrix.is_row_major, column << matrix.is_row_major);
    return {value_of(matrix.format, load_bits(matrix, index)), value_of(matrix.format, load_bits(matrix, index + 1))};
}

INLINE Parts load_complex_factor(const jg_check_arguments &check, int factor) {
    const jg_probe_matrix &own = check.operands[factor];
    return is_present(own) ? load_parts(own, 0, 0, 0) : Parts{check.factors[factor - JG_ALPHA], 0};
}

// Takes the whole warp, whose lanes each sum a stretch of K. `part` is an element of the real view of D.
INLINE jg_interval complex_range_by_warp(const jg_check_arguments &check, const Element &part, int lane) {
    const jg_probe_matrix &a = check.operands[JG_A], &d = check.operands[JG_D];
    const i64 row = part.row >> !d.is_row_major, column = part.column >> d.is_row_major;
    const i64 depth = a.columns >> a.is_row_major;
    Parts sum = {};
#pragma unroll 1
    for (i64 k = depth * lane / WARP_THREADS; k < depth * (lane + 1) / WARP_THREADS; ++k) {
        const Parts product =
            load_parts(a, part.batch, row, k).times(load_parts(check.operands[JG_B], part.batch, k, column));
        sum = {sum.real + product.real, sum.imaginary + product.imaginary};
    }
    double stretches = sum.size();
#pragma unroll 1
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        sum = {sum.real + shuffle_xor(sum.real, distance), sum.imaginary + shuffle_xor(sum.imaginary, distance)};
        stretches += shuffle_xor(stretches, distance);
    }

    // Applying alpha and beta takes four roundings.
    constexpr double UNIT = FACTOR_TYPE == JG_FORMAT_F32 ? 0x1p-24 : 0x1p-52;
    const Parts alpha = load_complex_factor(check, JG_ALPHA), beta = load_complex_factor(check, JG_BETA);
    const Parts c = beta.size() != 0 ? load_parts(check.operands[JG_C], part.batch, row, column) : Parts{};
    const double error = alpha.size() * (check.tolerances.of_parts * stretches + check.tolerances.of_one) +
                         4 * UNIT * (alpha.size() * sum.size() + beta.size() * c.size());
    const bool is_imaginary = (d.is_row_major ? part.column : part.row) % 2;
    const Parts scaled = alpha.times(sum), addend = beta.times(c);
    const double value = is_imaginary ? scaled.imaginary + addend.imaginary : scaled.real + addend.real;
    return interval_of(value - error, value + error);
}
