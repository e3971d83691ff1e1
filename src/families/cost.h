/* The cost model that all tiled families share. It only has to rank well enough for the race to hold the winner. */
#pragma once

#include "families/families.h"
#include "families/schedule.h"

/* What a family knows about one of its blocks. */
typedef struct jg_block_cost {
    int worker_blocks, blocks_per_sm;
    int steps_in_flight;    /* K tiles that are loading from the start, and so never wait for a stage */
    double start_us;        /* from the launch to the first multiplication */
    double step_us;         /* of its SM's time, for one K tile */
    double step_wait_us;    /* the least that a K tile takes, however idle the SM */
    double between_us;      /* of its SM's time, from one tile to the next */
    double tile_least_us;   /* the least that a tile takes, however short K is */
    double finish_us;       /* after the last multiplication */
    double excess_reads[2]; /* of A and of B from L2, for each byte that a tile needs */
} jg_block_cost;

/* `features` is as in jg_family.estimate_us. */
double jg_estimate_us(const jg_config *config, const jg_tiling *tiling, const jg_block_cost *block,
                      jg_features *features);

/* For plain f32 and f64, and for tf32 without wgmma: the share of the peak that warps reach with tiles of this size. */
double jg_warp_peak_share(const jg_key *key, int rows, int columns);

/* The operands' bytes at memory's peak. */
double jg_memory_floor_us(const jg_key *key, const jg_device *device);

/* The larger of two times that overlap, and somewhat more where they are close. */
double jg_overlapped_us(double first_us, double second_us);

/* The batch entries that are read. No more groups than lines have any. */
double jg_used_entries(const jg_key *key);

/* What an SM takes for the epilogue of a tile of so many channels, and to dequantise a stage's weights. */
double jg_epilogue_us(const jg_key *key, int rows, int columns);
double jg_dequantising_us(const jg_key *key, int rows, int depth);
