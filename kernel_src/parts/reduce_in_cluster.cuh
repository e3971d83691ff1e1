// Adds up a tile whose K range is split over a cluster, through distributed shared memory.
#pragma once

#include <parts/sum_tile.cuh>
#include <ptx/cluster.cuh>

// A source for a SumTile that each of `parts` blocks holds at the same address. They are added in the order of K.
struct ClusterSums {
    static constexpr int MAX_PARTS = 8;
    int first_rank, rank_step, parts;

    template <int LANES>
    INLINE void read(SharedAddress address, Sum (&sums)[LANES]) const {
        Bytes<4 * LANES> partials[MAX_PARTS] = {};
#pragma unroll
        for (int part = 0; part < MAX_PARTS; ++part)
            if (part < parts)
                partials[part] = load_cluster<4 * LANES>(in_block(address, first_rank + part * rank_step));
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            sums[lane] = bit_cast<Sum>(partials[0].words[lane]);
#pragma unroll
            for (int part = 1; part < MAX_PARTS; ++part)
                sums[lane] = add(sums[lane], bit_cast<Sum>(partials[part].words[lane]));
        }
    }
};
