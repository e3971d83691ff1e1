// Turns packed weights of e2m1 or e4m3 into numbers of a 16-bit TYPE, two at a time. Masks and shifts put a weight's
// fields at the low end of that type's exponent, where subnormals stay subnormal. One multiplication then rebiases and
// scales it.
//
// Recipe: A_SCALING, WEIGHT_KIND.
#pragma once

#include <arguments/weights.h>
#include <parts/types.cuh>

// As an IntegerDequantiser.
template <int BITS, int TYPE>
class FloatDequantiser {
  public:
    static constexpr bool CAN_OVERFLOW = false;

    // A word of e2m1's scales holds those of four blocks.
    static INLINE u32 scales_from(u32 scales, u32 k) { return BITS == 4 ? scales >> k / BLOCK_K % 4 * 8 : scales; }

    static INLINE u32 pair_of(u32 weights, int pair, u32 scales) {
        return multiply_add_pairs<Type<TYPE>::TENSOR_INPUT>(
            BITS == 4 ? e2m1_pair(weights, pair) : e4m3_pair(weights, pair), multipliers(scales), SIGNS);
    }
    static INLINE u32 quick_pair_of(u32 weights, int pair, u32 scales) { return pair_of(weights, pair, scales); }

  private:
    static constexpr u32 BOTH = 0x1'0001, SIGNS = 0x8000 * BOTH, BLOCK_K = WEIGHT_KIND == JG_NVFP4_WEIGHTS ? 16 : 32;
    static constexpr int FRACTION_BITS = TYPE == F16 ? 10 : 7;

    static INLINE u32 multipliers(u32 scales) {
        constexpr int SHIFT = JG_WEIGHT_SCALE_SHIFT(WEIGHT_KIND, FRACTION_BITS);
        constexpr u32 BASE = JG_WEIGHT_SCALE_BASE(WEIGHT_KIND, FRACTION_BITS);
        if constexpr (A_SCALING == NO_SCALES) return (TYPE == F16 ? 0x5c00 : 0x7b80) * BOTH; // 2^8 or 2^120
        return low_twice(BITS == 8 ? scales : mask_and_flip(scales << SHIFT, 0xffu << SHIFT & 0x7fff, BASE));
    }

    // Nine instructions give the four pairs. src/core/weights.c has the places of their bits.
    static INLINE u32 e2m1_pair(u32 word, int pair) {
        constexpr u32 FIELDS = SIGNS | (7 << (FRACTION_BITS - 1)) * BOTH;
        if constexpr (TYPE == F16) {
            const u32 bytes = pair < 2 ? word : select_bits(0x0e0e'0e0e, word >> 3, word << 7);
            return bytes << pair % 2 * 8 & FIELDS;
        } else {
            constexpr u32 FRACTIONS = 0x40 * BOTH;
            if (pair == 3) return mask_and_flip(word >> 8, FRACTIONS, word & FIELDS & ~FRACTIONS);
            return (pair == 0 ? word << 6 : pair == 1 ? word << 2 : word >> 4 | word << 28) & FIELDS;
        }
    }

    static INLINE u32 e4m3_pair(u32 word, int pair) {
        constexpr int SHIFT = FRACTION_BITS - 3;
        const u32 signs = (pair == 0 ? word << 8 : word) & SIGNS;
        return mask_and_flip(pair == 0 ? word << SHIFT : word >> (8 - SHIFT), (0x7f << SHIFT) * BOTH, signs);
    }
};
