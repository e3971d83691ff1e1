#include "families/schedule.h"

#include "families/operands.h"

#include <math.h>

enum {
    MAX_STREAM_K_STEPS = 1 << 18, /* in one tile, so that those of two waves can be counted in 32 bits */
    MAX_PARTIAL_BYTES = 1 << 28,
    SHARING_SIDE = 4,             /* of a square of 16 tiles */
    SHARING_LEAST_K = 3072,       /* below which PDL gains more than sharing does */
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
                   jg_max(1, jg_tiling_splits(tiling->reduce, tiling->split_k));
    const int64_t wave = tiling->resident_workers;
    if (tiling->reduce == JG_REDUCE_STREAM_K && counts.tiles % wave != 0) {
        counts.stream_k_tiles = jg_min(counts.tiles, counts.tiles % wave + tiling->stream_k_waves * wave);
        counts.stream_k_workers = jg_min(wave, counts.stream_k_tiles * jg_min(tiling->split_k, counts.k_tiles));
    }
    counts.whole_tiles = counts.tiles - counts.stream_k_tiles;
    counts.dealt_tiles = jg_key_is_grouped(key) ? most_grouped_tiles(tiling, key, &counts) : counts.whole_tiles;
    counts.workers =
        tiling->persistent ? jg_max(jg_min(counts.dealt_tiles, wave), counts.stream_k_workers) : counts.dealt_tiles;
    return counts;
}

bool jg_tiling_shares_reads(const jg_tiling *tiling, const jg_tile_counts *counts) {
    return tiling->has_lone_blocks && tiling->reduce != JG_REDUCE_STREAM_K &&
           counts->tiles <= tiling->resident_workers && counts->down >= SHARING_SIDE &&
           counts->across >= SHARING_SIDE &&
           counts->k_tiles * tiling->depth >= (int64_t)SHARING_LEAST_K * tiling->split_k;
}

const char *jg_tiling_reject_reason(const jg_tiling *tiling, const jg_key *key) {
    const int64_t k_tiles = jg_divide_up(key->k, tiling->depth);
    const bool stream_k_step = tiling->reduce == JG_REDUCE_STREAM_K;
    if (tiling->reduce != JG_REDUCE_NONE && key->reproducible) return "reproducible sums cannot be split";
    if (tiling->reduce != JG_REDUCE_NONE && tiling->reduce != JG_REDUCE_CLUSTER_SPLIT_K && jg_key_is_grouped(key))
        return "the sums of groups are split only within a cluster";
    if (tiling->reduce != JG_REDUCE_NONE && !stream_k_step && jg_key_is_gated(key))
        return "gated sums are split only by streaming";
    if (jg_key_is_grouped(key) && tiling->raster_by_columns != key->fusions[JG_B].is_grouped)
        return "bands follow the groups";
    if (tiling->reduce == JG_REDUCE_NONE && tiling->split_k > 1) return "split_k needs a reduction";
    if (!stream_k_step && tiling->split_k > k_tiles) return "split_k exceeds the K tiles";
    if (tiling->reduce == JG_REDUCE_SPLIT_K && jg_tiling_workspace_bytes(tiling, key) > MAX_PARTIAL_BYTES)
        return "the slices are too large";
    if (tiling->reduce == JG_REDUCE_CLUSTER_SPLIT_K && tiling->persistent)
        return "a cluster that splits K has only one tile";
    if (!stream_k_step && tiling->stream_k_waves > 0) return "stream_waves needs the reduction in workspace";
    if (stream_k_step && !tiling->persistent) return "only persistent blocks can stream";
    if (stream_k_step && k_tiles > MAX_STREAM_K_STEPS) return "K is too long to stream";
    return NULL;
}

int64_t jg_tiling_workspace_bytes(const jg_tiling *tiling, const jg_key *key) {
    if (tiling->reduce == JG_REDUCE_SPLIT_K) return tiling->split_k * jg_describe_partials(key).split_bytes;
    if (tiling->reduce != JG_REDUCE_STREAM_K) return 0;
    /* Up to two waves of tiles go by stream-K, and each worker has up to two partial tiles. */
    const int64_t tile_bytes = (int64_t)tiling->rows * tiling->columns * jg_accumulator_bytes(key);
    return (int64_t)2 * tiling->resident_workers * (COUNTER_BYTES_PER_TILE + tile_bytes);
}

static jg_shares shares_of(int64_t things, int64_t takers) {
    return (jg_shares){.each = (int)(things / takers), .extra = (int)(things % takers)};
}

jg_schedule_arguments jg_tiling_describe(const jg_tiling *tiling, const jg_key *key) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t across = tiling->raster_by_columns ? counts.across : counts.down;
    const int64_t along = tiling->raster_by_columns ? counts.down : counts.across;
    const int64_t thickness = jg_min(tiling->raster_tiles, across), last_raster_group = (across - 1) / thickness;
    return (jg_schedule_arguments){
        .workers = (int)counts.workers,
        .whole_tiles = (int)counts.dealt_tiles,
        .stream_k_workers = (int)counts.stream_k_workers,
        .k_tiles = jg_divisor_of(counts.k_tiles),
        .shares = counts.stream_k_workers ? shares_of(counts.stream_k_tiles * counts.k_tiles, counts.stream_k_workers)
                                          : shares_of(counts.k_tiles, tiling->split_k),
        .split_k = jg_divisor_of(tiling->split_k),
        .cut_tiles = jg_divisor_of(jg_tile_counts_cut_alike(&counts) ? counts.stream_k_tiles : counts.workers),
        .cuts = jg_tile_counts_cut_alike(&counts) ? (int)(counts.stream_k_workers / counts.stream_k_tiles) : 1,
        .tiles_per_matrix = jg_divisor_of(across * along),
        .tiles_per_raster_group = jg_divisor_of(thickness * along),
        .raster_tiles_across = jg_divisor_of(thickness),
        .last_raster_tiles_across = jg_divisor_of(across - last_raster_group * thickness),
        .last_raster_group = (int)last_raster_group,
        .raster_tiles_along = (int)along,
        .raster_by_columns = tiling->raster_by_columns,
        .counter_bytes = counts.stream_k_tiles * COUNTER_BYTES_PER_TILE,
        .partials = jg_describe_partials(key),
        .tile_lines = jg_divisor_of(tiling->raster_by_columns ? tiling->columns : tiling->rows),
    };
}

/* Workers drift where their loads set the pace, so laps shorten steeply with the rate at which an SM must read. Each
 * costs about 5 us. Times are at the peak rate. */
static double lap_waves_for_inputs(const jg_tiling *tiling, const jg_key *key, const jg_device *device) {
    const double typical_lap_us = 200, typical_bytes_per_us = 90000, shortest_lap_us = 100;
    if (jg_key_input_bytes(key) / (double)key->batch < (double)device->l2_bytes) return INFINITY;
    const double sms = (double)device->sm_count / tiling->resident_workers; /* of a worker */
    const double tile_us = jg_key_operations_per_product(key) * tiling->rows * tiling->columns * (double)key->k /
                           (sms * jg_sm_operations_per_us(key, device));
    const double tile_bytes = (double)(tiling->rows * jg_k_bytes(key, JG_A) + tiling->columns * jg_k_bytes(key, JG_B));
    const double lap_us = typical_lap_us * pow(typical_bytes_per_us * sms * tile_us / tile_bytes, 4);
    return fmax(lap_us, shortest_lap_us) / tile_us;
}

/* Workers also drift where their stores set the pace. That matters where neighbouring tiles write parts of one line of
 * the L2, which then goes to memory before it is whole. */
static double lap_waves_for_d(const jg_tiling *tiling, const jg_key *key, const jg_device *device) {
    const double lap_bytes = 256 * (double)JG_MIB;
    const jitgemm_type type = key->formats[JG_D].type;
    const double store_us = jg_key_operand_bytes(key, JG_D) / device->memory_bytes_per_us;
    if (store_us < jg_peak_us(key, device) || jg_line_align_bytes(key, JG_D) == 128) return INFINITY;
    return lap_bytes / ((double)tiling->resident_workers * tiling->rows * tiling->columns * jg_type_bytes(type));
}

int jg_tiling_lap_waves(const jg_tiling *tiling, const jg_key *key, const jg_device *device) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    if (!tiling->persistent || counts.down * counts.across == 1) return JG_ONE_LAP;
    const double waves = fmin(lap_waves_for_inputs(tiling, key, device), lap_waves_for_d(tiling, key, device));
    return (int)fmin(fmax(round(waves), 1), JG_ONE_LAP);
}

int jg_tiling_lap_tiles(const jg_schedule_arguments *schedule, int lap_waves) {
    const int64_t tiles = (int64_t)lap_waves * schedule->workers;
    return lap_waves < JG_ONE_LAP && 2 * tiles <= schedule->whole_tiles ? (int)tiles : 0;
}

/* Equal shares keep the workers of neighbouring tiles at the same K, where they share operands in L2. One more than
 * that fills every worker. */
void jg_propose_stream_k_split(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t last_wave = counts.tiles % tiling->resident_workers;
    const int64_t most =
        jg_min(jg_min(counts.k_tiles / 4, JG_MAX_SPLIT_K), tiling->resident_workers / jg_max(last_wave, 1) + 1);
    for (int64_t split = most; split >= 2 && proposals->count < 3;
         split = proposals->count == 1 ? split - 1 : split / 2)
        jg_propose(proposals, (int)split);
}

/* The most splits that fit one wave, each of a few K tiles. */
static int most_splits(const jg_tiling *tiling, const jg_key *key) {
    const jg_tile_counts counts =
        jg_tiling_counts(&(jg_tiling){.rows = tiling->rows, .columns = tiling->columns, .depth = tiling->depth}, key);
    return (int)jg_min(jg_min(tiling->resident_workers / counts.tiles, counts.k_tiles / 3), JG_MAX_SPLIT_K);
}

bool jg_split_k_may_pay(const jg_tiling *tiling, const jg_key *key) {
    return most_splits(tiling, key) >= 2;
}

void jg_propose_split_k(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const int most = most_splits(tiling, key);
    jg_propose(proposals, (int)jg_max(most, 1));
    if (most >= 8) jg_propose(proposals, most / 2);
}

/* A wave reads the least from memory when its tiles form a square. Raster groups are even, because consecutive blocks
 * run on a pair of SMs, which fetches a tile that both need only once. */
void jg_propose_raster_tiles(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const int64_t across = tiling->raster_by_columns ? counts.across : counts.down;
    const int64_t along = tiling->raster_by_columns ? counts.down : counts.across;
    const double side = sqrt((double)tiling->resident_workers * tiling->rows * tiling->columns);
    const double square = side / (tiling->raster_by_columns ? tiling->columns : tiling->rows);
    const double factors[] = {1, 0.5, 2, 0.25};
    if (jg_tiling_shares_reads(tiling, &counts)) jg_propose(proposals, SHARING_SIDE);
    for (int index = 0; index < (along > 1 ? JG_COUNT(factors) : 1); ++index) {
        const int64_t bands = jg_max(1, lround((double)across / (fmin(square, (double)across) * factors[index])));
        jg_propose(proposals, (int)jg_min(jg_min(jg_round_up(jg_divide_up(across, bands), 2), across), 256));
    }
}

/* Raster groups along the longer side keep the smaller operand in L2, and read the larger one the fewest times. */
void jg_propose_raster_direction(const jg_tiling *tiling, const jg_key *key, jg_proposals *proposals) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, key);
    const bool is_tall = jg_key_channels(key, JG_A) > jg_key_channels(key, JG_B);
    jg_propose(proposals, jg_key_is_grouped(key) ? key->fusions[JG_B].is_grouped : is_tall);
    if (counts.down > 1 && counts.across > 1) jg_propose(proposals, !is_tall);
}

/* Dependent launch saves a microsecond or two, and can cost more. Long calls are raced one at a time, where neither
 * would show, and have nothing to gain. */
void jg_propose_pdl(const jg_config *config, const jg_tiling *tiling, jg_proposals *proposals) {
    const jg_device *device = config->device;
    const double long_call_us = 400;
    const jg_tile_counts counts = jg_tiling_counts(tiling, config->key);
    if (jg_tiling_shares_reads(tiling, &counts)) jg_propose(proposals, JG_PDL_OFF);
    if (device->sm >= 90 && jg_key_operations(config->key) <
                                long_call_us * jg_sm_operations_per_us(config->key, device) * device->sm_count) {
        jg_propose(proposals, JG_PDL_AFTER_LOADS);
        jg_propose(proposals, JG_PDL_AT_ONCE);
    }
    jg_propose(proposals, JG_PDL_OFF);
}
