// Consumes a stage of packed weights with wgmma. It dequantises each group of steps while the one before runs.
#pragma once

#include <arguments/hopper.h>
#include <parts/descriptor.cuh>
#include <parts/weights.cuh>

// As a WarpgroupMultiply. Every load from a stage feeds a wgmma that starts before the stage is released, so the loads
// are complete by then. The proxy fence is left to the producer: here it would cost few rows 2%.
template <int ROWS, typename Tile = ATile>
class WeightMultiply {
    static constexpr int BLOCKS = ROWS / JG_WGMMA_ROWS, COUNT = TILE_N / 2, PASS_COUNT = WGMMA_N / 2;
    static constexpr int GROUP_K = JG_WEIGHT_GROUP_K(TILE_K), GROUP_STEPS = GROUP_K / STEP_K;
    static constexpr int PROMOTION_K = smaller<int>(TILE_K, JG_GROUP_K_BYTES); // of fp8, and two groups
    using Group = Bytes<16>[larger(GROUP_STEPS, 1)][BLOCKS];

  public:
    using Order = TensorOrder;
    using Accumulators = Type<A_TYPE>::Scalar[BLOCKS * COUNT];
    static constexpr int REGISTERS =
        BLOCKS * (JG_WEIGHT_REGISTERS(WEIGHT_BITS, INPUT_BITS, TILE_K) + PROMOTES * PASS_COUNT);
    static constexpr bool RUNS_ON = !PROMOTES, TAKES_TURNS = false;

    // It gains wide tiles 2%. A promotion spills when it is unrolled.
    static constexpr int UNROLLED_STAGES = !PROMOTES && TILE_N >= 128 ? 2 : 1;

    INLINE WeightMultiply(Accumulators &accumulators, int row, int thread, int /*scale_shift*/, jg_conjugation)
        : accumulators(accumulators), row(row + thread / WARP_THREADS * 16), lane(thread % WARP_THREADS) {
        clear(accumulators);
        if constexpr (PROMOTES) {
            clear(partials);
            pin_all(partials);
        } else {
            pin_all(accumulators);
        }
    }

    template <typename Turns>
    INLINE void add_stage(SharedAddress stage, int k_tile, Turns &) {
        WeightFragment<Tile> weights[BLOCKS];
#pragma unroll
        for (int block = 0; block < BLOCKS; ++block)
            weights[block].load(stage, row + ATile::spread<ROWS>(block * JG_WGMMA_ROWS), lane, k_tile);
        Group groups[2];
#pragma unroll
        for (int first_k = 0; first_k < TILE_K; first_k += GROUP_K) {
            if (first_k > 0) wait_until_multiplies_pending<1>(); // the registers of the group before last are free
            Group &a = groups[first_k / GROUP_K % 2];
#pragma unroll
            for (int index = 0; index < GROUP_STEPS * BLOCKS; ++index) {
                Bytes<16> &own = a[index / BLOCKS][index % BLOCKS];
                own = weights[index % BLOCKS].block(first_k + index / BLOCKS * STEP_K);
                pin_all(own.words);
            }
            begin_multiplies();
            multiply(a, stage, first_k, 0);
            commit_multiplies();
            if (!PROMOTES || (first_k + GROUP_K) % PROMOTION_K != 0) continue;
            promote(0);
            if (WGMMA_N == TILE_N) continue;
            begin_multiplies();
            multiply(groups[0], stage, first_k - GROUP_K, WGMMA_N);
            multiply(groups[1], stage, first_k, WGMMA_N);
            commit_multiplies();
            promote(WGMMA_N);
        }
    }

    INLINE void finish() {
        wait_until_multiplies_pending<0>();
        pin_all(accumulators);
    }

  private:
    Accumulators &accumulators;
    const int row;
    const u32 lane;
    Type<A_TYPE>::Scalar partials[PROMOTES ? BLOCKS * PASS_COUNT : 1];

    INLINE void multiply(const Group &a, SharedAddress stage, int first_k, int column) {
#pragma unroll
        for (int step = 0; step < GROUP_STEPS; ++step)
#pragma unroll
            for (int block = 0; block < BLOCKS; ++block)
                multiply_warpgroup((PROMOTES ? &partials[0] : &accumulators[0]) + block * PASS_COUNT,
                                   a[step][block].words, b_block(stage, first_k + step * STEP_K, false, column),
                                   !PROMOTES || (first_k + step * STEP_K) % PROMOTION_K != 0);
    }

    INLINE void promote(int column) {
        wait_until_multiplies_pending<0>();
        pin_all(partials);
#pragma unroll
        for (int index = 0; index < int(sizeof partials / 4); ++index) {
            auto &sum = accumulators[index / PASS_COUNT * COUNT + column / 2 + index % PASS_COUNT];
            sum = add(sum, partials[index]);
        }
    }
};
