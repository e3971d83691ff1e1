// Fills an operand's tile by TMA.
//
// Recipe: GROUPED.
#pragma once

#include <arguments/hopper.h>
#include <parts/boxes.cuh>
#include <parts/types.cuh>

// SHARERS blocks of a cluster need the same tile. Each loads its share of the lines, and multicasts it to all.
//
// TMA is several times slower to fill a line with zeros than to load one. So a box that would reach past the last
// channel gives way to a shorter one, and the lines beyond keep whatever they held: their accumulators are never
// stored.
template <typename Tile, int SHARERS>
class BoxLoader {
    using Layout = typename Tile::Layout;
    using Entry = Choose<Tile::IS_INDIRECT, EntryAddress, int>;
    static constexpr int BOX_LINES = Tile::PART_LINES / SHARERS;
    static constexpr bool TRIMS = JG_TRIMS_BOXES(Tile::K_MAJOR, Tile::PARTS > 1, GROUPED == Tile::SIDE);
    static_assert(BOX_LINES % 8 == 0, "every share starts a swizzle pattern");

  public:
    const Entry entry; // nothing is loaded of a stray

    // `channels` are those of one part.
    static INLINE void prefetch_maps(const jg_box_maps &maps, u32 channels) {
        if (!TRIMS || channels >= BOX_LINES) prefetch_map(maps.whole);
        if (TRIMS && channels % BOX_LINES) prefetch_map(maps.last);
    }

    INLINE BoxLoader(const jg_box_maps &maps, const jg_box_options &options, int channels, Entry entry, int first_mn,
                     int share, u16 ranks)
        : entry(entry), channels(channels), first_mn(first_mn), first_line(share * BOX_LINES),
          lines(TRIMS ? smaller(larger(channels - first_mn, 0), Layout::LINES) : Layout::LINES), ranks(ranks),
          evicts_first(options.evicts_first), map(TRIMS && lines - first_line < BOX_LINES ? maps.last : maps.whole) {}

    // What will count towards the barrier, whichever block sends it.
    INLINE int bytes() const { return is_stray(entry) ? 0 : lines * Layout::PANELS * Layout::PANEL_BYTES; }

    INLINE void load(SharedAddress tile, int k, SharedAddress barrier) const {
        if ((TRIMS && lines <= first_line) || is_stray(entry)) return;
#pragma unroll
        for (int box = 0; box < Tile::PARTS * Tile::PART_PANELS; ++box) {
            const int part = box / Tile::PART_PANELS, byte = box % Tile::PART_PANELS * Layout::PANEL_BYTES;
            const int mn = first_mn + part * channels;
            const SharedAddress target = tile + part * Tile::PART_OFFSET + Layout::unswizzled_offset(first_line, byte);
            const int element = mapped_elements<Tile::BITS>(Tile::element_of(mn, k) + 8 * byte / Tile::BITS);
            const int line = Tile::line_of(mn, k) + first_line;
            if constexpr (SHARERS == 1)
                load_box(target, map, element, line, entry, barrier, evicts_first);
            else
                multicast_box(target, map, element, line, entry, barrier, ranks, evicts_first);
        }
    }

  private:
    const int channels, first_mn, first_line, lines;
    const u16 ranks;
    const bool evicts_first;
    const jg_tensor_map &map;
};
