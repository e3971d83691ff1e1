// Sums a tile of a batch entry whose inputs lie whole in shared memory, and leaves the sums there. A tile is a
// thread's, or with TENSOR_CORES a warp's.
//
// Recipe: A_TYPE, B_TYPE, MATH, A_K_MAJOR, B_K_MAJOR, TENSOR_CORES, TILE_M, TILE_N, VECTOR_LANES.
#pragma once

#include <arguments/tiny.h>
#include <parts/convert.cuh>
#include <parts/epilogue.cuh>
#include <ptx/mma.cuh>

constexpr int LANES = VECTOR_LANES, ELEMENT_BYTES = Type<A_TYPE>::BITS / 8;

INLINE float as_multiplied(float value) {
    return MATH == MATH_TF32 ? bit_cast<float>(round_to_tf32(bit_cast<u32>(value)) & -TF32_UNIT) : value;
}
template <typename Number>
INLINE Number as_multiplied(const Number &value) {
    return value;
}

// A thread's COUNT channels of one entry of an input, LANES depths at a time. It loads vectors along whichever way the
// entry lies. Channels past the last hold anything, and their sums are not stored.
template <int TYPE, bool K_MAJOR, int COUNT>
class Channels {
  public:
    Accumulator values[LANES][COUNT];

    // This is tile number `tile` of the `tiles` that cover so many channels.
    INLINE Channels(SharedAddress entry, int line_bytes, int tile, int tiles, int channels)
        : line_bytes(line_bytes), tile(tile), tiles(tiles) {
#pragma unroll
        for (int index = 0; index < STREAMS; ++index)
            next[index] =
                entry + (K_MAJOR ? smaller(channel(index), channels - 1) * line_bytes : channel(0) * ELEMENT_BYTES);
    }

    // Threads take the lines of a K-major input in turn, which puts those of neighbours in different banks.
    INLINE int channel(int index) const {
        return K_MAJOR ? tile + index * tiles : tile * COUNT + index;
    }

    INLINE void load_next() {
#pragma unroll
        for (int first = 0; first < LANES * COUNT; first += LANES) {
            const int depth = K_MAJOR ? 0 : first / COUNT, index = K_MAJOR ? first / LANES : first % COUNT;
            const Vector<TYPE, LANES> vector = {load_shared<LANES * ELEMENT_BYTES>(
                K_MAJOR ? next[index % STREAMS] : next[0] + depth * line_bytes + index * ELEMENT_BYTES)};
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane)
                values[K_MAJOR ? lane : depth][K_MAJOR ? index : index + lane] = as_multiplied(vector[lane]);
        }
#pragma unroll
        for (SharedAddress &address : next) address += LANES * (K_MAJOR ? ELEMENT_BYTES : line_bytes);
    }

  private:
    static constexpr int STREAMS = K_MAJOR ? COUNT : 1;
    static_assert(K_MAJOR || COUNT % LANES == 0, "a tile is whole vectors");

    const int line_bytes, tile, tiles;
    SharedAddress next[STREAMS];
};

INLINE SharedAddress address_of_sum(const jg_tiny_layout &sums, int entry, int row, int column) {
    return shared_base() + sums.offset + entry * sums.entry_bytes + row * sums.line_bytes + column * ACCUMULATOR_BYTES;
}

// One entry's inputs, and a tile's place among the entry's.
struct EntryTile {
    SharedAddress a, b;
    int entry, down, across;
};

template <int ROWS, int COLUMNS>
INLINE void sum_by_thread(const jg_tiny_arguments &arguments, const EntryTile &tile) {
    Channels<A_TYPE, A_K_MAJOR, ROWS> a(tile.a, arguments.a.shared.line_bytes, tile.down, arguments.tiles_down,
                                        arguments.d.rows);
    Channels<B_TYPE, B_K_MAJOR, COLUMNS> b(tile.b, arguments.b.shared.line_bytes, tile.across,
                                           arguments.tiles_across.value, arguments.d.columns);
    Accumulator sums[ROWS * COLUMNS];
    clear(sums);
#pragma unroll(LANES *ACCUMULATOR_BYTES < 16 ? 2 : 1)
    for (int k = 0; k < arguments.k; k += LANES) {
        a.load_next();
        b.load_next();
#pragma unroll
        for (int depth = 0; depth < LANES; ++depth)
#pragma unroll
            for (int index = 0; index < ROWS * COLUMNS; ++index)
                sums[index] = multiply_add(
                    a.values[depth][index / COLUMNS],
                    conjugated_by(arguments.conjugation.b_mask, b.values[depth][index % COLUMNS]), sums[index]);
    }
#pragma unroll
    for (int index = 0; index < ROWS * COLUMNS; ++index)
        store_shared(
            address_of_sum(arguments.sums, tile.entry, a.channel(index / COLUMNS), b.channel(index % COLUMNS)),
            bit_cast<Bytes<ACCUMULATOR_BYTES>>(conjugated_by(arguments.conjugation.product_mask, sums[index])));
}

// A channel's 16-bit elements at an even depth and the next, as mma.sync takes them. Those past K are zero.
template <bool K_MAJOR>
INLINE u32 load_pair(SharedAddress channel, int line_bytes, int k, int end_k) {
    if constexpr (K_MAJOR && LANES > 1) return k < end_k ? load_shared<4>(channel + 2 * k).words[0] : 0;
    const int step_bytes = K_MAJOR ? 2 : line_bytes;
    const u32 low = k < end_k ? load_shared<2>(channel + k * step_bytes).words[0] : 0;
    const u32 high = k + 1 < end_k ? load_shared<2>(channel + (k + 1) * step_bytes).words[0] : 0;
    return permute_bytes(low, high, 0x5410);
}

// Loads a lane's part of 16 depths, for every eighth channel from `first` on. Channels past the last repeat that one.
template <bool K_MAJOR, int COUNT>
INLINE void load_eighths(u32 (&words)[COUNT][2], SharedAddress entry, int line_bytes, int first, int channels, int k,
                         int end_k) {
#pragma unroll
    for (int index = 0; index < 2 * COUNT; ++index) {
        const int channel = smaller(first + index / 2 * 8, channels - 1);
        words[index / 2][index % 2] =
            load_pair<K_MAJOR>(entry + channel * (K_MAJOR ? line_bytes : 2), line_bytes, k + index % 2 * 8, end_k);
    }
}

// The tile is DOWN by ACROSS fragments of 16 x 8.
template <int DOWN, int ACROSS, int TYPE = A_TYPE>
INLINE void sum_by_warp(const jg_tiny_arguments &arguments, const EntryTile &tile) {
    const u32 lane = u32(thread_index()) % WARP_THREADS;
    const int row = tile.down * DOWN * 16 + lane / 4, first_column = tile.across * ACROSS * 8;
    float sums[DOWN * ACROSS][4] = {};
#pragma unroll 1
    for (int first_k = 0; first_k < arguments.k; first_k += 16) {
        const int k = first_k + lane % 4 * 2;
        u32 a[2 * DOWN][2], b[ACROSS][2];
        load_eighths<A_K_MAJOR>(a, tile.a, arguments.a.shared.line_bytes, row, arguments.d.rows, k, arguments.k);
        load_eighths<B_K_MAJOR>(b, tile.b, arguments.b.shared.line_bytes, first_column + lane / 4, arguments.d.columns,
                                k, arguments.k);
#pragma unroll
        for (int index = 0; index < DOWN * ACROSS; ++index) {
            const int upper = index / ACROSS * 2;
            const u32 block[4] = {a[upper][0], a[upper + 1][0], a[upper][1], a[upper + 1][1]};
            multiply_warp<Type<TYPE>::TENSOR_INPUT, Type<TYPE>::TENSOR_INPUT>(sums[index], block, b[index % ACROSS][0],
                                                                              b[index % ACROSS][1]);
        }
    }
#pragma unroll
    for (int half = 0; half < 2 * DOWN; ++half) {
        if (row + 8 * half >= arguments.d.rows) break;
        const SharedAddress line =
            address_of_sum(arguments.sums, tile.entry, row + 8 * half, first_column + lane % 4 * 2);
#pragma unroll
        for (int across = 0; across < ACROSS; ++across) {
            const float *pair = sums[half / 2 * ACROSS + across] + half % 2 * 2;
            store_shared(line + 8 * across * sizeof(float), Bytes<8>{{bit_cast<u32>(pair[0]), bit_cast<u32>(pair[1])}});
        }
    }
}

// `number` counts the tiles of all of the block's entries, which start at `a_entries` and `b_entries`.
template <bool BY_WARP = TENSOR_CORES>
INLINE void sum_tile(const jg_tiny_arguments &arguments, SharedAddress a_entries, SharedAddress b_entries, int number) {
    const Division entry = divide(number, arguments.tiles_per_entry);
    const Division place = divide(entry.remainder, arguments.tiles_across);
    const EntryTile tile = {a_entries + entry.quotient * arguments.a.shared.entry_bytes,
                            b_entries + entry.quotient * arguments.b.shared.entry_bytes, entry.quotient, place.quotient,
                            place.remainder};
    if constexpr (BY_WARP)
        sum_by_warp<BY_WARP * TILE_M, TILE_N>(arguments, tile);
    else
        sum_by_thread<!BY_WARP * TILE_M, TILE_N>(arguments, tile);
}
