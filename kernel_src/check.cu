// The reference: computes a sample of D in f64 before a GEMM, and inspects D after it.
#include <parts/probe.cuh>

struct Element {
    i64 batch, row, column;
};

// First the corners of the first and last matrix. After them, each index is at its first or last value one time in
// four, which visits every edge, and is otherwise anywhere.
INLINE Element sampled_element(const jg_probe_matrix &d, int sample) {
    const auto pick = [&](int axis, i64 extent) -> i64 {
        const u64 random = scramble(sample * 4ull + axis + 1);
        const int kind = sample < 8 ? sample >> axis & 1 : random % 8;
        return kind == 0 ? 0 : kind == 1 ? extent - 1 : static_cast<i64>((random >> 16) * 0x1p-48 * extent);
    };
    return {pick(2, d.batch), pick(1, d.rows), pick(0, d.columns)};
}

INLINE double load_value(const jg_probe_matrix &matrix, const Element &element) {
    return value_of(matrix.format, load_bits(matrix, index_of(matrix, element.batch, element.row, element.column)));
}

INLINE double absolute(double value) {
    return value < 0 ? -value : value;
}

INLINE double load_factor(const jg_check_arguments &check, const jg_probe_matrix &input, i64 index) {
    constexpr int BITS_BEYOND_TF32 = 13;
    const u64 bits = load_bits(input, index);
    return value_of(input.format, check.rounds_to_tf32 ? round_off(bits, BITS_BEYOND_TF32) : bits);
}

INLINE double sum_of_products(const jg_check_arguments &check, const Element &element, i64 first_k, i64 end_k) {
    const i64 row = index_of(check.a, element.batch, element.row, 0);
    const i64 column = index_of(check.b, element.batch, 0, element.column);
    double sum = 0;
#pragma unroll 1
    for (i64 k = first_k; k < end_k && check.alpha != 0; ++k) {
        const double a = load_factor(check, check.a, row + k * check.a.column_stride);
        const double b = load_factor(check, check.b, column + k * check.b.row_stride);
        sum += check.counts_differences ? a != b : a * b;
    }
    return sum;
}

INLINE u32 wrapped(double whole) {
    return static_cast<u32>(static_cast<i64>(whole));
}

// Integer sums are exact, so each step after them is taken as the API defines it, and the result has one right value.
INLINE double result_of(const jg_check_arguments &check, double sum, double bias, double addend) {
    if (!is_integer(check.a.format)) return check.alpha * sum + bias + check.beta * addend;
    if (is_integer(check.d.format) && check.d.format.bits == 32)
        return static_cast<int>(wrapped(check.alpha) * wrapped(sum) + wrapped(bias) +
                                wrapped(check.beta) * wrapped(addend));
    const float scaled = multiply_add(float(check.alpha), float(static_cast<int>(wrapped(sum))), float(bias));
    return multiply_add(float(check.beta), float(addend), scaled);
}

INLINE double load_bias(const jg_check_arguments &check, const Element &element) {
    return check.bias.format.bits ? load_value(check.bias, element) : 0;
}

// One warp for each sample, and one lane for each part of K.
INLINE void expect(const jg_check_arguments &check) {
    const int index = (block_index() * JG_PROBE_THREADS + thread_index()) / WARP_THREADS;
    const int lane = thread_index() % WARP_THREADS;
    if (index >= check.sample_count) return;
    const Element element = sampled_element(check.d, index);

    const u64 depth = check.a.columns;
    double sum = sum_of_products(check, element, depth * lane / WARP_THREADS, depth * (lane + 1) / WARP_THREADS);
    double magnitude = absolute(sum);
#pragma unroll 1
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        sum += shuffle_xor(sum, distance);
        magnitude += shuffle_xor(magnitude, distance);
    }
    if (lane != 0) return;
    const double bias = load_bias(check, element), addend = check.beta != 0 ? load_value(check.d, element) : 0;
    const jg_sample sample = {result_of(check, sum, bias, addend),
                              absolute(check.alpha * magnitude) + absolute(bias) + absolute(check.beta * addend)};
    store_global(check.samples + index * sizeof sample, bit_cast<Bytes<16>>(sample));
}

template <typename Value>
INLINE void report(GlobalAddress findings, int field, Value value) {
    store_global(findings + 8 * field, bit_cast<Bytes<8>>(value));
}

INLINE void compare_sample(const jg_check_arguments &check, int index) {
    const Element element = sampled_element(check.d, index);
    const auto sample = bit_cast<jg_sample>(load_global<16>(check.samples + index * sizeof(jg_sample)));
    const double got = load_value(check.d, element);
    const double rounded = value_of(check.d.format, bits_of(check.d.format, sample.expected));
    const double bound = check.result_tolerance * absolute(sample.expected) + check.sum_tolerance * sample.magnitude +
                         check.absolute_tolerance;
    if (got == rounded || absolute(got - sample.expected) <= bound) return;
    if (compare_and_swap(check.findings, 0, index + 1) != 0) return; // the first to find one describes it
    report(check.findings, 3, element.batch);
    report(check.findings, 4, element.row);
    report(check.findings, 5, element.column);
    report(check.findings, 6, got);
    report(check.findings, 7, rounded);
}

// The poison of an integer D is also a result, which only the reference can tell from an element left unwritten.
INLINE bool may_hold_poison(const jg_check_arguments &check, const Element &element, u64 poison) {
    if (!is_integer(check.d.format)) return false;
    if (check.beta != 0) return true; // then D was filled, and what it held is gone
    const double sum = sum_of_products(check, element, 0, check.a.columns);
    return bits_of(check.d.format, result_of(check, sum, load_bias(check, element), 0)) == poison;
}

// D's elements must have lost their poison, and all between and around them must have kept it.
INLINE void compare_poison(const jg_check_arguments &check) {
    const jg_probe_matrix &d = check.d;
    const u64 poison = JG_POISON_BYTE(is_integer(d.format)) * 0x0101010101010101ull & mask_of(d.format.bits);
    const i64 ld = d.is_row_major ? d.row_stride : d.column_stride;
    const i64 lines = d.is_row_major ? d.rows : d.columns, length = d.is_row_major ? d.columns : d.rows;
    const bool is_dense = ld == length && (d.batch == 1 || d.batch_stride == lines * ld);
    const i64 guarded_elements = check.span_elements + 2 * check.guard_elements;

#pragma unroll 1
    for (i64 place = block_index() * JG_PROBE_THREADS + thread_index(); place < guarded_elements;
         place += block_count() * JG_PROBE_THREADS) {
        const i64 index = place - check.guard_elements;
        const bool poisoned = load_bits(d, index) == poison, in_span = index >= 0 && index < check.span_elements;
        if (in_span ? is_dense && !poisoned : poisoned) continue;

        const i64 batch = d.batch > 1 ? index / d.batch_stride : 0, within = index - batch * d.batch_stride;
        const i64 line = within / ld, along = within - line * ld;
        const bool is_element = in_span && line < lines && along < length;
        const Element element = {batch, d.is_row_major ? line : along, d.is_row_major ? along : line};
        if (is_element ? poisoned && !may_hold_poison(check, element, poison) : !poisoned)
            return report(check.findings, is_element ? 1 : 2, place + 1);
    }
}

KERNEL(jitgemm_check, jg_check_arguments, JG_PROBE_THREADS, 1) {
    if (arguments.step == JG_CHECK_EXPECT) return expect(arguments);
#pragma unroll 1
    for (int index = block_index() * JG_PROBE_THREADS + thread_index(); index < arguments.sample_count;
         index += block_count() * JG_PROBE_THREADS)
        compare_sample(arguments, index);
    compare_poison(arguments);
}
