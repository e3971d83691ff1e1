// Turns packed integer weights into numbers of a 16-bit TYPE, two at a time.
#pragma once

#include <parts/types.cuh>

template <int BITS, int TYPE>
class IntegerDequantiser {
  public:
    // A word of scales, as pair_of takes it for the weights at depth `k`.
    static INLINE u32 scales_from(u32 scale_and_zero, u32 /*k*/) { return scale_and_zero; }

    // Taking away the zero point is exact, so each weight rounds once.
    static INLINE u32 pair_of(u32 weights, int pair, u32 scale_and_zero) {
        const u32 offset = fused(high_twice(scale_and_zero), MINUS_ONES, MINUS_BASES);
        const u32 whole = fused(raised(weights >> pair * BITS), ONES, offset);
        return fused(whole, low_twice(scale_and_zero), MINUS_ZEROS);
    }

    // The same in fewer instructions: every second nibble is taken where it lies, as 16 times its weight. If it
    // CAN_OVERFLOW, a scale from 2^126 on makes that weight infinite or NaN.
    static constexpr bool CAN_OVERFLOW = BITS == 4 && TYPE == BF16;
    static INLINE u32 quick_pair_of(u32 weights, int pair, u32 scale_and_zero) {
        if (BITS != 4 || pair % 2 == 0) return pair_of(weights, pair, scale_and_zero);
        constexpr u32 MASK = 0xf0 * BOTH;
        const u32 nibbles = weights >> (pair - 1) * BITS;
        if constexpr (TYPE == F16) { // it fits the fraction of 1024, a sixteenth of which is 64
            constexpr u32 SIXTEENTHS = 0x2c00 * BOTH, MINUS_64S = 0xd400 * BOTH;
            const u32 offset = fused(high_twice(scale_and_zero), MINUS_ONES, MINUS_64S);
            const u32 whole = fused(mask_and_flip(nibbles, MASK, POWERS), SIXTEENTHS, offset);
            return fused(whole, low_twice(scale_and_zero), MINUS_ZEROS);
        } else { // it counts steps of 2^-133, which the greatest power of two raises only to a quarter of the weight
            constexpr u32 GREATEST_POWERS = 0x7f00 * BOTH, FOUR_AND_MINUS_A_QUARTER = 0xbe80'4080;
            const u32 factors = fused(scale_and_zero, FOUR_AND_MINUS_A_QUARTER, MINUS_ZEROS);
            const u32 quarter = fused(nibbles & MASK, GREATEST_POWERS, high_twice(factors));
            return fused(quarter, low_twice(factors), MINUS_ZEROS);
        }
    }

  private:
    // Pairs of equal numbers. A POWER is where the type's last place is 1: 1024 or 128.
    static constexpr u32 BOTH = 0x1'0001, MINUS_ZEROS = 0x8000 * BOTH;
    static constexpr u32 ONES = (TYPE == F16 ? 0x3c00 : 0x3f80) * BOTH, MINUS_ONES = ONES | MINUS_ZEROS;
    static constexpr u32 POWERS = (TYPE == F16 ? 0x6400 : 0x4300) * BOTH;
    static constexpr bool FITS_FRACTION = TYPE == F16 || BITS == 4;
    static constexpr u32 MINUS_BASES = FITS_FRACTION ? POWERS | MINUS_ZEROS : POWERS;

    static INLINE u32 fused(u32 left, u32 right, u32 addend) {
        return multiply_add_pairs<Type<TYPE>::TENSOR_INPUT>(left, right, addend);
    }

    // The lowest weight of each half, plus a base: as the fraction of the power, that is the power. The eighth bit does
    // not fit a bf16, so it picks between taking away 128 and 256, and the base is -128.
    static INLINE u32 raised(u32 weights) {
        if constexpr (FITS_FRACTION)
            return mask_and_flip(weights, ((1 << BITS) - 1) * BOTH, POWERS);
        else
            return fused(mask_and_flip(weights, 0x7f * BOTH, POWERS), ONES,
                         mask_and_flip(weights, 0x80 * BOTH, POWERS | 0x80 * BOTH | MINUS_ZEROS));
    }
};
