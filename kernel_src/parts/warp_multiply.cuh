// Consumes a stage with mma.sync.
#pragma once

#include <parts/convert.cuh>
#include <parts/promotion.cuh>
#include <parts/weights.cuh>

struct BlockOfF64 {
    double words[8];
};

// A lane takes four neighbours along K, whichever way the tile lies. Any order will do that A and B share.
template <typename Tile>
INLINE BlockOfF64 load_widened(SharedAddress tile, int mn, int k, u32 lane) {
    constexpr int RUN = Tile::K_MAJOR ? 4 : 1;
    BlockOfF64 block;
#pragma unroll
    for (int first = 0; first < 8; first += RUN) {
        const int half = first / 4, depth = first % 4;
        const Vector<F32, RUN> run = {
            load_shared<4 * RUN>(tile + Tile::offset_of(mn + 8 * half + lane / 4, k + lane % 4 * 4 + depth))};
#pragma unroll
        for (int own = 0; own < RUN; ++own) block.words[2 * (depth + own) + half] = run[own];
    }
    return block;
}

// An operand's block, ready for the tensor cores: 4-bit integers and split f32 become a zip of two, and tf32 is
// rounded unless TMA has done so.
template <typename Tile, bool HAS_TMA = false>
INLINE auto load_block(SharedAddress tile, int mn, int k, int lane) {
    if constexpr (Tile::TYPE == F64) {
        BlockOfF64 block;
        Fragment<Tile>::load(block.words, tile, mn, k, lane);
        return block;
    } else if constexpr (Tile::TYPE == F32 && MATH == JG_IN_F64) {
        return load_widened<Tile>(tile, mn, k, lane);
    } else {
        Bytes<16> block;
        Fragment<Tile>::load(block, tile, mn, k, lane);
        if constexpr (Tile::BITS == 4) {
            return unzip(block,
                         [](u32 word) { return bit_cast<Zip<u32>>(widen_nibbles({{{word}}}, Tile::TYPE == I4)); });
        } else if constexpr (MATH == MATH_SPLIT) {
            return unzip(block, split_f32);
        } else {
            if (MATH == MATH_TF32 && !(HAS_TMA && Tile::FITS_BOXES)) round_all_to_tf32(block);
            return block;
        }
    }
}

// Adds the product of A's block and one half of B's to a 16 x 8 fragment.
template <typename Accumulator, typename ABlock, typename BBlock>
INLINE void multiply_blocks(Accumulator *accumulators, const ABlock &a, const BBlock &b, int half) {
    constexpr TensorInput A = MATH == MATH_XOR ? TensorInput::b1_xor : Type<A_TYPE>::TENSOR_INPUT;
    constexpr TensorInput B = MATH == MATH_XOR ? TensorInput::b1_xor : Type<B_TYPE>::TENSOR_INPUT;
    if constexpr (sizeof(Accumulator) == 8)
        multiply_warp(accumulators, a.words, {b.words[half], b.words[half + 2], b.words[half + 4], b.words[half + 6]});
    else
        multiply_warp<A, B>(accumulators, a.words, b.words[half], b.words[half + 2]);
}

template <typename Accumulator>
INLINE void multiply_blocks(Accumulator *accumulators, const Zip<Bytes<16>> &a, const Zip<Bytes<16>> &b, int half) {
    if constexpr (MATH == MATH_SPLIT) { // the small products first, which are then truncated less
        multiply_blocks(accumulators, a.second, b.first, half);
        multiply_blocks(accumulators, a.first, b.second, half);
    } else {
        multiply_blocks(accumulators, a.second, b.second, half);
    }
    multiply_blocks(accumulators, a.first, b.first, half);
}

// A warp's ROWS x COLUMNS from (row, column) of the tile on, in blocks of 16 rows that start ROW_STEP apart.
template <int ROWS, int COLUMNS, int ROW_STEP, bool HAS_TMA>
struct WarpMultiply {
    static_assert(ROWS % 16 == 0 && COLUMNS % 16 == 0 && TILE_K % STEP_K == 0);
    using Order = TensorOrder;
    using Accumulator = Choose<MULTIPLIES_F64, double, Type<A_TYPE>::Scalar>;
    using Accumulators = Accumulator[ROWS * COLUMNS / WARP_THREADS];

    int row, column, lane;
    jg_conjugation conjugation = {}; // as the other multiplications have it; real numbers are their own conjugates

    template <typename Tile = ATile>
    INLINE void add_stage(Accumulators &accumulators, SharedAddress stage, int k_tile) const {
        if constexpr (Tile::TYPE != A_TYPE) {
            WeightFragment<Tile> weights[ROWS / 16];
#pragma unroll
            for (int down = 0; down < ROWS / 16; ++down) weights[down].load(stage, row_of(down), lane, k_tile);
#pragma unroll
            for (int k = 0; k < TILE_K; k += STEP_K)
                add_step(accumulators, stage, k, [&](int down) { return weights[down].block(k); });
        } else {
#pragma unroll(PROMOTES || INPUT_BITS < 8 ? 1 : TILE_K) // long steps would only make the compile long
            for (int k = 0; k < TILE_K; k += STEP_K)
                add_step(accumulators, stage, k,
                         [&](int down) { return load_block<Tile, HAS_TMA>(stage, row_of(down), k, lane); });
        }
    }

    static INLINE void finish(Accumulators &) {}

  private:
    INLINE int row_of(int down) const {
        return row + ATile::spread<ROWS>(ROW_STEP * down);
    }

    template <typename LoadA>
    INLINE void add_step(Accumulators &accumulators, SharedAddress stage, int k, LoadA load_a) const {
        decltype(load_a(0)) a[ROWS / 16];
#pragma unroll
        for (int down = 0; down < ROWS / 16; ++down) a[down] = load_a(down);
#pragma unroll
        for (int across = 0; across < COLUMNS / 16; ++across) {
            const int own_column = column + BTile::spread<COLUMNS>(16 * across);
            const auto b = load_block<BTile, HAS_TMA>(stage + B_TILE_OFFSET, own_column, k, lane);
#pragma unroll
            for (int down = 0; down < ROWS / 16; ++down) {
                Accumulator *own = accumulators + (down * (COLUMNS / 16) + across) * 8;
                Accumulator partial[8] = {};
                multiply_blocks(PROMOTES ? partial : own, a[down], b, 0);
                multiply_blocks((PROMOTES ? partial : own) + 4, a[down], b, 1);
                if constexpr (PROMOTES) Promotion<16>(stage, row_of(down), own_column, k, lane).add_to(own, partial);
            }
        }
    }
};
