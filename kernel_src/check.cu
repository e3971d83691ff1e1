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
        return kind == 0 ? 0 : kind == 1 ? extent - 1 : (random >> 3) % extent;
    };
    return {pick(2, d.batch), pick(1, d.rows), pick(0, d.columns)};
}

INLINE double load_value(const jg_probe_matrix &matrix, i64 batch, i64 row, i64 column) {
    return value_of(matrix.type, load_bits(matrix.type, address_of(matrix, batch, row, column)));
}

INLINE double absolute(double value) {
    return value < 0 ? -value : value;
}

INLINE void accumulate(jg_sample &sample, double term) {
    sample.expected += term;
    sample.magnitude += absolute(term);
}

// One warp for each sample.
INLINE void expect(const jg_check_arguments &check) {
    const int index = (block_index() * JG_PROBE_THREADS + thread_index()) / WARP_THREADS;
    const int lane = thread_index() % WARP_THREADS;
    if (index >= check.sample_count) return;
    const auto [batch, row, column] = sampled_element(check.d, index);

    jg_sample sample = {};
#pragma unroll 1
    for (i64 k = lane; k < check.a.columns && check.alpha != 0; k += WARP_THREADS)
        accumulate(sample, load_value(check.a, batch, row, k) * load_value(check.b, batch, k, column));
#pragma unroll 1
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        sample.expected += shuffle_xor(sample.expected, distance);
        sample.magnitude += shuffle_xor(sample.magnitude, distance);
    }
    if (lane != 0) return;
    sample = {sample.expected * check.alpha, sample.magnitude * absolute(check.alpha)};
    if (check.bias.type) accumulate(sample, load_value(check.bias, batch, row, column));
    if (check.beta != 0) accumulate(sample, check.beta * load_value(check.d, batch, row, column));
    store_global(check.samples + index * sizeof sample, bit_cast<Bytes<16>>(sample));
}

template <typename Value>
INLINE void report(GlobalAddress findings, int field, Value value) {
    store_global(findings + 8 * field, bit_cast<Bytes<8>>(value));
}

INLINE void compare_sample(const jg_check_arguments &check, int index) {
    const auto [batch, row, column] = sampled_element(check.d, index);
    const auto sample = bit_cast<jg_sample>(load_global<16>(check.samples + index * sizeof(jg_sample)));
    const double got = load_value(check.d, batch, row, column);
    const double rounded = check.d.type == I32 ? static_cast<int>(static_cast<i64>(sample.expected))
                                               : value_of(check.d.type, bits_of(check.d.type, sample.expected));
    const double bound = check.result_tolerance * absolute(sample.expected) + check.sum_tolerance * sample.magnitude +
                         check.absolute_tolerance;
    if (got == rounded || absolute(got - sample.expected) <= bound) return;
    if (compare_and_swap(check.findings, 0, index + 1) != 0) return; // the first to find one describes it
    report(check.findings, 3, batch);
    report(check.findings, 4, row);
    report(check.findings, 5, column);
    report(check.findings, 6, got);
    report(check.findings, 7, rounded);
}

// D's elements must have lost their poison, and all between and around them must have kept it.
INLINE void compare_poison(const jg_check_arguments &check) {
    const jg_probe_matrix &d = check.d;
    const int bytes = bytes_of(d.type);
    const u32 poison = JG_POISON_BYTE(d.type == I32) * (0x01010101u >> (32 - 8 * bytes));
    const auto inspect = [&](i64 index, bool is_element) {
        const bool poisoned = load_bits(d.type, d.address + index * bytes) == poison;
        if (poisoned == is_element) report(check.findings, is_element ? 1 : 2, check.guard_elements + index + 1);
    };

    const i64 ld = d.is_row_major ? d.row_stride : d.column_stride;
    const i64 lines = d.is_row_major ? d.rows : d.columns, length = d.is_row_major ? d.columns : d.rows;
    const bool is_dense = ld == length && (d.batch == 1 || d.batch_stride == lines * ld);
    for_each_index(check.span_elements, d.batch > 1 ? d.batch_stride : check.span_elements, [&](i64 batch, i64 within) {
        inspect(batch * d.batch_stride + within, is_dense || (within < lines * ld && within % ld < length));
    });
    for_each_index(2 * check.guard_elements, check.guard_elements, [&](i64 is_after, i64 within) {
        inspect((is_after ? check.span_elements : -check.guard_elements) + within, false);
    });
}

KERNEL(jitgemm_check, jg_check_arguments, JG_PROBE_THREADS, 1) {
    if (arguments.step == JG_CHECK_EXPECT) return expect(arguments);
#pragma unroll 1
    for (int index = block_index() * JG_PROBE_THREADS + thread_index(); index < arguments.sample_count;
         index += block_count() * JG_PROBE_THREADS)
        compare_sample(arguments, index);
    compare_poison(arguments);
}
