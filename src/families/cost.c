#include "families/cost.h"

#include <math.h>

static const struct {
    double memory_share;         /* of the peak that streaming reaches */
    double l2_bytes_per_sm_us;   /* when all SMs read */
    double partial_bytes_per_us; /* at which one block moves partial sums through workspace */
    double partial_us;
} fit = {0.92, 42e3, 70e3, 1.0};

double jg_overlapped_us(double first_us, double second_us) {
    const double first = first_us * first_us, second = second_us * second_us;
    return sqrt(sqrt(sqrt(first * first * first * first + second * second * second * second)));
}

/* Each input is read once if it stays in L2, and otherwise again by every wave that needs it. */
static double memory_bytes(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts) {
    const jg_key *key = config->key;
    const double m = (double)key->m, n = (double)key->n;
    const double line_bytes = (double)key->k * jg_type_bytes(key->formats[JG_A].type);
    const double wave_side = sqrt((double)counts->workers * tiling->rows * tiling->columns);
    const bool stays = fmin(m, n) * line_bytes < 0.4 * (double)config->device->l2_bytes;
    const double lines = stays ? m + n : fmax(m + n, 2 * m * n / wave_side);
    return (double)key->batch * (lines * line_bytes + m * n * jg_type_bytes(key->formats[JG_D].type));
}

double jg_estimate_us(const jg_config *config, const jg_tiling *tiling, const jg_block_cost *block) {
    const jg_device *device = config->device;
    const jg_tile_counts counts = jg_tiling_counts(tiling, config->key);
    const int64_t running = jg_min(counts.workers, tiling->resident_workers);
    const double sharing = (double)jg_divide_up(running * block->blocks_per_sm, tiling->resident_workers);
    const double step_us = jg_overlapped_us(sharing * block->step_us, block->step_wait_us);

    const int64_t tile_steps =
        jg_divide_up(counts.k_tiles, tiling->reduce == JG_REDUCE_IN_CLUSTER ? tiling->split_k : 1);
    double waves = (double)jg_divide_up(counts.whole_tiles, running);
    double sm_us = waves * jg_overlapped_us((double)tile_steps * step_us, block->tile_least_us);
    double reduce_us = 0;
    if (counts.streamed_tiles > 0) {
        const double parts = (double)counts.stream_workers / (double)counts.streamed_tiles;
        const double partial_bytes = 4.0 * tiling->rows * tiling->columns / block->worker_blocks;
        sm_us += (double)jg_divide_up(counts.streamed_tiles * counts.k_tiles, counts.stream_workers) * step_us;
        waves += ceil(1 / parts);
        reduce_us = (1 + ceil(parts)) * (fit.partial_us + partial_bytes / fit.partial_bytes_per_us);
    }
    sm_us += (waves - 1) * (block->between_us + (tiling->persistent ? 0 : block->start_us / sharing));

    const double l2_us =
        (double)(counts.tiles * counts.k_tiles) * block->step_l2_bytes / (fit.l2_bytes_per_sm_us * device->sm_count);
    const double memory_us = memory_bytes(config, tiling, &counts) / (fit.memory_share * device->memory_bytes_per_us);
    return block->start_us + jg_overlapped_us(jg_overlapped_us(sm_us, l2_us), memory_us) + reduce_us + block->finish_us;
}
