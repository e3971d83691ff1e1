#include "families/schedule.h"

#include "families/operands.h"

#include <math.h>

enum {
    MAX_STREAMED_K_TILES = 1 << 18, /* in one tile, so that those of two waves can be counted in 32 bits */
    MAX_SLICE_BYTES = 1 << 28,
    SHARING_SIDE = 4,             /* of a square of 16 tiles */
    SHARING_LEAST_K = 3072,       /* below which a dependent launch gains more than sharing does */
    COUNTER_BYTES_PER_TILE = 256, /* a counter for each group of threads that reduces on its own */
};

/* Routers make groups of about a quarter to twice the mean. */
int64_t jg_tiles_along(const jg_key *key, jg_operand input, int channels) {
    enum { SIZES = 8 };
    const int64_t extent = jg_key_channels(key, input);
    if (!key->fusions[input].is_grouped) return jg_divide_up(extent, channels);
    const int64_t groups = jg_min(key->batch, extent);
    int64_t tiles = 0;
    for (int size = 0; size < SIZES; ++size) tiles += jg_divide_up(extent * (11 + 6 * size), 32 * groups * channels);
    return jg_divide_up(tiles * groups, SIZES);
}

/* Whatever the offsets are. */
static int64_t most_grouped_tiles(const jg_tiling *tiling, const jg_key *key, const jg_tile_counts *counts) {
    const bool by_rows = key->fusions[JG_A].is_grouped;
    const int64_t lines = by_rows ? key->m : key->n, side = by_rows ? tiling->rows : tiling->columns;
    return jg_min(lines, (lines + key->batch * (side - 1)) / side) * (by_rows ? counts->across : counts->down);
}

jg_tile_counts jg_tiling_counts(const jg_tiling *tiling, const jg_key *key) {
    jg_tile_counts counts = {
        .down = jg_tiles_along(key, JG_A, tiling->rows),
        .across = jg_tiles_along(key, JG_B, tiling->columns),
        .k_tiles = jg_divide_up(key->k, tiling->depth),
    };
    counts.tiles = counts.down * counts.across * jg_key_matrices(key, JG_D) *
                   jg_max(1, jg_tiling_slices(tiling->reduce, tiling->split_k));
    const int64_t wave = tiling->resident_workers;
    if (tiling->reduce == JG_REDUCE_IN_WORKSPACE && counts.tiles % wave != 0) {
        counts.streamed_tiles = jg_min(counts.tiles, counts.tiles % wave + tiling->stream_waves * wave);
        counts.stream_workers = jg_min(wave, counts.streamed_tiles * jg_min(tiling->split_k, counts.k_tiles));
    }
    counts.whole_tiles = counts.tiles - counts.streamed_tiles;
    counts.dealt_tiles = jg_key_is_grouped(key) ? most_grouped_tiles(tiling, key, &counts) : counts.whole_tiles;
    counts.workers =
        tiling->persistent ? jg_max(jg_min(counts.dealt_tiles, wave), counts.stream_workers) : counts.dealt_tiles;
    return counts;
}

bool jg_tiling_shares_reads(const jg_tiling *tiling, const jg_tile_counts *counts) {
    return tiling->has_lone_blocks && tiling->reduce != JG_REDUCE_IN_WORKSPACE &&
           counts->tiles <= tiling->resident_workers && counts->down >= SHARING_SIDE &&
           counts->across >= SHARING_SIDE &&
           counts->k_tiles * tiling->depth >= (int64_t)SHARING_LEAST_K * tiling->split_k;
}

const char *jg_tiling_reject_reason(const jg_tiling *tiling, const jg_key *key) {
    const int64_t k_tiles = jg_divide_up(key->k, tiling->depth);
    const bool streamed = tiling->reduce == JG_REDUCE_IN_WORKSPACE;
    if (tiling->reduce != JG_REDUCE_NONE && key->reproducible) return "reproducible sums cannot be split";
    if (tiling->reduce != JG_REDUCE_NONE && jg_key_is_grouped(key)) return "the sums of groups cannot be split";
    if (tiling->reduce != JG_REDUCE_NONE && !streamed && jg_key_is_gated(key))
        return "gated sums are split only by streaming";
    if (jg_key_is_grouped(key) && tiling->bands_are_columns != key->fusions[JG_B].is_grouped)
        return "bands follow the groups";
    if (tiling->reduce == JG_REDUCE_NONE && tiling->split_k > 1) return "split_k needs a reduction";
    if (!streamed && tiling->split_k > k_tiles) return "split_k exceeds the K tiles";
    if (tiling->reduce == JG_REDUCE_AFTERWARDS && jg_tiling_workspace_bytes(tiling, key) > MAX_SLICE_BYTES)
        return "the slices are too large";
    if (tiling->reduce == JG_REDUCE_IN_CLUSTER && tiling->persistent)
        return "a cluster that splits K has only one tile";
    if (!streamed && tiling->stream_waves > 0) return "stream_waves needs the reduction in workspace";
    if (streamed && !tiling->persistent) return "only persistent blocks can stream";
    if (streamed && k_tiles > MAX_STREAMED_K_TILES) return "K is too long to stream";
    return NULL;
}

int64_t jg_tiling_workspace_bytes(const jg_tiling *tiling, const jg_key *key) {
    if (tiling->reduce == JG_REDUCE_AFTERWARDS) return tiling->split_k * jg_describe_slices(key).slice_bytes;
    if (tiling->reduce != JG_REDUCE_IN_WORKSPACE) return 0;
    /* Up to two waves of tiles are streamed, and each worker has up to two partial tiles. */
    const int64_t tile_bytes = (int64_t)tiling->rows * tiling->columns * jg_sum_bytes(key);
    return (int64_t)2 * tiling->resident_workers * (COUNTER_BYTES_PER_TILE + tile_bytes);
}

static jg_shares shares_of(int64_t things, int64_t takers) {
    return (jg_shares){.each = (int)(things / takers), .extra = (int)(things % takers)};
}

jg_schedule_arguments jg_tiling_describe(const jg_tiling *tiling, const jg_key *key) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t across = tiling->bands_are_columns ? counts.across : counts.down;
    const int64_t along = tiling->bands_are_columns ? counts.down : counts.across;
    const int64_t thickness = jg_min(tiling->band_tiles, across), last_band = (across - 1) / thickness;
    return (jg_schedule_arguments){
        .workers = (int)counts.workers,
        .whole_tiles = (int)counts.dealt_tiles,
        .stream_workers = (int)counts.stream_workers,
        .k_tiles = jg_divisor_of(counts.k_tiles),
        .shares = counts.stream_workers ? shares_of(counts.streamed_tiles * counts.k_tiles, counts.stream_workers)
                                        : shares_of(counts.k_tiles, tiling->split_k),
        .split_k = jg_divisor_of(tiling->split_k),
        .cut_tiles = jg_divisor_of(jg_tile_counts_cut_alike(&counts) ? counts.streamed_tiles : counts.workers),
        .cuts = jg_tile_counts_cut_alike(&counts) ? (int)(counts.stream_workers / counts.streamed_tiles) : 1,
        .tiles_per_matrix = jg_divisor_of(across * along),
        .tiles_per_band = jg_divisor_of(thickness * along),
        .band_tiles_across = jg_divisor_of(thickness),
        .last_band_tiles_across = jg_divisor_of(across - last_band * thickness),
        .last_band = (int)last_band,
        .band_tiles_along = (int)along,
        .bands_are_columns = tiling->bands_are_columns,
        .counter_bytes = counts.streamed_tiles * COUNTER_BYTES_PER_TILE,
        .slices = jg_describe_slices(key),
        .tile_lines = jg_divisor_of(tiling->bands_are_columns ? tiling->columns : tiling->rows),
    };
}

/* Equal shares keep the workers of neighbouring tiles at the same K, where they share operands in L2. One more than
 * that fills every worker. */
void jg_propose_stream_split(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t last_wave = counts.tiles % tiling->resident_workers;
    const int64_t most =
        jg_min(jg_min(counts.k_tiles / 4, JG_MAX_SPLIT_K), tiling->resident_workers / jg_max(last_wave, 1) + 1);
    for (int64_t split = most; split >= 2 && proposals->count < 3;
         split = proposals->count == 1 ? split - 1 : split / 2)
        jg_propose(proposals, (int)split);
}

/* The most slices that fit one wave, each of a few K tiles. */
static int most_slices(const jg_tiling *tiling, const jg_key *key) {
    const jg_tile_counts counts =
        jg_tiling_counts(&(jg_tiling){.rows = tiling->rows, .columns = tiling->columns, .depth = tiling->depth}, key);
    return (int)jg_min(jg_min(tiling->resident_workers / counts.tiles, counts.k_tiles / 3), JG_MAX_SPLIT_K);
}

bool jg_slices_may_pay(const jg_tiling *tiling, const jg_key *key) {
    return most_slices(tiling, key) >= 2;
}

void jg_propose_slices(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const int most = most_slices(tiling, key);
    jg_propose(proposals, (int)jg_max(most, 1));
    if (most >= 8) jg_propose(proposals, most / 2);
}

/* A wave reads the least from memory when its tiles form a square. Bands are even, because consecutive blocks run on a
 * pair of SMs, which fetches a tile that both need only once. */
void jg_propose_band_tiles(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t across = tiling->bands_are_columns ? counts.across : counts.down;
    const int64_t along = tiling->bands_are_columns ? counts.down : counts.across;
    const double side = sqrt((double)tiling->resident_workers * tiling->rows * tiling->columns);
    const double square = side / (tiling->bands_are_columns ? tiling->columns : tiling->rows);
    const double factors[] = {1, 0.5, 2, 0.25};
    if (jg_tiling_shares_reads(tiling, &counts)) jg_propose(proposals, SHARING_SIDE);
    for (int index = 0; index < (along > 1 ? JG_COUNT(factors) : 1); ++index) {
        const int64_t bands = jg_max(1, lround((double)across / (fmin(square, (double)across) * factors[index])));
        jg_propose(proposals, (int)jg_min(jg_min(jg_round_up(jg_divide_up(across, bands), 2), across), 256));
    }
}

/* Bands along the longer side keep the smaller operand in L2, and read the larger one the fewest times. */
void jg_propose_band_direction(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const bool is_tall = jg_key_channels(key, JG_A) > jg_key_channels(key, JG_B);
    jg_propose(proposals, jg_key_is_grouped(key) ? key->fusions[JG_B].is_grouped : is_tall);
    if (counts.down > 1 && counts.across > 1) jg_propose(proposals, !is_tall);
}

/* Dependent launch saves a microsecond or two, and can cost more. Long calls are raced one at a time, where neither
 * would show, and have nothing to gain. */
void jg_propose_dependent_launch(const jg_config *config, const jg_tiling *tiling, jg_proposals *proposals) {
    const jg_device *device = config->device;
    const double long_call_us = 400;
    const jg_tile_counts counts = jg_tiling_counts(tiling, config->key);
    if (jg_tiling_shares_reads(tiling, &counts)) jg_propose(proposals, JG_DEPENDENT_OFF);
    if (device->sm >= 90 && jg_key_operations(config->key) <
                                long_call_us * jg_sm_operations_per_us(config->key, device) * device->sm_count) {
        jg_propose(proposals, JG_DEPENDENT_AFTER_LOADS);
        jg_propose(proposals, JG_DEPENDENT_AT_ONCE);
    }
    jg_propose(proposals, JG_DEPENDENT_OFF);
}
