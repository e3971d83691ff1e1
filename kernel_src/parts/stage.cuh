// A stage: one K tile of A and of B in shared memory, and those of their scales that change along K.
//
// Recipe: A_TYPE, B_TYPE, MATH, A_K_MAJOR, B_K_MAJOR, A_ALIGN_BYTES, B_ALIGN_BYTES, A_SCALING, B_SCALING, GATED,
// GATE_SCALE_RUN, GROUPED, GATHERED, TILE_M, TILE_N, TILE_K_BYTES, SWIZZLE_BYTES; INDIRECT, a bit for each input; and
// WEIGHT_BITS, which is 0 unless A is packed weights that become A_TYPE.
#pragma once

#include <arguments/emulation.h>
#include <parts/shared_tile.cuh>
#include <parts/types.cuh>

constexpr int INPUT_BITS = Type<A_TYPE>::BITS, TILE_K = 8 * TILE_K_BYTES / INPUT_BITS;
constexpr bool MULTIPLIES_F64 = A_TYPE == F64 || A_TYPE == CF64 || MATH == JG_IN_F64;
constexpr int STEP_K = !MULTIPLIES_F64      ? 256 / INPUT_BITS
                       : is_complex(A_TYPE) ? 8
                                            : 16; // of one tensor-core instruction
constexpr bool MULTIPLIES_SCALARS = (A_TYPE == F32 || A_TYPE == CF32) && MATH == MATH_DEFAULT;

// Whether the tensor cores' accumulators are too coarse to run through all of K, and must often be added to ordinary
// ones.
constexpr bool PROMOTES = MATH == MATH_SPLIT || MATH == JG_F16_PAIRS || (is_fp8(A_TYPE) && MATH != MATH_FAST);
constexpr bool SCALES_BLOCKS = B_SCALING != NO_SCALES;

// For each of GROUPS stretches of K, a word for every RUN of a tile's channels. A scale serves WIDTH by DEPTH elements.
template <int AXIS, int MN, int PARTS>
struct ScaleTile {
    static constexpr int SCALING = AXIS == JG_PER_ROW ? A_SCALING : B_SCALING,
                         OTHER_SCALING = AXIS == JG_PER_ROW ? B_SCALING : A_SCALING;
    static constexpr int WIDTH = scaling_width(SCALING), DEPTH = scaling_depth(SCALING);
    static constexpr int GROUPS = divide_up(TILE_K, DEPTH);
    static constexpr int RUN = JG_SCALE_RUN(PARTS > 1 ? GATE_SCALE_RUN : WIDTH, MN / PARTS), COUNT = MN / RUN;
    static constexpr bool IS_SHIFTED = JG_SHIFTS_SCALES(GROUPED == AXIS, WIDTH, scaling_width(OTHER_SCALING));
    static constexpr int WORDS = COUNT + IS_SHIFTED * JG_SCALE_RUN_STEP; // of each stretch
    static constexpr int BYTES = SCALING == NO_SCALES ? 0 : 4 * GROUPS * WORDS;

    static INLINE u32 offset_of(u32 mn, u32 k) { return 4 * (k / DEPTH * WORDS + mn / RUN); }
    static INLINE int first_group_of(u32 k_tile) { return k_tile * GROUPS / divide_up(DEPTH, TILE_K); }
};

// A view of A as MN x K, or of B as its transpose, over the lines that memory holds it in. A gated one has two PARTS,
// which are loaded apart and multiplied as one: some channels of the gate, and then those that they multiply.
template <int ELEMENT_TYPE, int MN_EXTENT, bool IS_K_MAJOR, int GLOBAL_ALIGN_BYTES, int AXIS = JG_PER_ROW>
struct OperandTile {
    static constexpr int TYPE = ELEMENT_TYPE, BITS = Type<TYPE>::BITS, SIDE = AXIS;
    static constexpr int MN = MN_EXTENT, DEPTH = TILE_K, ALIGN_BYTES = GLOBAL_ALIGN_BYTES;
    static constexpr int PARTS = GATED == AXIS ? 2 : 1, PART_MN = MN / PARTS;
    static constexpr bool K_MAJOR = IS_K_MAJOR, IS_GATHERED = GATHERED == AXIS;
    static constexpr bool FITS_BOXES = ALIGN_BYTES == 16 && !IS_GATHERED; // of TMA
    static constexpr bool IS_INDIRECT = INDIRECT >> (AXIS == JG_PER_ROW ? JG_A : JG_B) & 1;

    static constexpr int PART_LINE_BYTES = (K_MAJOR ? DEPTH : PART_MN) * BITS / 8;
    static_assert(PART_LINE_BYTES % 16 == 0, "every tile starts as aligned as its operand");

    // A warp that multiplies scalars reads an MN-major tile one line at a time, which needs no swizzle.
    using Layout = SharedTile<PART_LINE_BYTES *(K_MAJOR ? 1 : PARTS), K_MAJOR ? MN : DEPTH,
                              JG_PANEL_BYTES(PART_LINE_BYTES, SWIZZLE_BYTES), K_MAJOR || !MULTIPLIES_SCALARS>;
    using Scales = ScaleTile<AXIS, MN, PARTS>;

    static constexpr int PART_LINES = K_MAJOR ? PART_MN : DEPTH;
    static constexpr int PART_PANELS = divide_up(PART_LINE_BYTES, Layout::PANEL_BYTES);
    static constexpr int PART_OFFSET = K_MAJOR ? PART_LINES * Layout::PANEL_BYTES : PART_PANELS * Layout::PANEL_STRIDE;
    static_assert(PARTS == 1 || (K_MAJOR ? PART_LINES % 8 : PART_LINE_BYTES % Layout::PANEL_BYTES) == 0);

    // Whoever multiplies EXTENT channels takes an equal run of each part. This is how far its channel `own` lies from
    // its first.
    template <int EXTENT>
    static INLINE constexpr int spread(int own) {
        return PARTS == 1 || own < EXTENT / 2 ? own : own - EXTENT / 2 + PART_MN;
    }

    static INLINE constexpr int line_of(int mn, int k) { return K_MAJOR ? mn : k; }
    static INLINE constexpr int element_of(int mn, int k) { return K_MAJOR ? k : mn; }
    static INLINE constexpr u32 byte_of(u32 mn, u32 k) { return u32(element_of(mn, k)) * BITS / 8; }
    static INLINE u32 offset_of(int mn, int k) { return Layout::offset(line_of(mn, k), byte_of(mn, k)); }
};

using ATile = OperandTile<WEIGHT_BITS == 4   ? U4
                          : WEIGHT_BITS == 8 ? U8
                                             : A_TYPE,
                          TILE_M, A_K_MAJOR, A_ALIGN_BYTES, JG_PER_ROW>;
using BTile = OperandTile<B_TYPE, TILE_N, B_K_MAJOR, B_ALIGN_BYTES, JG_PER_COLUMN>;

// The tile of D that they make.
constexpr int D_TILE_M = ATile::PART_MN, D_TILE_N = BTile::PART_MN;

constexpr int B_TILE_OFFSET = divide_up(ATile::Layout::BYTES, 1024) * 1024;
// B's scales start where TMA can write them, if it does.
constexpr int B_SCALE_STEP_BYTES = BTile::Scales::WIDTH == 1 ? 4 * JG_SCALE_RUN_STEP : 4;
template <typename Tile>
constexpr int SCALE_OFFSET = B_TILE_OFFSET + BTile::Layout::BYTES +
                             (Tile::SIDE == JG_PER_COLUMN) *
                                 divide_up(ATile::Scales::BYTES, B_SCALE_STEP_BYTES) * B_SCALE_STEP_BYTES;
constexpr int STAGE_BYTES = divide_up(SCALE_OFFSET<BTile> + BTile::Scales::BYTES, 1024) * 1024;

// The bytes from the first scale of a stretch of K to that for a word of a tile. Channels past the last repeat that
// one.
template <typename Tile>
INLINE i64 offset_of_scale(const jg_scale_arguments &scales, int first_mn, u32 word) {
    using Scales = typename Tile::Scales;
    constexpr u32 PART_COUNT = Scales::COUNT / Tile::PARTS;
    const u32 channel = smaller<int>(first_mn + word % PART_COUNT * Scales::RUN, scales.channels - 1) +
                        (Tile::PARTS > 1 && word >= PART_COUNT) * scales.channels;
    return channel / Scales::WIDTH * scales.channel_bytes;
}
