// GEMM for a B of few columns, which is a model's few rows once they are swapped. It does little but read A. The warps
// of a block share no data and no barrier until the end: each takes every WARPS-th K tile, through stages of its own.
//
// Recipe: BLOCKS_PER_SM, and those of the parts.
#include <parts/early_prefetch.cuh>
#include <parts/schedule.cuh>
#include <parts/warp_loader.cuh>
#include <parts/warp_split_k.cuh>

// A warp's way through its K tiles.
class MainLoop {
  public:
    INLINE MainLoop(const jg_skinny_arguments &arguments, const Work &work, const Place &origin, int end_column,
                    int warp)
        : lane(u32(thread_index()) % WARP_THREADS), first_stage(warp_memory(warp)),
          steps(u32(work.k_tiles - warp + WARPS - 1) / WARPS), lets_next_start(arguments.pdl == JG_PDL_AFTER_LOADS),
          a(arguments, JG_A, origin.batch, origin.row, arguments.a.channels, (work.first_k_tile + warp) * TILE_K, lane),
          b(arguments, JG_B, origin.batch, origin.column, end_column, (work.first_k_tile + warp) * TILE_K, lane) {}

    INLINE void fill_stages() {
#pragma unroll 1
        for (int step = 0; step < STAGES; ++step) refill<TILE_N>(first_stage + step * STAGE_BYTES, step);
    }

    // Computes the tile's first COLUMNS.
    template <int COLUMNS, bool QUICK = true>
    INLINE void run(Accumulators &accumulators) {
        SharedAddress stage = first_stage;
#pragma unroll 1
        for (int step = 0; step < steps; ++step) {
            wait_until_copies_pending<STAGES - 1>();
            sync_warp();
            WarpStep<divide_up(COLUMNS, 8), QUICK>(stage, lane).add_to(accumulators);
            sync_warp(); // no lane still reads the stage
            refill<COLUMNS>(stage, step + STAGES);
            stage = stage == first_stage + (STAGES - 1) * STAGE_BYTES ? first_stage : stage + STAGE_BYTES;
        }
    }

  private:
    const u32 lane;
    const SharedAddress first_stage;
    const int steps;
    const bool lets_next_start;
    WarpLoader<ALayout> a;
    WarpLoader<BLayout> b;

    template <int COLUMNS>
    INLINE void refill(SharedAddress stage, int step) {
        if (step < steps) {
            a.start_copy<TILE_M>(stage);
            b.start_copy<COLUMNS>(stage);
        } else if (lets_next_start) {
            let_next_kernel_start();
        }
        commit_copies(); // even if empty: the wait counts groups
    }
};

// Takes the whole warp.
INLINE bool are_finite(const Accumulators &accumulators) {
    float zero_or_nan = 0;
#pragma unroll
    for (const auto &across : accumulators)
#pragma unroll
        for (const auto &fragment : across)
#pragma unroll
            for (const float sum : fragment) zero_or_nan = multiply_add(sum, 0.f, zero_or_nan);
    return greatest_in_warp(zero_or_nan != 0) == 0;
}

INLINE void wait_for_inputs(int pdl) {
    wait_for_previous_kernel();
    if (pdl == JG_PDL_AT_ONCE) let_next_kernel_start();
}

KERNEL(jitgemm_skinny, jg_skinny_arguments, THREADS, BLOCKS_PER_SM) {
    const int warp = shuffle_from(u32(thread_index()) / WARP_THREADS, 0); // which shows the compiler that it is uniform
    const jg_divisor &split_k = arguments.schedule.split_k;
    const Division cluster = HAS_CLUSTER ? divide(block_index(), split_k) : Division{block_index(), 0};

    // The offsets of groups are an input, so a grouped tile is known only after the wait, and prefetches nothing.
    if (GROUPED) wait_for_inputs(arguments.pdl);
    Work work;
    if (!Schedule(arguments.schedule, cluster.quotient, cluster.remainder).next(work)) return;
    const Place origin = {work.batch, work.tile_row * D_TILE_M, work.first_column() + work.tile_column * TILE_N};
    const int end_column = GROUPED ? work.end_line : arguments.b.channels;
    const int columns = smaller(end_column - origin.column, TILE_N);
    const WarpSplitK reduction(cluster.remainder, HAS_CLUSTER ? split_k.value : 1, columns);
    MainLoop loop(arguments, work, origin, end_column, warp);
    if (!GROUPED) {
        const int first_k = work.first_k_tile * TILE_K, depth = smaller(work.k_tiles * TILE_K, arguments.prefetch_k);
        const EarlyPrefetch prefetch(arguments, origin, columns, first_k, smaller(first_k + depth, arguments.k), warp);
        wait_for_inputs(arguments.pdl);
        prefetch.stop();
    }

    loop.fill_stages();
    Epilogue epilogue(arguments.d);
    if (GROUPED) epilogue.end_group_at(end_column);
    epilogue.prefetch<D_TILE_M, TILE_N, THREADS>(origin, thread_index());
    Accumulators accumulators = {};
    constexpr int FEWEST_COLUMNS = GROUPED ? smaller(TILE_N, 8) : TILE_N; // the tiles of groups are often half empty
    if (FEWEST_COLUMNS < TILE_N && columns <= FEWEST_COLUMNS)
        loop.run<FEWEST_COLUMNS>(accumulators);
    else
        loop.run<TILE_N>(accumulators);
    if constexpr (Dequantiser<A_BITS>::CAN_OVERFLOW) {
        if (!are_finite(accumulators)) { // perhaps only through the quick way, so the warp starts again
            MainLoop again(arguments, work, origin, end_column, warp);
            again.fill_stages();
            for (auto &across : accumulators)
                for (auto &fragment : across) clear(fragment);
            again.run<TILE_N, false>(accumulators);
        }
    }
    reduction.store(accumulators, epilogue, origin);
    epilogue.close();
}
