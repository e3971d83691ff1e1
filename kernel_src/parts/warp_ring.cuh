// A warp's own ring of steps in shared memory, which it fills by cp.async and reads with no barrier but its own.
#pragma once

#include <parts/direct_step.cuh>

// One input's lines in a step. A lane reads VECTORS neighbouring chunks of 16 bytes in each run.
template <int LINES, int BITS, int VECTORS, bool IS_GATED>
struct StepLines {
    static constexpr int LINE_BYTES = TILE_K / 8 * BITS, CHUNKS = LINE_BYTES / 16, BYTES = LINES * LINE_BYTES;
    static constexpr int PASS_LINES = WARP_THREADS / CHUNKS, HALF_LINES = IS_GATED ? LINES / 2 : LINES;

    // Swizzled so that the eight lanes that read two lines together cover all banks.
    static INLINE u32 offset_of(u32 line, u32 chunk) {
        const u32 flipped = CHUNKS < 8     ? 0
                            : VECTORS == 1 ? line % 2 * 4
                            : VECTORS == 2 ? line % 2
                                           : line % 2 * 2 + chunk / 8 % 2;
        return line * LINE_BYTES + (chunk ^ flipped) * 16;
    }

    INLINE StepLines(const jg_lines_arguments &lines, int batch, int first_line, int end_line, int k, u32 lane)
        : lines(lines), lane(lane), lines_left(end_line - first_line - lane / CHUNKS),
          address(lines.address + batch * lines.batch_bytes + (first_line + lane / CHUNKS) * lines.line_bytes +
                  k / 8 * BITS + lane % CHUNKS * 16) {}

    template <bool IS_READ_ONCE>
    INLINE void start_copy(SharedAddress target, int k_left) {
        const int wanted_lines = int(lane % CHUNKS * (128 / BITS)) < k_left ? lines_left : 0;
#pragma unroll
        for (int line = 0; line < LINES; line += PASS_LINES) {
            const GlobalAddress source =
                address + (line % HALF_LINES + line / HALF_LINES * i64{lines.channels}) * lines.line_bytes;
            const SharedAddress own =
                target + line / 2 * 2 * LINE_BYTES + offset_of(line % 2 + lane / CHUNKS, lane % CHUNKS);
            copy_or_clear<16, IS_READ_ONCE>(own, source, line % HALF_LINES < wanted_lines);
        }
        address += WARPS * LINE_BYTES;
    }

    const jg_lines_arguments &lines;
    const u32 lane;
    const int lines_left;
    GlobalAddress address;
};

// One input's scales in a step: a word for each line, in each group along K.
template <int LINES, int SCALING, bool IS_GATED>
struct StepScales {
    static constexpr int DEPTH = scaling_depth(SCALING), GROUPS = SCALING == NO_SCALES ? 0 : TILE_K / DEPTH;
    static constexpr int BYTES = 4 * GROUPS * LINES, PASSES = divide_up(LINES, WARP_THREADS),
                         HALF_LINES = IS_GATED ? LINES / 2 : LINES;

    static INLINE u32 offset_of(u32 line, u32 k) { return 4 * (k / DEPTH * LINES + line); }

    INLINE StepScales(const jg_scale_arguments &scales, int batch, int first_line, int end_line, u32 k, u32 lane)
        : scales(scales), lane(lane) {
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass) {
            const u32 line = pass * WARP_THREADS + lane;
            const u32 channel = smaller<int>(first_line + line % HALF_LINES, end_line - 1) +
                                (IS_GATED && line >= HALF_LINES) * scales.channels;
            addresses[pass] = scales.address + batch * scales.batch_bytes +
                              channel / scaling_width(SCALING) * scales.channel_bytes + k / DEPTH * scales.group_bytes;
        }
    }

    INLINE void start_copy(SharedAddress target, int k_left) {
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass) {
#pragma unroll
            for (int group = 0; group < GROUPS; ++group)
                if (pass * WARP_THREADS + lane < LINES)
                    copy_or_clear<4, false>(target + offset_of(pass * WARP_THREADS + lane, group * DEPTH),
                                            addresses[pass] + group * scales.group_bytes, group * DEPTH < k_left);
            addresses[pass] += WARPS * GROUPS * scales.group_bytes;
        }
    }

    const jg_scale_arguments &scales;
    const u32 lane;
    GlobalAddress addresses[PASSES];
};

class WarpRing {
    using A = StepLines<TILE_M, A_BITS, 1, GATED != 0>;
    using B = StepLines<TILE_N, INPUT_BITS, INPUT_BITS / A_BITS, false>;
    using AScales = StepScales<TILE_M, A_SCALING, GATED != 0>;
    using BScales = StepScales<TILE_N, B_SCALING, false>;
    static constexpr int B_OFFSET = A::BYTES, A_SCALES_OFFSET = B_OFFSET + B::BYTES,
                         B_SCALES_OFFSET = A_SCALES_OFFSET + AScales::BYTES;

  public:
    static constexpr int STEP_BYTES = divide_up(B_SCALES_OFFSET + BScales::BYTES, 128) * 128;

    INLINE WarpRing(const jg_skinny_arguments &arguments, const Place &origin, int end_column, int k_tile, u32 lane,
                    SharedAddress start)
        : a(arguments.a, origin.batch, origin.row, arguments.a.channels, k_tile * TILE_K, lane),
          b(arguments.b, origin.batch, origin.column, end_column, k_tile * TILE_K, lane),
          a_scales(arguments.scales[JG_A], origin.batch, origin.row, arguments.a.channels, k_tile * TILE_K, lane),
          b_scales(arguments.scales[JG_B], origin.batch, origin.column, end_column, k_tile * TILE_K, lane), lane(lane),
          start(start), k_left(arguments.k - k_tile * TILE_K), step(start) {}

    INLINE void start_copies() {
        a.start_copy<true>(step, k_left);
        a_scales.start_copy(step + A_SCALES_OFFSET, k_left);
        b.start_copy<false>(step + B_OFFSET, k_left);
        b_scales.start_copy(step + B_SCALES_OFFSET, k_left);
        k_left -= WARPS * TILE_K;
    }

    INLINE void turn() { step = step == start + (STAGES - 1) * STEP_BYTES ? start : step + STEP_BYTES; }

    INLINE Bytes<16> load_a(int row, int k) const {
        return load_shared<16>(step + line_of(row) * A::LINE_BYTES + A::offset_of(lane / 4, k / LANE_K + lane % 4));
    }
    INLINE Bytes<16> load_b(int across, int k) const {
        return load_shared<16>(
            step + B_OFFSET + 8 * across * B::LINE_BYTES +
            B::offset_of(TILE_N == 4 ? lane / 4 % 4 : lane / 4, (k + lane % 4 * LANE_K) / (128 / INPUT_BITS)));
    }
    INLINE u32 load_a_scale(int row, int k) const {
        return load_shared<4>(step + A_SCALES_OFFSET +
                              AScales::offset_of(line_of(row) + lane / 4, k + lane % 4 * LANE_K))
            .words[0];
    }
    INLINE u32 load_b_scale(int across, int own, int k) const {
        return load_shared<4>(step + B_SCALES_OFFSET +
                              BScales::offset_of((8 * across + lane % 4 * 2 + own) % TILE_N, k))
            .words[0];
    }

  private:
    A a;
    B b;
    AScales a_scales;
    BScales b_scales;
    const u32 lane;
    const SharedAddress start;
    int k_left;
    SharedAddress step;

    static INLINE constexpr int line_of(int row) { return d_rows_to(row) + (GATED && row % 2) * D_TILE_M; }
};
