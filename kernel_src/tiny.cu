// GEMM for large batches of small matrices. A block copies many whole entries into shared memory, and multiplies them
// there. The sums pass through shared memory too, so that neighbouring threads store neighbouring elements of D. Blocks
// that share an SM hide each other's loads.
//
// Recipe: INDIRECT, and those of the parts.
#include <parts/entry_loader.cuh>
#include <parts/entry_multiply.cuh>

constexpr int THREADS = JG_TINY_THREADS, TILE_THREADS = TENSOR_CORES ? WARP_THREADS : 1;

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
    for (int tile = u32(thread_index()) / TILE_THREADS; tile < entries * arguments.tiles_per_entry.value;
         tile += THREADS / TILE_THREADS)
        sum_tile(arguments, a, b, tile);
    sync_block();

    const int vectors = entries * arguments.rows.value * arguments.vectors_per_row.value;
#pragma unroll 1
    for (int vector = thread_index(); vector < vectors; vector += THREADS)
        store_vector(arguments, epilogue, first, vector);
    epilogue.close();
}
