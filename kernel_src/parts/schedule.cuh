// Which tiles of D a worker computes, and which range of K for each. All roles of a block walk the same schedule.
//
// Recipe: REDUCE, GROUPED, and GUARDED, with which a word at the start of the workspace counts the batch entries.
#pragma once

#include <parts/group_tiles.cuh>

// Whether a worker must wait for the previous kernel before it can find its first tile.
constexpr bool SCHEDULE_READS_MEMORY = GROUPED || GUARDED;

struct Work {
    int batch, tile_row, tile_column;
    int first_k_tile, k_tiles;
    int split;                // its part of K, with split-K
    int stream_k_tile;        // its place among the stream-K tiles, if it is one
    int first_line, end_line; // of its group, which is its batch entry, and from whose start its tiles count

    INLINE int first_row() const { return GROUPED == JG_PER_ROW ? first_line : 0; }
    INLINE int first_column() const { return GROUPED == JG_PER_COLUMN ? first_line : 0; }
};

// Which share of stream-K's K tiles a worker takes, if it takes one.
INLINE int stream_k_share_of(const jg_schedule_arguments &plan, int worker) {
    const Division cut = divide(worker, plan.cut_tiles);
    return cut.remainder * plan.cuts + cut.quotient;
}

class Schedule {
  public:
    // `k_part` is the block's share of each tile, where a cluster splits K.
    INLINE Schedule(const jg_schedule_arguments &plan, int worker, int k_part)
        : plan(plan), k_part(k_part), tile(plan.first_tile + worker), stream_k_step(0), stream_k_end(0) {
        if (REDUCE == JG_REDUCE_STREAM_K && worker < plan.stream_k_workers) {
            const int share = stream_k_share_of(plan, worker);
            stream_k_step = share_start(plan.shares, share);
            stream_k_end = share_start(plan.shares, share + 1);
        }
    }

    // If there are groups, it takes the whole warp.
    INLINE bool next(Work &work) {
        int index = tile;
        if (tile < plan.whole_tiles) {
            tile += plan.workers;
            work.first_k_tile = 0;
            work.k_tiles = plan.k_tiles.value;
        } else if (REDUCE == JG_REDUCE_STREAM_K && stream_k_step < stream_k_end) {
            const Division start = divide(stream_k_step, plan.k_tiles);
            index = plan.whole_tiles + start.quotient;
            work.stream_k_tile = start.quotient;
            work.first_k_tile = start.remainder;
            work.k_tiles = smaller(plan.k_tiles.value - start.remainder, stream_k_end - stream_k_step);
            stream_k_step += work.k_tiles;
        } else {
            return false;
        }
        if (!GROUPED)
            locate(index, work);
        else if (!locate_in_group(index, work))
            return false;
        if (REDUCE == JG_REDUCE_CLUSTER_SPLIT_K) take_share(k_part, work);
        if (REDUCE == JG_REDUCE_SPLIT_K) { // each split is walked like a matrix of its own
            const Division matrix = divide(work.batch, plan.split_k);
            work.batch = matrix.quotient;
            work.split = matrix.remainder;
            take_share(work.split, work);
        }
        if constexpr (GUARDED) return work.batch < int(load_global<4>(plan.workspace).words[0]);
        return true;
    }

  private:
    const jg_schedule_arguments &plan;
    const int k_part;
    int tile;
    int stream_k_step, stream_k_end; // in K tiles, counted through all stream-K tiles
    GroupTiles groups;

    INLINE void take_share(int share, Work &work) const {
        work.first_k_tile = share_start(plan.shares, share);
        work.k_tiles = share_start(plan.shares, share + 1) - work.first_k_tile;
    }

    // Odd raster groups run backwards, so that each starts on the operand tiles that the last one left in L2.
    INLINE void locate(int index, Work &work) const {
        const Division matrix = divide(index, plan.tiles_per_matrix);
        const Division raster_group = divide(matrix.remainder, plan.tiles_per_raster_group);
        const Division step = raster_group.quotient == plan.last_raster_group
                                  ? divide(raster_group.remainder, plan.last_raster_tiles_across)
                                  : divide(raster_group.remainder, plan.raster_tiles_across);
        const int across = raster_group.quotient * plan.raster_tiles_across.value + step.remainder;
        const int along = raster_group.quotient & 1 ? plan.raster_tiles_along - 1 - step.quotient : step.quotient;
        work.batch = matrix.quotient;
        place(across, along, work);
    }

    // The host knows only a bound on the tiles, so an index may lie past the last.
    INLINE bool locate_in_group(int index, Work &work) {
        GroupOfTile group;
        if (!groups.find(plan, index, group)) return false;
        const Division raster_group = divide(group.tile, plan.tiles_per_raster_group);
        const int first = raster_group.quotient * plan.raster_tiles_across.value;
        const u32 thickness = smaller(plan.raster_tiles_across.value, group.tiles_across - first);
        work.batch = group.index;
        work.first_line = group.first_line;
        work.end_line = group.end_line;
        place(first + raster_group.remainder % thickness, raster_group.remainder / thickness, work);
        return true;
    }

    INLINE void place(int across, int along, Work &work) const {
        work.tile_row = plan.raster_by_columns ? along : across;
        work.tile_column = plan.raster_by_columns ? across : along;
    }
};
