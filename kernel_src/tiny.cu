// GEMM for large batches of matrices that are too small for tensor cores. A block copies many whole entries into shared
// memory, and each thread sums a tile of one by plain multiply-adds, in the order of K. The sums pass through shared
// memory too, so that neighbouring threads store neighbouring elements of D. Blocks that share an SM hide each other's
// loads.
//
// Recipe: A_TYPE, B_TYPE, MATH, A_K_MAJOR, B_K_MAJOR, INDIRECT, TILE_M, TILE_N, VECTOR_LANES, and those of the
// epilogue.
#include <parts/convert.cuh>
#include <parts/entry_loader.cuh>
#include <parts/epilogue.cuh>

constexpr int THREADS = JG_TINY_THREADS, LANES = VECTOR_LANES, ELEMENT_BYTES = Type<A_TYPE>::BITS / 8;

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

// `number` counts the tiles of all of the block's entries, which start at `a_entries` and `b_entries`.
INLINE void sum_tile(const jg_tiny_arguments &arguments, SharedAddress a_entries, SharedAddress b_entries, int number) {
    const Division entry = divide(number, arguments.tiles_per_entry);
    const Division tile = divide(entry.remainder, arguments.tiles_across);
    const jg_tiny_layout &of_a = arguments.a.shared, &of_b = arguments.b.shared;
    Channels<A_TYPE, A_K_MAJOR, TILE_M> a(a_entries + entry.quotient * of_a.entry_bytes, of_a.line_bytes, tile.quotient,
                                          arguments.tiles_down, arguments.d.rows);
    Channels<B_TYPE, B_K_MAJOR, TILE_N> b(b_entries + entry.quotient * of_b.entry_bytes, of_b.line_bytes,
                                          tile.remainder, arguments.tiles_across.value, arguments.d.columns);
    Accumulator sums[TILE_M * TILE_N];
    clear(sums);
#pragma unroll(LANES *ACCUMULATOR_BYTES < 16 ? 2 : 1)
    for (int k = 0; k < arguments.k; k += LANES) {
        a.load_next();
        b.load_next();
#pragma unroll
        for (int depth = 0; depth < LANES; ++depth)
#pragma unroll
            for (int index = 0; index < TILE_M * TILE_N; ++index)
                sums[index] = multiply_add(a.values[depth][index / TILE_N],
                                           conjugated_by(arguments.conjugation.b_mask, b.values[depth][index % TILE_N]),
                                           sums[index]);
    }
#pragma unroll
    for (int index = 0; index < TILE_M * TILE_N; ++index)
        store_shared(
            address_of_sum(arguments.sums, entry.quotient, a.channel(index / TILE_N), b.channel(index % TILE_N)),
            bit_cast<Bytes<ACCUMULATOR_BYTES>>(conjugated_by(arguments.conjugation.product_mask, sums[index])));
}

// `number` counts the vectors of D in all of the block's entries, which start with batch entry `first`.
INLINE void store_vector(const jg_tiny_arguments &arguments, Epilogue &epilogue, int first, int number) {
    const Division row = divide(number, arguments.vectors_per_row), entry = divide(row.quotient, arguments.rows);
    const Place place = {first + entry.quotient, entry.remainder, row.remainder * LANES};
    const Vector<ACCUMULATOR_TYPE, LANES> vector = {load_shared<LANES * ACCUMULATOR_BYTES>(
        address_of_sum(arguments.sums, entry.quotient, place.row, place.column))};
    Accumulator sums[HALVES][LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) sums[0][lane] = vector[lane];
    epilogue.store(place, sums);
}

KERNEL(jitgemm_tiny, jg_tiny_arguments, THREADS, 1) {
    const int first = block_index() * arguments.block_entries;
    const int entries = smaller(arguments.batch - first, arguments.block_entries);

    wait_for_previous_kernel();
    if (arguments.pdl == JG_PDL_AT_ONCE) let_next_kernel_start();
    const SharedAddress a =
        EntryLoader<ELEMENT_BYTES, (INDIRECT >> JG_A & 1)>::start_copies(arguments.a, first, entries);
    const SharedAddress b =
        EntryLoader<ELEMENT_BYTES, (INDIRECT >> JG_B & 1)>::start_copies(arguments.b, first, entries);
    commit_copies();
    Epilogue epilogue(arguments.d);
    wait_until_copies_pending<0>();
    sync_block();
    if (arguments.pdl == JG_PDL_AFTER_LOADS) let_next_kernel_start();

#pragma unroll 1
    for (int tile = thread_index(); tile < entries * arguments.tiles_per_entry.value; tile += THREADS)
        sum_tile(arguments, a, b, tile);
    sync_block();

    const int vectors = entries * arguments.rows.value * arguments.vectors_per_row.value;
#pragma unroll 1
    for (int vector = thread_index(); vector < vectors; vector += THREADS)
        store_vector(arguments, epilogue, first, vector);
    epilogue.close();
}
