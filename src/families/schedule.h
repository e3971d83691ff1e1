/* The host's side of parts/schedule.cuh: how D's tiles, and their ranges of K, are dealt out to workers. */
#pragma once

#include "core/family.h"

#include <arguments/gemm.h>

enum { JG_MAX_SPLIT_K = 512, JG_ONE_LAP = 4096 };

/* A family's choice of tile and schedule. A worker is a block or a cluster. */
typedef struct jg_tiling {
    int rows, columns, depth; /* of what a worker multiplies in one step, with both halves of a gate */
    int resident_workers;
    bool has_lone_blocks; /* each with an SM to itself, and in no cluster */
    bool persistent;      /* workers take tile after tile; else there is one for each tile */
    int reduce;           /* a JG_REDUCE_* */
    int split_k;          /* the shares of each tile's K; with stream-K, the most that one is cut into */
    int stream_k_waves;   /* whole waves that go by stream-K along with the last, partial one */
    int raster_tiles;
    bool raster_by_columns;
} jg_tiling;

/* The tiles and workers that a tiling makes of a problem. Where it is grouped these are likely counts, over all groups.
 */
typedef struct jg_tile_counts {
    int64_t down, across, k_tiles;
    int64_t tiles; /* of all splits */
    int64_t whole_tiles, stream_k_tiles;
    int64_t dealt_tiles; /* the whole ones, or the most that groups can have */
    int64_t workers, stream_k_workers;
} jg_tile_counts;

static inline bool jg_tile_counts_cut_alike(const jg_tile_counts *counts) {
    return counts->stream_k_tiles > 0 && counts->stream_k_workers % counts->stream_k_tiles == 0;
}

/* The partial results that split-K leaves for finish.cu to add up, or 0. */
static inline int jg_tiling_splits(int reduce, int split_k) {
    return reduce == JG_REDUCE_SPLIT_K ? split_k : 0;
}

static inline jg_reduction jg_tiling_reduction(int reduce, int split_k) {
    return (jg_reduction){jg_tiling_splits(reduce, split_k), .has_counters = reduce == JG_REDUCE_STREAM_K};
}

/* The tiles of so many channels that cover an input; for a grouped one, as many as are likely. */
int64_t jg_tiles_along(const jg_key *key, jg_operand input, int channels);

/* The share of the tiles along an input's channels that is of use. */
static inline double jg_filled_share(const jg_key *key, jg_operand input, int tile_side) {
    return (double)jg_key_channels(key, input) / (double)(jg_tiles_along(key, input, tile_side) * tile_side);
}

jg_tile_counts jg_tiling_counts(const jg_tiling *tiling, const jg_key *key);
/* Whether neighbouring workers can share most of their reads for a long time. The GPU starts 16 consecutive lone blocks
 * in one group of SMs, which fetches from L2 only once what several ask for together. PDL scatters them.
 */
bool jg_tiling_shares_reads(const jg_tiling *tiling, const jg_tile_counts *counts);

const char *jg_tiling_reject_reason(const jg_tiling *tiling, const jg_key *key);
int64_t jg_tiling_workspace_bytes(const jg_tiling *tiling, const jg_key *key);
jg_schedule_arguments jg_tiling_describe(const jg_tiling *tiling, const jg_key *key);

/* Persistent workers drift apart in time, until L2 no longer holds what one has read when the next needs it. So where
 * the inputs or D outgrow L2, the tiles go in laps: launches of some waves each, which bring the workers back in step.
 * These give the waves of a lap, or JG_ONE_LAP, and what they make of jg_launch's `lap_tiles`. */
int jg_tiling_lap_waves(const jg_tiling *tiling, const jg_key *key, const jg_device *device);
int jg_tiling_lap_tiles(const jg_schedule_arguments *schedule, int lap_waves);

/* Proposals for the knobs that every family with this schedule has. `tiling` needs no more than its sizes. */
void jg_propose_stream_k_split(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals);
bool jg_split_k_may_pay(const jg_tiling *tiling, const jg_key *key);
void jg_propose_split_k(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals);
void jg_propose_raster_tiles(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals);
void jg_propose_raster_direction(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals);
void jg_propose_pdl(const jg_config *config, const jg_tiling *tiling, jg_proposals *proposals);
