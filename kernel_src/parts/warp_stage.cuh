// A stage that belongs to one warp: a K tile of A and of B in shared memory, and their scales that change along K.
//
// The four lanes that share a line of A each read a chunk of 16 bytes, which together are a run, and the chunks of B
// that have the same K. That is not the order in which the tensor cores count K, which is harmless since both inputs
// have it.
//
// Recipe: A_TYPE, WEIGHT_BITS, A_SCALING, B_SCALING, GATED, GATHERED, TILE_M, TILE_N, TILE_K_BYTES, STAGES, WARPS.
#pragma once

#include <arguments/skinny.h>
#include <parts/arithmetic.cuh>
#include <parts/types.cuh>

constexpr int INPUT_BITS = Type<A_TYPE>::BITS, A_BITS = WEIGHT_BITS ? WEIGHT_BITS : INPUT_BITS;
constexpr int TILE_K = 8 * TILE_K_BYTES / INPUT_BITS, LANE_K = 128 / A_BITS, RUN_K = 4 * LANE_K;
constexpr int D_TILE_M = GATED ? TILE_M / 2 : TILE_M;

// One input's share of a stage: its lines, and then a scale for each line in each group along K. A gated input has the
// gate's lines first.
template <int LINE_COUNT, int ELEMENT_BITS, int SCALING, bool IS_GATED, int START>
struct InputLayout {
    static constexpr int LINES = LINE_COUNT, HALF_LINES = IS_GATED ? LINES / 2 : LINES;
    static constexpr bool IS_GATHERED = GATHERED && START > 0; // only B can be
    static constexpr int BITS = ELEMENT_BITS, LINE_BYTES = TILE_K / 8 * BITS, CHUNK_K = 128 / BITS;
    static constexpr int LANE_CHUNKS = LANE_K / CHUNK_K; // the neighbours that a lane reads in each run
    static constexpr int GROUP_K = scaling_depth(SCALING), SCALE_LINES = scaling_width(SCALING);
    static constexpr int GROUPS = SCALING == NO_SCALES ? 0 : TILE_K / GROUP_K;
    static constexpr int SCALES_START = START + LINES * LINE_BYTES;
    static constexpr int END =
        divide_up(SCALES_START + 4 * GROUPS * LINES, JG_SKINNY_ALIGN_BYTES) * JG_SKINNY_ALIGN_BYTES;

    // Chunks are swizzled so that the eight lanes that read two lines together cover all banks. Lines that are an even
    // number apart are swizzled alike.
    static INLINE u32 chunk_offset(u32 line, u32 chunk) {
        const u32 flipped = LINE_BYTES < 128   ? 0
                            : LANE_CHUNKS == 4 ? line % 2 * 2 + chunk / 8 % 2
                                               : line % 2 * (LANE_CHUNKS == 1 ? 4 : 1);
        return START + line * LINE_BYTES + (chunk ^ flipped) * 16;
    }

    static INLINE u32 scale_offset(u32 line, u32 k) { return SCALES_START + 4 * (k / GROUP_K * LINES + line); }
};

using ALayout = InputLayout<TILE_M, A_BITS, A_SCALING, GATED != 0, 0>;
using BLayout = InputLayout<TILE_N, INPUT_BITS, B_SCALING, false, ALayout::END>;

constexpr int STAGE_BYTES = BLayout::END;
constexpr int SUMS_BYTES = TILE_N * JG_SKINNY_COLUMN_BYTES(TILE_M);

// Where a warp's stages start. With WARPS, where they all end.
INLINE SharedAddress warp_memory(u32 warp) {
    return shared_base() + JG_SKINNY_ALIGN_BYTES + warp * larger(STAGES * STAGE_BYTES, SUMS_BYTES);
}
