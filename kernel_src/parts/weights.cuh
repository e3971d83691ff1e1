// Turns packed weights into A's fragments, in registers.
#pragma once

#include <parts/dequantise.cuh>
#include <parts/fragment.cuh>
#include <parts/zip.cuh>

// A warp's 16 rows of a stage: the weights, zipped with their words of scales.
template <typename Tile>
class WeightFragment {
    using Scales = typename Tile::Scales;
    using Weights = Dequantiser<Tile::BITS>;
    static constexpr int CHUNK_K = 256 / Tile::BITS;
    static_assert(TILE_K % CHUNK_K == 0);

  public:
    INLINE void load(SharedAddress stage, int row, u32 lane, u32 k_tile) {
#pragma unroll
        for (int k = 0; k < TILE_K; k += CHUNK_K) Fragment<Tile>::load(packed.first[k / CHUNK_K], stage, row, k, lane);
#pragma unroll
        for (int group = 0; group < (Scales::BYTES ? Scales::GROUPS : 0); ++group)
#pragma unroll
            for (int half = 0; half < 2; ++half) {
                const u32 offset = Scales::offset_of(row + lane / 4 + 8 * half, group * Scales::DEPTH);
                packed.second[group][half] = Weights::scales_from(
                    load_shared<4>(stage + SCALE_OFFSET<Tile> + offset).words[0], k_tile * TILE_K % Scales::DEPTH);
            }
    }

    // The block for the step of K that starts at `k`.
    INLINE Bytes<16> block(int k) const {
        Bytes<16> block;
#pragma unroll
        for (int word = 0; word < 4; ++word) {
            const int own_k = k + word / 2 * Weights::PART_K, part = own_k % CHUNK_K / Weights::PART_K;
            const u32 weights = packed.first[k / CHUNK_K].words[part / Weights::PARTS * 2 + word % 2];
            const u32 scales = Scales::BYTES ? packed.second[k / Scales::DEPTH][word % 2] : 0;
            block.words[word] = Weights::template part_of<INPUT_BITS == 8>(weights, part % Weights::PARTS,
                                                                           Weights::scales_from(scales, own_k));
        }
        return block;
    }

  private:
    Zip<Bytes<16>[TILE_K / CHUNK_K], u32[Scales::GROUPS][2]> packed;
};
