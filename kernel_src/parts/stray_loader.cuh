// Copies tiles of a stray entry, an element at a time. That is slow, but takes so few registers that a producer which
// mostly drives TMA can do it.
#pragma once

#include <parts/boxes.cuh>
#include <parts/stage.cuh>

// Each of THREADS threads calls it, and then waits for its cp.async. What lies outside the entry becomes zero.
template <typename Tile, int THREADS>
INLINE void copy_if_stray(SharedAddress tile, EntryAddress entry, const jg_iterator_arguments &input, int first_mn,
                          int k_tile, u32 thread) {
    constexpr int BYTES = Tile::BITS / 8, ELEMENTS = Tile::PART_LINE_BYTES / BYTES, COUNT = Tile::PART_LINES * ELEMENTS;
    constexpr bool IS_ASYNC = BYTES >= 4 && MATH != MATH_TF32;
    constexpr int BATCH = IS_ASYNC ? 4 : 8;
    if (!is_stray(entry)) return;
    const int channels = input.mn_extent - first_mn, depth = k_tile == input.last_k_tile ? input.last_depth : TILE_K;
    const GlobalAddress corner =
        entry.address + k_tile * input.k_tile_bytes + first_mn * (Tile::K_MAJOR ? input.line_bytes : i64{BYTES});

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
        if constexpr (IS_ASYNC) {
            for_each_element([](int, SharedAddress target, GlobalAddress source, bool is_inside) {
                copy_async<BYTES>(target, source, is_inside * BYTES);
            });
        } else {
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
}

// A matrix that is not indirect has no strays.
template <typename Tile, int THREADS>
INLINE void copy_if_stray(SharedAddress, int, const jg_iterator_arguments &, int, int, u32) {}
