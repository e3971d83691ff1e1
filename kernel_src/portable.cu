// GEMM for sm_80 and later. All warps copy tiles into a ring of stages, and all multiply them: with mma.sync or, for
// plain f32 and cf32, without tensor cores.
//
// Recipe: WARPS_M, WARPS_N, STAGES, and those of the parts.
#include <parts/accumulator_tile.cuh>
#include <parts/element_loader.cuh>
#include <parts/gate.cuh>
#include <parts/multiply_of_warp.cuh>
#include <parts/scale_loader.cuh>
#include <parts/split_k_writer.cuh>
#include <parts/stream_k.cuh>
#include <parts/tile_iterator.cuh>

constexpr int THREADS = WARPS_M * WARPS_N * WARP_THREADS;
constexpr int WARP_ROWS = TILE_M / WARPS_M, WARP_COLUMNS = TILE_N / WARPS_N;
constexpr int D_WARP_ROWS = D_TILE_M / WARPS_M, D_WARP_COLUMNS = D_TILE_N / WARPS_N;
using Multiply = MultiplyOfWarp<WARP_ROWS, WARP_COLUMNS, 16, false>;
using Accumulators = Multiply::Accumulators;

// Most entries of an indirect input turn out to be aligned, which a TileIterator makes use of.
template <typename Tile>
using Iterator = Choose<COPIES_ELEMENTS<Tile> && !Tile::IS_INDIRECT, ElementIterator<Tile, THREADS>,
                        TileIterator<Tile, THREADS, Tile::ALIGN_BYTES >= 4>>;

INLINE void main_loop(Accumulators &accumulators, const jg_portable_arguments &arguments, const Work &work,
                      const Place &origin, const Multiply &warp) {
    Iterator<ATile> a(arguments.a, thread_index(), origin.batch, origin.row, work.first_k_tile, work.k_tiles);
    Iterator<BTile> b(arguments.b, thread_index(), origin.batch, origin.column, work.first_k_tile, work.k_tiles);
    const ScaleLoaders<THREADS> scales(arguments.scales, thread_index(), origin.batch, origin.row, origin.column);
    const auto stage_of = [](u32 step) { return shared_base() + step % STAGES * STAGE_BYTES; };
    const auto start_copies = [&](int step) {
        const SharedAddress stage = stage_of(step);
        a.start_copy(stage);
        b.start_copy(stage + B_TILE_OFFSET);
        scales.start_copies(stage, k_tile_at(step, work.first_k_tile, work.k_tiles));
    };
    const auto finish_copies = [&](SharedAddress stage) {
        a.finish_copy(stage);
        b.finish_copy(stage + B_TILE_OFFSET);
    };

    start_copies(0);
    commit_copies();
    finish_copies(stage_of(0));
    a.leave_first_tile(work.first_k_tile + 1);
    b.leave_first_tile(work.first_k_tile + 1);

    // Copies run STAGES - 1 steps ahead, so the steps below zero only fill the ring.
#pragma unroll 1
    for (int step = 2 - STAGES; step < work.k_tiles; ++step) {
        if (step >= 0) {
            wait_until_copies_pending<STAGES - 2>();
            sync_block(); // this step's stage is visible to all, and no warp still reads the one refilled below
        }
        const int ahead = step + STAGES - 1;
        if (ahead < work.k_tiles) start_copies(ahead);
        commit_copies(); // even if empty: the wait counts groups
        if (step >= 0) warp.add_stage(accumulators, stage_of(step), k_tile_at(step, work.first_k_tile, work.k_tiles));
        if (ahead < work.k_tiles) finish_copies(stage_of(ahead));
        a.advance_to(work.first_k_tile + ahead + 1);
        b.advance_to(work.first_k_tile + ahead + 1);
    }
    sync_block(); // no warp still reads a stage
    warp.finish(accumulators);
}

// `corner` is that of the warp in the tile.
template <typename Tile, int COUNT>
INLINE void put(const Tile &tile, const Accumulator (&accumulators)[COUNT], const Place &corner, const Multiply &warp) {
    put_accumulators<Multiply::Order, D_WARP_COLUMNS, 16>(tile, corner, warp.lane, accumulators);
}

// A gate's two halves would take twice the shared memory, so half of the warps go at a time.
INLINE void store_tile(const Accumulators &accumulators, Epilogue &epilogue, const Place &origin,
                       const Multiply &warp) {
    constexpr int ROWS = D_TILE_M / JG_ROUNDS_DOWN(GATED, WARPS_M),
                  COLUMNS = D_TILE_N / JG_ROUNDS_ACROSS(GATED, WARPS_M, WARPS_N);
    const AccumulatorTile<ROWS, COLUMNS> tile(shared_base());
#pragma unroll 1
    for (int round = 0; round < D_TILE_M / ROWS * (D_TILE_N / COLUMNS); ++round) {
        if (!GATED || warp.row / ROWS + warp.column / COLUMNS == round) {
#pragma unroll
            for (int half = 0; half < HALVES; ++half) {
                Accumulator own[sizeof accumulators / ACCUMULATOR_BYTES / HALVES];
                take_half<D_WARP_COLUMNS>(accumulators, half, 0, own);
                put(tile.of_half(half), own, {0, warp.row % ROWS, warp.column % COLUMNS}, warp);
            }
        }
        sync_block();
        tile.store<GATED ? 2 : 4>(epilogue, origin.moved(round * ROWS % D_TILE_M, round * COLUMNS % D_TILE_N), COLUMNS,
                                  thread_index(), THREADS, LocalAccumulators{});
        sync_block(); // the next round, or the next tile's stages, take the same memory
    }
}

KERNEL(jitgemm_portable, jg_portable_arguments, THREADS, 1) {
    const int warp_index = thread_index() / WARP_THREADS;
    const Multiply warp = {warp_index / WARPS_N * D_WARP_ROWS, warp_index % WARPS_N * D_WARP_COLUMNS,
                           thread_index() % WARP_THREADS, arguments.conjugation};
    const StreamKReduction<THREADS, 1> reduction(arguments.schedule, block_index(), 0, thread_index(), 1);
    Schedule schedule(arguments.schedule, block_index(), 0);

    wait_for_previous_kernel();
    if (arguments.pdl == JG_PDL_AT_ONCE) let_next_kernel_start();
    Epilogue epilogue(arguments.d);
#pragma unroll 1
    for (Work work; schedule.next(work);) {
        const Place origin = {work.batch, work.first_row() + work.tile_row * D_TILE_M,
                              work.first_column() + work.tile_column * D_TILE_N};
        if (GROUPED) epilogue.end_group_at(work.end_line);
        if (REDUCE != JG_REDUCE_SPLIT_K) epilogue.prefetch<D_TILE_M, D_TILE_N, THREADS>(origin, thread_index());
        Accumulators accumulators;
        clear(accumulators);
        main_loop(accumulators, arguments, work, origin, warp);
        if (arguments.pdl == JG_PDL_AFTER_LOADS) let_next_kernel_start();
        if constexpr (REDUCE == JG_REDUCE_SPLIT_K)
            put(SplitKWriter(arguments.schedule, epilogue.end(), origin, work.split), accumulators,
                {0, warp.row, warp.column}, warp);
        else if (REDUCE == JG_REDUCE_NONE || reduction.complete(work, accumulators))
            store_tile(accumulators, epilogue, origin, warp);
    }
    epilogue.close();
}
