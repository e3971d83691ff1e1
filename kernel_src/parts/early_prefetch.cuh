// Brings the start of a tile's inputs into L2 while the stream's previous kernel still runs. That is safe, since L2 is
// coherent.
//
// A burst of prefetches holds up every load on the GPU until memory has served it. So one warp asks for a piece at a
// time, which is about memory's pace, and stops as soon as the wait is over.
#pragma once

#include <parts/operands.cuh>
#include <parts/warp_stage.cuh>
#include <ptx/cluster.cuh>

class EarlyPrefetch {
    static constexpr int PIECE_K = larger(WARPS * TILE_K, 8 * 512 / A_BITS), B_PIECE_K = 8 * 2048 / INPUT_BITS;

  public:
    // All threads make one before they wait for the previous kernel, and call stop() after that. The block's last warp
    // returns only when it has prefetched from `first_k` up to `end_k`, or the first has stopped it.
    INLINE EarlyPrefetch(const jg_skinny_arguments &arguments, const Place &origin, int columns, int first_k, int end_k,
                         int warp)
        : is_on(WARPS > 1 && first_k < end_k) {
        if (!is_on) return;
        if (thread_index() == 0) initialise_barrier(barrier(), 1);
        sync_block();
        if (warp != WARPS - 1) return;
        prefetch_b(arguments, origin, columns, first_k);
#pragma unroll 1
        for (int k = first_k; k < end_k; k += PIECE_K)
            if (!prefetch_pieces(arguments, origin, k, smaller(end_k - k, PIECE_K))) break;
    }

    INLINE void stop() const {
        if (is_on && thread_index() == 0) arrive(barrier());
    }

  private:
    const bool is_on;

    static INLINE SharedAddress barrier() {
        return shared_base() + 8;
    }

    // The tiles down a column all read the same B, so each takes another piece of it.
    static INLINE void prefetch_b(const jg_skinny_arguments &arguments, const Place &origin, int columns, int first_k) {
        const jg_lines_arguments &b = arguments.b;
        const int tile = origin.row / D_TILE_M, column = tile % TILE_N, piece = tile / TILE_N;
        if (column >= columns || piece >= divide_up(arguments.k - first_k, B_PIECE_K)) return;
        const int k = first_k + piece * B_PIECE_K;
        const GlobalAddress line = b.address + origin.batch * b.batch_bytes + (origin.column + column) * b.line_bytes;
        if (elect_one())
            prefetch_run_to_l2(line + k / 8 * INPUT_BITS, smaller(arguments.k - k, B_PIECE_K) / 8 * INPUT_BITS);
    }

    // Takes the same piece of each line of A. False if it was stopped.
    static INLINE bool prefetch_pieces(const jg_skinny_arguments &arguments, const Place &origin, u32 k, u32 depth) {
        const jg_lines_arguments &a = arguments.a;
        const int rows = smaller(D_TILE_M, a.channels - origin.row);
        const u32 bytes = divide_up(depth, LANE_K) * 16;
#pragma unroll 1
        for (int half = 0; half < TILE_M / D_TILE_M; ++half) {
            const u32 channel = origin.row + half * a.channels;
            GlobalAddress piece = a.address + origin.batch * a.batch_bytes + channel * a.line_bytes + k / 8 * A_BITS;
#pragma unroll 1
            for (int row = 0; row < rows; ++row, piece += a.line_bytes) {
                if (has_phase_ended(barrier(), 0)) return false;
                if (elect_one()) prefetch_run_to_l2(piece, bytes);
            }
            if (WEIGHT_BITS && ALayout::GROUPS)
                prefetch_scales(arguments.scales[JG_A], origin.batch, channel, rows, k, depth);
        }
        return true;
    }

    // Four lanes take each group along K, whose scales are neighbours.
    static INLINE void prefetch_scales(const jg_scale_arguments &scales, int batch, u32 first_channel, int rows, u32 k,
                                       u32 depth) {
        const u32 lane = thread_index() % WARP_THREADS, channel = first_channel + lane % 4 * (rows - 1) / 3;
#pragma unroll 1
        for (u32 own = lane / 4 * ALayout::GROUP_K; own < depth; own += WARP_THREADS / 4 * ALayout::GROUP_K)
            prefetch_to_l2(scales.address + batch * scales.batch_bytes + channel * scales.channel_bytes +
                           (k + own) / ALayout::GROUP_K * scales.group_bytes);
    }
};
