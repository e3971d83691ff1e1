// What the kernels before an emulated product agree on: its elements, and each channel's unit.
//
// Recipe: INPUT_TYPE.
#pragma once

#include <arguments/emulation.h>
#include <parts/arithmetic.cuh>
#include <parts/types.cuh>

using Element = Vector<INPUT_TYPE, 1>;
using Real = Element::Scalar;

constexpr float LOG_OF_ZERO = -2048; // below that of any f64

INLINE GlobalAddress address_in(const jg_emulated_input &input, int channel, int k) {
    return input.address + channel * input.channel_bytes + k * input.k_bytes;
}

// Loads the first `count` values, all in flight together, and clears the rest.
template <int COUNT>
INLINE void load_elements(Real (&values)[COUNT], GlobalAddress address, i64 step_bytes, int count) {
#pragma unroll
    for (int index = 0; index < COUNT; ++index, address += step_bytes)
        values[index] = index < count ? Element{load_global<Element::BYTES>(address)}[0] : 0;
}

INLINE jg_channel_measure load_measure(const jg_emulated_input &input, int channel) {
    return bit_cast<jg_channel_measure>(load_global<16>(input.measures + channel * 16ll));
}

INLINE bool is_all_zero(const jg_channel_measure &measure) {
    return measure.log_greatest <= LOG_OF_ZERO;
}

// The logarithm of a channel's unit, in a product of so many batch entries. That of an f64 keeps the channel's norm
// within the moduli's limit, and so by Cauchy and Schwarz every sum within half of their product.
INLINE int unit_exponent(const jg_emulation_arguments &arguments, const jg_channel_measure &measure, int entries) {
    if (is_all_zero(measure)) return 0;
    if (INPUT_TYPE == F32) return int(measure.log_greatest - LOG_OF_ZERO) + int(LOG_OF_ZERO) - JG_F16_TOP_EXPONENT;
    return int(round_to_whole(measure.log_norm - arguments.log_norms[entries - JG_FEWEST_MODULI] + 0.5));
}

// The block's input, and its place among that input's blocks.
struct InputBlock {
    int side, index;

    INLINE explicit InputBlock(const jg_emulation_arguments &arguments)
        : side(block_index() >= arguments.a_blocks), index(block_index() - side * arguments.a_blocks) {}
};
