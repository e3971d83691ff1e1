/* The skinny family's estimate: waves of blocks, each held by memory, by its schedulers or by latency. */
#include "families/cost.h"
#include "families/features.h"
#include "families/operands.h"
#include "families/skinny.h"

#include <math.h>

enum { SCHEDULERS = 4 };

/* Fitted to about 350 times on an H100. The times of a warp are those of its scheduler. */
static const struct {
    double start_us;
    double multiply_us;           /* for 16 x 8 x 16 */
    double dequantise_us, fp8_us; /* more, for 16 x 16 of A */
    double copy_us;               /* for 512 bytes */
    double warp_us;               /* to start and to finish */
    double scan_us;               /* for the offsets of 32 groups */
    double lone_cost;             /* of a warp that has no other to fill its stalls */
    double memory_share;          /* of the peak */
    double shallow_cost;          /* of a block that reads 128 bytes of a line at a time, rather than many */
    double sm_rate;               /* in bytes a microsecond, from L2 */
    double load_us;
    double issue_drag, latency_drag; /* the shares of them that nothing hides */
    double cluster_us, split_us;
} fitted = {
    .start_us = 2.91,
    .multiply_us = 0.00336,
    .dequantise_us = 0.00762,
    .fp8_us = 0.00779,
    .copy_us = 0.000708,
    .warp_us = 0.118,
    .scan_us = 0.166,
    .lone_cost = 0.874,
    .memory_share = 0.932,
    .shallow_cost = 0.0147,
    .sm_rate = 109000,
    .load_us = 0.339,
    .issue_drag = 0.153,
    .latency_drag = 0.0349,
    .cluster_us = 0.095,
    .split_us = 0.139,
};

/* What one block needs. */
typedef struct block {
    int warps;
    double warp_us;    /* of a scheduler, for each warp */
    double memory_us;  /* of the GPU's memory */
    double loading_us; /* of its SM's path from L2 */
    double latency_us;
} block;

static block block_of(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts) {
    const jg_key *key = config->key;
    const int *knob = config->knobs;
    const int64_t k_tiles = jg_divide_up(counts->k_tiles, knob[SPLIT_K]);
    const double steps = (double)jg_divide_up(k_tiles, knob[WARPS]);
    const double line_bytes = (double)jg_type_span_bytes(key->formats[JG_A].type, tiling->depth);
    const double a_bytes = knob[TILE_M] * line_bytes, columns = (double)key->n / (double)counts->across;

    const bool is_grouped = jg_key_is_grouped(key);
    const double across = is_grouped && knob[TILE_N] > 8 ? 1 + (knob[TILE_N] - 8) / 8.0 * columns / knob[TILE_N]
                                                         : ceil(knob[TILE_N] / 8.0);
    const double convert_us = jg_weight_bits(key) ? fitted.dequantise_us : jg_input_bits(key) == 8 ? fitted.fp8_us : 0;
    const double step_us = knob[TILE_M] * tiling->depth / 256.0 * (convert_us + across * fitted.multiply_us) +
                           fitted.copy_us * (a_bytes + knob[TILE_N] * knob[TILE_K_BYTES]) / 512;
    const double scan_us = is_grouped ? fitted.scan_us * (double)jg_divide_up(key->batch, 32) : 0;

    const double scale_bytes = jg_weight_bits(key) ? jg_key_operand_bytes(key, JG_WEIGHT_SCALES) : 0;
    const double used_share = jg_used_entries(key) / (double)key->batch;
    const double bytes = used_share * (jg_key_operand_bytes(key, JG_A) + scale_bytes) + jg_key_operand_bytes(key, JG_B);
    return (block){
        .warps = knob[WARPS],
        .warp_us = steps * step_us + fitted.warp_us + scan_us,
        .memory_us =
            bytes * (1 + fitted.shallow_cost * 128 / (knob[WARPS] * line_bytes)) /
            (fitted.memory_share * config->device->memory_bytes_per_us * (double)counts->tiles * knob[SPLIT_K]),
        .loading_us = (double)k_tiles * (a_bytes + columns * knob[TILE_K_BYTES]) / fitted.sm_rate,
        .latency_us = fmax(1, steps / knob[STAGES]) * fitted.load_us,
    };
}

static double wave_us(const block *b, int64_t blocks, const jg_device *device) {
    if (blocks == 0) return 0;
    const double sharing = (double)jg_divide_up(blocks, device->sm_count), warps = sharing * b->warps;
    const double issue_us =
        ceil(warps / SCHEDULERS) * b->warp_us * (1 + fitted.lone_cost / fmax(1, warps / SCHEDULERS));
    const double bytes_us = jg_overlapped_us((double)blocks * b->memory_us, sharing * b->loading_us);
    return jg_overlapped_us(jg_overlapped_us(issue_us, b->latency_us), bytes_us) + fitted.issue_drag * issue_us +
           fitted.latency_drag * b->latency_us;
}

double jg_skinny_estimate_us(const jg_config *config, jg_features *features) {
    const int splits = config->knobs[SPLIT_K];
    const jg_tiling tiling = jg_skinny_tiling(config);
    const jg_tile_counts counts = jg_tiling_counts(&tiling, config->key);
    const block b = block_of(config, &tiling, &counts);
    const int64_t blocks = counts.tiles * splits, wave = (int64_t)tiling.resident_workers * splits,
                  waves = blocks / wave;
    const double reduce_us = splits > 1 ? fitted.cluster_us + fitted.split_us * (splits - 1) : 0;
    if (features) {
        jg_note_tiling(config, &tiling, &counts, features);
        JG_NOTE(features, WARPS, b.warps);
        JG_NOTE(features, STAGES, config->knobs[STAGES]);
        JG_NOTE(features, BLOCKS_PER_SM, (double)wave / config->device->sm_count);
    }
    return fitted.start_us + (double)waves * wave_us(&b, wave, config->device) +
           wave_us(&b, blocks % wave, config->device) + reduce_us;
}
