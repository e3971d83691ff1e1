// Lets warpgroups start their multiplications one after another. The tensor cores would otherwise serve them side by
// side, so that all finish at once, and then stand idle while all do their other work.
#pragma once

#include <ptx/cluster.cuh>

// TAKERS warpgroups in a circle, of which the first may start at once. Each has an mbarrier for an arrival a warp.
template <int TAKERS>
class Turns {
  public:
    INLINE Turns(SharedAddress barriers, int taker, int lane)
        : own(barriers + 8 * taker), next(taker + 1 == TAKERS ? barriers : own + 8), lane(lane), parity(taker == 0) {}

    INLINE void take() {
        if constexpr (TAKERS > 1) wait_for_phase(own, parity);
        parity ^= 1;
    }

    INLINE void pass() const {
        if (TAKERS > 1 && lane == 0) arrive(next);
    }

  private:
    const SharedAddress own, next;
    const int lane;
    int parity;
};
