// Copies one input's share of a warp's stages by cp.async: every WARPS-th K tile, from its first on.
#pragma once

#include <parts/gathering.cuh>
#include <parts/warp_stage.cuh>

// The same value, which the assembler must now keep in a register, and cannot work out anew in each step.
INLINE int kept(int value) {
    return shuffle_from(value, thread_index() % WARP_THREADS);
}

// Lines past the tile's last, and what lies past K, become zero.
template <typename Layout>
class WarpLoader {
    static constexpr int CHUNKS = Layout::LINE_BYTES / 16, PASS_LINES = WARP_THREADS / CHUNKS;
    static constexpr int SCALE_PASSES = divide_up(Layout::LINES, WARP_THREADS);

  public:
    // The tile has the lines from `first_line` up to at most `end_line`.
    INLINE WarpLoader(const jg_skinny_arguments &arguments, int input, int batch, int first_line, int end_line,
                      u32 first_k, u32 lane)
        : lines(input == JG_A ? arguments.a : arguments.b), scales(arguments.scales[input]), lane(lane),
          lines_left(kept(end_line - first_line - lane / CHUNKS)),
          first_chunk(kept(Layout::chunk_offset(lane / CHUNKS, lane % CHUNKS))),
          lane_k(kept(lane % CHUNKS * Layout::CHUNK_K)), k_left(arguments.k - first_k),
          chunk(lines.address + batch * lines.batch_bytes +
                (Layout::IS_GATHERED ? 0 : first_line + lane / CHUNKS) * lines.line_bytes + first_k / 8 * Layout::BITS +
                lane % CHUNKS * 16) {
#pragma unroll
        for (int line = 0; line < (Layout::IS_GATHERED ? Layout::LINES : 0); line += PASS_LINES)
            gathered[line / PASS_LINES] =
                gathered_line(arguments.gathering, smaller<int>(first_line + line + lane / CHUNKS, end_line - 1));
#pragma unroll
        for (int pass = 0; pass < SCALE_PASSES; ++pass) {
            const u32 line = pass * WARP_THREADS + lane;
            const u32 channel = smaller<int>(first_line + line % Layout::HALF_LINES, end_line - 1) +
                                line % Layout::LINES / Layout::HALF_LINES * lines.channels;
            scale[pass] = scales.address + batch * scales.batch_bytes +
                          channel / Layout::SCALE_LINES * scales.channel_bytes +
                          first_k / Layout::GROUP_K * scales.group_bytes;
        }
    }

    // Copies the next K tile. It may leave out the lines from LINES on.
    template <int LINES>
    INLINE void start_copy(SharedAddress stage) {
        const int wanted_lines = lane_k < k_left ? lines_left : 0;
#pragma unroll
        for (int line = 0; line < LINES; line += PASS_LINES) {
            const int own = line % Layout::HALF_LINES, half = line / Layout::HALF_LINES;
            const u32 offset = line % 2 ? Layout::chunk_offset(1, lane) : first_chunk; // odd only if a pass is one line
            const i64 in_memory = Layout::IS_GATHERED ? gathered[line / PASS_LINES] : own + half * i64{lines.channels};
            copy_async_or_clear<16>(stage + offset + line / 2 * 2 * Layout::LINE_BYTES,
                                    chunk + in_memory * lines.line_bytes, own < wanted_lines);
        }
        start_scales(stage);
        chunk += WARPS * Layout::LINE_BYTES;
        k_left -= WARPS * TILE_K;
    }

  private:
    const jg_lines_arguments &lines;
    const jg_scale_arguments &scales;
    const u32 lane;
    const int lines_left;  // from the lane's first on
    const u32 first_chunk; // its offset in a stage
    const int lane_k;
    int k_left;
    GlobalAddress chunk, scale[SCALE_PASSES];
    u32 gathered[Layout::IS_GATHERED ? divide_up(Layout::LINES, PASS_LINES) : 1]; // the lane's lines in memory

    INLINE void start_scales(SharedAddress stage) {
#pragma unroll
        for (int pass = 0; pass < SCALE_PASSES; ++pass) {
            const u32 line = pass * WARP_THREADS + lane;
#pragma unroll
            for (int k = 0; k < Layout::GROUPS * Layout::GROUP_K; k += Layout::GROUP_K)
                if (line < Layout::LINES)
                    copy_async_or_clear<4>(stage + Layout::scale_offset(line, k),
                                           scale[pass] + k / Layout::GROUP_K * scales.group_bytes, k < k_left);
            scale[pass] += WARPS * Layout::GROUPS * scales.group_bytes;
        }
    }
};
