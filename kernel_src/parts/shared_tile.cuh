// How tiles lie in shared memory. TMA, wgmma and the tile iterator all use this one layout.
#pragma once

#include <parts/arithmetic.cuh>

// LINE_COUNT lines of LINE_BYTES, cut into panels PANEL_WIDTH bytes wide. Within a SWIZZLED panel, the index of each
// 16-byte chunk is XORed with that of its 128-byte row, so that eight lines' chunks of one column fall in different
// banks. A tile starts at a multiple of eight of its panel's lines.
template <int LINE_BYTES, int LINE_COUNT, int PANEL_WIDTH, bool SWIZZLED = true>
struct SharedTile {
    static constexpr int LINES = LINE_COUNT, PANEL_BYTES = PANEL_WIDTH, PANELS = divide_up(LINE_BYTES, PANEL_BYTES);
    static constexpr int PANEL_STRIDE = LINES * PANEL_BYTES, BYTES = PANELS * PANEL_STRIDE;
    static_assert(LINES % 8 == 0, "every panel starts a swizzle pattern");

    // What the hardware is given, since it applies the swizzle itself.
    static INLINE constexpr u32 unswizzled_offset(u32 line, u32 byte) {
        return byte / PANEL_BYTES * PANEL_STRIDE + line * PANEL_BYTES + byte % PANEL_BYTES;
    }

    static INLINE u32 offset(u32 line, u32 byte) {
        const u32 swizzle = SWIZZLED ? line * PANEL_BYTES / 128 % (PANEL_BYTES / 16) * 16 : 0;
        return byte / PANEL_BYTES * PANEL_STRIDE + line * PANEL_BYTES + (byte % PANEL_BYTES ^ swizzle);
    }
};
