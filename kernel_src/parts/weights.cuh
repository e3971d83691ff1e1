// Turns packed weights into A's fragments, in registers. src/core/weights.h has their format.
#pragma once

#include <parts/fragment.cuh>
#include <parts/zip.cuh>

// A warp's 16 rows of a stage: the weights, zipped with their scales and zero points.
template <typename Tile>
class WeightFragment {
    using Scales = typename Tile::Scales;
    static constexpr int CHUNK_K = 256 / Tile::BITS, WORD_PAIRS = 16 / Tile::BITS;
    static_assert(TILE_K % CHUNK_K == 0);

  public:
    INLINE void load(SharedAddress stage, int row, u32 lane) {
#pragma unroll
        for (int k = 0; k < TILE_K; k += CHUNK_K) Fragment<Tile>::load(packed.first[k / CHUNK_K], stage, row, k, lane);
#pragma unroll
        for (int group = 0; group < Scales::GROUPS; ++group)
#pragma unroll
            for (int half = 0; half < 2; ++half)
                packed.second[group][half] =
                    load_shared<4>(stage + SCALE_OFFSET<Tile> +
                                   Scales::offset_of(row + lane / 4 + 8 * half, group * Scales::DEPTH))
                        .words[0];
    }

    // The block for the step of K that starts at `k`. Taking away the zero point is exact, so each weight rounds once.
    INLINE Bytes<16> block(int k) const {
        Bytes<16> block;
#pragma unroll
        for (int word = 0; word < 4; ++word) {
            const int pair = k % CHUNK_K / 8 + word / 2;
            const u32 weights = packed.first[k / CHUNK_K].words[pair / WORD_PAIRS * 2 + word % 2];
            const u32 scale_and_zero = packed.second[k / Scales::DEPTH][word % 2];
            const u32 offset = fused(permute_bytes(scale_and_zero, 0, 0x3232), MINUS_ONES, MINUS_BASES);
            const u32 whole = fused(raised(weights >> pair % WORD_PAIRS * Tile::BITS), ONES, offset);
            block.words[word] = fused(whole, permute_bytes(scale_and_zero, 0, 0x1010), MINUS_ZEROS);
        }
        return block;
    }

  private:
    // Pairs of equal numbers. A POWER is where the type's last place is 1: 1024 or 128.
    static constexpr u32 BOTH = 0x1'0001, MINUS_ZEROS = 0x8000 * BOTH;
    static constexpr u32 ONES = (A_TYPE == F16 ? 0x3c00 : 0x3f80) * BOTH, MINUS_ONES = ONES | MINUS_ZEROS;
    static constexpr u32 POWERS = (A_TYPE == F16 ? 0x6400 : 0x4300) * BOTH;
    static constexpr bool FITS_FRACTION = A_TYPE == F16 || Tile::BITS == 4;
    static constexpr u32 MINUS_BASES = FITS_FRACTION ? POWERS | MINUS_ZEROS : POWERS;

    Zip<Bytes<16>[TILE_K / CHUNK_K], u32[Scales::GROUPS][2]> packed;

    static INLINE u32 fused(u32 left, u32 right, u32 addend) {
        return multiply_add_pairs<Type<A_TYPE>::TENSOR_INPUT>(left, right, addend);
    }

    // The lowest weight of each half, plus a base: as the fraction of the power, that is the power. The eighth bit does
    // not fit a bf16, so it picks between taking away 128 and 256, and the base is -128.
    static INLINE u32 raised(u32 weights) {
        if constexpr (FITS_FRACTION)
            return mask_and_flip(weights, ((1 << Tile::BITS) - 1) * BOTH, POWERS);
        else
            return fused(mask_and_flip(weights, 0x7f * BOTH, POWERS), ONES,
                         mask_and_flip(weights, 0x80 * BOTH, POWERS | 0x80 * BOTH | MINUS_ZEROS));
    }
};
