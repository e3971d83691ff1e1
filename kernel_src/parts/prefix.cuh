// A prefix sum, or its like, across a warp.
#pragma once

#include <ptx/thread.cuh>

// Takes the whole warp. Each lane gets the combination of its value and those of the lanes before it.
template <typename Combine>
INLINE int prefix_in_warp(int value, const Combine &combine) {
    const int lane = thread_index() & (WARP_THREADS - 1);
#pragma unroll
    for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
        const int before = shuffle_from(value, (lane - distance) & (WARP_THREADS - 1));
        if (lane >= distance) value = combine(before, value);
    }
    return value;
}
