// Starts an input's first K tiles on their way into L2 before TMA can ask for them: while its tensor map is fetched,
// and while the previous kernel ends. L2 is coherent, so this is safe where a load is not.
#pragma once

#include <parts/stage.cuh>
#include <ptx/memory.cuh>

// THREADS threads share the work, and a few neighbours take each line.
template <typename Tile, int THREADS>
INLINE void prefetch_k_tiles(const jg_iterator_arguments &input, u32 thread, int batch, int first_mn, int first_k_tile,
                             int k_tiles) {
    constexpr int LINE_THREADS = 8, STEP_BYTES = 128;
    const int lines = Tile::K_MAJOR ? smaller(Tile::PART_MN, input.mn_extent - first_mn) : k_tiles * Tile::DEPTH;
    const int line_bytes = (Tile::K_MAJOR ? k_tiles : 1) * Tile::PART_LINE_BYTES;
    const GlobalAddress corner = input.span.begin + batch * input.batch_bytes + first_k_tile * input.k_tile_bytes +
                                 (Tile::K_MAJOR ? first_mn * input.line_bytes : i64{first_mn} * Tile::BITS / 8);
#pragma unroll 1
    for (int byte = thread % LINE_THREADS * STEP_BYTES; byte < line_bytes; byte += LINE_THREADS * STEP_BYTES)
#pragma unroll 1
        for (int line = thread / LINE_THREADS; line < lines; line += THREADS / LINE_THREADS)
#pragma unroll
            for (int part = 0; part < Tile::PARTS; ++part) {
                const GlobalAddress address = corner + part * input.part_bytes + line * input.line_bytes + byte;
                if (address < input.span.end) prefetch_to_l2(address);
            }
}
