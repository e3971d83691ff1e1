/* The family of kernel_src/portable.cu: cp.async, and mma.sync or plain multiply-adds. It accepts every supported
 * problem. */
#include "families/cost.h"
#include "families/cuts.h"
#include "families/operands.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    TILE_M,
    TILE_N,
    WARPS_M,
    WARPS_N,
    TILE_K_BYTES,
    SWIZZLE_BYTES,
    STAGES,
    REDUCE,
    SPLIT_K,
    RASTER_BY_COLUMNS,
    RASTER_TILES,
    PDL,
    KNOBS
};

static const jg_knob knobs[KNOBS] = {
    [TILE_M] = {"tile_m", JG_KNOB_COMPILED, 16, 256, 0, 64, false},
    [TILE_N] = {"tile_n", JG_KNOB_COMPILED, 16, 256, 0, 64, false},
    [WARPS_M] = {"warps_m", JG_KNOB_COMPILED, 1, 4, 0, 2, false},
    [WARPS_N] = {"warps_n", JG_KNOB_COMPILED, 1, 4, 0, 2, false},
    [TILE_K_BYTES] = {"tile_k_bytes", JG_KNOB_COMPILED, 32, 256, 0, 64, false},
    [SWIZZLE_BYTES] = {"swizzle_bytes", JG_KNOB_COMPILED, 32, 128, 0, 128, false},
    [STAGES] = {"stages", JG_KNOB_COMPILED, 2, 8, 1, 3, false},
    [REDUCE] = {"reduce", JG_KNOB_COMPILED, JG_REDUCE_NONE, JG_REDUCE_SPLIT_K, 1, JG_REDUCE_NONE, false},
    [SPLIT_K] = {"split_k", JG_KNOB_LAUNCH, 1, JG_MAX_SPLIT_K, 1, 1, false},
    [RASTER_BY_COLUMNS] = {"bands_are_columns", JG_KNOB_POLISH, 0, 1, 1, 0, false},
    [RASTER_TILES] = {"band_tiles", JG_KNOB_POLISH, 1, 256, 1, 1, false},
    [PDL] = {"dependent_launch", JG_KNOB_POLISH, JG_PDL_OFF, JG_PDL_AT_ONCE, 1, JG_PDL_OFF, false},
};

enum { SCHEDULERS = 4 }; /* in an SM, each with its own arithmetic units */

/* What the knobs up to STAGES make of a block. */
typedef struct block {
    jg_operand_tile tiles[2];
    int threads, warp_rows, warp_columns;
    int register_chunks; /* that a thread moves through registers for each stage */
    int copies;          /* by cp.async, likewise */
    int copied_elements; /* likewise, where each copy is of one element */
    int registers;       /* a generous guess */
    int shared_bytes;
    int per_sm;
} block;

/* For the accumulators, and the fragments that they are made from. */
static int multiply_registers(const jg_key *key, int rows, int columns, int depth) {
    const int accumulators = rows * columns / 32;
    if (jg_weight_bits(key))
        return (jg_type_is_fp8(jg_input_type(key)) ? 2 * accumulators + rows / 2 : accumulators) +
               rows / 16 * (12 + depth * jg_weight_bits(key) / 64);
    if (jg_key_is_complex(key)) /* as ComplexMultiply and ScalarFragment hold them */
        return jg_is_f64(key) ? 4 * accumulators + rows + 8
                              : 2 * accumulators + rows / 2 * (1 + jg_key_is_k_major(key, JG_A)) +
                                    columns / 4 * (1 + jg_key_is_k_major(key, JG_B));
    if (jg_key_multiplies_scalars(key))
        return accumulators + (jg_key_is_k_major(key, JG_A) ? rows : 0) +
               (jg_key_is_k_major(key, JG_B) ? columns / 2 : 0) - 16;
    if (jg_is_f64(key)) return 2 * accumulators + rows / 2 - 4;
    if (jg_type_is_fp8(jg_input_type(key))) return 2 * accumulators + rows / 2; /* sm_90 does these through f16 */
    return accumulators + (jg_input_bits(key) == 16 ? rows / 4 : rows / 2);
}

static jg_operand_tile tile_of(const jg_config *config, jg_operand input) {
    const int *knob = config->knobs;
    return jg_operand_tile_of(config->key, input, knob[input == JG_A ? TILE_M : TILE_N], knob[TILE_K_BYTES],
                              knob[SWIZZLE_BYTES]);
}

static block block_of(const jg_config *config) {
    const int *knob = config->knobs;
    block b = {
        .threads = 32 * knob[WARPS_M] * knob[WARPS_N],
        .warp_rows = knob[TILE_M] / knob[WARPS_M],
        .warp_columns = knob[TILE_N] / knob[WARPS_N],
    };

    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        b.tiles[input] = tile_of(config, input);
        const int chunks = jg_chunks_per_thread(&b.tiles[input], b.threads);
        const int align_bytes = config->key->formats[input].align_bytes;
        if (align_bytes < 4)
            b.register_chunks += chunks;
        else if (JG_COPIES_ELEMENTS(jg_input_bits(config->key), align_bytes, jg_key_gathers(config->key, input)) &&
                 !jg_key_is_indirect(config->key, input))
            b.copied_elements += jg_elements_per_thread(config->key, &b.tiles[input], b.threads);
        else
            b.copies += chunks * (JG_FULL_ALIGN_BYTES / align_bytes);
    }
    b.registers = multiply_registers(config->key, b.warp_rows, b.warp_columns, b.tiles[JG_A].depth) +
                  14 * b.register_chunks + 3 * b.copies + (int)jg_min(b.copied_elements, 16) +
                  16 * jg_key_is_gated(config->key) + 72;
    const bool is_gated = jg_key_is_gated(config->key);
    const int rows = jg_d_side(config->key, JG_A, knob[TILE_M]) / JG_ROUNDS_DOWN(is_gated, knob[WARPS_M]);
    const int columns =
        jg_d_side(config->key, JG_B, knob[TILE_N]) / JG_ROUNDS_ACROSS(is_gated, knob[WARPS_M], knob[WARPS_N]);
    b.shared_bytes = (int)jg_max((int64_t)knob[STAGES] * jg_stage_bytes(b.tiles),
                                 jg_accumulator_tile_bytes(config->key, rows, columns) << is_gated);
    const int by_memory = config->device->shared_bytes_per_sm / (b.shared_bytes + JG_RESERVED_SHARED_BYTES);
    b.per_sm = (int)jg_max(1, jg_min(jg_min(by_memory, 65536 / (b.registers * b.threads)), 16));
    return b;
}

static jg_tiling tiling_of(const jg_config *config, const block *b) {
    const int *knob = config->knobs;
    return (jg_tiling){
        .rows = knob[TILE_M],
        .columns = knob[TILE_N],
        .depth = b->tiles[JG_A].depth,
        .resident_workers = config->device->sm_count * b->per_sm,
        .has_lone_blocks = b->per_sm == 1,
        .persistent = knob[REDUCE] == JG_REDUCE_STREAM_K,
        .reduce = knob[REDUCE],
        .split_k = knob[SPLIT_K],
        .raster_tiles = knob[RASTER_TILES],
        .raster_by_columns = knob[RASTER_BY_COLUMNS],
    };
}

/* Each line of an MN-major tile is a multiple of 16 bytes, or of 32 in each half of a gate. */
static int least_tile_side(const jg_key *key, jg_operand input) {
    const int halves = 1 + key->fusions[input].is_gated;
    return halves * (jg_key_is_k_major(key, input) ? 16 : (int)jg_max(16, halves * 128 / jg_input_bits(key)));
}

static void propose_tile_side(const jg_key *key, jg_operand input, jg_proposals *proposals) {
    const int64_t extent = jg_divide_up(jg_key_channels(key, input), key->fusions[input].is_grouped ? key->batch : 1);
    const int least = least_tile_side(key, input);
    /* Beside packed weights, only the narrowest tile may leave the registers to load a misaligned input through. */
    const bool is_cramped = jg_weight_bits(key) && key->formats[input].align_bytes < 4;
    for (int side = least; side <= 256; side *= 2)
        if (side == 16 ? extent <= 48 || is_cramped : side == least || side / 2 < extent) jg_propose(proposals, side);
}

static void propose_warps(const jg_key *key, int tile_side, jg_proposals *proposals) {
    if (tile_side >= 64) jg_propose(proposals, tile_side / 64);
    if (tile_side <= 128) jg_propose(proposals, (int)jg_max(1, tile_side / 32));
    if (tile_side >= 32 && tile_side <= 64 && jg_input_bits(key) != 16) jg_propose(proposals, tile_side / 16);
}

static void propose_schedule(const jg_config *config, int knob, jg_proposals *proposals) {
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    const jg_tile_counts counts = jg_tiling_counts(
        &(jg_tiling){.rows = tiling.rows, .columns = tiling.columns, .depth = tiling.depth}, config->key);
    if (knob == REDUCE) {
        jg_propose(proposals, JG_REDUCE_NONE);
        if (2 * counts.tiles <= tiling.resident_workers && counts.k_tiles >= 8)
            jg_propose(proposals, JG_REDUCE_STREAM_K);
        if (jg_split_k_may_pay(&tiling, config->key)) jg_propose(proposals, JG_REDUCE_SPLIT_K);
    } else if (knob == SPLIT_K) {
        if (tiling.reduce == JG_REDUCE_SPLIT_K) jg_propose_split_k(&tiling, config->key, proposals);
        if (tiling.reduce == JG_REDUCE_STREAM_K) jg_propose_stream_k_split(&tiling, config->key, proposals);
        if (proposals->count == 0) jg_propose(proposals, 1);
    } else if (knob == RASTER_BY_COLUMNS) {
        jg_propose_raster_direction(&tiling, config->key, proposals);
    } else if (knob == RASTER_TILES) {
        jg_propose_raster_tiles(&tiling, config->key, proposals);
    } else {
        jg_propose_pdl(config, &tiling, proposals);
    }
}

static void propose(const jg_config *config, int knob, jg_proposals *proposals) {
    const jg_key *key = config->key;
    const int64_t k_bytes = jg_k_bytes(key, JG_A);
    switch (knob) {
    case TILE_M: propose_tile_side(key, JG_A, proposals); break;
    case TILE_N: propose_tile_side(key, JG_B, proposals); break;
    case WARPS_M: propose_warps(key, config->knobs[TILE_M], proposals); break;
    case WARPS_N: propose_warps(key, config->knobs[TILE_N], proposals); break;
    case TILE_K_BYTES:
        if (jg_input_bits(key) <= 64) jg_propose(proposals, 64);
        if (k_bytes > 64 || jg_input_bits(key) >= 64 || jg_weight_bits(key)) jg_propose(proposals, 128);
        if (k_bytes > 512 && jg_input_bits(key) >= 32) jg_propose(proposals, 256);
        if (jg_input_bits(key) == 1) jg_propose(proposals, 32);
        break;
    case SWIZZLE_BYTES: jg_propose(proposals, 128); break;
    case STAGES: {
        const int64_t useful = jg_divide_up(key->k, tile_of(config, JG_A).depth) + 1;
        jg_propose(proposals, (int)jg_min(3, useful));
        if (jg_input_bits(key) >= 32) jg_propose(proposals, (int)jg_min(4, useful));
        jg_propose(proposals, (int)jg_min(5, useful));
        break;
    }
    default: propose_schedule(config, knob, proposals);
    }
}

static const char *reject_key_reason(const jg_key *key, const jg_device *device) {
    (void)device;
    if (key->formats[JG_A].type == JG_TF32_PAIR || jg_type_bits(key->formats[JG_B].type) != jg_input_bits(key))
        return "the family takes no pairs, and inputs of one width";
    return NULL;
}

/* Beyond the guess, for what makes the largest tiles spill: stream-K; a column-major D whose columns are all one
 * warp's; bytes that are transposed on both sides; split f32, f64 and deep tiles of tf32 that are copied in pieces; and
 * f64 that on sm_90 has only A K-major. */
static int reserved_registers(const jg_config *config) {
    const jg_key *key = config->key;
    const bool is_misaligned =
        jg_min(key->formats[JG_A].align_bytes, key->formats[JG_B].align_bytes) < JG_FULL_ALIGN_BYTES;
    const bool streams = config->knobs[REDUCE] == JG_REDUCE_STREAM_K;
    const bool lies_badly = config->device->sm == 90 && jg_key_is_k_major(key, JG_A) && !jg_key_is_k_major(key, JG_B);
    const bool stores_across = key->formats[JG_D].order == JITGEMM_COL_MAJOR && config->knobs[WARPS_N] == 1 &&
                               config->knobs[TILE_N] >= 64 && config->knobs[TILE_M] >= 64 * config->knobs[WARPS_M];
    const bool transposes_bytes =
        jg_input_bits(key) == 8 && !jg_key_is_k_major(key, JG_A) && !jg_key_is_k_major(key, JG_B);
    const bool converts_pieces =
        is_misaligned &&
        (key->math == JITGEMM_MATH_SPLIT || (key->math == JITGEMM_MATH_TF32 && config->knobs[TILE_K_BYTES] > 64));
    return streams || stores_across || transposes_bytes || converts_pieces ||
                   (jg_is_f64(key) && (is_misaligned || lies_badly))
               ? 24
               : 0;
}

static int register_limit(const block *b) {
    return (int)jg_min(255, 65536 / b->threads);
}

static const char *doubt_reason(const jg_config *config) {
    const block b = block_of(config);
    return b.registers + reserved_registers(config) > register_limit(&b) ? "a thread would need too many registers"
                                                                         : NULL;
}

static const char *reject_reason(const jg_config *config) {
    const block b = block_of(config);
    const char *reason = jg_stage_reject_reason(config->key, b.tiles);
    if (reason) return reason;
    if (config->knobs[REDUCE] == JG_REDUCE_CLUSTER_SPLIT_K) return "the family has no clusters";
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (jg_lines_per_thread(&b.tiles[input], b.threads) > 32) return "a thread can copy 32 lines of a tile";
    if (b.tiles[JG_A].depth < (jg_key_is_complex(config->key) ? 8 : 16))
        return "a tile is at least 16 real numbers deep";
    if (jg_d_side(config->key, JG_A, b.warp_rows) < 16 || jg_d_side(config->key, JG_B, b.warp_columns) < 16)
        return "a warp needs 16 x 16 of D or more";
    if (jg_key_multiplies_scalars(config->key) &&
        b.warp_rows * b.warp_columns * jg_input_bits(config->key) / 32 > 32 * 64)
        return "a thread has room for 64 sums of plain f32";
    if (b.warp_rows * b.warp_columns / 32 * jg_accumulator_bytes(config->key) / 4 >= register_limit(&b))
        return "a thread has too few registers for its accumulators";
    if (b.shared_bytes > config->device->shared_bytes_per_block) return "the tiles do not fit in shared memory";
    if (config->knobs[PDL] && config->device->sm < 90) return "PDL needs sm_90";
    const jg_tiling tiling = tiling_of(config, &b);
    return jg_tiling_reject_reason(&tiling, config->key);
}

/* Fitted to times on an H100. Rates are in bytes, or elements of D, a microsecond. */
static const struct {
    double hopper_share;  /* of the peak that mma.sync reaches there */
    double gather_share;  /* likewise for each bit, where MN-major elements are gathered one by one */
    double copying_share; /* of the time of plain f32 and f64, that copying and barriers leave */
    double shared_rate;
    double chunk_bytes;   /* that take as long as moving one chunk through registers */
    double copy_bytes;    /* that take as long as one cp.async */
    double element_bytes; /* likewise, of one element */
    double load_us;
    double warp_us; /* for each 16 x 8 x 32 bytes of a warp that has its scheduler to itself */
    double start_us;
    double store_rate;
    double narrow_store_rate;
    double between_us;
} fitted = {
    .hopper_share = 0.233,
    .gather_share = 0.00987,
    .copying_share = 0.465,
    .shared_rate = 188000,
    .chunk_bytes = 101,
    .copy_bytes = 63.6,
    .element_bytes = 25.3,
    .load_us = 1.34,
    .warp_us = 0.00148,
    .start_us = 3.63,
    .store_rate = 15200,
    .narrow_store_rate = 11700,
    .between_us = 0.169,
};

/* The share of the datasheet's peak that a block's multiplications can reach. */
static double peak_share(const jg_config *config, const block *b) {
    const jg_key *key = config->key;
    const int k_major_inputs = jg_key_is_k_major(key, JG_A) + jg_key_is_k_major(key, JG_B);
    if (jg_is_full_precision(key)) return fitted.copying_share * jg_warp_peak_share(key, b->warp_rows, b->warp_columns);
    if (jg_input_bits(key) < 8 && k_major_inputs < 2) return fitted.gather_share * jg_input_bits(key);
    return config->device->sm == 90 ? fitted.hopper_share : 1;
}

static double estimate_us(const jg_config *config, jg_features *features) {
    const int *knob = config->knobs;
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    const double elements = knob[TILE_M] * knob[TILE_N];
    const double peak_us = jg_key_operations_per_product(config->key) * elements * tiling.depth /
                           jg_sm_operations_per_us(config->key, config->device);
    const double tensor_us =
        peak_us / peak_share(config, &b) + knob[WARPS_N] * jg_dequantising_us(config->key, knob[TILE_M], tiling.depth);

    /* Each warp reads its own fragments. */
    const double fragment_bytes = b.threads / 32.0 * (b.warp_rows + b.warp_columns) * knob[TILE_K_BYTES];
    const double shared_us = (fragment_bytes + (fitted.chunk_bytes * b.register_chunks + fitted.copy_bytes * b.copies +
                                                fitted.element_bytes * b.copied_elements) *
                                                   b.threads) /
                             fitted.shared_rate;
    const double warp_us = jg_is_full_precision(config->key)
                               ? tensor_us * SCHEDULERS * 32 / b.threads
                               : fitted.warp_us * b.warp_rows * b.warp_columns * knob[TILE_K_BYTES] / (16 * 8 * 32);
    const double store_us =
        elements * __builtin_popcount(jg_key_read_matrices(config->key) | jg_key_written_matrices(config->key)) /
            (config->key->formats[JG_D].align_bytes < JG_FULL_ALIGN_BYTES ? fitted.narrow_store_rate
                                                                          : fitted.store_rate) +
        jg_epilogue_us(config->key, knob[TILE_M], knob[TILE_N]);
    const jg_block_cost cost = {
        .worker_blocks = 1,
        .blocks_per_sm = b.per_sm,
        .steps_in_flight = b.register_chunks ? 1 : knob[STAGES] - 1,
        .start_us = fitted.start_us,
        .step_us = jg_overlapped_us(tensor_us, shared_us),
        .step_wait_us = fitted.load_us / (b.register_chunks ? 1 : knob[STAGES] - 1) + warp_us,
        .between_us = fitted.between_us + b.per_sm * store_us,
        .finish_us = store_us,
    };
    if (features) {
        JG_NOTE(features, TILE_M, knob[TILE_M]);
        JG_NOTE(features, TILE_N, knob[TILE_N]);
        JG_NOTE(features, WARPS, knob[WARPS_M] * knob[WARPS_N]);
        JG_NOTE(features, STAGES, knob[STAGES]);
        JG_NOTE(features, MULTIPLY_SHARE, tensor_us / cost.step_us);
        JG_NOTE(features, FILL_SHARE, shared_us / cost.step_us);
    }
    return jg_estimate_us(config, &tiling, &cost, features);
}

static int64_t workspace_bytes(const jg_config *config) {
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    return jg_tiling_workspace_bytes(&tiling, config->key);
}

static void outline_launch(const jg_config *config, jg_launch *launch) {
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    const jg_portable_arguments arguments = {
        .schedule = jg_tiling_describe(&tiling, config->key),
        .pdl = config->knobs[PDL],
    };
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    *launch = (jg_launch){
        .argument_bytes = sizeof arguments,
        .blocks = arguments.schedule.workers,
        .threads = b.threads,
        .shared_bytes = b.shared_bytes,
        .uses_pdl = arguments.pdl != JG_PDL_OFF,
        .counter_bytes = (int)arguments.schedule.counter_bytes,
    };
    memcpy(launch->argument, &arguments, sizeof arguments);
}

static void bind_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch) {
    const jg_operand_tile a = tile_of(config, JG_A), b = tile_of(config, JG_B);
    JG_SET_ARGUMENT(launch, jg_portable_arguments, schedule.workspace, workspace);
    JG_SET_ARGUMENT(launch, jg_portable_arguments, schedule.groups, jg_describe_groups(problem));
    JG_SET_ARGUMENT(launch, jg_portable_arguments, scales[JG_A], jg_describe_scales(problem, JG_A));
    JG_SET_ARGUMENT(launch, jg_portable_arguments, scales[JG_B], jg_describe_scales(problem, JG_B));
    JG_SET_ARGUMENT(launch, jg_portable_arguments, conjugation, jg_describe_conjugation(problem));
    jg_describe_output(problem, launch, offsetof(jg_portable_arguments, d));
    JG_SET_ARGUMENT(launch, jg_portable_arguments, a, jg_describe_iterator(problem, JG_A, &a, launch->threads));
    JG_SET_ARGUMENT(launch, jg_portable_arguments, b, jg_describe_iterator(problem, JG_B, &b, launch->threads));
}

static bool loads_by_threads(const jg_key *key) {
    (void)key;
    return true;
}

static jg_sum_order sum_order(const jg_config *config) {
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    jg_sum_order order = {.arithmetic = JG_SUM_STEPWISE, .last_tile_k = tiling.depth};
    jg_cuts_of_tiling(&tiling, config->key, &order);
    return order;
}

static void steer(const jg_config *config, const jg_sum_order *order, int knob, jg_proposals *proposals) {
    if (order->arithmetic != JG_SUM_STEPWISE)
        proposals->count = 0;
    else
        jg_cuts_steer(config->key, order, (jg_cut_knobs){TILE_K_BYTES, REDUCE, SPLIT_K, .has_clusters = false}, knob,
                      proposals);
}

static bool rule_order(const jg_key *key, const jg_device *device, jg_sum_order *order) {
    *order = (jg_sum_order){.arithmetic = JG_SUM_STEPWISE};
    jg_cuts_by_rule(key, device, false, order);
    return true;
}

static jg_reduction reduction(const int *knob) {
    return jg_tiling_reduction(knob[REDUCE], knob[SPLIT_K]);
}

const jg_family jg_family_portable = {
    .name = "portable",
    .knobs = knobs,
    .knob_count = KNOBS,
    .min_sm = JG_OLDEST_SM,
    .max_sm = INT32_MAX,
    .reject_key_reason = reject_key_reason,
    .propose = propose,
    .reject_reason = reject_reason,
    .doubt_reason = doubt_reason,
    .loads_by_threads = loads_by_threads,
    .sum_order = sum_order,
    .steer = steer,
    .rule_order = rule_order,
    .estimate_us = estimate_us,
    .workspace_bytes = workspace_bytes,
    .reduction = reduction,
    .outline_launch = outline_launch,
    .bind_launch = bind_launch,
};
