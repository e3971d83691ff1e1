// Consumes a stage with ldmatrix and mma.sync.
#pragma once

#include <parts/stage.cuh>

// The operand's 16 x 32-byte block at (mn, k) as four 8 x 16-byte matrices, MN varying first.
template <typename Tile>
INLINE void load_block(u32 (&block)[4], SharedAddress tile, int mn, int k, int lane) {
    const int matrix_mn = mn + (lane & 8), matrix_k = k + (lane & 16) / INPUT_BYTES;
    const int line = Tile::line_of(matrix_mn, matrix_k) + (lane & 7);
    load_matrices<!Tile::K_MAJOR>(
        block, tile + Tile::Layout::offset(line, Tile::element_of(matrix_mn, matrix_k) * INPUT_BYTES));
}

// Adds the product for a warp's ROWS x COLUMNS at (row, column) of the tile. `sums` holds its 16 x 8 fragments, row
// by row.
template <int ROWS, int COLUMNS, typename Sum>
INLINE void multiply_stage_by_warp(Sum (&sums)[ROWS * COLUMNS / WARP_THREADS], SharedAddress stage, int row, int column,
                                   int lane) {
    static_assert(ROWS % 16 == 0 && COLUMNS % 16 == 0);
    constexpr TensorInput INPUT = Type<INPUT_TYPE>::TENSOR_INPUT;
#pragma unroll
    for (int k = 0; k < TILE_K; k += STEP_K_BYTES / INPUT_BYTES) {
        u32 a[ROWS / 16][4];
#pragma unroll
        for (int down = 0; down < ROWS / 16; ++down) load_block<ATile>(a[down], stage, row + 16 * down, k, lane);
#pragma unroll
        for (int across = 0; across < COLUMNS / 16; ++across) {
            u32 b[4];
            load_block<BTile>(b, stage + B_TILE_OFFSET, column + 16 * across, k, lane);
#pragma unroll
            for (int down = 0; down < ROWS / 16; ++down) {
                Sum *pair = sums + (down * (COLUMNS / 16) + across) * 8;
                multiply_warp<INPUT>(pair, a[down], b[0], b[2]);
                multiply_warp<INPUT>(pair + 4, a[down], b[1], b[3]);
            }
        }
    }
}
