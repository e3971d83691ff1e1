// Copies the scales that change along K into the stages, by cp.async. They are few, and may have any strides.
#pragma once

#include <parts/stage.cuh>

// For one operand of a tile. Channels past its last repeat that one, and scales past K are zero.
//
// A copy holds its address until shared memory, which wgmma keeps busy, takes it. So each has registers of its own.
template <typename Tile, int THREADS>
class ScaleLoader {
    using Scales = typename Tile::Scales;
    static constexpr int PASSES = Scales::BYTES ? divide_up(Scales::COUNT, THREADS) : 0;

  public:
    INLINE ScaleLoader(const jg_scale_arguments &scales, u32 thread, int batch, int first_mn)
        : scales(scales), thread(thread) {
#pragma unroll
        for (int pass = 0; pass < PASSES; ++pass)
            starts[pass] = scales.address + batch * scales.batch_bytes +
                           offset_of_scale<Tile>(scales, first_mn, thread + pass * THREADS);
    }

    INLINE void start_copy(SharedAddress stage, u32 k_tile) const {
        const int first_group = Scales::first_group_of(k_tile);
#pragma unroll
        for (int copy = 0; copy < PASSES * Scales::GROUPS; ++copy) {
            const int pass = copy / Scales::GROUPS, group = copy % Scales::GROUPS;
            const u32 index = thread + pass * THREADS;
            if (index < Scales::COUNT)
                copy_async<4>(stage + SCALE_OFFSET<Tile> + 4 * (group * Scales::WORDS + index),
                              starts[pass] + (first_group + group) * scales.group_bytes,
                              first_group + group < scales.groups ? 4 : 0);
        }
    }

  private:
    const jg_scale_arguments &scales;
    const u32 thread;
    GlobalAddress starts[larger(PASSES, 1)];
};

// For both. B's threads count from the other end, which spreads few copies over more warps.
template <int THREADS>
class ScaleLoaders {
  public:
    INLINE ScaleLoaders(const jg_scale_arguments (&scales)[2], u32 thread, int batch, int row, int column)
        : a(scales[0], thread, batch, row), b(scales[1], THREADS - 1 - thread, batch, column) {}

    INLINE void start_copies(SharedAddress stage, int k_tile) const {
        a.start_copy(stage, k_tile);
        b.start_copy(stage, k_tile);
    }

  private:
    const ScaleLoader<ATile, THREADS> a;
    const ScaleLoader<BTile, THREADS> b;
};
