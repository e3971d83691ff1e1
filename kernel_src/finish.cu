// Adds up the splits of a product, in a fixed order, and applies the epilogue. With no splits that is what
// remains of a GEMM whose product is zero, which alone can be gated or grouped here.
#include <parts/groups.cuh>
#include <parts/run_writer.cuh>

constexpr int THREADS = JG_FINISH_THREADS, LANES = JG_FINISH_BYTES / sizeof(Accumulator);
using Accumulators = Accumulator[LANES];
using Partial = Vector<ACCUMULATOR_TYPE, LANES>;

INLINE void add_to(Accumulators &accumulators, const Partial &partial) {
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) accumulators[lane] = add(accumulators[lane], partial[lane]);
}

// Adds one sharer's splits, from `first` on, with several loads in flight.
INLINE void add_partials(Accumulators &accumulators, const jg_finish_arguments &arguments, GlobalAddress address,
                         int first) {
    const int step = 1 << arguments.log_sharers;
#pragma unroll 1
    for (; first < arguments.split_count; first += JG_FINISH_LOADS * step) {
        Partial partials[JG_FINISH_LOADS] = {};
#pragma unroll
        for (int turn = 0; turn < JG_FINISH_LOADS; ++turn)
            if (first + turn * step < arguments.split_count)
                partials[turn].bytes =
                    load_global_past_l1<16>(address + (first + turn * step) * arguments.partials.split_bytes);
#pragma unroll
        for (const Partial &partial : partials) add_to(accumulators, partial);
    }
}

// Makes the place's batch entry the group that holds its line. False if none does.
INLINE bool find_group(const jg_groups &groups, Place &place) {
    GroupWalk group;
#pragma unroll 1
    while (group.end_line <= place.line())
        if (!group.advance(groups)) return false;
    place.batch = group.index;
    return group.first_line <= place.line();
}

INLINE void store(const jg_finish_arguments &arguments, Epilogue &epilogue, Place place,
                  const Accumulators &accumulators) {
    if (GROUPED && !find_group(arguments.groups, place)) return;
    epilogue.end_group_at(place.line() + 1);
    store_run(epilogue, place, accumulators);
}

// A warp takes a run of vectors, each shared among `sharers` of its lanes.
KERNEL(jitgemm_finish, jg_finish_arguments, THREADS, 1) {
    const u32 lane = thread_index() % WARP_THREADS, run = WARP_THREADS >> arguments.log_sharers;
    const u32 vector = (u32(block_index()) * THREADS + thread_index()) / WARP_THREADS * run + (lane & (run - 1));
    const int sharer = lane << arguments.log_sharers >> 5;
    const bool exists = vector < arguments.vectors;
    const Division line = divide(vector, arguments.vectors_per_line);
    const Division matrix = divide(line.quotient, arguments.lines_per_matrix);

    wait_for_previous_kernel();
    let_next_kernel_start();
    Epilogue epilogue(arguments.d);
    Accumulators accumulators = {};
    if (exists)
        add_partials(accumulators, arguments,
                     arguments.workspace + line.quotient * arguments.partials.line_bytes + line.remainder * 16ll,
                     sharer);
#pragma unroll 1
    for (u32 distance = run; distance < WARP_THREADS; distance *= 2) {
        Partial other = Partial::from(accumulators);
#pragma unroll
        for (u32 &word : other.bytes.words) word = shuffle_from(word, lane ^ distance);
        add_to(accumulators, other);
    }
    if (exists && sharer == 0)
        store(arguments, epilogue,
              Place{matrix.quotient, 0, 0}.moved_in_memory(matrix.remainder, line.remainder * LANES), accumulators);
    epilogue.close();
}
