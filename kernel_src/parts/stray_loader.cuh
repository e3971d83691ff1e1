// Copies tiles of a stray entry, an element at a time. That is slow, but takes so few registers that a producer which
// mostly drives TMA can do it.
#pragma once

#include <parts/boxes.cuh>
#include <parts/element_loader.cuh>

// For elements that are too narrow for cp.async, or have to be rounded.
template <typename Tile, int THREADS>
INLINE void copy_through_registers(SharedAddress tile, GlobalAddress entry, const jg_iterator_arguments &input,
                                   int first_mn, int k_tile, u32 thread) {
    constexpr int BYTES = Tile::BITS / 8, ELEMENTS = Tile::PART_LINE_BYTES / BYTES, COUNT = Tile::PART_LINES * ELEMENTS;
    constexpr int BATCH = 8;
    const int channels = input.mn_extent - first_mn, depth = k_tile == input.last_k_tile ? input.last_depth : TILE_K;
    const GlobalAddress corner =
        entry + k_tile * input.k_tile_bytes + first_mn * (Tile::K_MAJOR ? input.line_bytes : i64{BYTES});

#pragma unroll 1
    for (u32 first = thread; first < COUNT; first += BATCH * THREADS) {
        const auto for_each_element = [&](const auto &visit) {
#pragma unroll
            for (int turn = 0; turn < BATCH; ++turn) {
                const int index = first + turn * THREADS, line = u32(index) / ELEMENTS, element = u32(index) % ELEMENTS;
                if (COUNT % (BATCH * THREADS) != 0 && index >= COUNT) break;
                visit(turn, tile + Tile::Layout::offset(line, element * BYTES),
                      corner + line * input.line_bytes + element * BYTES,
                      line < Tile::line_of(channels, depth) && element < Tile::element_of(channels, depth));
            }
        };
        Bytes<BYTES> loaded[BATCH] = {};
        for_each_element([&](int turn, SharedAddress, GlobalAddress source, bool is_inside) {
            if (is_inside) loaded[turn] = load_global<BYTES>(source);
        });
        for_each_element([&](int turn, SharedAddress target, GlobalAddress, bool) {
            if constexpr (MATH == MATH_TF32) loaded[turn].words[0] = round_to_tf32(loaded[turn].words[0]);
            store_shared(target, loaded[turn]);
        });
    }
}

// Each of THREADS threads calls it, and then waits for its cp.async. What lies outside the entry becomes zero.
template <typename Tile, int THREADS>
INLINE void copy_if_stray(SharedAddress tile, EntryAddress entry, const jg_iterator_arguments &input, int first_mn,
                          int k_tile, u32 thread) {
    if (!is_stray(entry)) return;
    if constexpr (Tile::BITS >= 32 && MATH != MATH_TF32)
        start_copying_elements<Tile, THREADS>(tile, entry.address, input, first_mn, k_tile, thread);
    else
        copy_through_registers<Tile, THREADS>(tile, entry.address, input, first_mn, k_tile, thread);
}

// A matrix that is not indirect has no strays.
template <typename Tile, int THREADS>
INLINE void copy_if_stray(SharedAddress, int, const jg_iterator_arguments &, int, int, u32) {}
