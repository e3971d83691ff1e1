// Computes a sample of D in f64 before a GEMM, and inspects D after it.
#include <parts/reference.cuh>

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

// Each lane of a warp takes one part of K.
INLINE jg_sample term_by_warp(const jg_check_arguments &check, const Element &element, int lane) {
    const u64 depth = check.a.columns;
    double sum = sum_of_products(check, element, depth * lane / WARP_THREADS, depth * (lane + 1) / WARP_THREADS);
    double parts = absolute(sum);
#pragma unroll 1
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        sum += shuffle_xor(sum, distance);
        parts += shuffle_xor(parts, distance);
    }
    return term_of(check, element, sum, parts);
}

// One warp for each sample.
INLINE void expect(const jg_check_arguments &check) {
    const int index = (block_index() * JG_PROBE_THREADS + thread_index()) / WARP_THREADS;
    const int lane = thread_index() % WARP_THREADS;
    if (index >= check.sample_count) return;
    const Element element = with_group(check, sampled_element(check.d, index));

    jg_sample term = {}, up = {};
#pragma unroll 1
    for (int half = is_gated(check); half >= 0; --half) {
        up = term;
        term = term_by_warp(check, {element.batch, element.row, half * check.d.columns + element.column}, lane);
    }
    if (lane == 0)
        store_global(check.samples + index * sizeof term, bit_cast<Bytes<16>>(result_of(check, element, term, up)));
}

template <typename Value>
INLINE void report(GlobalAddress findings, int field, Value value) {
    store_global(findings + 8 * field, bit_cast<Bytes<8>>(value));
}

INLINE void compare_sample(const jg_check_arguments &check, int index) {
    const Element element = sampled_element(check.d, index);
    const auto sample = bit_cast<jg_sample>(load_global<16>(check.samples + index * sizeof(jg_sample)));
    const double got = load_value(check.d, element), expected = rounded(check.d.format, sample.value);
    if (got == expected || allows(check.d.format, sample, got)) return;
    if (compare_and_swap(check.findings, 0, index + 1) != 0) return; // the first to find one describes it
    report(check.findings, 3, element.batch);
    report(check.findings, 4, element.row);
    report(check.findings, 5, element.column);
    report(check.findings, 6, got);
    report(check.findings, 7, expected);
}

// The poison of an integer D is also a result, which only the reference can tell from an element left unwritten.
INLINE bool may_hold_poison(const jg_check_arguments &check, const Element &in_d, u64 poison) {
    if (!INTEGER_D) return false;
    if (check.c.address == check.d.address && load_fused_factor(check.fusions.beta, check.beta) != 0)
        return true; // then D was filled, and what it held is gone
    const Element element = with_group(check, in_d);
    const jg_sample term = term_of(check, element, sum_of_products(check, element, 0, check.a.columns), 0);
    return allows(check.d.format, result_of(check, element, term, {}), value_of(check.d.format, poison));
}

// D's elements must have lost their poison, and all between and around them must have kept it.
INLINE void compare_poison(const jg_check_arguments &check) {
    const jg_probe_matrix &d = check.d;
    const u64 poison = JG_POISON_BYTE(INTEGER_D) * 0x0101010101010101ull & mask_of(d.format.bits);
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
