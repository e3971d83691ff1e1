// The greatest magnitude among all of a launch's elements.
#pragma once

#include <parts/types.cuh>

// Whole warps call it, each thread with its own greatest. The bits of magnitudes, NaN among them, are ordered as
// integers, so an amax that clear.cu has zeroed comes out the same in any order.
INLINE void raise_amax_at(const u64 &address, float amax) {
    const u32 bits = greatest_in_warp(bit_cast<u32>(amax) & 0x7fff'ffff);
    if (thread_index() % WARP_THREADS == 0 && bits) raise_to(address, bits);
}
