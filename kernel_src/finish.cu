// Adds up the slices of a product, in a fixed order, and applies the epilogue. With no slices that is
// D = beta * D + bias: what remains of a GEMM whose product is zero.
#include <parts/epilogue.cuh>

constexpr int THREADS = JG_FINISH_THREADS, LANES = JG_FINISH_BYTES / sizeof(Sum);
using Sums = Sum[LANES];
using Partial = Vector<SUM_TYPE, LANES>;

INLINE void add_to(Sums &sums, const Partial &partial) {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) sums[lane] = add(sums[lane], partial[lane]);
}

// Adds one sharer's slices, from `first` on, with several loads in flight.
INLINE void add_slices(Sums &sums, const jg_finish_arguments &arguments, GlobalAddress address, int first) {
    const int step = 1 << arguments.log_sharers;
#pragma unroll 1
    for (; first < arguments.slice_count; first += JG_FINISH_LOADS * step) {
        Partial partials[JG_FINISH_LOADS] = {};
#pragma unroll
        for (int turn = 0; turn < JG_FINISH_LOADS; ++turn)
            if (first + turn * step < arguments.slice_count)
                partials[turn].bytes =
                    load_global_past_l1<16>(address + (first + turn * step) * arguments.slices.slice_bytes);
#pragma unroll
        for (const Partial &partial : partials) add_to(sums, partial);
    }
}

INLINE void store(const Epilogue &epilogue, const Place &place, const Sums &sums) {
    using Stored = Vector<D_TYPE, LANES>;
    const int valid = epilogue.end().element() - place.element();
    if (D_ALIGN_BYTES >= Stored::BYTES && valid >= LANES) {
        Stored addend{};
        if (epilogue.reads_d()) addend.bytes = load_global<Stored::BYTES>(epilogue.address_of(place));
        store_global(epilogue.address_of(place),
                     epilogue.finish<D_ROW_MAJOR>(place, sums, epilogue.reads_d(), addend).bytes);
    } else {
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane)
            if (lane < valid) epilogue.store_element(place.moved_in_memory(0, lane), sums[lane]);
    }
}

// A warp takes a run of vectors, each shared among `sharers` of its lanes.
KERNEL(jitgemm_finish, jg_finish_arguments, THREADS, 1) {
    const Epilogue epilogue(arguments.d);
    const u32 lane = thread_index() % WARP_THREADS, run = WARP_THREADS >> arguments.log_sharers;
    const u32 vector = (u32(block_index()) * THREADS + thread_index()) / WARP_THREADS * run + (lane & (run - 1));
    const int sharer = lane << arguments.log_sharers >> 5;
    const bool exists = vector < arguments.vectors;
    const Division line = divide(vector, arguments.vectors_per_line);
    const Division matrix = divide(line.quotient, arguments.lines_per_matrix);

    wait_for_previous_kernel();
    let_next_kernel_start();
    Sums sums = {};
    if (exists)
        add_slices(sums, arguments,
                   arguments.workspace + line.quotient * arguments.slices.line_bytes + line.remainder * 16ll, sharer);
#pragma unroll 1
    for (u32 distance = run; distance < WARP_THREADS; distance *= 2) {
        Partial other = Partial::from(sums);
#pragma unroll
        for (u32 &word : other.bytes.words) word = shuffle_from(word, lane ^ distance);
        add_to(sums, other);
    }
    if (exists && sharer == 0)
        store(epilogue, Place{matrix.quotient, 0, 0}.moved_in_memory(matrix.remainder, line.remainder * LANES), sums);
}
