// The guard of an emulated product. One block decides from the channels' measures whether slices can hold the data, and
// for f64 with how many moduli.
//
// Slicing rounds each element to a step that its whole channel shares. So a sum's error is about A's step times the
// norm of B's channel, or the reverse, and must be small beside the sum of its terms' magnitudes. That sum has a lower
// bound which needs no product: at least `overlap` terms have no zero, and their mean is no less than their geometric
// mean, which is the product of one for each channel.
#include <parts/emulation.cuh>

constexpr int THREADS = JG_JUDGE_THREADS;
constexpr float LOWEST = -0x1p20f;

// A step times a norm may be so much of the lower bound, as a logarithm: for f64 twice epsilon, which makes the error
// about that of a native sum. Pairs of f16 have errors of their own, and get less.
constexpr float LOG_TOLERANCE = INPUT_TYPE == F64 ? -51 : -25;
constexpr int F16_LEAST_EXPONENT = -24;

// The units, their products and alpha times those must be normal. So must the squares of f64 that make a norm.
constexpr int MOST_EXPONENT = INPUT_TYPE == F64 ? 1022 : 126, MOST_UNIT_EXPONENT = INPUT_TYPE == F64 ? 400 : 112;

// Orders floats as their values, with NaN above all.
INLINE u32 rank_of(float value) {
    const u32 bits = bit_cast<u32>(value);
    return value != value ? ~0u : bits >> 31 ? ~bits : bits | 1u << 31;
}

// Takes the whole block.
INLINE float greatest_in_block(u32 rank) {
    const u32 lane = thread_index() % WARP_THREADS;
    rank = greatest_in_warp(rank);
    sync_block(); // no warp still reads the last result
    if (lane == 0) store_shared(shared_base() + thread_index() / WARP_THREADS * 4, Bytes<4>{{rank}});
    sync_block();
    rank = greatest_in_warp(load_shared<4>(shared_base() + lane * 4).words[0]);
    return bit_cast<float>(rank >> 31 ? rank ^ 1u << 31 : ~rank);
}

// The greatest of each figure over an input's channels, less those that are all zero, whose sums are exact.
template <int COUNT, typename Figures>
INLINE void find_worst(const jg_emulated_input &input, float (&worst)[COUNT], const Figures &figures_of) {
    u32 ranks[COUNT];
#pragma unroll
    for (u32 &rank : ranks) rank = rank_of(LOWEST);
#pragma unroll 4
    for (int channel = thread_index(); channel < input.channels; channel += THREADS) {
        const jg_channel_measure measure = load_measure(input, channel);
        float figures[COUNT];
        figures_of(measure, figures);
#pragma unroll
        for (int index = 0; index < COUNT; ++index)
            if (!is_all_zero(measure)) ranks[index] = larger(ranks[index], rank_of(figures[index]));
    }
#pragma unroll
    for (int index = 0; index < COUNT; ++index) worst[index] = greatest_in_block(ranks[index]);
}

// Logarithms. The first two are over the channel's geometric mean; the step is that for the fewest moduli.
enum { NORM, STEP, UNIT, RECIPROCAL_UNIT, FIGURES };

INLINE void find_figures(const jg_emulation_arguments &arguments, int side, float overlap, float (&worst)[FIGURES]) {
    find_worst(arguments.inputs[side], worst, [&](const jg_channel_measure &measure, float(&figures)[FIGURES]) {
        const float mean = measure.log_greatest - measure.log_deficit / overlap + JG_LOG_ERROR;
        const float unit = INPUT_TYPE == F64 ? measure.log_norm - arguments.log_norms[0] + 1
                                             : measure.log_greatest - JG_F16_TOP_EXPONENT;
        figures[NORM] = measure.log_norm - mean;
        figures[STEP] = unit + (INPUT_TYPE == F64 ? 0 : F16_LEAST_EXPONENT) - mean;
        figures[UNIT] = unit;
        figures[RECIPROCAL_UNIT] = (INPUT_TYPE == F64 ? 9 : 1) - unit; // it is rounded down, and more moduli lower it
    });
}

// Each comparison fails for a NaN.
INLINE bool is_in_range(const float (&a)[FIGURES], const float (&b)[FIGURES], float log_alpha) {
    bool fits = true;
#pragma unroll
    for (int figure = UNIT; figure <= RECIPROCAL_UNIT; ++figure) {
        const float both =
            larger(a[figure], -float(MOST_UNIT_EXPONENT)) + larger(b[figure], -float(MOST_UNIT_EXPONENT));
        fits &= a[figure] <= MOST_UNIT_EXPONENT && b[figure] <= MOST_UNIT_EXPONENT;
        const float alpha = figure == UNIT ? log_alpha : -log_alpha;
        fits &= both <= MOST_EXPONENT && both + alpha <= MOST_EXPONENT;
    }
    return fits;
}

KERNEL(jitgemm_judge, jg_emulation_arguments, THREADS, 1) {
    wait_for_previous_kernel();
    let_next_kernel_start();
    float overlap = float(arguments.k);
#pragma unroll 1
    for (const jg_emulated_input &input : arguments.inputs) {
        float zeros[1];
        find_worst(input, zeros, [](const jg_channel_measure &measure, float(&own)[1]) { own[0] = measure.zeros; });
        overlap -= larger(zeros[0], 0.0f);
    }
    float a[FIGURES], b[FIGURES];
    find_figures(arguments, JG_A, overlap, a);
    find_figures(arguments, JG_B, overlap, b);
    if (thread_index() > 0) return;

    const double alpha =
        arguments.alpha_address ? Element{load_global<Element::BYTES>(arguments.alpha_address)}[0] : arguments.alpha;
    const float excess = larger(a[STEP] + b[NORM], a[NORM] + b[STEP]) - near_log2(overlap) - LOG_TOLERANCE;
    int entries = INPUT_TYPE == F32 && excess <= 0;
#pragma unroll
    for (int more = JG_MODULUS_COUNTS - 1; more >= 0 && INPUT_TYPE == F64; --more)
        if (excess <= arguments.log_norms[more] - arguments.log_norms[0]) entries = JG_FEWEST_MODULI + more;
    if (overlap < 1 || !is_in_range(a, b, float(near_log2(magnitude(alpha))))) entries = 0;
    store_global(arguments.verdicts + JG_EMULATED_VERDICT_OFFSET, Bytes<4>{{u32(entries)}});
    store_global(arguments.verdicts + JG_NATIVE_VERDICT_OFFSET, Bytes<4>{{entries == 0}});
}
