// A consumer warpgroup of a Hopper block, which multiplies the ring's stages and stores the result.
#pragma once

#include <parts/cluster_split_k.cuh>
#include <parts/hopper_block.cuh>
#include <parts/input_prefetch.cuh>
#include <parts/residues.cuh>
#include <parts/split_k_writer.cuh>
#include <parts/stream_k.cuh>
#include <parts/turns.cuh>

// The consumers have nothing else to do until their first stage is filled.
INLINE void prefetch_inputs(const jg_hopper_arguments &arguments, const Block &block) {
    constexpr int THREADS = CONSUMERS * GROUP_THREADS;
    const int a_k_tiles = arguments.box_options[0].prefetched_k_tiles,
              b_k_tiles = arguments.box_options[1].prefetched_k_tiles;
    Work work;
    if (a_k_tiles + b_k_tiles == 0 || !Schedule(arguments.schedule, block.worker, block.k_part).next(work)) return;
    const Place origin = block.origin_of(work);
    const int thread = thread_index() - GROUP_THREADS;
    if (a_k_tiles)
        prefetch_k_tiles<ATile, THREADS>(arguments.a, thread, origin.batch, origin.row, work.first_k_tile,
                                         smaller(work.k_tiles, a_k_tiles));
    else
        prefetch_k_tiles<BTile, THREADS>(arguments.b, thread, origin.batch, origin.column, work.first_k_tile,
                                         smaller(work.k_tiles, b_k_tiles));
}

// Tells every producer that writes into this block that one warp is done with a stage.
INLINE void release(SharedAddress emptied, const Block &block, int lane) {
    if constexpr (PLANE_BLOCKS == 1) {
        if (lane == 0) arrive(emptied);
    } else {
        if (lane < PLANE_BLOCKS) arrive_in_cluster(in_block(emptied, block.rank_of(0, 0) + lane));
    }
}

// A consumer's use of the ring after a tile's main loop: for the staged matrices, and as room for results.
struct TileStages {
    const jg_hopper_arguments &arguments;
    const Block &block;
    Ring &ring;
    const Operands &operands;
    int part, thread;

    // The consumer either reads the staged matrices, slab after slab, or skips them all, and perhaps K tiles first.
    INLINE void read(int slab, Inputs<2> (&pairs)[OwnSlabs::PAIRS]) const {
        operands.read(slab, part, thread, pairs, [&] { release_stage(); });
    }
    INLINE void skip(int k_tiles = 0) const {
#pragma unroll 1
        for (int stage = 0; stage < k_tiles + operands.stage_count(); ++stage, ring.advance()) {
            ring.wait_until_filled();
            sync_warp(); // no lane still waits when the stage is refilled
            release_stage();
        }
    }

    // Where the slab buffers lie over the ring, waits as a producer would until the stages under them are empty.
    INLINE void wait_for_buffers() const {
        if (arguments.reclaimed_stages == 0) return;
        ring.skip(arguments.reclaimed_stages - 1);
        ring.wait_until_emptied();
    }

    INLINE void release_stage() const {
        release(ring.emptied(), block, thread & (WARP_THREADS - 1));
    }
};

// Puts a consumer's accumulators into a tile, from the tile's row `row` on.
template <typename Tile>
INLINE void put(const Tile &tile, const Accumulators &accumulators, int row, int thread) {
    put_accumulators<Multiply::Order, TILE_N, JG_WGMMA_ROWS>(tile, {0, row + thread / WARP_THREADS * 16, 0},
                                                             thread % WARP_THREADS, accumulators);
}

// Each block leaves its accumulators over its own stages, and then stores an equal share of the cluster's total.
INLINE void store_cluster_total(const Accumulators &accumulators, Epilogue &epilogue,
                                const jg_hopper_arguments &arguments, const Block &block, const Place &origin,
                                int consumer, int thread) {
    constexpr int THREADS = CONSUMERS * GROUP_THREADS;
    const AccumulatorTile<TILE_M, TILE_N> tile(Ring::start());
    const int parts = arguments.schedule.split_k.value;
    put(tile, accumulators, consumer * CONSUMER_ROWS, thread);
    arrive_at_cluster();
    wait_for_cluster();
    constexpr int BATCH = sizeof accumulators / 4 > 32 ? 4 : sizeof accumulators / 4 > 16 ? 2 : 1;
    tile.store<BATCH>(epilogue, origin, TILE_N, block.k_part * THREADS + consumer * GROUP_THREADS + thread,
                      parts * THREADS, ClusterAccumulators{block.in_plane, PLANE_BLOCKS, parts});
    meet_cluster(); // no block exits while another still reads its accumulators
}

INLINE void consume(const jg_hopper_arguments &arguments, const Block &block, int consumer) {
    const int thread = thread_index() & (GROUP_THREADS - 1), lane = thread & (WARP_THREADS - 1);
    const int part = PING_PONG ? 0 : consumer, row = part * D_ROWS, barrier = 1 + consumer;
    wait_for_previous_kernel();
    Epilogue epilogue(arguments.d);
    const StreamKReduction<GROUP_THREADS, PLANE_BLOCKS * TILE_CONSUMERS> reduction(
        arguments.schedule, block.worker, block.in_plane * TILE_CONSUMERS + part, thread, barrier);
    Writer writer(arguments.matrix_maps, epilogue, shared_base() + arguments.slab_offset + consumer * Writer::BYTES,
                  thread, barrier);
    Ring ring(arguments.stages);
    const Operands operands(ring, epilogue);
    const TileStages stages = {arguments, block, ring, operands, part, thread};
    Schedule schedule(arguments.schedule, block.worker, block.k_part);
    Turns<PING_PONG ? CONSUMERS : 1> tile_turns(Ring::spare_barrier(0), consumer, lane);
    Turns<SHARE_IN_TURN ? CONSUMERS : 1> group_turns(Ring::spare_barrier(0), consumer, lane);

    Work work;
#pragma unroll 1
    for (int turn = 0; schedule.next(work); ++turn) {
        if (PING_PONG && (turn & 1) != consumer) {
            ring.skip(work.k_tiles + operands.stage_count());
            continue;
        }
        const Place origin = block.origin_of(work);
        if (GROUPED) epilogue.end_group_at(work.end_line);
        if (CAN_SKIP_PADDING && arguments.skips_padding && origin.row + row >= epilogue.end().row) {
            writer.flush();
            stages.skip(work.k_tiles);
            continue;
        }
        if (REDUCE != JG_REDUCE_SPLIT_K)
            epilogue.prefetch<D_ROWS, D_TILE_N, GROUP_THREADS, !STAGE_OPERANDS>(origin.moved(row, 0), thread);
        Accumulators accumulators;
        Multiply multiply(accumulators, row, thread,
                          has_scale_runs(arguments)
                              ? ScaleRuns<ATile>::shift_of(origin.row) + ScaleRuns<BTile>::shift_of(origin.column)
                              : 0,
                          arguments.conjugation);
        tile_turns.take();

        // Where they can, one stage's multiplications stay in flight while the stage before is released.
        SharedAddress in_flight = 0;
        int step = 0;
#pragma unroll(DEFER_STORES ? 1 : Multiply::UNROLLED_STAGES)
        do {
            ring.wait_until_filled();
            if (GATHERS_BY_COPIES || (LOADS_ELEMENTS && USES_WGMMA))
                fence_async_proxy(); // the producer does not wait for its copies, and so cannot fence
            multiply.add_stage(ring.tiles(), work.first_k_tile + step, group_turns);
            if constexpr (Multiply::RUNS_ON) {
                wait_until_multiplies_pending<1>();
                if (step > 0) release(in_flight, block, lane);
                in_flight = ring.emptied();
            } else {
                release(ring.emptied(), block, lane);
            }
            ring.advance();
            if (writer.holds_slabs()) writer.send_held_slab();
        } while (++step < work.k_tiles);
        if (PING_PONG) operands.wait_until_all_filled();
        tile_turns.pass();
        multiply.finish();
        if (Multiply::RUNS_ON) release(in_flight, block, lane);
        writer.flush();
        epilogue.forget_entries();
        if constexpr (MATH == JG_RESIDUES) reduce_to_residues(accumulators, work.batch);

        if constexpr (REDUCE == JG_REDUCE_CLUSTER_SPLIT_K) {
            stages.wait_for_buffers();
            store_cluster_total(accumulators, epilogue, arguments, block, origin, consumer, thread);
            break; // such a cluster has one tile
        } else if constexpr (REDUCE == JG_REDUCE_SPLIT_K) {
            put(SplitKWriter(arguments.schedule, epilogue.end(), origin, work.split), accumulators, row, thread);
        } else if (REDUCE == JG_REDUCE_NONE || reduction.complete(work, accumulators)) {
            writer.store(accumulators, origin.moved(row, 0), stages);
        } else {
            stages.skip();
        }
    }
    writer.close();
    epilogue.close();
}
