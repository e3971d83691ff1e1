// Consumes a stage with wgmma, both operands straight from shared memory.
#pragma once

#include <arguments/hopper.h>
#include <parts/stage.cuh>
#include <ptx/wgmma.cuh>

// The descriptor of the operand's block at (mn, k). Its fields count 16 bytes: the address, the distance between
// panels (which only MN-major operands cross), and that between groups of eight lines.
template <typename Tile>
INLINE u64 descriptor_of(u32 tile_units, int mn, int k) {
    using Layout = typename Tile::Layout;
    constexpr u32 SWIZZLE_MODE = Layout::PANEL_BYTES == 128 ? 1 : Layout::PANEL_BYTES == 64 ? 2 : 3;
    constexpr u32 HIGH = SWIZZLE_MODE << 30 | 8 * Layout::PANEL_BYTES / 16;
    constexpr u32 PANEL_FIELD = (Tile::K_MAJOR ? 1 : Layout::PANEL_STRIDE / 16) << 16;
    const u32 offset = Layout::unswizzled_offset(Tile::line_of(mn, k), Tile::element_of(mn, k) * INPUT_BYTES);
    return u64{HIGH} << 32 | (tile_units + (PANEL_FIELD + offset / 16));
}

template <typename Sum, int COUNT>
INLINE void pin_all(Sum (&sums)[COUNT]) {
#pragma unroll
    for (int index = 0; index < COUNT; ++index) pin(sums[index]);
}

// Starts adding, as one group, the product for ROWS rows of the tile from `row` on. `sums` holds 64 rows after 64 rows.
template <int ROWS, typename Sum>
INLINE void start_multiplying_stage(Sum (&sums)[ROWS * TILE_N / JG_WARPGROUP_THREADS], SharedAddress stage, int row) {
    constexpr u32 BYTES_PER_64_ROWS =
        ATile::Layout::unswizzled_offset(ATile::line_of(64, 0), ATile::element_of(64, 0) * INPUT_BYTES);
    const u32 stage_units = (stage & 0x3ffff) / 16;
    const u32 a_units = stage_units + row / JG_WGMMA_ROWS * (BYTES_PER_64_ROWS / 16);
    const u32 b_units = stage_units + B_TILE_OFFSET / 16;

    begin_multiplies();
#pragma unroll
    for (int k = 0; k < TILE_K; k += STEP_K_BYTES / INPUT_BYTES)
#pragma unroll
        for (int down = 0; down < ROWS; down += JG_WGMMA_ROWS)
            multiply_warpgroup<Type<INPUT_TYPE>::TENSOR_INPUT, !ATile::K_MAJOR, !BTile::K_MAJOR>(
                sums + down * TILE_N / JG_WARPGROUP_THREADS, descriptor_of<ATile>(a_units, down, k),
                descriptor_of<BTile>(b_units, 0, k), true);
    commit_multiplies();
}
