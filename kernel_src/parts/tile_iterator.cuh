// Moves a block's tiles of a pitch-linear matrix into shared memory, with the block's own threads.
#pragma once

#include <parts/unaligned_load.cuh>

// Each of THREADS threads copies one 16-byte chunk of every panel, on a few evenly spaced lines; whatever lies outside
// the matrix becomes zero. The iterator starts at the last tile of its K range, the only one that can be partial, and
// then rewinds to the first. From there on its masks stay as they are, and advancing is one addition.
//
// A copy has two halves, between which the caller can work. With ASYNC it is made by cp.async, which the caller
// commits and waits for. Otherwise it passes through registers, which serves any alignment.
template <typename Tile, int THREADS, bool ASYNC>
class TileIterator {
    using Layout = typename Tile::Layout;
    static constexpr int CHUNKS = Layout::PANEL_BYTES / 16, LINES_PER_PASS = THREADS / CHUNKS;
    static constexpr int PASSES = divide_up(Layout::LINES, LINES_PER_PASS);
    static_assert(PASSES <= 32, "the line mask has a bit for each pass");
    static_assert(!ASYNC || Tile::ALIGN_BYTES >= 4, "cp.async moves no less");

  public:
    INLINE TileIterator(const jg_iterator_arguments &steps, int thread, int batch, int first_mn, int last_k_tile)
        : steps(steps), line(static_cast<u32>(thread) / CHUNKS), byte(static_cast<u32>(thread) % CHUNKS * 16),
          valid_mn(smaller(steps.mn_extent - first_mn, Tile::MN)) {
        source = steps.span.begin + batch * steps.batch_bytes + last_k_tile * steps.k_tile_bytes +
                 (Tile::line_of(first_mn, 0) + line) * steps.line_bytes +
                 static_cast<i64>(Tile::element_of(first_mn, 0)) * Tile::ELEMENT_BYTES + byte;
        set_masks(last_k_tile == steps.last_k_tile ? steps.last_depth : Tile::DEPTH);
    }

    INLINE void rewind(int k_tiles) {
        source -= k_tiles * steps.k_tile_bytes;
        set_masks(Tile::DEPTH);
    }

    INLINE void advance() { source += steps.k_tile_bytes; }

    INLINE void start_copy(SharedAddress tile) {
        for_each_chunk([&](int chunk, u32 offset, GlobalAddress address, int bytes) {
            if constexpr (ASYNC) {
#pragma unroll
                for (int part = 0; part < 16; part += Tile::ALIGN_BYTES)
                    copy_async<Tile::ALIGN_BYTES>(tile + offset + part, address + part,
                                                  larger(0, smaller(bytes - part, Tile::ALIGN_BYTES)));
            } else {
                loads[chunk].start(address, bytes, steps.span);
            }
        });
    }

    INLINE void finish_copy(SharedAddress tile) {
        if constexpr (!ASYNC)
            for_each_chunk([&](int chunk, u32 offset, GlobalAddress address, int bytes) {
                store_shared(tile + offset, loads[chunk].finish(address, bytes, steps.span));
            });
    }

  private:
    const jg_iterator_arguments &steps;
    const int line, byte; // of this thread's first chunk, within the tile
    const int valid_mn;
    GlobalAddress source;
    u32 line_mask;   // the passes whose line is in the matrix
    int valid_bytes; // of a line, from this thread's first chunk on
    UnalignedLoad<Tile::ELEMENT_BYTES> loads[ASYNC ? 1 : PASSES * Layout::PANELS];

    INLINE void set_masks(int depth) {
        const int valid_passes = divide_up(larger(Tile::line_of(valid_mn, depth) - line, 0), LINES_PER_PASS);
        line_mask = static_cast<u32>((1ull << valid_passes) - 1);
        valid_bytes = Tile::element_of(valid_mn, depth) * Tile::ELEMENT_BYTES - byte;
    }

    template <typename Visit>
    INLINE void for_each_chunk(Visit visit) const {
        GlobalAddress address = source;
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass, address += steps.pass_bytes) {
            const int tile_line = line + pass * LINES_PER_PASS;
            if ((pass + 1) * LINES_PER_PASS > Layout::LINES && tile_line >= Layout::LINES) break;
#pragma unroll
            for (int panel = 0; panel < Layout::PANELS; ++panel) {
                const int skipped_bytes = panel * Layout::PANEL_BYTES;
                visit(pass * Layout::PANELS + panel, Layout::offset(tile_line, byte) + panel * Layout::PANEL_STRIDE,
                      address + skipped_bytes, line_mask >> pass & 1 ? valid_bytes - skipped_bytes : 0);
            }
        }
    }
};
