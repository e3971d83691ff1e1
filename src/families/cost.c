#include "families/cost.h"

#include "core/graph.h"
#include "families/features.h"
#include "families/operands.h"

#include <math.h>

/* Fitted to times on an H100. Rates are in bytes a microsecond. */
static const struct {
    double scalar_shares[3];         /* by how many inputs are K-major */
    double f64_share, widened_share; /* the zeros in widened f32 take less power */
    double scalar_side, f64_side;    /* of a square warp tile whose loads would take as long as its multiplications */
    double tf32_share, tf32_side;    /* likewise, by mma.sync */
    double transposing_cost;         /* of a tf32 fragment that is not K-major, beyond one that is */
    double memory_share;             /* of the peak, that streaming reaches */
    double shallow_cost;             /* of reading memory in runs of 128 bytes rather than long ones */
    double written_share;            /* of the bytes of D, that cost memory's time before the kernel ends */
    double resident_share;           /* of L2, that an operand can fill and still stay there */
    double l2_rate_per_sm;
    double paired_gain;        /* of the reads that a pair of SMs has in common */
    double lone_gain;          /* of all reads, which others nearby also make */
    double shared_read_share;  /* of the rest, that is left where 16 blocks share their reads */
    double shared_excess_cost; /* there, of the bytes that no tile needs, which spoil that sharing */
    double drift_cost;         /* of reading as much as L2 can give, from inputs that do not stay there */
    double idle_gain;          /* the clock follows the power, so idle SMs speed up the others */
    double l2_drag;            /* and traffic slows them, even when it is no bottleneck */
    double memory_drag;
    double stream_k_drag; /* stream-K tiles are at different K, and so share less in L2 */
    double partial_rate;  /* of one block's partial accumulators through workspace */
    double partial_us;    /* to read one; the reads of small ones overlap */
    double stream_k_us;
    double finish_us, finish_rate; /* of the kernel that adds up splits */
    double issue_rate;             /* of the slots that an epilogue takes, for one SM */
    double dequantising_rate;      /* in elements, likewise */
} fitted = {
    .scalar_shares = {1.08, 0.974, 0.85},
    .f64_share = 1.37,
    .widened_share = 1.38,
    .scalar_side = 10.9,
    .f64_side = 4.72,
    .tf32_share = 0.705,
    .tf32_side = 9.99,
    .transposing_cost = 1.13,
    .memory_share = 0.939,
    .shallow_cost = 0.0304,
    .written_share = 1.2,
    .resident_share = 0.4,
    .l2_rate_per_sm = 123000,
    .paired_gain = 0.19,
    .lone_gain = 0.203,
    .shared_read_share = 0.565,
    .shared_excess_cost = 2,
    .drift_cost = 1.75,
    .idle_gain = 0.19,
    .l2_drag = 0.162,
    .memory_drag = 0.165,
    .stream_k_drag = 0.134,
    .partial_rate = 76400,
    .partial_us = 0.218,
    .stream_k_us = 3.17,
    .finish_us = 1.52,
    .finish_rate = 3320000,
    .issue_rate = 168000,
    .dequantising_rate = 51400,
};

static double eighth_power(double value) {
    return value * value * value * value * value * value * value * value;
}

double jg_overlapped_us(double first_us, double second_us) {
    return sqrt(sqrt(sqrt(eighth_power(first_us) + eighth_power(second_us))));
}

/* The bytes of one element of each matrix that the epilogue reads or writes. */
static double epilogue_bytes(const jg_key *key) {
    return jg_matrix_set_of(key, jg_key_read_matrices(key)).all_bytes +
           jg_matrix_set_of(key, jg_key_written_matrices(key)).all_bytes;
}

double jg_memory_floor_us(const jg_key *key, const jg_device *device) {
    const double bytes = jg_key_input_bytes(key) +
                         (double)key->m * (double)key->n * (double)jg_key_matrices(key, JG_D) * epilogue_bytes(key);
    return bytes / device->memory_bytes_per_us;
}

double jg_emulated_peak_us(const jg_key *key, const jg_device *device) {
    const double products = jg_is_f64(key) ? JG_FEWEST_MODULI / 2.0 : 3; /* counted as of f16 */
    return products * jg_key_operations(key) / (device->sm_flops_per_us * device->sm_count);
}

double jg_floor_us(const jg_key *key, const jg_device *device) {
    double peak_us = jg_peak_us(key, device);
    if (key->math == JITGEMM_MATH_SPLIT) peak_us = fmin(peak_us, jg_emulated_peak_us(key, device));
    return 1 + fmax(peak_us, jg_memory_floor_us(key, device));
}

double jg_least_us(const jg_key *key, const jg_device *device, const int channels[2], const int readers[2], int parts) {
    const double tiles =
        (double)(jg_tiles_along(key, JG_A, channels[JG_A]) * jg_tiles_along(key, JG_B, channels[JG_B])) *
        (double)jg_key_matrices(key, JG_D);
    const double even_share = tiles / device->sm_count, share = parts ? ceil(even_share * parts) / parts : even_share;
    const double tile_us = jg_key_operations_per_product(key) * channels[JG_A] * channels[JG_B] * (double)key->k /
                           jg_sm_operations_per_us(key, device);
    const double read_us = fitted.shared_read_share * share / fitted.l2_rate_per_sm *
                           ((double)(channels[JG_A] * jg_k_bytes(key, JG_A)) / readers[JG_A] +
                            (double)(channels[JG_B] * jg_k_bytes(key, JG_B)) / readers[JG_B]);
    return 2 + fmax(share * tile_us * (1 - fitted.idle_gain * (1 - even_share / share)), read_us) +
           fitted.l2_drag * read_us;
}

double jg_epilogue_us(const jg_key *key, int rows, int columns) {
    return jg_d_side(key, JG_A, rows) * jg_d_side(key, JG_B, columns) * jg_key_epilogue_issue_slots(key) /
           fitted.issue_rate;
}

double jg_dequantising_us(const jg_key *key, int rows, int depth) {
    return jg_weight_bits(key) ? rows * depth / fitted.dequantising_rate : 0;
}

static double tf32_peak_share(const jg_key *key, int rows, int columns) {
    const double loaded = rows * (1 + fitted.transposing_cost * !jg_key_is_k_major(key, JG_A)) +
                          columns * (1 + fitted.transposing_cost * !jg_key_is_k_major(key, JG_B));
    return fitted.tf32_share / (1 + fitted.tf32_side * loaded / (2.0 * rows * columns));
}

double jg_warp_peak_share(const jg_key *key, int rows, int columns) {
    if (key->math == JITGEMM_MATH_TF32) return tf32_peak_share(key, rows, columns);
    const double side = (jg_key_is_complex(key) ? 4.0 : 2.0) * rows * columns / (rows + columns);
    const double f64_share = key->math == JG_MATH_IN_F64 ? fitted.widened_share : fitted.f64_share;
    if (jg_is_f64(key)) return f64_share / (1 + fitted.f64_side / side);
    return fitted.scalar_shares[jg_key_is_k_major(key, JG_A) + jg_key_is_k_major(key, JG_B)] /
           (1 + fitted.scalar_side / side);
}

double jg_used_entries(const jg_key *key) {
    return (double)(jg_key_is_grouped(key) ? jg_min(key->batch, jg_key_extent(key, JG_D).outer) : key->batch);
}

static double channels_per_entry(const jg_key *key, jg_operand input) {
    return (double)jg_key_channels(key, input) / (key->fusions[input].is_grouped ? jg_used_entries(key) : 1);
}

/* Each input is read once if the smaller stays in L2, and otherwise again by every wave that needs it. */
static double memory_us(const jg_config *config, const jg_tiling *tiling) {
    const jg_key *key = config->key;
    const double m = channels_per_entry(key, JG_A), n = channels_per_entry(key, JG_B);
    const double a_bytes = m * (double)jg_k_bytes(key, JG_A), b_bytes = n * (double)jg_k_bytes(key, JG_B);
    const double wave_side = sqrt((double)tiling->resident_workers * tiling->rows * tiling->columns);
    const bool stays = fmin(a_bytes, b_bytes) < fitted.resident_share * (double)config->device->l2_bytes;
    const double bytes = fmax(a_bytes + b_bytes, stays ? 0 : (a_bytes * n + b_bytes * m) / wave_side);
    const double read_bytes =
        bytes * (1 + fitted.shallow_cost * 128 * 8 / (tiling->depth * jg_type_bits(key->formats[JG_A].type)));
    const double written_bytes = fitted.written_share * m * n * epilogue_bytes(key) / (1 + jg_key_is_gated(key));
    return jg_used_entries(key) * (read_bytes + written_bytes) /
           (fitted.memory_share * config->device->memory_bytes_per_us);
}

/* Every worker reads its own rows of A and columns of B. A lone block that keeps step with the next in its raster group
 * shares the reading of one of the two; `paired_share` is how much of the time it does. */
static double l2_us(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                    const double excess_reads[2], double paired_share) {
    const jg_key *key = config->key;
    const bool shares = jg_tiling_shares_reads(tiling, counts);
    const double needed = shares ? fitted.shared_read_share : 1, excess = shares ? fitted.shared_excess_cost : 1;
    const double a_bytes = (double)(jg_key_channels(key, JG_A) * counts->across) * (double)jg_k_bytes(key, JG_A) *
                           (needed + excess * excess_reads[JG_A]);
    const double b_bytes = (double)(jg_key_channels(key, JG_B) * counts->down) * (double)jg_k_bytes(key, JG_B) *
                           (needed + excess * excess_reads[JG_B]);
    const double shared_bytes =
        tiling->raster_by_columns ? a_bytes * (counts->across > 1) : b_bytes * (counts->down > 1);
    const double bytes =
        a_bytes + b_bytes - paired_share * (fitted.paired_gain * shared_bytes + fitted.lone_gain * (a_bytes + b_bytes));
    return bytes * (double)jg_key_matrices(key, JG_D) / (fitted.l2_rate_per_sm * config->device->sm_count);
}

/* Workers that wait for their loads fall out of step, and then find less in L2. */
static double drift_us(const jg_config *config, double l2_us, double bound_us) {
    const jg_key *key = config->key;
    const double bytes = jg_key_input_bytes(key) / (double)key->batch;
    const double load = l2_us / bound_us;
    return fitted.drift_cost * l2_us * load * load * load * bytes / (bytes + (double)config->device->l2_bytes);
}

double jg_estimate_us(const jg_config *config, const jg_tiling *tiling, const jg_block_cost *block,
                      jg_features *features) {
    const jg_tile_counts counts = jg_tiling_counts(tiling, config->key);
    const int64_t running =
        jg_min(jg_key_is_grouped(config->key) ? counts.tiles : counts.workers, tiling->resident_workers);
    const double sharing = (double)jg_divide_up(running * block->blocks_per_sm, tiling->resident_workers);

    /* The K tiles and the tiles of the busiest worker. */
    const int64_t parts = tiling->reduce == JG_REDUCE_STREAM_K ? 1 : tiling->split_k;
    const int splits = jg_tiling_splits(tiling->reduce, tiling->split_k);
    double tiles = (double)jg_divide_up(counts.whole_tiles, running);
    double steps = tiles * (double)jg_divide_up(counts.k_tiles, parts), stream_k_steps = 0, reduce_us = 0;
    if (splits)
        reduce_us = fitted.finish_us + (double)jg_tiling_workspace_bytes(tiling, config->key) / fitted.finish_rate;
    if (counts.stream_k_tiles > 0) {
        const double cuts = (double)counts.stream_k_workers / (double)counts.stream_k_tiles;
        const double partial_bytes =
            (double)jg_accumulator_bytes(config->key) * tiling->rows * tiling->columns / block->worker_blocks;
        stream_k_steps = (double)jg_divide_up(counts.stream_k_tiles * counts.k_tiles, counts.stream_k_workers);
        steps += stream_k_steps;
        tiles += ceil(1 / cuts);
        reduce_us = fitted.stream_k_us + (1 + ceil(cuts)) * (fitted.partial_us / (partial_bytes <= 8192 ? 3 : 1) +
                                                             partial_bytes / fitted.partial_rate);
        if (jg_tile_counts_cut_alike(&counts)) stream_k_steps = 0; /* equal cuts keep the workers in step */
    }

    const double busy = (double)counts.tiles * (double)counts.k_tiles / fmax(splits, 1) * block->worker_blocks /
                        (steps * sharing * config->device->sm_count);
    const double waiting_share = fmax(0, steps - block->steps_in_flight) / steps;
    const double step_us = jg_overlapped_us(sharing * block->step_us * (1 - fitted.idle_gain * (1 - fmin(busy, 1))),
                                            waiting_share * block->step_wait_us);
    const double between_us = block->between_us + (tiling->persistent ? 0 : block->start_us / sharing);
    const double sm_us =
        jg_overlapped_us((steps + fitted.stream_k_drag * stream_k_steps) * step_us + (tiles - 1) * between_us,
                         (tiles - 1) * block->tile_least_us);
    const double paired_share = block->worker_blocks == 1 && (parts == 1 || splits) ? 1 - stream_k_steps / steps : 0;
    const double l2 = l2_us(config, tiling, &counts, block->excess_reads, paired_share),
                 memory = memory_us(config, tiling);
    const double bound_us = jg_overlapped_us(jg_overlapped_us(sm_us + fitted.memory_drag * memory, l2), memory);
    const double main_us = bound_us + fitted.l2_drag * l2 + drift_us(config, l2, bound_us);
    const double total_us = block->start_us + main_us + reduce_us + block->finish_us;
    if (!features) return total_us;

    jg_note_tiling(config, tiling, &counts, features);
    JG_NOTE(features, BLOCKS_PER_SM, block->blocks_per_sm);
    JG_NOTE(features, A_EXCESS_READS, block->excess_reads[JG_A]);
    JG_NOTE(features, B_EXCESS_READS, block->excess_reads[JG_B]);
    JG_NOTE(features, WAIT_SHARE, waiting_share * block->step_wait_us / step_us);
    JG_NOTE(features, SM_SHARE, sm_us / total_us);
    JG_NOTE(features, L2_SHARE, l2 / total_us);
    JG_NOTE(features, MEMORY_SHARE, memory / total_us);
    JG_NOTE(features, STORE_SHARE, tiles * block->finish_us / total_us);
    return total_us;
}
