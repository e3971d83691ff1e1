// Copies the scales that change along K into a stage, by cp.async. They are few, and may have any strides.
#pragma once

#include <parts/stage.cuh>

// Channels past the input's last repeat that one, and scales past K are zero.
template <typename Tile, int THREADS>
INLINE void start_scale_copy(const jg_scale_arguments &scales, SharedAddress stage, int thread, int batch, int first_mn,
                             int k_tile) {
    using Scales = typename Tile::Scales;
    if constexpr (Scales::BYTES > 0) {
        constexpr u32 PART_COUNT = Scales::COUNT / Tile::PARTS;
        const int first_group =
            TILE_K < Scales::DEPTH ? k_tile / larger(Scales::DEPTH / TILE_K, 1) : k_tile * Scales::GROUPS;
        const GlobalAddress start = scales.address + batch * scales.batch_bytes + first_group * scales.group_bytes;
#pragma unroll 1
        for (u32 index = thread; index < Scales::COUNT; index += THREADS) {
            const u32 channel = smaller<int>(first_mn + index % PART_COUNT * Scales::RUN, scales.channels - 1) +
                                index / PART_COUNT * scales.channels;
            const GlobalAddress address = start + channel / Scales::WIDTH * scales.channel_bytes;
#pragma unroll
            for (int group = 0; group < Scales::GROUPS; ++group)
                copy_async<4>(stage + SCALE_OFFSET<Tile> +
                                  Scales::offset_of(index * Scales::RUN, group * Scales::DEPTH),
                              address + group * scales.group_bytes, first_group + group < scales.groups ? 4 : 0);
        }
    }
}

template <int THREADS>
INLINE void start_scale_copies(const jg_scale_arguments (&scales)[2], SharedAddress stage, int thread, int batch,
                               int row, int column, int k_tile) {
    start_scale_copy<ATile, THREADS>(scales[0], stage, thread, batch, row, k_tile);
    start_scale_copy<BTile, THREADS>(scales[1], stage, thread, batch, column, k_tile);
}
