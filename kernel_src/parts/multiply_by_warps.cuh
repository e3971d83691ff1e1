// Consumes a warpgroup's share of a stage with one of the multiplications of a warp, for the products that wgmma lacks.
#pragma once

#include <parts/ring.cuh>

// As a WarpgroupMultiply.
template <typename WarpMultiply>
class MultiplyByWarps {
  public:
    using Order = typename WarpMultiply::Order;
    using Sums = typename WarpMultiply::Sums;
    static constexpr int REGISTERS = JG_WARP_MULTIPLY_REGISTERS;
    static constexpr bool RUNS_ON = false, TAKES_TURNS = false;

    INLINE MultiplyByWarps(Sums &sums, int row, int thread)
        : sums(sums), warp{row + thread / WARP_THREADS * 16, 0, thread % WARP_THREADS} {
        clear(sums);
    }

    template <typename Turns>
    INLINE void add_stage(SharedAddress stage, Turns &) {
        warp.add_stage(sums, stage);
        finish_stage_loads();
    }

    INLINE void finish() { warp.finish(sums); }

  private:
    Sums &sums;
    const WarpMultiply warp;
};
