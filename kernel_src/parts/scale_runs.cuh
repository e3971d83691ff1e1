// Lets the thread that loads a stage's boxes bring its scales too, where their addresses and strides suit TMA.
// That is faster than a ScaleLoader, whose warps take the consumers' time and shared memory's.
#pragma once

#include <parts/stage.cuh>
#include <ptx/tma.cuh>

// For one operand of a tile. Scales of single channels come as runs, and those past the last channel keep whatever they
// held. The few scales of square blocks come by cp.async.
template <typename Tile>
class ScaleRuns {
    using Scales = typename Tile::Scales;
    static constexpr int PART_WORDS = Scales::WORDS / Tile::PARTS;
    static constexpr bool HAS_RUNS = Scales::BYTES && Scales::WIDTH == 1;

  public:
    static constexpr bool HAS_COPIES = Scales::BYTES && Scales::RUN > 1;

    // A group may start at any channel, and a run only at every fourth. So a tile's scales lie this many words late.
    static INLINE int shift_of(int first_mn) { return Scales::IS_SHIFTED ? first_mn & (JG_SCALE_RUN_STEP - 1) : 0; }

    INLINE ScaleRuns(const jg_scale_arguments &scales, int batch, int first_mn)
        : scales(scales), start(scales.address + batch * scales.batch_bytes), first_mn(first_mn - shift_of(first_mn)),
          run_bytes(HAS_RUNS ? 4 * larger(smaller(scales.channels - this->first_mn, PART_WORDS), 0) : 0) {}

    // What will count towards the barrier.
    INLINE int bytes() const { return Scales::GROUPS * Tile::PARTS * run_bytes; }

    INLINE void load(SharedAddress stage, int k_tile, SharedAddress barrier) const {
        constexpr int COUNT = HAS_RUNS ? Tile::PARTS : HAS_COPIES ? Scales::COUNT : 0; // in each group
#pragma unroll
        for (int group = 0; group < Scales::GROUPS; ++group)
#pragma unroll
            for (int index = 0; index < COUNT; ++index) {
                const int word = HAS_RUNS ? index * PART_WORDS : index;
                const SharedAddress target = stage + SCALE_OFFSET<Tile> + 4 * (group * Scales::WORDS + word);
                const GlobalAddress source = start + (Scales::first_group_of(k_tile) + group) * scales.group_bytes +
                                             offset_of_scale<Tile>(scales, first_mn, word);
                if (HAS_COPIES)
                    copy_async<4>(target, source, 4);
                else if (run_bytes)
                    load_run(target, source, run_bytes, barrier);
            }
    }

  private:
    const jg_scale_arguments &scales;
    const GlobalAddress start;
    const int first_mn, run_bytes;
};
