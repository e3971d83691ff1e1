/* The family of kernel_src/skinny.cu, for a B of few columns: the warps of a block split K, each with its own stages.
 */
#include "families/skinny.h"

#include "families/cuts.h"
#include "families/operands.h"

#include <arguments/skinny.h>

#include <assert.h>

static const jg_knob knobs[KNOBS] = {
    [TILE_N] = {"tile_n", JG_KNOB_COMPILED, 4, JG_SKINNY_MAX_TILE_N, 0, 8, false},
    [TILE_M] = {"tile_m", JG_KNOB_COMPILED, 16, 64, 16, 32, false},
    [TILE_K_BYTES] = {"tile_k_bytes", JG_KNOB_COMPILED, 128, 512, 0, 256, false},
    [WARPS] = {"warps", JG_KNOB_COMPILED, 1, 8, 0, 4, false},
    [STAGES] = {"stages", JG_KNOB_COMPILED, 1, 4, 1, 2, false},
    [REDUCE] = {"reduce", JG_KNOB_COMPILED, JG_REDUCE_NONE, JG_REDUCE_CLUSTER_SPLIT_K, 1, JG_REDUCE_NONE, false},
    [SPLIT_K] = {"split_k", JG_KNOB_LAUNCH, 1, JG_MAX_CLUSTER_BLOCKS, 1, 1, false},
    [BLOCKS_PER_SM] = {"blocks_per_sm", JG_KNOB_COMPILED, 1, JG_SKINNY_MAX_BLOCKS_PER_SM, 1, 1, false},
    [PREFETCH_MIB] = {"prefetch_mib", JG_KNOB_POLISH, 0, 32, 1, 0, false},
    [PDL] = {"dependent_launch", JG_KNOB_POLISH, JG_PDL_OFF, JG_PDL_AT_ONCE, 1, JG_PDL_OFF, false},
};

enum { MAX_K = 1 << 29, RASTER_TILES = 8 };

static int depth_of(const jg_config *config) {
    return jg_tile_depth(config->key, config->knobs[TILE_K_BYTES]);
}

/* As parts/warp_stage.cuh lays it out. */
static int64_t stage_bytes(const jg_config *config) {
    const int depth = depth_of(config);
    int64_t bytes = 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const int group_k = jg_scaling_depth(jg_staged_scaling(config->key, input));
        const int64_t line_bytes = jg_type_span_bytes(config->key->formats[input].type, depth) +
                                   (group_k ? depth / group_k * JG_SCALE_BYTES : 0);
        bytes += jg_round_up(config->knobs[input == JG_A ? TILE_M : TILE_N] * line_bytes, JG_SKINNY_ALIGN_BYTES);
    }
    return bytes;
}

int jg_skinny_shared_bytes(const jg_config *config) {
    const int *knob = config->knobs;
    const int sums_bytes = knob[TILE_N] * JG_SKINNY_COLUMN_BYTES(knob[TILE_M]);
    return JG_SKINNY_ALIGN_BYTES + knob[WARPS] * (int)jg_max(sums_bytes, knob[STAGES] * stage_bytes(config)) +
           (knob[SPLIT_K] - 1) * sums_bytes;
}

/* The tiles across D run together, and so share their weights in L2. */
jg_tiling jg_skinny_tiling(const jg_config *config) {
    const int *knob = config->knobs;
    return (jg_tiling){
        .rows = knob[TILE_M],
        .columns = knob[TILE_N],
        .depth = depth_of(config),
        .resident_workers = (int)jg_max(1, config->device->sm_count * knob[BLOCKS_PER_SM] / knob[SPLIT_K]),
        .reduce = knob[REDUCE],
        .split_k = knob[SPLIT_K],
        .raster_tiles = RASTER_TILES,
        .raster_by_columns = true,
    };
}

static bool loads_by_threads(const jg_key *key) {
    (void)key;
    return false;
}

/* The reasons that no alignment changes. */
static const char *reject_product_reason(const jg_key *key) {
    if (jg_input_bits(key) != 16 && !jg_type_is_fp8(jg_input_type(key)))
        return "the family takes 16-bit floats, fp8 and packed weights";
    if (key->indirect) return "the family takes no arrays of pointers";
    if (key->reproducible) return "reproducible sums cannot be split among warps";
    if (key->fusions[JG_B].is_gated || key->fusions[JG_A].is_grouped) return "gated and grouped products need swap";
    if (!jg_key_is_k_major(key, JG_A) || !jg_key_is_k_major(key, JG_B)) return "the family needs K-major inputs";
    if (jg_k_bytes(key, JG_B) % JG_FULL_ALIGN_BYTES) return "the family needs a K of whole 16-byte vectors";
    return key->k > MAX_K ? "K is too long for 32-bit offsets" : NULL;
}

static const char *reject_key_reason(const jg_key *key, const jg_device *device) {
    (void)device;
    const char *reason = reject_product_reason(key);
    if (reason) return reason;
    return jg_min(key->formats[JG_A].align_bytes, key->formats[JG_B].align_bytes) < JG_FULL_ALIGN_BYTES
               ? "the family needs aligned inputs"
               : NULL;
}

static const char *reject_reason(const jg_config *config) {
    const int *knob = config->knobs;
    if (jg_weight_bits(config->key) && depth_of(config) < JG_PACKED_K_STEP)
        return "a step of packed weights is 128 deep or more";
    if (knob[WARPS] * knob[BLOCKS_PER_SM] > JG_SKINNY_MAX_SM_WARPS)
        return "so many warps would leave a thread too few registers";
    if (jg_skinny_shared_bytes(config) > config->device->shared_bytes_per_block)
        return "the stages do not fit in shared memory";
    if ((knob[REDUCE] == JG_REDUCE_NONE) != (knob[SPLIT_K] == 1)) return "split_k and the reduction need each other";
    if (knob[SPLIT_K] > 1 && jg_key_is_grouped(config->key)) return "the sums of groups cannot be split";
    const jg_tiling tiling = jg_skinny_tiling(config);
    const jg_tile_counts counts = jg_tiling_counts(&tiling, config->key);
    if (knob[SPLIT_K] > counts.k_tiles) return "split_k exceeds the K tiles";
    return counts.workers * knob[SPLIT_K] > INT32_MAX ? "a launch cannot have so many blocks" : NULL;
}

static int64_t workspace_bytes(const jg_config *config) {
    (void)config;
    return 0;
}

static jg_reduction reduction(const int *knob) {
    return jg_tiling_reduction(knob[REDUCE], knob[SPLIT_K]);
}

static jg_sum_order sum_order(const jg_config *config) {
    const jg_tiling tiling = jg_skinny_tiling(config);
    jg_sum_order order = {.arithmetic = JG_SUM_BY_WARPS, .stretch_k = tiling.depth, .warps = config->knobs[WARPS]};
    jg_cuts_of_tiling(&tiling, config->key, &order);
    return order;
}

static void steer(const jg_config *config, const jg_sum_order *order, int knob, jg_proposals *proposals) {
    if (order->arithmetic != JG_SUM_BY_WARPS)
        proposals->count = 0;
    else if (knob == TILE_K_BYTES)
        jg_propose_only(proposals, order->stretch_k * jg_input_bits(config->key) / 8);
    else if (knob == WARPS)
        jg_propose_only(proposals, order->warps);
    else if (knob == REDUCE)
        jg_propose_only(proposals, order->parts ? JG_REDUCE_CLUSTER_SPLIT_K : JG_REDUCE_NONE);
    else if (knob == SPLIT_K)
        jg_cuts_steer_split_k(order, proposals);
}

/* The family wins its races where one side of D has at most 16 lines, and the other gives each SM up to 96 rows. It
 * then takes steps of 256 bytes, and 8 warps unless tiles are wide or K is short. With under 16 rows for an SM, a long
 * K is better split among blocks, and with more a short one is better left to wider tiles. No other family
 * dequantises for few columns as fast, so packed weights come here with any such K, and gated ones with any rows. */
static bool rule_order(const jg_key *key, const jg_device *device, jg_sum_order *order) {
    enum {
        MOST_COLUMNS = 16,
        STEP_BYTES = 256,
        SM_ROWS_FROM = 3,
        SM_ROWS_TO = 96,
        LEAST_STEPS = 6,
        STEPS_PER_SM_ROW = 16
    };
    const bool swaps = jg_key_is_packed(key, JG_B) || jg_key_is_gated(key) || key->n > key->m;
    const jg_key seen = swaps ? jg_key_transposed(key) : *key;
    const int64_t sm_rows = jg_key_channels(&seen, JG_A) / device->sm_count;
    if (key->batch > 1 || jg_key_is_grouped(key) || reject_product_reason(&seen) || seen.n > MOST_COLUMNS ||
        sm_rows < SM_ROWS_FROM)
        return false;
    const int depth = jg_tile_depth(&seen, STEP_BYTES);
    const int64_t steps = key->k / depth;
    const bool has_many_warps = steps >= 16 && (seen.n <= 8 || jg_weight_bits(&seen));
    *order = (jg_sum_order){.arithmetic = JG_SUM_BY_WARPS, .stretch_k = depth, .warps = has_many_warps ? 8 : 4};
    if (steps < order->warps) return false;
    if (jg_weight_bits(&seen) && (jg_key_is_gated(key) || sm_rows <= SM_ROWS_TO)) return true;
    return sm_rows < 16 ? steps <= STEPS_PER_SM_ROW * sm_rows : steps >= LEAST_STEPS && sm_rows <= SM_ROWS_TO;
}

/* The blocks that start together share the prefetch's bytes. */
static int prefetch_k(const jg_config *config, const jg_tiling *tiling) {
    const int *knob = config->knobs;
    const int64_t blocks =
        jg_min(jg_tiling_counts(tiling, config->key).workers, tiling->resident_workers) * knob[SPLIT_K];
    const int64_t k_tile_bytes =
        blocks * knob[TILE_M] * jg_type_span_bytes(config->key->formats[JG_A].type, tiling->depth);
    return (int)(jg_divide_up(knob[PREFETCH_MIB] * JG_MIB, k_tile_bytes) * tiling->depth);
}

/* Keeps more than blocks_per_sm off an SM. Under dependent launch, blocks go wherever there is room first, and would
 * crowd onto some SMs while others stay idle. */
static int padded_shared_bytes(const jg_config *config) {
    const int too_many = config->device->shared_bytes_per_sm / (config->knobs[BLOCKS_PER_SM] + 1);
    return (int)jg_max(jg_skinny_shared_bytes(config), too_many - JG_RESERVED_SHARED_BYTES + JG_SKINNY_ALIGN_BYTES);
}

static void outline_launch(const jg_config *config, jg_launch *launch) {
    const int *knob = config->knobs;
    const jg_tiling tiling = jg_skinny_tiling(config);
    const jg_skinny_arguments arguments = {
        .k = (int)config->key->k,
        .pdl = knob[PDL],
        .prefetch_k = prefetch_k(config, &tiling),
        .schedule = jg_tiling_describe(&tiling, config->key),
    };
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    *launch = (jg_launch){
        .argument_bytes = sizeof arguments,
        .blocks = arguments.schedule.workers * knob[SPLIT_K],
        .threads = 32 * knob[WARPS],
        .cluster_blocks = knob[SPLIT_K],
        .shared_bytes = padded_shared_bytes(config),
        .uses_pdl = arguments.pdl != JG_PDL_OFF,
    };
    memcpy(launch->argument, &arguments, sizeof arguments);
}

static jg_lines_arguments describe_lines(const jg_problem *problem, jg_operand input) {
    const jitgemm_type type = problem->key.formats[input].type;
    const jg_storage *storage = &problem->storage[input];
    return (jg_lines_arguments){
        .address = storage->address,
        .line_bytes = jg_type_span_bytes(type, storage->ld),
        .batch_bytes = jg_type_span_bytes(type, storage->batch_stride),
        .channels = (int)(input == JG_A ? problem->key.m : problem->key.n),
    };
}

static void bind_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch) {
    (void)config, (void)workspace;
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, a, describe_lines(problem, JG_A));
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, b, describe_lines(problem, JG_B));
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, scales[JG_A], jg_describe_scales(problem, JG_A));
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, scales[JG_B], jg_describe_scales(problem, JG_B));
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, schedule.groups, jg_describe_groups(problem));
    JG_SET_ARGUMENT(launch, jg_skinny_arguments, gathering, jg_describe_gathering(problem));
    jg_describe_output(problem, launch, offsetof(jg_skinny_arguments, d));
}

const jg_family jg_family_skinny = {
    .name = "skinny",
    .knobs = knobs,
    .knob_count = KNOBS,
    .min_sm = 90,
    .max_sm = 90,
    .reject_key_reason = reject_key_reason,
    .propose = jg_skinny_propose,
    .reject_reason = reject_reason,
    .doubt_reason = jg_skinny_doubt_reason,
    .loads_by_threads = loads_by_threads,
    .sum_order = sum_order,
    .steer = steer,
    .rule_order = rule_order,
    .estimate_us = jg_skinny_estimate_us,
    .workspace_bytes = workspace_bytes,
    .reduction = reduction,
    .outline_launch = outline_launch,
    .bind_launch = bind_launch,
};
