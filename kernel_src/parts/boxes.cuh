// The coordinates of TMA's boxes.
#pragma once

#include <parts/arithmetic.cuh>
#include <parts/indirect.cuh>
#include <ptx/tma.cuh>

// So many elements, as a tensor map counts them.
template <int BITS>
INLINE int mapped_elements(int elements) {
    return elements / larger(8 / BITS, 1) * larger(BITS / 8 / JG_WIDEST_MAPPED_BYTES, 1);
}

// A stray is an entry of an indirect matrix that starts where no box can, so threads must move it.
INLINE bool is_stray(EntryAddress entry) {
    return entry.address % (1 << JG_FINE_STEP_LOG) != 0;
}
INLINE bool is_stray(int) {
    return false;
}
