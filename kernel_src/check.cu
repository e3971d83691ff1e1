// Computes a sample of the outputs in f64 before a GEMM, and inspects them after it.
//
// Recipe: MAY_GIVE_POISON, IS_COMPLEX, and those of the parts.
#include <parts/reference_complex.cuh>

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
INLINE jg_interval accumulator_by_warp(const jg_check_arguments &check, const Element &element, int half, int lane) {
    const u64 depth = check.operands[JG_A].columns;
    double sum = sum_of_products(check, element, half, depth * lane / WARP_THREADS, depth * (lane + 1) / WARP_THREADS);
    double parts = absolute(sum);
#pragma unroll 1
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        sum += shuffle_xor(sum, distance);
        parts += shuffle_xor(parts, distance);
    }
    return range_of_accumulator(check, sum, parts);
}

INLINE GlobalAddress address_of_sample(const jg_check_arguments &check, int output, int index) {
#pragma unroll 1
    for (int earlier = 0; earlier < output; ++earlier) index += (check.written >> earlier & 1) * check.sample_count;
    return check.samples + index * sizeof(jg_interval);
}

INLINE void widen_amax_bounds(const jg_check_arguments &check, const jg_interval &range) {
    const float low = absolute(range.low), high = absolute(range.high);
    const float least = range.low <= 0 && range.high >= 0 ? 0 : low < high ? low : high, most = low < high ? high : low;
    raise_to(check.amax_bounds, bit_cast<u32>(least));
    raise_to(check.amax_bounds + 4, is_anything(range) ? 0x7fff'ffff : bit_cast<u32>(most) & 0x7fff'ffff);
}

// One warp for each sample, and then one for each element that is computed for the amax alone.
INLINE void expect(const jg_check_arguments &check) {
    const jg_probe_matrix &d = check.operands[JG_D];
    const int index = (block_index() * JG_PROBE_THREADS + thread_index()) / WARP_THREADS,
              past = index - check.sample_count;
    const int lane = thread_index() % WARP_THREADS, rows = d.rows, columns = d.columns;
    if (past >= check.amax_element_count) return;
    const Element element =
        with_group(check, past < 0 ? sampled_element(d, index)
                                   : Element{past / columns / rows, past / columns % rows, past % columns});
    if (IS_COMPLEX) {
        const jg_interval range = complex_range_by_warp(check, element, lane);
        if (lane == 0) store_global(address_of_sample(check, JG_D, index), bit_cast<Bytes<16>>(range));
        return;
    }

    jg_interval accumulators[2] = {};
#pragma unroll 1
    for (int half = FUSED && check.is_gated; half >= 0; --half) {
        accumulators[1] = accumulators[0];
        accumulators[0] = accumulator_by_warp(check, element, half, lane);
    }
    if (lane != 0) return;
    finish_element(check, element, accumulators, [&](int output, bool is_amax, const jg_interval &range) {
        if (is_amax)
            widen_amax_bounds(check, range);
        else if (past < 0)
            store_global(address_of_sample(check, output, index), bit_cast<Bytes<16>>(range));
    });
}

template <typename Value>
INLINE void report(GlobalAddress findings, int field, Value value) {
    store_global(findings + 8 * field, bit_cast<Bytes<8>>(value));
}

INLINE void compare_sample(const jg_check_arguments &check, int index) {
    const jg_probe_matrix &output = check.operands[check.output];
    const Element element = sampled_element(output, index);
    const auto range = bit_cast<jg_interval>(load_global<16>(address_of_sample(check, check.output, index)));
    const double got = load_value(output, element),
                 expected = rounded(output.format, got < range.low ? range.low : range.high);
    if (allows(output.format, range, got)) return;
    if (compare_and_swap(check.findings, 0, index + 1) != 0) return; // the first to find one describes it
    report(check.findings, 3, element.batch);
    report(check.findings, 4, element.row);
    report(check.findings, 5, element.column);
    report(check.findings, 6, got);
    report(check.findings, 7, expected);
}

// The poison of an integer D is also a result, and a program may make any NaN. Only the reference can tell those from
// an element left unwritten.
INLINE bool may_hold_poison(const jg_check_arguments &check, const Element &in_output, u64 poison) {
    if (!MAY_GIVE_POISON) return false;
    if (check.updates_in_place) return true; // then what the element was made from is gone
    const jg_probe_format &format = check.operands[check.output].format;
    const Element element = with_group(check, in_output);
    jg_interval accumulators[2] = {};
#pragma unroll 1
    for (int half = FUSED && check.is_gated; half >= 0; --half) {
        const double sum = sum_of_products(check, element, half, 0, check.operands[JG_A].columns);
        accumulators[1] = accumulators[0];
        accumulators[0] = range_of_accumulator(check, sum, absolute(sum));
    }
    bool is_allowed = false;
    finish_element(check, element, accumulators, [&](int output, bool, const jg_interval &range) {
        if (output == check.output) is_allowed = allows(format, range, value_of(format, poison));
    });
    return is_allowed;
}

// An output's elements must have lost their poison, and all between and around them must have kept it.
INLINE void compare_poison(const jg_check_arguments &check) {
    const jg_probe_matrix &d = check.operands[check.output];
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
