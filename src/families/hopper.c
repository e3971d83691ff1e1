/* The family of kernel_src/hopper.cu: its knobs, what they make of a block, and which of them are legal. */
#include "families/hopper.h"

#include "families/cuts.h"

#include <limits.h>

static const jg_knob knobs[KNOBS] = {
    [CONSUMERS] = {"consumers", JG_KNOB_COMPILED, 1, MAX_CONSUMERS, 1, 1, false},
    [PING_PONG] = {"ping_pong", JG_KNOB_COMPILED, 0, 1, 1, 0, false},
    [TILE_M] = {"tile_m", JG_KNOB_COMPILED, 64, MAX_TILE_SIDE, 64, 64, false},
    [TILE_N] = {"tile_n", JG_KNOB_COMPILED, 8, MAX_TILE_SIDE, 8, 64, false},
    [TILE_K_BYTES] = {"tile_k_bytes", JG_KNOB_COMPILED, 64, 1024, 0, 128, false},
    [SWIZZLE_BYTES] = {"swizzle_bytes", JG_KNOB_COMPILED, 32, 128, 0, 128, false},
    [CLUSTER_M] = {"cluster_m", JG_KNOB_COMPILED, 1, 4, 0, 1, false},
    [CLUSTER_N] = {"cluster_n", JG_KNOB_COMPILED, 1, 4, 0, 1, false},
    [BLOCKS_PER_SM] = {"blocks_per_sm", JG_KNOB_LAUNCH, 1, 2, 1, 1, false},
    [REDUCE] = {"reduce", JG_KNOB_COMPILED, JG_REDUCE_NONE, JG_REDUCE_SPLIT_K, 1, JG_REDUCE_NONE, false},
    [SPLIT_K] = {"split_k", JG_KNOB_LAUNCH, 1, JG_MAX_SPLIT_K, 1, 1, false},
    [STREAM_K_WAVES] = {"stream_waves", JG_KNOB_LAUNCH, 0, 1, 1, 0, false},
    [PERSISTENT] = {"persistent", JG_KNOB_POLISH, 0, 1, 1, 1, false},
    [STAGE_OPERANDS] = {"stage_operands", JG_KNOB_COMPILED, 0, 1, 1, 0, true},
    [DEFER_STORES] = {"defer_stores", JG_KNOB_COMPILED, 0, 1, 1, 0, false},
    [SLAB_BUFFERS] = {"slab_buffers", JG_KNOB_COMPILED, 2, 4, 1, 2, false},
    [STAGES] = {"stages", JG_KNOB_POLISH, 2, JG_MAX_STAGES, 1, 2, false},
    [RASTER_BY_COLUMNS] = {"bands_are_columns", JG_KNOB_POLISH, 0, 1, 1, 0, false},
    [RASTER_TILES] = {"band_tiles", JG_KNOB_POLISH, 1, 256, 1, 1, false},
    [PDL] = {"dependent_launch", JG_KNOB_POLISH, JG_PDL_OFF, JG_PDL_AT_ONCE, 1, JG_PDL_OFF, false},
    [EVICT_FIRST] = {"evict_first", JG_KNOB_POLISH, 0, 1, 1, 0, true},
    [PREFETCH_K_TILES] = {"prefetch_k_tiles", JG_KNOB_POLISH, 0, 64, 1, 0, true},
    [SKIP_PADDING] = {"skip_padding", JG_KNOB_POLISH, 0, 1, 1, 0, true},
    [LAP_WAVES] = {"lap_waves", JG_KNOB_POLISH, 0, JG_ONE_LAP, 1, 0, true},
};

static int slab_count(const jg_config *config, int rows) {
    return jg_d_side(config->key, JG_A, rows) / JG_WGMMA_ROWS *
           (int)jg_divide_up(d_tile_n(config), slab_columns(config));
}

/* The bytes of so many elements of each matrix, where each matrix's start at a multiple of `step`. */
static int padded_bytes(const jg_key *key, jg_operand_set matrices, int64_t elements, int step) {
    int64_t bytes = 0;
    JG_FOR_OPERANDS (operand, matrices)
        bytes += jg_round_up(elements * jg_type_bytes(jg_key_operand_type(key, operand)), step);
    return (int)bytes;
}

/* A pair of elements takes whole registers. */
static int registers_to_hold_slabs(const jg_config *config, int rows) {
    return slab_count(config, rows) * slab_columns(config) / 4 *
           padded_bytes(config->key, jg_key_written_matrices(config->key), 2, 4) / 4;
}

/* The stages that a tile's staged matrices take, as parts/operand_stages.cuh counts them. */
static int operand_stages(const jg_config *config, const jg_hopper_block *b) {
    const int slab_bytes =
        padded_bytes(config->key, staged_matrices(config), (int64_t)JG_WGMMA_ROWS * slab_columns(config), 1024);
    if (slab_bytes == 0) return 0;
    const int stage_slabs = b->stage_bytes / (slab_bytes * (config->knobs[PING_PONG] ? 1 : config->knobs[CONSUMERS]));
    return stage_slabs ? (int)jg_divide_up(slab_count(config, b->consumer_rows), stage_slabs) : INT_MAX;
}

static int accumulator_registers(const jg_config *config, const jg_hopper_block *b) {
    return b->consumer_rows * config->knobs[TILE_N] * jg_accumulator_bytes(config->key) / 4 / JG_WARPGROUP_THREADS;
}

/* As REGISTERS in the multiplications of kernel_src/parts. */
static int multiply_registers(const jg_config *config, const jg_hopper_block *b) {
    const jg_key *key = config->key;
    const int *knob = config->knobs;
    if (!uses_wgmma(key))
        return JG_WARP_MULTIPLY_REGISTERS + (key->math == JG_MATH_IN_F64) * accumulator_registers(config, b);
    if (jg_weight_bits(key))
        return b->consumer_rows / JG_WGMMA_ROWS *
               (JG_WEIGHT_REGISTERS(jg_weight_bits(key), jg_input_bits(key), b->tiles[JG_A].depth) +
                jg_promotes(key) * knob[TILE_N] / 2 / column_passes(config));
    return JG_MULTIPLY_REGISTERS(jg_promotes(key), parts_of_a(key), knob[TILE_N], knob[TILE_K_BYTES]) +
           column_scale_registers(config);
}

static bool loads_by_threads(const jg_key *key) {
    return !is_aligned(key, JG_A) || !is_aligned(key, JG_B);
}

jg_hopper_block jg_hopper_block_of(const jg_config *config) {
    const int *knob = config->knobs;
    const int buffered_bytes =
        (int)jg_max(jg_accumulator_bytes(config->key), written_matrices(config->key).widest_bytes);
    jg_hopper_block b = {
        .consumer_rows = knob[TILE_M] / (knob[PING_PONG] ? 1 : knob[CONSUMERS]),
        .plane_blocks = knob[CLUSTER_M] * knob[CLUSTER_N],
        .slab_buffer_bytes =
            JG_STORES_SLABS(knob[REDUCE]) * knob[CONSUMERS] * JG_SLAB_BUFFER_BYTES(d_tile_n(config), buffered_bytes),
    };
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        b.tiles[input] = tile_of(config, input);
        if (has_boxes(config->key, input)) continue;
        if (loads_elements(config->key))
            b.copied_elements += jg_elements_per_thread(config->key, &b.tiles[input], JG_WARPGROUP_THREADS);
        else if (loads_by_threads(config->key))
            b.register_chunks += jg_chunks_per_thread(&b.tiles[input], JG_WARPGROUP_THREADS);
        else
            b.gathered_chunks += jg_chunks_per_thread(&b.tiles[input], JG_WARPGROUP_THREADS);
    }
    b.slab_bytes = knob[SLAB_BUFFERS] * b.slab_buffer_bytes;
    b.stage_bytes = jg_stage_bytes(b.tiles);
    b.operand_stages = operand_stages(config, &b);
    b.d_registers = accumulator_registers(config, &b) + multiply_registers(config, &b) +
                    (knob[DEFER_STORES] ? registers_to_hold_slabs(config, b.consumer_rows) : 0);
    b.most_per_sm = JG_HOPPER_BLOCKS_PER_SM(knob[CONSUMERS], b.d_registers, !has_only_boxes(config->key));
    b.cluster_blocks = b.plane_blocks * (knob[REDUCE] == JG_REDUCE_CLUSTER_SPLIT_K ? (int)jg_max(1, knob[SPLIT_K]) : 1);
    return b;
}

jg_tiling jg_hopper_tiling_of(const jg_config *config, const jg_hopper_block *b) {
    const int *knob = config->knobs;
    return (jg_tiling){
        .rows = knob[TILE_M] * knob[CLUSTER_M],
        .columns = knob[TILE_N] * knob[CLUSTER_N],
        .depth = b->tiles[JG_A].depth,
        .resident_workers =
            config->device->resident_clusters[jg_min(b->cluster_blocks, JG_MAX_CLUSTER_BLOCKS)] * knob[BLOCKS_PER_SM],
        .has_lone_blocks = b->cluster_blocks == 1 && knob[BLOCKS_PER_SM] == 1,
        .persistent = knob[PERSISTENT],
        .reduce = knob[REDUCE],
        .split_k = knob[SPLIT_K],
        .stream_k_waves = knob[STREAM_K_WAVES],
        .raster_tiles = knob[RASTER_TILES],
        .raster_by_columns = knob[RASTER_BY_COLUMNS],
    };
}

/* A block with only one tile stages its results over the ring, which it no longer needs by then. */
int jg_hopper_shared_bytes(const jg_config *config, const jg_hopper_block *b) {
    const int *knob = config->knobs;
    const int ring_bytes = knob[STAGES] * b->stage_bytes;
    if (knob[PERSISTENT]) return JG_BARRIER_BYTES + ring_bytes + b->slab_bytes;
    const bool whole_tile = knob[REDUCE] == JG_REDUCE_CLUSTER_SPLIT_K;
    return JG_BARRIER_BYTES +
           (int)jg_max(ring_bytes,
                       whole_tile ? jg_accumulator_tile_bytes(config->key, knob[TILE_M], knob[TILE_N]) : b->slab_bytes);
}

int jg_hopper_shared_limit_bytes(const jg_device *device, int blocks_per_sm) {
    return (int)jg_min(device->shared_bytes_per_block,
                       device->shared_bytes_per_sm / blocks_per_sm - JG_RESERVED_SHARED_BYTES);
}

/* Whether the producer needs JG_ELEMENT_REGISTERS. */
static bool keeps_element_registers(const jg_key *key) {
    return meets_strays(key) || loads_elements(key);
}

/* The most registers that a consumer thread can have, with those that the producer gives up. */
static int consumer_registers(const jg_config *config) {
    const int consumers = config->knobs[CONSUMERS], entry = JG_HOPPER_ENTRY_REGISTERS(consumers, 1);
    if (config->key->is_gathered && consumers > 1)
        return entry + (entry - JG_GATHERING_REGISTERS(consumers)) / consumers;
    if (keeps_element_registers(config->key) && consumers > 1)
        return entry + (entry - JG_ELEMENT_REGISTERS) / consumers / 8 * 8;
    return consumers == 3 ? 160 : 240;
}

/* The registers that a consumer thread can spend on D without spilling. */
static int d_register_limit(const jg_config *config, const jg_hopper_block *b) {
    const int *knob = config->knobs;
    const jg_key *key = config->key;
    if (knob[CONSUMERS] == 3) return b->register_chunks ? 64 : 96;
    if (knob[CONSUMERS] == 2 && b->register_chunks) return 104;
    if (b->gathered_chunks || (keeps_element_registers(key) && uses_wgmma(key))) return 192;
    if (column_passes(config) > 1 && knob[REDUCE] == JG_REDUCE_NONE) return 224;
    const bool streams_scalars = jg_key_multiplies_scalars(key) && knob[REDUCE] == JG_REDUCE_STREAM_K;
    if (!uses_wgmma(key)) return key->activation || key->program.node_count || streams_scalars ? 160 : 176;
    return knob[REDUCE] == JG_REDUCE_NONE ? 208 : 192;
}

/* Staged matrices pass through registers a slab at a time, and all of a tile's outputs wait there. So do the
 * scales of its columns. */
static int staging_registers(const jg_config *config, const jg_hopper_block *b) {
    if (!config->knobs[STAGE_OPERANDS]) return 0;
    const int accumulators = accumulator_registers(config, b);
    const int held = config->knobs[DEFER_STORES] ? 0 : registers_to_hold_slabs(config, b->consumer_rows);
    const int inputs = slab_columns(config) / 4 * padded_bytes(config->key, staged_matrices(config), 2, 4) / 4;
    const int scales = jg_key_has_epilogue_scales(config->key, JG_B) * 8;
    return scales +
           (int)(jg_max(held - accumulators, 0) + (config->knobs[DEFER_STORES] ? jg_max(inputs - 16, 0) : inputs));
}

static const char *doubt_reason(const jg_config *config) {
    const jg_hopper_block b = jg_hopper_block_of(config);
    if (b.d_registers + staging_registers(config, &b) > d_register_limit(config, &b))
        return "a consumer would need too many registers";
    if (10 * b.register_chunks + 24 > JG_HOPPER_ENTRY_REGISTERS(config->knobs[CONSUMERS], b.most_per_sm))
        return "the producer would need too many registers";
    return NULL;
}

/* Whether wgmma groups the sums as no other family can. */
static bool has_own_sums(const jg_key *key) {
    return jg_type_is_fp8(jg_input_type(key)) || key->math == JITGEMM_MATH_SPLIT;
}

/* M and N come in parts that are in reach, unless a tensor map counts each element twice. */
static bool is_in_reach(const jg_key *key) {
    if (jg_input_bits(key) <= 8 * JG_WIDEST_MAPPED_BYTES) return key->k <= JG_LAUNCH_SIZE_LIMIT;
    return jg_max(jg_max(key->m, key->n), key->k) <= JG_LAUNCH_SIZE_LIMIT / 2;
}

static const char *reject_key_reason(const jg_key *key, const jg_device *device) {
    (void)device;
    const int bits = jg_input_bits(key);
    if ((jg_staged_scaling(key, JG_A) || jg_weight_bits(key)) && !(is_aligned(key, JG_A) && is_aligned(key, JG_B)))
        return "scales of blocks and packed weights need aligned inputs, which leave the producer's warps free";
    if (bits == 4 || key->math == JITGEMM_MATH_XOR) return "wgmma has no such product";
    if (key->formats[JG_A].type == JG_TF32_PAIR ||
        jg_type_bits(key->formats[JG_B].type) != (key->math == JITGEMM_MATH_SPLIT ? 2 * bits : bits))
        return "split f32 needs a widened B, and other products inputs of one width";
    if (uses_wgmma(key) && bits != 16 &&
        !(jg_key_is_k_major(key, JG_B) && (jg_key_is_k_major(key, JG_A) || bits == 32)))
        return "wgmma needs these inputs K-major";
    if (key->reproducible && has_own_sums(key)) return "wgmma groups these sums as no other family can";
    if (key->is_gathered && !loads_by_threads(key) && key->k % 8) return "gathering needs a K of whole 16-byte vectors";
    return is_in_reach(key) ? NULL : "a size is past the reach of TMA's coordinates";
}

static const char *reject_block_reason(const jg_config *config, const jg_hopper_block *b) {
    const int *knob = config->knobs;
    if (knob[PING_PONG] && knob[CONSUMERS] != 2) return "ping_pong takes two consumers";
    if (b->consumer_rows != JG_WGMMA_ROWS && b->consumer_rows != 2 * JG_WGMMA_ROWS)
        return "a consumer takes 64 or 128 rows";
    if (jg_d_side(config->key, JG_A, b->consumer_rows) < JG_WGMMA_ROWS)
        return "a consumer takes 64 rows of each half of a gate";
    if (d_tile_n(config) % 8) return "each half of a gate is a multiple of 8 wide";
    if (knob[TILE_K_BYTES] > 256 && !jg_weight_bits(config->key))
        return "only stages of packed weights are over 256 bytes deep";
    if (config->key->math == JG_MATH_F16_PAIRS && knob[TILE_K_BYTES] < JG_GROUP_K_BYTES)
        return "pairs of f16 are all promoted alike, which takes a deeper stage";
    if (config->key->is_guarded && knob[REDUCE] != JG_REDUCE_NONE) return "a guarded kernel does not cut K";
    if (jg_type_is_integer(jg_input_type(config->key)) && knob[TILE_N] > 32 && knob[TILE_N] % 16)
        return "integer tiles wider than 32 are multiples of 16";
    if (config->key->formats[JG_D].order == JITGEMM_ROW_MAJOR &&
        d_tile_n(config) * slab_matrices(config).narrowest_bytes % 16)
        return "a tile's rows of D are multiples of 16 bytes";
    if (!uses_wgmma(config->key) &&
        (knob[TILE_N] % 16 || (b->tiles[JG_A].depth << jg_key_is_complex(config->key)) % 16))
        return "without wgmma, a tile's width, and its depth in real numbers, are multiples of 16";
    if (b->d_registers >= consumer_registers(config)) return "a consumer has too few registers for its accumulators";
    if (b->tiles[JG_B].lines > MAX_TILE_SIDE) return "a box has at most 256 lines";
    if (!has_only_boxes(config->key) && b->plane_blocks > 1)
        return "only aligned operands can be multicast, and none beside a gathered one";
    if (b->tiles[JG_A].lines % (8 * knob[CLUSTER_N]) || b->tiles[JG_B].lines % (8 * knob[CLUSTER_M]))
        return "a block multicasts a multiple of 8 lines";
    if (b->cluster_blocks > JG_MAX_CLUSTER_BLOCKS) return "a cluster has at most 8 blocks";
    return jg_stage_reject_reason(config->key, b->tiles);
}

static const char *reject_staging_reason(const jg_config *config, const jg_hopper_block *b) {
    const int *knob = config->knobs;
    if (!knob[STAGE_OPERANDS]) return NULL;
    if (!staged_matrices(config)) return "stage_operands needs an addend, or an epilogue that reads a matrix";
    if (!has_only_boxes(config->key) || !is_aligned(config->key, JG_D) || !JG_STORES_SLABS(knob[REDUCE]))
        return "stage_operands needs aligned matrices that are not gathered, and a block that stores its own tile";
    if (b->operand_stages == INT_MAX) return "a stage is too small for a slab of each staged matrix";
    return knob[PING_PONG] && b->operand_stages >= knob[STAGES]
               ? "with ping_pong, the ring must outlast the staged matrices"
               : NULL;
}

static const char *reject_reason(const jg_config *config) {
    const int *knob = config->knobs;
    const jg_hopper_block b = jg_hopper_block_of(config);
    const char *reason = reject_block_reason(config, &b);
    if (!reason) reason = reject_staging_reason(config, &b);
    if (reason) return reason;
    if (knob[BLOCKS_PER_SM] > b.most_per_sm) return "the registers do not allow that many blocks on an SM";
    if (jg_hopper_shared_bytes(config, &b) > jg_hopper_shared_limit_bytes(config->device, knob[BLOCKS_PER_SM]))
        return "the stages do not fit in shared memory";
    if (knob[PREFETCH_K_TILES] && jg_key_is_indirect(config->key, streamed_input(config->key)))
        return "an array of pointers cannot be read before the dependency wait";
    if ((knob[PING_PONG] || knob[DEFER_STORES]) && !knob[PERSISTENT])
        return "only persistent blocks have a next tile to overlap";
    if (knob[DEFER_STORES] && (knob[PING_PONG] || !is_aligned(config->key, JG_D) || !JG_STORES_SLABS(knob[REDUCE])))
        return "defer_stores needs to store an aligned D, and no ping_pong";
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    return jg_tiling_reject_reason(&tiling, config->key);
}

/* The order without cuts, for tiles of so many bytes. It is the same for a key and its twin. */
static jg_sum_order arithmetic_of(const jg_key *key, int tile_k_bytes) {
    if (key->math == JG_MATH_IN_F64) return (jg_sum_order){.arithmetic = JG_SUM_IN_F64};
    if (!has_own_sums(key)) return (jg_sum_order){.arithmetic = JG_SUM_STEPWISE};
    const int stretch_k = jg_tile_depth(key, (int)jg_min(tile_k_bytes, JG_GROUP_K_BYTES));
    return (jg_sum_order){.arithmetic = JG_SUM_BY_WARPGROUPS, .stretch_k = jg_promotes(key) ? stretch_k : 0};
}

static jg_sum_order sum_order(const jg_config *config) {
    const jg_hopper_block b = jg_hopper_block_of(config);
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    jg_sum_order order = arithmetic_of(config->key, config->knobs[TILE_K_BYTES]);
    order.last_tile_k = loads_by_threads(config->key) ? tiling.depth : 0;
    jg_cuts_of_tiling(&tiling, config->key, &order);
    return order;
}

static void steer(const jg_config *config, const jg_sum_order *order, int knob, jg_proposals *proposals) {
    if (order->arithmetic != arithmetic_of(config->key, JG_RULE_K_BYTES).arithmetic)
        proposals->count = 0;
    else
        jg_cuts_steer(config->key, order, (jg_cut_knobs){TILE_K_BYTES, REDUCE, SPLIT_K, .has_clusters = true}, knob,
                      proposals);
}

/* Whether tiles are much fuller with n along their rows, which come in larger steps than their columns. */
static bool is_fuller_swapped(const jg_key *key) {
    enum { COLUMN_STEP = 16 };
    const double straight = (double)jg_round_up(key->m, JG_WGMMA_ROWS) * (double)jg_round_up(key->n, COLUMN_STEP);
    const double swapped = (double)jg_round_up(key->n, JG_WGMMA_ROWS) * (double)jg_round_up(key->m, COLUMN_STEP);
    return straight > 1.25 * swapped;
}

/* Swapping changes the bits of complex products, so for them the rule decides it. */
static bool rule_order(const jg_key *key, const jg_device *device, jg_sum_order *order) {
    if ((key->reproducible && has_own_sums(key)) || !is_in_reach(key)) return false;
    jg_key seen = *key;
    if (jg_widening_pays(key, device)) seen.math = JG_MATH_IN_F64;
    *order = arithmetic_of(&seen, JG_RULE_K_BYTES);
    order->is_swapped = jg_key_is_complex(key) && !key->reproducible && is_fuller_swapped(key);
    jg_cuts_by_rule(&seen, device, true, order);
    return true;
}

static jg_reduction reduction(const int *knob) {
    return jg_tiling_reduction(knob[REDUCE], knob[SPLIT_K]);
}

const jg_family jg_family_hopper = {
    .name = "hopper",
    .knobs = knobs,
    .knob_count = KNOBS,
    .min_sm = 90,
    .max_sm = 90,
    .emulates = true,
    .moves_strays = true,
    .widens_f32 = true,
    .reject_key_reason = reject_key_reason,
    .propose = jg_hopper_propose,
    .reject_reason = reject_reason,
    .doubt_reason = doubt_reason,
    .loads_by_threads = loads_by_threads,
    .sum_order = sum_order,
    .steer = steer,
    .rule_order = rule_order,
    .estimate_us = jg_hopper_estimate_us,
    .workspace_bytes = jg_hopper_workspace_bytes,
    .reduction = reduction,
    .outline_launch = jg_hopper_outline_launch,
    .bind_launch = jg_hopper_bind_launch,
};
