// Consumes a warpgroup's share of a stage with one of the multiplications of a warp, for the products that wgmma lacks.
#pragma once

#include <parts/multiply_of_warp.cuh>
#include <parts/ring.cuh>

// It has the interface of a WarpgroupMultiply.
template <typename WarpMultiply>
class MultiplyByWarps {
  public:
    using Order = typename WarpMultiply::Order;
    using Accumulators = typename WarpMultiply::Accumulators;
    static constexpr int REGISTERS = JG_WARP_MULTIPLY_REGISTERS;
    static constexpr bool RUNS_ON = false, TAKES_TURNS = false;
    static constexpr int UNROLLED_STAGES = 1;

    INLINE MultiplyByWarps(Accumulators &accumulators, int row, int thread, int /*scale_shift*/,
                           jg_conjugation conjugation)
        : accumulators(accumulators), warp{row + thread / WARP_THREADS * 16, 0, thread % WARP_THREADS, conjugation} {
        clear(accumulators);
    }

    template <typename Turns>
    INLINE void add_stage(SharedAddress stage, int k_tile, Turns &) {
        warp.add_stage(accumulators, stage, k_tile);
        finish_stage_loads();
    }

    INLINE void finish() { warp.finish(accumulators); }

  private:
    Accumulators &accumulators;
    const WarpMultiply warp;
};
