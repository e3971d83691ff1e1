// What turns the recipe's packed weights into numbers of A's type. src/core/weights.h has their formats.
//
// Recipe: A_TYPE, WEIGHT_KIND, and those of the parts.
#pragma once

#include <parts/float_weights.cuh>
#include <parts/integer_weights.cuh>

template <int BITS>
class Dequantiser {
    static constexpr bool IS_NARROW = Type<A_TYPE>::BITS == 8;
    static constexpr int PAIR_TYPE = IS_NARROW ? F16 : A_TYPE;
    using Pairs = Choose<WEIGHT_KIND == JG_INTEGER_WEIGHTS, IntegerDequantiser<BITS, PAIR_TYPE>,
                         FloatDequantiser<BITS, PAIR_TYPE>>;

  public:
    // A stored word gives so many words of A. The same one of each word in a run together cover PART_K of K.
    static constexpr int PARTS = Type<A_TYPE>::BITS / BITS, PART_K = 128 / Type<A_TYPE>::BITS;
    static constexpr bool CAN_OVERFLOW = Pairs::CAN_OVERFLOW;

    static INLINE u32 scales_from(u32 scales, u32 k) { return Pairs::scales_from(scales, k); }

    // The QUICK way differs only if it CAN_OVERFLOW.
    template <bool QUICK>
    static INLINE u32 part_of(u32 weights, int part, u32 scales) {
        const auto pair_of = [&](int pair) {
            return QUICK ? Pairs::quick_pair_of(weights, pair, scales) : Pairs::pair_of(weights, pair, scales);
        };
        if constexpr (!IS_NARROW)
            return pair_of(part);
        else if constexpr (A_TYPE == E4M3)
            return round_f16_pairs_to_e4m3(pair_of(2 * part), pair_of(2 * part + 1));
        else
            return permute_bytes(to_low_bytes(pair_of(2 * part)), to_low_bytes(pair_of(2 * part + 1)), 0x6420);
    }

  private:
    // Next to 1536, an f16's last place is 1, and its low byte is its distance from there.
    static INLINE u32 to_low_bytes(u32 pair) {
        constexpr u32 BOTH = 0x1'0001, GAINS = ((15 + JG_I8_GAIN_EXPONENT) << 10) * BOTH;
        return multiply_add_pairs<TensorInput::f16>(pair, GAINS, 0x6600 * BOTH);
    }
};
