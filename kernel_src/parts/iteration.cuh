// What the iterators share that move an input's tiles into shared memory with a block's own threads.
//
// Recipe: K_IN_ORDER.
#pragma once

#include <parts/indirect.cuh>
#include <parts/stage.cuh>

// The K tile that is visited at a step. The last of the range is the only one that can be partial, so it comes first,
// unless the order of summation must be that of TMA's loads.
INLINE int k_tile_at(int step, int first_k_tile, int k_tiles) {
    return first_k_tile + (K_IN_ORDER ? step : (step ? step : k_tiles) - 1);
}

template <typename Tile>
INLINE GlobalAddress start_of_entry(const jg_iterator_arguments &input, int batch) {
    return Tile::IS_INDIRECT ? address_in_array(input.span.begin, batch) : input.span.begin + batch * input.batch_bytes;
}
