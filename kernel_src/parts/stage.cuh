// A stage: one K tile of A and of B in shared memory.
//
// Recipe: INPUT_TYPE, A_K_MAJOR, B_K_MAJOR, A_ALIGN_BYTES, B_ALIGN_BYTES, TILE_M, TILE_N, TILE_K_BYTES, SWIZZLE_BYTES.
#pragma once

#include <parts/shared_tile.cuh>
#include <parts/types.cuh>

constexpr int INPUT_BYTES = Type<INPUT_TYPE>::BITS / 8;
constexpr int TILE_K = TILE_K_BYTES / INPUT_BYTES;
constexpr int STEP_K_BYTES = 32; // the depth of one tensor-core instruction, whatever the type

// A view of A as MN x K, or of B as its transpose, over the lines that memory holds it in.
template <int MN_EXTENT, bool IS_K_MAJOR, int GLOBAL_ALIGN_BYTES>
struct OperandTile {
    static constexpr int MN = MN_EXTENT, ALIGN_BYTES = GLOBAL_ALIGN_BYTES, ELEMENT_BYTES = INPUT_BYTES, DEPTH = TILE_K;
    static constexpr bool K_MAJOR = IS_K_MAJOR;
    static_assert(K_MAJOR || INPUT_BYTES == 2, "the tensor cores transpose only 16-bit operands");

    static constexpr int LINE_BYTES = K_MAJOR ? TILE_K_BYTES : MN * INPUT_BYTES;
    using Layout = SharedTile<LINE_BYTES, K_MAJOR ? MN : TILE_K, JG_PANEL_BYTES(LINE_BYTES, SWIZZLE_BYTES)>;

    static INLINE constexpr int line_of(int mn, int k) { return K_MAJOR ? mn : k; }
    static INLINE constexpr int element_of(int mn, int k) { return K_MAJOR ? k : mn; }
};

using ATile = OperandTile<TILE_M, A_K_MAJOR, A_ALIGN_BYTES>;
using BTile = OperandTile<TILE_N, B_K_MAJOR, B_ALIGN_BYTES>;

constexpr int B_TILE_OFFSET = divide_up(ATile::Layout::BYTES, 1024) * 1024;
constexpr int STAGE_BYTES = B_TILE_OFFSET + divide_up(BTile::Layout::BYTES, 1024) * 1024;
