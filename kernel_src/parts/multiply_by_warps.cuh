// Consumes a warpgroup's share of a stage with one of the multiplications of a warp, for the products that wgmma lacks.
#pragma once

#include <parts/multiply_of_warp.cuh>
#include <parts/ring.cuh>

INLINE float rounded(double sum) {
    return float(sum);
}
INLINE Complex<float> rounded(const Complex<double> &sum) {
    return {float(sum.real), float(sum.imaginary)};
}

// It has the interface of a WarpgroupMultiply. With JG_IN_F64 the sums run in accumulators of their own, twice as wide,
// and are rounded at the end.
template <typename WarpMultiply>
class MultiplyByWarps {
    using Sums = typename WarpMultiply::Accumulators;
    static constexpr bool IS_WIDENED = MATH == JG_IN_F64 && sizeof(Sums) > 0;
    static constexpr int COUNT = sizeof(Sums) / sizeof(Type<A_TYPE>::Scalar) / (1 + IS_WIDENED);

  public:
    using Order = typename WarpMultiply::Order;
    using Accumulators = Type<A_TYPE>::Scalar[COUNT];
    static constexpr int REGISTERS = JG_WARP_MULTIPLY_REGISTERS + IS_WIDENED * sizeof(Accumulators) / 4;
    static constexpr bool RUNS_ON = false, TAKES_TURNS = false;
    static constexpr int UNROLLED_STAGES = 1;

    INLINE MultiplyByWarps(Accumulators &accumulators, int row, int thread, int /*scale_shift*/,
                           jg_conjugation conjugation)
        : accumulators(accumulators), warp{row + thread / WARP_THREADS * 16, 0, thread % WARP_THREADS, conjugation} {
        clear(sums());
    }

    template <typename Turns>
    INLINE void add_stage(SharedAddress stage, int k_tile, Turns &) {
        warp.add_stage(sums(), stage, k_tile);
        finish_stage_loads();
    }

    INLINE void finish() {
        warp.finish(sums());
        if constexpr (IS_WIDENED) {
#pragma unroll
            for (int index = 0; index < COUNT; ++index) accumulators[index] = rounded(wide_sums[index]);
        }
    }

  private:
    Accumulators &accumulators;
    const WarpMultiply warp;
    Choose<IS_WIDENED, Sums, int> wide_sums;

    INLINE Sums &sums() {
        if constexpr (IS_WIDENED)
            return wide_sums;
        else
            return accumulators;
    }
};
