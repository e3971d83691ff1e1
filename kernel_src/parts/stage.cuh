// A stage: one K tile of A and of B in shared memory.
//
// Recipe: A_TYPE, B_TYPE, MATH, A_K_MAJOR, B_K_MAJOR, A_ALIGN_BYTES, B_ALIGN_BYTES, TILE_M, TILE_N, TILE_K_BYTES,
// SWIZZLE_BYTES.
#pragma once

#include <parts/shared_tile.cuh>
#include <parts/types.cuh>

constexpr int INPUT_BITS = Type<A_TYPE>::BITS, TILE_K = 8 * TILE_K_BYTES / INPUT_BITS;
constexpr int STEP_K = A_TYPE == F64 ? 16 : 256 / INPUT_BITS; // the depth of one tensor-core instruction
constexpr bool MULTIPLIES_SCALARS = A_TYPE == F32 && MATH == MATH_DEFAULT;

// Whether the tensor cores' sums are too coarse to run through all of K, and must often be added to ordinary ones.
constexpr bool PROMOTES = MATH == MATH_SPLIT || ((A_TYPE == E4M3 || A_TYPE == E5M2) && MATH != MATH_FAST);

// A view of A as MN x K, or of B as its transpose, over the lines that memory holds it in.
template <int ELEMENT_TYPE, int MN_EXTENT, bool IS_K_MAJOR, int GLOBAL_ALIGN_BYTES>
struct OperandTile {
    static constexpr int TYPE = ELEMENT_TYPE, BITS = Type<TYPE>::BITS;
    static constexpr int MN = MN_EXTENT, DEPTH = TILE_K, ALIGN_BYTES = GLOBAL_ALIGN_BYTES;
    static constexpr bool K_MAJOR = IS_K_MAJOR;

    static constexpr int LINE_BYTES = (K_MAJOR ? DEPTH : MN) * BITS / 8;
    static_assert(LINE_BYTES % 16 == 0, "every tile starts as aligned as its operand");

    // A warp that multiplies scalars reads an MN-major tile one line at a time, which needs no swizzle.
    using Layout = SharedTile<LINE_BYTES, K_MAJOR ? MN : DEPTH, JG_PANEL_BYTES(LINE_BYTES, SWIZZLE_BYTES),
                              K_MAJOR || !MULTIPLIES_SCALARS>;

    static INLINE constexpr int line_of(int mn, int k) { return K_MAJOR ? mn : k; }
    static INLINE constexpr int element_of(int mn, int k) { return K_MAJOR ? k : mn; }
    static INLINE constexpr u32 byte_of(u32 mn, u32 k) { return u32(element_of(mn, k)) * BITS / 8; }
    static INLINE u32 offset_of(int mn, int k) { return Layout::offset(line_of(mn, k), byte_of(mn, k)); }
};

using ATile = OperandTile<A_TYPE, TILE_M, A_K_MAJOR, A_ALIGN_BYTES>;
using BTile = OperandTile<B_TYPE, TILE_N, B_K_MAJOR, B_ALIGN_BYTES>;

constexpr int B_TILE_OFFSET = divide_up(ATile::Layout::BYTES, 1024) * 1024;
constexpr int STAGE_BYTES = B_TILE_OFFSET + divide_up(BTile::Layout::BYTES, 1024) * 1024;
