// From elements as memory holds them to what the tensor cores take, in registers.
#pragma once

#include <parts/arithmetic.cuh>
#include <parts/types.cuh>
#include <parts/zip.cuh>

constexpr u32 F32_SIGN = 0x8000'0000, F32_INFINITY = 0x7f80'0000, F32_ONE = 0x3f80'0000;
constexpr u32 TF32_UNIT = 0x2000; // the tensor cores ignore the bits below it

// To nearest even, as TMA does.
INLINE u32 round_to_tf32(u32 bits) {
    if constexpr (HAS_NEAREST_TF32) return nearest_tf32(bits);
    return (bits & ~F32_SIGN) > F32_INFINITY ? ~F32_SIGN : bits + (TF32_UNIT / 2 - 1) + bits / TF32_UNIT % 2;
}

INLINE void round_all_to_tf32(Bytes<16> &block) {
#pragma unroll
    for (u32 &word : block.words) word = round_to_tf32(word);
}

// The high and the low part of an f32, whose product with another is low * high + high * low + high * high.
//
// Both parts have the number's sign, so the three products overflow as its own would. An infinity or NaN goes to the
// low part, which meets only high parts, and those are finite, and zero only for zero. The low part tends to round up,
// which on average makes up for the product that is left out; but not next to infinity.
INLINE Zip<u32> split_f32(u32 bits) {
    const u32 size = bits & ~F32_SIGN;
    const u32 truncated = larger(size & -TF32_UNIT, smaller(size, 1u) * TF32_UNIT);
    const u32 high = (size < F32_INFINITY ? truncated : F32_ONE) | (bits & F32_SIGN);
    const float low = add(bit_cast<float>(bits), -bit_cast<float>(high));
    return {high, bit_cast<u32>(multiply(low, size < F32_INFINITY - TF32_UNIT ? 1 + 0x1p-11f : 1))};
}

// The even and the odd lanes of eight 4-bit integers, as 8-bit ones.
INLINE Zip<Vector<I8, 4>> widen_nibbles(const Vector<U4, 8> &nibbles, bool is_signed) {
    Zip<Vector<I8, 4>> lanes;
    lanes.each([&](Vector<I8, 4> &half, int odd) {
        const u32 low_bits = nibbles.bytes.words[0] >> 4 * odd & 0x0f0f'0f0f;
        half.bytes.words[0] = low_bits | (low_bits & 0x0808'0808) * (is_signed ? 0xf0 / 8 : 0);
    });
    return lanes;
}

// Transposes a square of packed elements, whose rows are words. Each round swaps the corners of squares half as large
// as the last, whole bytes by prmt: for 8-bit elements that makes the 4 x 4 transpose of eight instructions.
template <int BITS>
INLINE void transpose_words(u32 *rows) {
#pragma unroll
    for (int corner_bits = 16; corner_bits >= BITS; corner_bits /= 2) {
        const u32 left_columns = ~0u / ((1u << corner_bits) + 1);
#pragma unroll
        for (int row = 0; row < 32 / BITS; ++row) {
            if (row & corner_bits / BITS) continue;
            const int other = row + corner_bits / BITS;
            const u32 first = rows[row], second = rows[other];
            if (corner_bits >= 8) {
                rows[row] = permute_bytes(first, second, corner_bits == 16 ? 0x5410 : 0x6240);
                rows[other] = permute_bytes(first, second, corner_bits == 16 ? 0x7632 : 0x7351);
            } else {
                rows[row] = (first & left_columns) | (second << corner_bits & ~left_columns);
                rows[other] = (first >> corner_bits & left_columns) | (second & ~left_columns);
            }
        }
    }
}
