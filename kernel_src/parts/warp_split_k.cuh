// Adds up a tile whose K tiles were dealt to a block's warps, and perhaps to a cluster's blocks, and stores it.
//
// The warps are added in order, through shared memory. The other blocks of a cluster then send their sums to the first,
// which adds them in order too. A sender waits for nothing, so that takes one trip between SMs.
//
// Recipe: REDUCE, and those of the parts.
#pragma once

#include <parts/epilogue.cuh>
#include <parts/warp_step.cuh>
#include <ptx/cluster.cuh>

constexpr int THREADS = WARPS * WARP_THREADS;
constexpr bool HAS_CLUSTER = REDUCE == JG_REDUCE_CLUSTER_SPLIT_K;

class WarpSplitK {
    // A thread adds up a run of so many rows in one column.
    static constexpr int LANES = 4, COLUMN_RUNS = D_TILE_M / LANES;
    using Run = Vector<F32, LANES>;
    using Sums = float[HALVES][LANES];

  public:
    // All threads make one, for a tile that has `columns` within D. It reads no global memory.
    INLINE WarpSplitK(int rank, int blocks, int columns) : rank(rank), blocks(blocks), columns(columns) {
        if (!HAS_CLUSTER) return;
        if (thread_index() == 0 && rank == 0) {
            initialise_barrier(barrier(), 1);
            arrive_expecting(barrier(), (blocks - 1) * columns * TILE_M * ACCUMULATOR_BYTES);
            publish_barriers();
        }
        sync_warp();
        arrive_at_cluster_relaxed();
    }

    INLINE void store(const Accumulators &accumulators, Epilogue &epilogue, const Place &origin) const {
        put(accumulators);
        sync_block();
        if (HAS_CLUSTER) wait_for_cluster();
#pragma unroll 1
        for (u32 run = thread_index(); run < columns * COLUMN_RUNS; run += THREADS) {
            const u32 row = run % COLUMN_RUNS * LANES, column = run / COLUMN_RUNS, offset = offset_of(row, column);
            Sums sums = {};
#pragma unroll
            for (int warp = 0; warp < WARPS; ++warp) add_part(sums, warp_memory(warp) + offset);
            if (HAS_CLUSTER && rank > 0) {
                send(sums, sums_from(rank) + offset);
                continue;
            }
            if (HAS_CLUSTER) wait_for_phase(barrier(), 0);
#pragma unroll 1
            for (int other = 1; other < blocks; ++other) add_part(sums, sums_from(other) + offset);
            store_run(epilogue, origin.moved(row, column), sums);
        }
    }

  private:
    const int rank, blocks, columns;

    // What a gate multiplies lies so far after it.
    static constexpr int HALF_BYTES = D_TILE_M * ACCUMULATOR_BYTES;

    static INLINE SharedAddress barrier() {
        return shared_base();
    }

    // A line is a row of D, or in a gated tile's second half what it multiplies.
    static INLINE u32 offset_of(u32 line, u32 column) {
        return column * JG_SKINNY_COLUMN_BYTES(TILE_M) + line * ACCUMULATOR_BYTES;
    }

    // Where the first block receives the sums of another.
    static INLINE SharedAddress sums_from(int rank) {
        return warp_memory(WARPS) + (rank - 1) * SUMS_BYTES;
    }

    static INLINE void put(const Accumulators &accumulators) {
        const u32 lane = u32(thread_index()) % WARP_THREADS;
        const SharedAddress corner = warp_memory(u32(thread_index()) / WARP_THREADS) +
                                     offset_of(line_of_row(0, lane), column_in_tile(0, 0, lane));
        if (TILE_N < 8 && column_in_tile(0, 0, lane) >= TILE_N) return;
#pragma unroll
        for (int row = 0; row < LANE_ROWS; ++row)
#pragma unroll
            for (int index = 0; index < 2 * FRAGMENTS_ACROSS; ++index)
                store_shared(corner + offset_of(line_of_row(row, 0), column_in_tile(index / 2, index % 2, 0)),
                             bit_cast<Bytes<4>>(accumulators[row / 2][index / 2][row % 2 * 2 + index % 2]));
    }

    static INLINE void add_part(Sums &sums, SharedAddress address) {
#pragma unroll
        for (int half = 0; half < HALVES; ++half) {
            const Run partial = {load_shared<Run::BYTES>(address + half * HALF_BYTES)};
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane) sums[half][lane] = add(sums[half][lane], partial[lane]);
        }
    }

    static INLINE void send(const Sums &sums, SharedAddress address) {
#pragma unroll
        for (int half = 0; half < HALVES; ++half)
            store_async(in_block(address + half * HALF_BYTES, 0), Run::from(sums[half]).bytes, in_block(barrier(), 0));
    }

    // Where the run is no aligned vector of D, its sums move up to the first lane one by one.
    static INLINE void store_run(Epilogue &epilogue, const Place &place, Sums &sums) {
        const int rows = smaller(epilogue.end().row - place.row, LANES);
        if constexpr (!D_ROW_MAJOR && D_ALIGN_BYTES >= LANES * D_BYTES)
            if (rows == LANES) return epilogue.store(place, sums);
#pragma unroll 1
        for (int row = 0; row < rows; ++row) {
            float first[HALVES][1];
#pragma unroll
            for (int half = 0; half < HALVES; ++half) {
                first[half][0] = sums[half][0];
#pragma unroll
                for (int lane = 1; lane < LANES; ++lane) sums[half][lane - 1] = sums[half][lane];
            }
            epilogue.store(place.moved(row, 0), first);
        }
    }
};
