// Copies tiles of a misaligned input by cp.async, an element at a time. A warp takes consecutive elements, so that each
// copy touches few lines of the caches and no bank twice.
#pragma once

#include <parts/iteration.cuh>

template <typename Tile>
constexpr bool COPIES_ELEMENTS = JG_COPIES_ELEMENTS(Tile::BITS, Tile::ALIGN_BYTES, Tile::IS_GATHERED);

// Each of THREADS threads calls it, and then commits its copies. What lies outside the matrix becomes zero.
template <typename Tile, int THREADS>
INLINE void start_copying_elements(SharedAddress tile, GlobalAddress matrix, const jg_iterator_arguments &input,
                                   int first_mn, int k_tile, u32 thread) {
    using Layout = typename Tile::Layout;
    constexpr int BYTES = Tile::BITS / 8, ACROSS = Layout::PANEL_BYTES / BYTES, PASS_LINES = THREADS / ACROSS;
    static_assert(Tile::PARTS == 1, "no gated product has such elements");
    const int line = thread / ACROSS, element = thread % ACROSS;
    const int channels = smaller(input.mn_extent - first_mn, Tile::MN);
    const int depth = k_tile == input.last_k_tile ? input.last_depth : TILE_K;
    const int lines_left = Tile::line_of(channels, depth) - line,
              elements_left = Tile::element_of(channels, depth) - element;
    GlobalAddress source = matrix + k_tile * input.k_tile_bytes +
                           (Tile::line_of(first_mn, 0) + line) * input.line_bytes +
                           i64{Tile::element_of(first_mn, 0) + element} * BYTES;
#pragma unroll 8
    for (int first = 0; first < Layout::LINES; first += PASS_LINES, source += PASS_LINES * input.line_bytes) {
        if (Layout::LINES % PASS_LINES != 0 && first + line >= Layout::LINES) break;
        const SharedAddress target =
            tile + Layout::offset(line + first % 8, element * BYTES) + first / 8 * 8 * Layout::PANEL_BYTES;
#pragma unroll
        for (int panel = 0; panel < Layout::PANELS; ++panel)
            copy_async_or_clear<BYTES>(target + panel * Layout::PANEL_STRIDE, source + panel * Layout::PANEL_BYTES,
                                       first < lines_left && panel * ACROSS < elements_left);
    }
}

// Such copies, with the moves of a TileIterator. The caller commits the copies, and waits for them.
template <typename Tile, int THREADS>
class ElementIterator {
  public:
    INLINE ElementIterator(const jg_iterator_arguments &steps, int thread, int batch, int first_mn, int first_k_tile,
                           int k_tiles)
        : steps(steps), matrix(start_of_entry<Tile>(steps, batch)), thread(thread), first_mn(first_mn),
          k_tile(k_tile_at(0, first_k_tile, k_tiles)) {}

    INLINE void leave_first_tile(int next) { advance_to(next); }
    INLINE void advance_to(int next) { k_tile = K_IN_ORDER ? next : next - 1; }

    INLINE void start_copy(SharedAddress tile) const {
        start_copying_elements<Tile, THREADS>(tile, matrix, steps, first_mn, k_tile, thread);
    }
    INLINE void finish_copy(SharedAddress) const {}

  private:
    const jg_iterator_arguments &steps;
    const GlobalAddress matrix;
    const int thread, first_mn;
    int k_tile;
};
