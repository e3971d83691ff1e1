// Fills the tile of a gathered input by cp.async, since TMA loads only lines that are evenly spaced.
#pragma once

#include <parts/gathering.cuh>

// For an aligned, K-major input whose K is whole chunks of 16 bytes. Each of THREADS threads copies one chunk of every
// panel, on a few lines. Lines from `end_line` on, and what lies past K, become zero.
template <typename Tile, int THREADS>
class GatherLoader {
    using Layout = typename Tile::Layout;
    static constexpr int CHUNKS = Layout::PANEL_BYTES / 16, PASS_LINES = THREADS / CHUNKS;
    static constexpr int PASSES = divide_up(Layout::LINES, PASS_LINES);
    static_assert(PASS_LINES % 8 == 0, "all of a thread's lines are swizzled alike");

  public:
    INLINE GatherLoader(const jg_iterator_arguments &steps, u32 thread, int first_line, int end_line)
        : steps(steps), line(thread / CHUNKS), byte(thread % CHUNKS * 16), lines_left(end_line - first_line - line) {
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass)
            lines[pass] = gathered_line(steps.gathering, smaller(first_line + line + pass * PASS_LINES, end_line - 1));
    }

    INLINE void start_copy(SharedAddress tile, int k_tile) const {
        const GlobalAddress source = steps.span.begin + i64{k_tile} * Tile::PART_LINE_BYTES + byte;
        const SharedAddress target = tile + Layout::offset(line, byte);
        const int bytes_left = (k_tile == steps.last_k_tile ? steps.last_depth : Tile::DEPTH) * Tile::BITS / 8 - byte;
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass) {
            if ((pass + 1) * PASS_LINES > Layout::LINES && line + pass * PASS_LINES >= Layout::LINES) break;
#pragma unroll
            for (int start = 0; start < Tile::PART_LINE_BYTES; start += Layout::PANEL_BYTES)
                copy_async_or_clear<16>(target + Layout::unswizzled_offset(pass * PASS_LINES, start),
                                        source + lines[pass] * steps.line_bytes + start,
                                        pass * PASS_LINES < lines_left && start < bytes_left);
        }
    }

  private:
    const jg_iterator_arguments &steps;
    const int line, byte; // of the thread's first chunk, within the tile
    const int lines_left; // from that line on
    u32 lines[PASSES];    // in memory
};
