// How wgmma is told where in a stage its operands are.
#pragma once

#include <arguments/hopper.h>
#include <parts/stage.cuh>

// The columns of one instruction, as a literal. e4m3 is type 5, and is promoted in math mode 0.
#if JG_COLUMN_PASSES(WEIGHT_BITS && A_TYPE == 5 && MATH == 0, TILE_N) == 1
#define WGMMA_N TILE_N
#elif TILE_N == 192
#define WGMMA_N 96
#else
#define WGMMA_N 128
#endif
#include <ptx/wgmma.cuh>

// Descriptors count in 16 bytes.
INLINE u32 units_of(SharedAddress address) {
    return (address & 0x3ffff) / 16;
}

// The descriptor of the operand's block at a line and a byte of its tile. Its fields are the address, the distance
// between panels (which only MN-major operands cross), and that between groups of eight lines.
template <typename Tile>
INLINE u64 descriptor_of(u32 tile_units, int line, int byte) {
    using Layout = typename Tile::Layout;
    static_assert(Tile::K_MAJOR || Tile::BITS == 16, "wgmma transposes only 16-bit operands");
    constexpr u32 SWIZZLE_MODE = Layout::PANEL_BYTES == 128 ? 1 : Layout::PANEL_BYTES == 64 ? 2 : 3;
    constexpr u32 HIGH = SWIZZLE_MODE << 30 | 8 * Layout::PANEL_BYTES / 16;
    constexpr u32 PANEL_FIELD = (Tile::K_MAJOR ? 1 : Layout::PANEL_STRIDE / 16) << 16;
    return u64{HIGH} << 32 | (tile_units + (PANEL_FIELD + Layout::unswizzled_offset(line, byte) / 16));
}

// B's columns from `column` on, at a step of K. In a tile of pairs, each step's high parts are followed by its low
// ones.
template <typename Tile = BTile>
INLINE u64 b_block(SharedAddress stage, int k, bool low_parts = false, int column = 0) {
    return descriptor_of<Tile>(units_of(stage) + B_TILE_OFFSET / 16, Tile::line_of(column, k),
                               Tile::byte_of(column, k) + low_parts * 32);
}

template <typename Word, int COUNT>
INLINE void pin_all(Word (&words)[COUNT]) {
#pragma unroll
    for (int index = 0; index < COUNT; ++index) pin(words[index]);
}
