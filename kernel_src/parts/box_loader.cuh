// Fills an operand's tile by TMA.
#pragma once

#include <parts/arithmetic.cuh>
#include <ptx/tma.cuh>

// SHARERS blocks of a cluster need the same tile. Each loads its share of the lines, and multicasts it to all.
template <typename Tile, int SHARERS>
class BoxLoader {
    using Layout = typename Tile::Layout;
    static constexpr int BOX_LINES = Tile::PART_LINES / SHARERS;
    static constexpr int PACKED = larger(8 / Tile::BITS, 1); // elements in each that a tensor map counts
    static_assert(BOX_LINES % 8 == 0, "every share starts a swizzle pattern");

  public:
    INLINE BoxLoader(const jg_tensor_map &map, int part_channels, int share, u16 ranks)
        : map(map), part_channels(part_channels), first_line(share * BOX_LINES), ranks(ranks) {}

    // All of Layout::BYTES will count towards `barrier`, whichever block sends them.
    INLINE void load(SharedAddress tile, int batch, int first_mn, int k, SharedAddress barrier) const {
#pragma unroll
        for (int box = 0; box < Tile::PARTS * Tile::PART_PANELS; ++box) {
            const int part = box / Tile::PART_PANELS, byte = box % Tile::PART_PANELS * Layout::PANEL_BYTES;
            const int mn = first_mn + part * part_channels;
            const SharedAddress target = tile + part * Tile::PART_OFFSET + Layout::unswizzled_offset(first_line, byte);
            const int element = (Tile::element_of(mn, k) + 8 * byte / Tile::BITS) / PACKED;
            const int line = Tile::line_of(mn, k) + first_line;
            if constexpr (SHARERS == 1)
                load_box(target, map, element, line, batch, barrier);
            else
                multicast_box(target, map, element, line, batch, barrier, ranks);
        }
    }

  private:
    const jg_tensor_map &map;
    const int part_channels, first_line;
    const u16 ranks;
};
