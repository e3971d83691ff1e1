// Finds the group that holds a tile, where the tiles are numbered group after group.
#pragma once

#include <parts/groups.cuh>
#include <parts/prefix.cuh>

struct GroupOfTile {
    int index, first_line, end_line;
    int tiles_across; // that cover its lines
    int tile;         // counted from its first
};

// A warp holds a group in each lane, bounded as by a GroupWalk, and counts their tiles by a prefix sum.
class GroupTiles {
  public:
    // Takes the whole warp, and reads global memory. Tiles are asked for in rising order. False past the last group's.
    INLINE bool find(const jg_schedule_arguments &plan, int tile, GroupOfTile &group) {
#pragma unroll 1
        while (tile >= shuffle_from(end_tile, LAST_LANE)) {
            if (next_group >= plan.groups.count) return false;
            scan(plan);
        }
        const int holder = greatest_in_warp(end_tile <= tile ? lane() + 1 : 0);
        group.index = next_group - WARP_THREADS + holder;
        group.first_line = shuffle_from(first_line, holder);
        group.end_line = shuffle_from(end_line, holder);
        group.tiles_across = tiles_across(plan, group.end_line - group.first_line);
        group.tile = tile - shuffle_from(end_tile, holder) + group.tiles_across * plan.raster_tiles_along;
        return true;
    }

  private:
    static constexpr int LAST_LANE = WARP_THREADS - 1;
    int next_group = 0;
    int first_line = 0, end_line = 0, end_tile = 0; // of the lane's group

    static INLINE int lane() {
        return thread_index() & LAST_LANE;
    }

    static INLINE int tiles_across(const jg_schedule_arguments &plan, int lines) {
        return divide(lines + plan.tile_lines.value - 1, plan.tile_lines).quotient;
    }

    // Takes the next groups. Lanes past the last group get empty ones.
    INLINE void scan(const jg_schedule_arguments &plan) {
        const jg_groups &groups = plan.groups;
        if (next_group == 0)
            prefetch_to_l1(address_of_offset(groups, smaller<int>(lane() * WARP_THREADS, groups.count)));
        const int own_offset = offset_of_group(groups, smaller<int>(next_group + lane() + 1, groups.count));
        const int start = larger(shuffle_from(end_line, LAST_LANE), offset_of_group(groups, next_group));
        end_line = prefix_in_warp(larger(start, own_offset), [](int left, int right) { return larger(left, right); });
        const int end_before = shuffle_from(end_line, (lane() - 1) & LAST_LANE);
        first_line = lane() == 0 ? start : end_before;
        const int tiles = tiles_across(plan, end_line - first_line) * plan.raster_tiles_along;
        end_tile =
            shuffle_from(end_tile, LAST_LANE) + prefix_in_warp(tiles, [](int left, int right) { return left + right; });
        next_group += WARP_THREADS;
    }
};
