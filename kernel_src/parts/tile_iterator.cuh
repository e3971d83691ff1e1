// Moves a block's tiles of a pitch-linear matrix into shared memory, with the block's own threads.
#pragma once

#include <parts/gathering.cuh>
#include <parts/iteration.cuh>
#include <parts/unaligned_load.cuh>

// Each of THREADS threads copies one 16-byte chunk of every panel, on a few evenly spaced lines; whatever lies outside
// the matrix becomes zero. Its masks change once, on leaving the first tile or on reaching the last; every other
// advance is one addition.
//
// A copy has two halves, between which the caller can work. With ASYNC it is made by cp.async, which the caller
// commits and waits for. Otherwise it passes through registers, which serves any alignment.
template <typename Tile, int THREADS, bool ASYNC>
class TileIterator {
    using Layout = typename Tile::Layout;
    static constexpr int CHUNKS = Layout::PANEL_BYTES / 16, LINES_PER_PASS = THREADS / CHUNKS;
    static constexpr int PASSES = divide_up(Tile::PART_LINES, LINES_PER_PASS);
    static constexpr int PANELS = Tile::PARTS * Tile::PART_PANELS; // counted through the parts
    static_assert(PASSES <= 32, "the line mask has a bit for each pass");
    static_assert(!ASYNC || Tile::ALIGN_BYTES >= 4, "cp.async moves no less");

  public:
    INLINE TileIterator(const jg_iterator_arguments &steps, int thread, int batch, int first_mn, int first_k_tile,
                        int k_tiles)
        : steps(steps), line(static_cast<u32>(thread) / CHUNKS), byte(static_cast<u32>(thread) % CHUNKS * 16),
          first_mn(first_mn), valid_mn(smaller(steps.mn_extent - first_mn, Tile::PART_MN)), k_tiles(k_tiles) {
        const int k_tile = k_tile_at(0, first_k_tile, k_tiles);
        if constexpr (Tile::IS_INDIRECT) entry_span = span_of_entry(steps.span, batch);
        source = start_of_entry<Tile>(steps, batch) + k_tile * steps.k_tile_bytes +
                 (Tile::IS_GATHERED ? 0 : Tile::line_of(first_mn, 0) + line) * steps.line_bytes +
                 static_cast<u64>(Tile::element_of(first_mn, 0)) * Tile::BITS / 8 + byte;
        set_masks(k_tile == steps.last_k_tile ? steps.last_depth : Tile::DEPTH);
    }

    // The move to step 1. Both moves take the K tile that the step has if K goes in order.
    INLINE void leave_first_tile(int k_tile) {
        if (K_IN_ORDER) return advance_to(k_tile);
        source -= (k_tiles - 1) * steps.k_tile_bytes;
        set_masks(Tile::DEPTH);
    }

    // The move to each later step.
    INLINE void advance_to(int k_tile) {
        source += steps.k_tile_bytes;
        if (K_IN_ORDER && k_tile == steps.last_k_tile) set_masks(steps.last_depth);
    }

    INLINE void start_copy(SharedAddress tile) {
        edge_mask = passes_out_of_reach();
        for_each_chunk([&](int pass, int panel, GlobalAddress address) {
            const int bytes = valid_bytes - start_in_line(panel);
            if constexpr (ASYNC) {
                if (edge_mask >> pass & 1) return;
                if (has_whole_vectors()) return copy_chunk<16>(tile, pass, panel, address, bytes);
                copy_chunk<Tile::ALIGN_BYTES>(tile, pass, panel, address, bytes);
            } else {
                const int shift = shift_of(address);
                loads[pass][panel].start(address - shift, shift, bytes, (line_mask & ~edge_mask) >> pass & 1);
            }
        });
    }

    INLINE void finish_copy(SharedAddress tile) {
        if constexpr (!ASYNC)
            for_each_chunk([&](int pass, int panel, GlobalAddress address) {
                store_chunk(tile, pass, panel, loads[pass][panel].finish(shift_of(address)));
            });
        if (edge_mask) copy_edges(tile);
    }

  private:
    const jg_iterator_arguments &steps;
    const int line, byte; // of this thread's first chunk, within the tile
    const int first_mn, valid_mn, k_tiles;
    GlobalAddress source; // of the first chunk; if the input is gathered, as if that were in the first line of memory
    int valid_passes;
    u32 line_mask;               // the passes whose line is in the matrix
    u32 edge_mask;               // those of them that are at either end of the whole operand
    int valid_bytes, valid_bits; // of a line, from this thread's first chunk on
    UnalignedLoad loads[ASYNC ? 1 : PASSES][PANELS];
    jg_span entry_span; // of an indirect input

    INLINE const jg_span &span() const { return Tile::IS_INDIRECT ? entry_span : steps.span; }

    // Only the kernel can see that an indirect entry is aligned, as most are.
    INLINE bool has_whole_vectors() const {
        return Tile::IS_INDIRECT && (entry_span.begin | entry_span.end | steps.line_bytes) % 16 == 0;
    }

    template <int PIECE_BYTES>
    INLINE void copy_chunk(SharedAddress tile, int pass, int panel, GlobalAddress address, int bytes) const {
#pragma unroll
        for (int part = 0; part < 16; part += PIECE_BYTES)
            copy_async<PIECE_BYTES>(tile + offset_of(pass, panel) + part, address + part,
                                    line_mask >> pass & 1 ? larger(0, smaller(bytes - part, PIECE_BYTES)) : 0);
    }

    static INLINE constexpr int start_in_line(int panel) {
        return panel % Tile::PART_PANELS * Layout::PANEL_BYTES;
    }
    INLINE i64 start_in_memory(int panel) const {
        return start_in_line(panel) + panel / Tile::PART_PANELS * steps.part_bytes;
    }

    INLINE GlobalAddress source_of(int pass) const {
        if (!Tile::IS_GATHERED) return source + pass * steps.pass_bytes;
        const int own = smaller(first_mn + line + pass * LINES_PER_PASS, steps.mn_extent - 1);
        return source + gathered_line(steps.gathering, own) * steps.line_bytes;
    }

    INLINE void set_masks(int depth) {
        valid_passes = divide_up(larger(Tile::line_of(valid_mn, depth) - line, 0), LINES_PER_PASS);
        line_mask = static_cast<u32>((1ull << valid_passes) - 1);
        valid_bits = Tile::element_of(valid_mn, depth) * Tile::BITS - 8 * byte;
        valid_bytes = (valid_bits + 7) >> 3;
    }

    // cp.async cannot clear the spare bits of a line's last byte, so an operand where they matter counts as misaligned.
    INLINE void store_chunk(SharedAddress tile, int pass, int panel, const Bytes<16> &bytes) const {
        store_shared(tile + offset_of(pass, panel), first_bits(bytes, valid_bits - 8 * start_in_line(panel)));
    }

    INLINE u32 offset_of(int pass, int panel) const {
        return Layout::offset(line + pass * LINES_PER_PASS, byte) + panel % Tile::PART_PANELS * Layout::PANEL_STRIDE +
               panel / Tile::PART_PANELS * Tile::PART_OFFSET;
    }

    // Usually all of a thread's chunks are misaligned alike, and the compiler can then prepare their shift once.
    INLINE int shift_of(GlobalAddress address) const {
        return (LINES_PER_PASS * Tile::ALIGN_BYTES % 16 || Tile::PARTS > 1 || Tile::IS_GATHERED ? address : source) %
               16;
    }

    template <typename Visit>
    INLINE void for_each_chunk(Visit visit) const {
        GlobalAddress address = source;
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass, address += steps.pass_bytes) {
            if ((pass + 1) * LINES_PER_PASS > Tile::PART_LINES && line + pass * LINES_PER_PASS >= Tile::PART_LINES)
                break;
            if (Tile::IS_GATHERED) address = source_of(pass);
#pragma unroll
            for (int panel = 0; panel < PANELS; ++panel) visit(pass, panel, address + start_in_memory(panel));
        }
    }

    // Whether the copies of `passes` passes from `address` on stay inside the operand. A cp.async counts with its whole
    // size, as it does for compute-sanitizer, even if it reads less.
    INLINE bool can_reach(GlobalAddress address, int passes) const {
        constexpr int WIDTH = start_in_line(PANELS - 1) + 16;
        const i64 bytes = (passes - 1) * steps.pass_bytes + (Tile::PARTS - 1) * steps.part_bytes +
                          smaller(WIDTH, (valid_bytes + Tile::ALIGN_BYTES - 1) & -Tile::ALIGN_BYTES);
        return valid_bytes <= 0 ||
               (ASYNC ? address + bytes <= span().end : UnalignedLoad::can_reach(address, bytes, span()));
    }

    INLINE u32 passes_out_of_reach() const {
        if (!Tile::IS_GATHERED && can_reach(source, valid_passes)) return 0;
        u32 mask = 0;
#pragma unroll 1
        for (int pass = 0; pass < valid_passes; ++pass) mask |= u32{!can_reach(source_of(pass), 1)} << pass;
        return mask;
    }

    INLINE void copy_edges(SharedAddress tile) const {
#pragma unroll 1
        for (int chunk = 0; chunk < valid_passes * PANELS; ++chunk) {
            const int pass = chunk / PANELS, panel = chunk % PANELS;
            if (edge_mask >> pass & 1)
                store_chunk(
                    tile, pass, panel,
                    gather<Tile::BITS>(source_of(pass) + start_in_memory(panel), valid_bytes - start_in_line(panel)));
        }
    }
};
