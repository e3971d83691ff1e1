// Stores a thread's run of accumulators along a line of D, whatever D's alignment and wherever its lines end.
#pragma once

#include <parts/epilogue.cuh>

// The run starts at a multiple of its length. The second half of a gate is zero.
template <int LANES>
INLINE void store_run(Epilogue &epilogue, const Place &place, const Accumulator (&accumulators)[LANES]) {
    Accumulator halves[HALVES][LANES] = {};
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) halves[0][lane] = accumulators[lane];
    const int valid = epilogue.end().element() - place.element();
    if (D_ALIGN_BYTES >= LANES * D_BYTES && valid >= LANES) return epilogue.store(place, halves);
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) {
        const Accumulator one[HALVES][1] = {{accumulators[lane]}};
        if (lane < valid) epilogue.store(place.moved_in_memory(0, lane), one);
    }
}
