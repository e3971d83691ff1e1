// Consumes a warp's own stage with mma.sync, whose 16 rows are A's.
//
// Recipe: B_TYPE, and those of the parts.
#pragma once

#include <parts/dequantise.cuh>
#include <parts/warp_stage.cuh>

// The tile is made of fragments of 16 x 8. The upper rows of a gated one are the gate's, and the lower ones those that
// they multiply.
constexpr int FRAGMENTS_DOWN = TILE_M / 16, FRAGMENTS_ACROSS = divide_up(TILE_N, 8), LANE_ROWS = 2 * FRAGMENTS_DOWN;
using Accumulators = float[FRAGMENTS_DOWN][FRAGMENTS_ACROSS][4];

// The line of the stage that holds one of the lane's rows.
INLINE u32 line_of_row(int row, u32 lane) {
    return (GATED ? row / 2 * 8 + row % 2 * D_TILE_M : row * 8) + lane / 4;
}

// The column that holds number `own` of the lane's two in a fragment.
INLINE u32 column_in_tile(int across, int own, u32 lane) {
    return 8 * across + lane % 4 * 2 + own;
}

// A stage in registers, with the first ACROSS fragments of B. It dequantises in the QUICK way, or the other.
template <int ACROSS, bool QUICK>
class WarpStep {
    static constexpr int RUNS = TILE_K / RUN_K, CHUNKS = BLayout::LANE_CHUNKS;

    // In a stretch of runs, a lane's scales stay the same. The sums of fp8 leave the tensor cores after each.
    static constexpr int STRETCHES = larger(smaller(TILE_K / ALayout::GROUP_K, RUNS), 1);
    static constexpr int STRETCH_RUNS = RUNS / STRETCHES;
    static constexpr bool PROMOTES = is_fp8(A_TYPE);

    using Weights = Dequantiser<A_BITS>;
    using Sums = float[FRAGMENTS_ACROSS][4];

  public:
    INLINE WarpStep(SharedAddress stage, u32 lane) {
#pragma unroll
        for (int run = 0; run < RUNS; ++run) {
            const u32 k = run * RUN_K + lane % 4 * LANE_K;
            if (ALayout::GROUPS && run % STRETCH_RUNS == 0) load_scales(stage, run / STRETCH_RUNS, k, lane);
#pragma unroll
            for (int row = 0; row < LANE_ROWS; ++row)
                a[run][row] = load_shared<16>(stage + ALayout::chunk_offset(lane / 4, k / LANE_K) +
                                              line_of_row(row, 0) * ALayout::LINE_BYTES);
#pragma unroll
            for (int chunk = 0; chunk < CHUNKS; ++chunk) {
                const u32 offset = BLayout::chunk_offset(lane / 4 % TILE_N, k / BLayout::CHUNK_K + chunk);
#pragma unroll
                for (int across = 0; across < ACROSS; ++across)
                    b[run][chunk][across] = load_shared<16>(stage + offset + 8 * across * BLayout::LINE_BYTES);
            }
        }
    }

    INLINE void add_to(Accumulators &accumulators) const {
#pragma unroll
        for (int stretch = 0; stretch < STRETCHES; ++stretch)
#pragma unroll
            for (int down = 0; down < FRAGMENTS_DOWN; ++down) {
                Sums partials = {};
#pragma unroll
                for (int run = stretch * STRETCH_RUNS; run < (stretch + 1) * STRETCH_RUNS; ++run)
                    add_run(PROMOTES ? partials : accumulators[down], down, run);
                if constexpr (PROMOTES) promote(accumulators[down], partials, down, stretch);
            }
    }

  private:
    Bytes<16> a[RUNS][LANE_ROWS], b[RUNS][CHUNKS][ACROSS];
    Bytes<4> a_scales[STRETCHES][LANE_ROWS], b_scales[STRETCHES][ACROSS][2];

    INLINE void load_scales(SharedAddress stage, int stretch, u32 k, u32 lane) {
#pragma unroll
        for (int row = 0; row < LANE_ROWS; ++row) {
            u32 &word = a_scales[stretch][row].words[0];
            word = load_shared<4>(stage + ALayout::scale_offset(lane / 4, k) + 4 * line_of_row(row, 0)).words[0];
            if constexpr (WEIGHT_BITS != 0) word = Weights::scales_from(word, k);
        }
#pragma unroll
        for (int index = 0; index < (BLayout::GROUPS ? 2 * ACROSS : 0); ++index)
            b_scales[stretch][index / 2][index % 2] =
                load_shared<4>(stage + BLayout::scale_offset(column_in_tile(index / 2, index % 2, lane) % TILE_N, k));
    }

    // The word of A that meets a word in one of B's chunks.
    INLINE u32 a_word(int run, int row, int chunk, int word) const {
        const u32 stored = a[run][row].words[word];
        if constexpr (WEIGHT_BITS == 0) {
            return stored;
        } else {
            const u32 scales = ALayout::GROUPS ? Weights::scales_from(a_scales[run / STRETCH_RUNS][row].words[0],
                                                                      chunk * Weights::PART_K)
                                               : 0;
            return Weights::template part_of<QUICK>(stored, chunk, scales);
        }
    }

    INLINE void add_run(Sums &sums, int down, int run) const {
#pragma unroll
        for (int half = 0; half < 2 * CHUNKS; ++half) {
            const int chunk = half / 2, word = half % 2 * 2;
            u32 block[4];
#pragma unroll
            for (int index = 0; index < 4; ++index)
                block[index] = a_word(run, 2 * down + index % 2, chunk, word + index / 2);
#pragma unroll
            for (int across = 0; across < ACROSS; ++across) {
                const u32 *words = b[run][chunk][across].words + word;
                multiply_warp<Type<A_TYPE>::TENSOR_INPUT, Type<B_TYPE>::TENSOR_INPUT>(sums[across], block, words[0],
                                                                                      words[1]);
            }
        }
    }

    INLINE void promote(Sums &sums, const Sums &partials, int down, int stretch) const {
#pragma unroll
        for (int index = 0; index < 4 * ACROSS; ++index) {
            const int across = index / 4, own = index % 4;
            const float scale = BLayout::GROUPS ? multiply(bit_cast<float>(a_scales[stretch][2 * down + own / 2]),
                                                           bit_cast<float>(b_scales[stretch][across][own % 2]))
                                                : 1;
            sums[across][own] = multiply_add(partials[across][own], scale, sums[across][own]);
        }
    }
};
