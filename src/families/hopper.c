/* The family of kernel_src/hopper.cu: TMA and wgmma, with producer and consumer warpgroups. */
#include "families/cost.h"
#include "families/operands.h"

#include <arguments/hopper.h>

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    CONSUMERS,
    PING_PONG,
    TILE_M,
    TILE_N,
    TILE_K_BYTES,
    SWIZZLE_BYTES,
    CLUSTER_M,
    CLUSTER_N,
    BLOCKS_PER_SM,
    REDUCE,
    SPLIT_K,
    STREAM_WAVES,
    PERSISTENT,
    DEFER_STORES,
    SLAB_BUFFERS,
    STAGES,
    BANDS_ARE_COLUMNS,
    BAND_TILES,
    DEPENDENT_LAUNCH,
    KNOBS
};

static const jg_knob knobs[KNOBS] = {
    [CONSUMERS] = {"consumers", JG_KNOB_COMPILED, 1, 3, 1, 1},
    [PING_PONG] = {"ping_pong", JG_KNOB_COMPILED, 0, 1, 1, 0},
    [TILE_M] = {"tile_m", JG_KNOB_COMPILED, 64, 256, 64, 64},
    [TILE_N] = {"tile_n", JG_KNOB_COMPILED, 8, 256, 8, 64},
    [TILE_K_BYTES] = {"tile_k_bytes", JG_KNOB_COMPILED, 64, 256, 0, 128},
    [SWIZZLE_BYTES] = {"swizzle_bytes", JG_KNOB_COMPILED, 32, 128, 0, 128},
    [CLUSTER_M] = {"cluster_m", JG_KNOB_COMPILED, 1, 4, 0, 1},
    [CLUSTER_N] = {"cluster_n", JG_KNOB_COMPILED, 1, 4, 0, 1},
    [BLOCKS_PER_SM] = {"blocks_per_sm", JG_KNOB_LAUNCH, 1, 2, 1, 1},
    [REDUCE] = {"reduce", JG_KNOB_COMPILED, JG_REDUCE_NONE, JG_REDUCE_IN_WORKSPACE, 1, JG_REDUCE_NONE},
    [SPLIT_K] = {"split_k", JG_KNOB_LAUNCH, 1, 256, 1, 1},
    [STREAM_WAVES] = {"stream_waves", JG_KNOB_LAUNCH, 0, 1, 1, 0},
    [PERSISTENT] = {"persistent", JG_KNOB_POLISH, 0, 1, 1, 1},
    [DEFER_STORES] = {"defer_stores", JG_KNOB_COMPILED, 0, 1, 1, 0},
    [SLAB_BUFFERS] = {"slab_buffers", JG_KNOB_COMPILED, 2, 4, 1, 2},
    [STAGES] = {"stages", JG_KNOB_POLISH, 2, JG_MAX_STAGES, 1, 2},
    [BANDS_ARE_COLUMNS] = {"bands_are_columns", JG_KNOB_POLISH, 0, 1, 1, 0},
    [BAND_TILES] = {"band_tiles", JG_KNOB_POLISH, 1, 256, 1, 1},
    [DEPENDENT_LAUNCH] = {"dependent_launch", JG_KNOB_POLISH, JG_DEPENDENT_OFF, JG_DEPENDENT_AT_ONCE, 1,
                          JG_DEPENDENT_OFF},
};

/* ---- What the knobs make of a block ---- */

typedef struct block {
    jg_operand_tile tiles[2];
    int consumer_rows;
    int sum_registers, held_registers; /* of a consumer thread */
    int register_chunks;               /* of misaligned operands, that a producer thread moves for each stage */
    int most_per_sm;                   /* as its registers allow */
    int plane_blocks, cluster_blocks;
    int stage_bytes, slab_bytes;
} block;

static bool is_aligned(const jg_key *key, jg_operand operand) {
    return key->formats[operand].align_bytes == JG_FULL_ALIGN_BYTES;
}

static int output_bytes(const jg_key *key) {
    return jg_type_bytes(key->formats[JG_D].type);
}

static int slab_columns(const jg_config *config) {
    return JG_SLAB_COLUMNS(config->knobs[TILE_N], output_bytes(config->key));
}

static int registers_to_hold_slabs(const jg_config *config, int rows) {
    const int columns = (int)jg_round_up(config->knobs[TILE_N], slab_columns(config));
    return rows * columns * output_bytes(config->key) / 4 / JG_WARPGROUP_THREADS;
}

/* Needs the knobs up to CLUSTER_N. Later ones count as far as they are set. */
static block block_of(const jg_config *config) {
    const int *knob = config->knobs;
    block b = {
        .consumer_rows = knob[TILE_M] / (knob[PING_PONG] ? 1 : knob[CONSUMERS]),
        .plane_blocks = knob[CLUSTER_M] * knob[CLUSTER_N],
        .slab_bytes = knob[CONSUMERS] * knob[SLAB_BUFFERS] * JG_SLAB_BUFFER_BYTES(knob[TILE_N]),
    };
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        b.tiles[input] = jg_operand_tile_of(config->key, input, knob[input == JG_A ? TILE_M : TILE_N],
                                            knob[TILE_K_BYTES], knob[SWIZZLE_BYTES]);
        if (!is_aligned(config->key, input))
            b.register_chunks += jg_chunks_per_thread(&b.tiles[input], JG_WARPGROUP_THREADS);
    }
    b.stage_bytes = jg_stage_bytes(b.tiles);
    b.sum_registers = b.consumer_rows * knob[TILE_N] / JG_WARPGROUP_THREADS;
    b.held_registers = knob[DEFER_STORES] ? registers_to_hold_slabs(config, b.consumer_rows) : 0;
    b.most_per_sm = JG_HOPPER_BLOCKS_PER_SM(knob[CONSUMERS], b.sum_registers + b.held_registers, b.register_chunks > 0);
    b.cluster_blocks = b.plane_blocks * (knob[REDUCE] == JG_REDUCE_IN_CLUSTER ? (int)jg_max(1, knob[SPLIT_K]) : 1);
    return b;
}

static jg_tiling tiling_of(const jg_config *config, const block *b) {
    const int *knob = config->knobs;
    return (jg_tiling){
        .rows = knob[TILE_M] * knob[CLUSTER_M],
        .columns = knob[TILE_N] * knob[CLUSTER_N],
        .depth = b->tiles[JG_A].depth,
        .resident_workers =
            config->device->resident_clusters[jg_min(b->cluster_blocks, JG_MAX_CLUSTER_BLOCKS)] * knob[BLOCKS_PER_SM],
        .persistent = knob[PERSISTENT],
        .reduce = knob[REDUCE],
        .split_k = knob[SPLIT_K],
        .stream_waves = knob[STREAM_WAVES],
        .band_tiles = knob[BAND_TILES],
        .bands_are_columns = knob[BANDS_ARE_COLUMNS],
    };
}

/* A block with only one tile stages its results over the ring, which it no longer needs by then. */
static int shared_bytes_of(const jg_config *config, const block *b, int stages) {
    const int *knob = config->knobs;
    const int ring_bytes = stages * b->stage_bytes;
    if (knob[PERSISTENT]) return JG_BARRIER_BYTES + ring_bytes + b->slab_bytes;
    const bool whole_tile = knob[REDUCE] == JG_REDUCE_IN_CLUSTER;
    return JG_BARRIER_BYTES + (int)jg_max(ring_bytes, whole_tile
                                                          ? jg_sum_tile_bytes(config->key, knob[TILE_M], knob[TILE_N])
                                                          : b->slab_bytes);
}

/* The system keeps 1 KiB for each block. */
static int shared_limit_bytes(const jg_device *device, int blocks_per_sm) {
    return (int)jg_min(device->shared_bytes_per_block, device->shared_bytes_per_sm / blocks_per_sm - 1024);
}

/* The registers that a consumer thread can spend on D without spilling. */
static int d_register_limit(const jg_config *config, const block *b) {
    const int *knob = config->knobs;
    if (knob[CONSUMERS] == 3) return b->register_chunks ? 64 : 96;
    if (knob[CONSUMERS] == 2 && b->register_chunks) return 104;
    return config->key->bias_type ? 176 : knob[REDUCE] == JG_REDUCE_NONE ? 208 : 192;
}

static const char *reject_block_reason(const jg_config *config, const block *b) {
    const int *knob = config->knobs;
    if (knob[PING_PONG] && knob[CONSUMERS] != 2) return "ping_pong takes two consumers";
    if (b->consumer_rows != JG_WGMMA_ROWS && b->consumer_rows != 2 * JG_WGMMA_ROWS)
        return "a consumer takes 64 or 128 rows";
    if (jg_type_is_integer(config->key->formats[JG_A].type) && knob[TILE_N] > 32 && knob[TILE_N] % 16)
        return "integer tiles wider than 32 are multiples of 16";
    if (b->sum_registers + b->held_registers > d_register_limit(config, b))
        return "a consumer would need too many registers";
    if (10 * b->register_chunks + 24 > JG_HOPPER_ENTRY_REGISTERS(knob[CONSUMERS], b->most_per_sm))
        return "the producer would need too many registers";
    if (b->register_chunks && b->plane_blocks > 1) return "only aligned operands can be multicast";
    if (b->tiles[JG_A].lines % (8 * knob[CLUSTER_N]) || b->tiles[JG_B].lines % (8 * knob[CLUSTER_M]))
        return "a block multicasts a multiple of 8 lines";
    if (b->cluster_blocks > JG_MAX_CLUSTER_BLOCKS) return "a cluster has at most 8 blocks";
    return NULL;
}

static const char *reject_reason(const jg_config *config) {
    const int *knob = config->knobs;
    const block b = block_of(config);
    const char *reason = reject_block_reason(config, &b);
    if (reason) return reason;
    if (config->key->k > JG_LAUNCH_SIZE_LIMIT) return "K is past the reach of TMA's coordinates";
    if (knob[BLOCKS_PER_SM] > b.most_per_sm) return "the registers do not allow that many blocks on an SM";
    if (shared_bytes_of(config, &b, knob[STAGES]) > shared_limit_bytes(config->device, knob[BLOCKS_PER_SM]))
        return "the stages do not fit in shared memory";
    if ((knob[PING_PONG] || knob[DEFER_STORES]) && !knob[PERSISTENT])
        return "only persistent blocks have a next tile to overlap";
    if (knob[DEFER_STORES] && (knob[PING_PONG] || !is_aligned(config->key, JG_D)))
        return "defer_stores needs an aligned D, and no ping_pong";
    const jg_tiling tiling = tiling_of(config, &b);
    return jg_tiling_reject_reason(&tiling, config->key);
}

/* ---- Proposals ---- */

static void propose_tile_m(const jg_config *config, jg_proposals *proposals) {
    const int least = JG_WGMMA_ROWS * (config->knobs[PING_PONG] ? 1 : config->knobs[CONSUMERS]);
    for (int rows = least; rows <= 2 * least && rows <= knobs[TILE_M].max; rows += least)
        if (rows - JG_WGMMA_ROWS < config->key->m) jg_propose(proposals, rows);
}

/* Only the narrowest width for each number of tiles, and no narrow ones where wide ones would fill several waves. */
static void propose_tile_n(const jg_config *config, jg_proposals *proposals) {
    const jg_key *key = config->key;
    const int64_t tiles_down = jg_divide_up(key->m, config->knobs[TILE_M]) * key->batch;
    const bool integers = jg_type_is_integer(key->formats[JG_A].type);
    int64_t narrower_across = 0;
    for (int width = 8; width <= knobs[TILE_N].max; width += 8) {
        const int64_t across = jg_divide_up(key->n, width);
        if (width % 16 &&
            (integers ? width > 32 : width > 64 && tiles_down * across > config->device->sm_count && across > 4))
            continue;
        if (across == narrower_across) continue;
        if (width < 64 && across > 1 && tiles_down * across > 4 * (int64_t)config->device->sm_count) continue;
        narrower_across = across;
        jg_propose(proposals, width);
    }
}

static void propose_tile_k(const jg_config *config, jg_proposals *proposals) {
    const int64_t k_bytes = config->key->k * jg_type_bytes(config->key->formats[JG_A].type);
    const int lines = config->knobs[TILE_M] + config->knobs[TILE_N];
    if (k_bytes > 64) jg_propose(proposals, 128);
    if (k_bytes <= 64 || lines > 384) jg_propose(proposals, 64);
    if (k_bytes >= 512 && lines <= 192) jg_propose(proposals, 256);
}

/* An MN-major tile is loaded in whole panels, so narrower ones can save bytes. */
static void propose_swizzle(const jg_config *config, jg_proposals *proposals) {
    const int past_panel = config->knobs[TILE_N] % 64;
    jg_propose(proposals, 128);
    if (!jg_key_is_k_major(config->key, JG_B) && config->knobs[TILE_N] > 64 && past_panel > 0 && past_panel <= 32)
        jg_propose(proposals, 64);
}

/* Long sides strand SMs, which costs nothing only where the tiles are too few for all of them. */
static void propose_cluster_side(const jg_config *config, int knob, jg_proposals *proposals) {
    const jg_key *key = config->key;
    const int64_t down = jg_divide_up(key->m, config->knobs[TILE_M]),
                  across = jg_divide_up(key->n, config->knobs[TILE_N]);
    const int64_t tiles = knob == CLUSTER_M ? down : across;
    jg_propose(proposals, 1);
    if (!is_aligned(key, JG_A) || !is_aligned(key, JG_B)) return;
    if (tiles % 2 == 0 || tiles > 4) jg_propose(proposals, 2);
    if (tiles % 4 == 0 && down * across * key->batch <= config->device->resident_clusters[4] * (int64_t)4)
        jg_propose(proposals, 4);
}

static void propose_reduce(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                           jg_proposals *proposals) {
    const int64_t wave = tiling->resident_workers;
    if (!config->knobs[PING_PONG] || counts->tiles > wave) jg_propose(proposals, JG_REDUCE_NONE);
    if (2 * counts->tiles <= wave && counts->k_tiles >= 2) jg_propose(proposals, JG_REDUCE_IN_CLUSTER);
    const int64_t idle = jg_round_up(counts->tiles, wave) - counts->tiles;
    if (counts->k_tiles >= 16 && 50 * idle > counts->tiles) jg_propose(proposals, JG_REDUCE_IN_WORKSPACE);
}

static void propose_split(const jg_config *config, const block *b, const jg_tiling *tiling,
                          const jg_tile_counts *counts, jg_proposals *proposals) {
    if (tiling->reduce == JG_REDUCE_IN_WORKSPACE) jg_propose_stream_split(tiling, config->key, proposals);
    for (int split = 2; tiling->reduce == JG_REDUCE_IN_CLUSTER && split * b->plane_blocks <= JG_MAX_CLUSTER_BLOCKS;
         ++split)
        if (counts->tiles * split <= tiling->resident_workers) jg_propose(proposals, split);
    if (proposals->count == 0) jg_propose(proposals, tiling->reduce == JG_REDUCE_NONE ? 1 : 2);
}

/* As many as fit and can be used; then as many as leave room for the next kernel's block; then fewer. */
static void propose_stages(const jg_config *config, const block *b, const jg_tile_counts *counts,
                           jg_proposals *proposals) {
    const int *knob = config->knobs;
    const int64_t own_k_tiles = jg_divide_up(counts->k_tiles, knob[REDUCE] == JG_REDUCE_IN_CLUSTER ? knob[SPLIT_K] : 1);
    const int64_t useful = jg_min(knob[PERSISTENT] ? JG_MAX_STAGES : own_k_tiles, JG_MAX_STAGES);
    const int fixed_bytes = JG_BARRIER_BYTES + (knob[PERSISTENT] ? b->slab_bytes : 0);
    const int most =
        (int)jg_min(useful, (shared_limit_bytes(config->device, knob[BLOCKS_PER_SM]) - fixed_bytes) / b->stage_bytes);
    const int in_half = (shared_limit_bytes(config->device, 2 * knob[BLOCKS_PER_SM]) - fixed_bytes) / b->stage_bytes;
    jg_propose(proposals, (int)jg_max(2, most));
    if (in_half >= 3 && in_half < most) jg_propose(proposals, in_half);
    if (most > 4) jg_propose(proposals, most * 3 / 4 + (most == 5));
    if (in_half >= 6 && in_half <= most) jg_propose(proposals, in_half * 2 / 3);
}

static void propose_for_block(const jg_config *config, int knob, jg_proposals *proposals) {
    const int *set = config->knobs;
    const block b = block_of(config);
    if (knob == BLOCKS_PER_SM) {
        for (int blocks = 1; blocks <= b.most_per_sm; ++blocks) jg_propose(proposals, blocks);
        return;
    }
    const jg_tiling tiling = tiling_of(config, &b);
    const jg_tile_counts counts = jg_tiling_counts(&tiling, config->key);
    const bool several_waves = counts.tiles > tiling.resident_workers;
    switch (knob) {
    case REDUCE: propose_reduce(config, &tiling, &counts, proposals); break;
    case SPLIT_K: propose_split(config, &b, &tiling, &counts, proposals); break;
    case STREAM_WAVES:
        jg_propose(proposals, 0);
        if (tiling.reduce == JG_REDUCE_IN_WORKSPACE && several_waves && tiling.split_k == 2) jg_propose(proposals, 1);
        break;
    case PERSISTENT: /* without it the hardware deals the tiles, which evens out SMs that are slower to reach memory */
        jg_propose(proposals,
                   tiling.reduce == JG_REDUCE_IN_WORKSPACE || (tiling.reduce == JG_REDUCE_NONE && several_waves));
        jg_propose(proposals, 0);
        break;
    case DEFER_STORES:
        jg_propose(proposals, 0);
        if (several_waves && set[CONSUMERS] > 1 && !set[PING_PONG]) jg_propose(proposals, 1);
        break;
    case SLAB_BUFFERS: jg_propose(proposals, set[PERSISTENT] && counts.k_tiles > 4 ? 2 : 4); break;
    case STAGES: propose_stages(config, &b, &counts, proposals); break;
    case BANDS_ARE_COLUMNS: jg_propose_band_direction(&tiling, config->key, proposals); break;
    default: jg_propose_band_tiles(&tiling, config->key, proposals);
    }
}

static void propose(const jg_config *config, int knob, jg_proposals *proposals) {
    const int *set = config->knobs;

    switch (knob) {
    case CONSUMERS:
        for (int consumers = 1; consumers <= knobs[CONSUMERS].max; ++consumers) jg_propose(proposals, consumers);
        break;
    case PING_PONG:
        jg_propose(proposals, 0);
        if (set[CONSUMERS] == 2) jg_propose(proposals, 1);
        break;
    case TILE_M: propose_tile_m(config, proposals); break;
    case TILE_N: propose_tile_n(config, proposals); break;
    case TILE_K_BYTES: propose_tile_k(config, proposals); break;
    case SWIZZLE_BYTES: propose_swizzle(config, proposals); break;
    case CLUSTER_M:
    case CLUSTER_N: propose_cluster_side(config, knob, proposals); break;
    case DEPENDENT_LAUNCH: jg_propose_dependent_launch(config->device, proposals); break;
    default: propose_for_block(config, knob, proposals);
    }
}

/* ---- Cost ---- */

/* Fitted to times on an H100. Rates are in bytes, or elements of D, a microsecond. */
static const struct {
    double tensor_share;   /* of the peak, at the clock that full load leaves */
    double thin_step_cost; /* of K tiles under 128 bytes */
    double padding_gain;   /* multiplying zeros takes less power */
    double operand_rate;   /* at which wgmma reads shared memory */
    double operand_drag;   /* the power that those reads take */
    double step_us;        /* of barriers, for each K tile */
    double lone_step_us;   /* more where no other consumer fills the gaps */
    double fill_rate;      /* into one SM */
    double zero_fill_cost; /* of a byte outside the matrix, against one inside */
    double box_us;
    double narrow_box_cost; /* of boxes whose lines are under 128 bytes */
    double split_line_us;   /* for each line of a box that starts within one of L2's sectors */
    double chunk_us;        /* for each that a producer thread moves through registers */
    double chunk_wait_us;
    double load_us; /* from a stage's release to its refill */
    double least_step_us;
    double shallow_ring_drag;
    double start_us;
    double first_fill_cost;
    double multicast_us;
    double store_rate; /* by TMA */
    double row_store_rate;
    double row_ends_elements; /* that take as long as the two ends of a row */
    double thread_store_rate;
    double split_us;
    double split_rate; /* for each consumer */
    double between_us;
    double between_share; /* of a tile's store, that holds up the next */
    double deferred_share;
    double ping_pong_share;
    double shared_sm_share;
} fit = {
    .tensor_share = 0.97,
    .thin_step_cost = 1.08,
    .padding_gain = 0.0495,
    .operand_rate = 246000,
    .operand_drag = 0.0271,
    .step_us = 0.00278,
    .lone_step_us = 0.00462,
    .fill_rate = 140000,
    .zero_fill_cost = 2.87,
    .box_us = 0.00358,
    .narrow_box_cost = 0.653,
    .split_line_us = 0.0021,
    .chunk_us = 0.0703,
    .chunk_wait_us = 0.605,
    .load_us = 0.791,
    .least_step_us = 0.102,
    .shallow_ring_drag = 0.877,
    .start_us = 1.71,
    .first_fill_cost = 0.0686,
    .multicast_us = 0.166,
    .store_rate = 42300,
    .row_store_rate = 12200,
    .row_ends_elements = 97.2,
    .thread_store_rate = 2990,
    .split_us = 0.892,
    .split_rate = 3600,
    .between_us = 0.0977,
    .between_share = 0.812,
    .deferred_share = 0.3,
    .ping_pong_share = 0.296,
    .shared_sm_share = 1.15,
};

/* For one K tile. Each wgmma reads its 64 rows of A, and all of B, from shared memory. */
static double multiply_us(const jg_config *config, const jg_tiling *tiling) {
    const int *knob = config->knobs;
    const double filled =
        jg_filled_share(config->key->m, tiling->rows) * jg_filled_share(config->key->n, tiling->columns);
    const double tensor_us =
        (double)knob[TILE_M] * knob[TILE_N] * knob[TILE_K_BYTES] / config->device->sm_flops_per_us / fit.tensor_share;
    const double operand_us =
        (double)knob[TILE_M] / JG_WGMMA_ROWS * (JG_WGMMA_ROWS + knob[TILE_N]) * knob[TILE_K_BYTES] / fit.operand_rate;
    const bool lone = knob[CONSUMERS] == 1 || knob[PING_PONG];
    return jg_overlapped_us(tensor_us * (knob[TILE_K_BYTES] < 128 ? fit.thin_step_cost : 1) *
                                    (1 - fit.padding_gain * (1 - filled)) +
                                fit.operand_drag * operand_us,
                            operand_us) +
           fit.step_us + lone * fit.lone_step_us;
}

static double fill_us(const jg_config *config, const block *b, const jg_tiling *tiling) {
    double time_us = fit.chunk_us * b->register_chunks;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const double filled = input == JG_A ? jg_filled_share(config->key->m, tiling->rows)
                                            : jg_filled_share(config->key->n, tiling->columns);
        const jg_operand_tile *tile = &b->tiles[input];
        const double cost =
            filled + fit.zero_fill_cost * (1 - filled) + (tile->panel_bytes < 128) * fit.narrow_box_cost;
        time_us += tile->bytes * cost / fit.fill_rate + tile->panels * fit.box_us;
    }
    return time_us;
}

/* Lines that start in the middle of a 32-byte sector load three times slower, which only multicast can offset. The key
 * does not hold strides, so this takes them to be packed. */
static double split_lines_us(const jg_config *config, const block *b) {
    const jg_key *key = config->key;
    const int element_bytes = jg_type_bytes(key->formats[JG_A].type);
    double lines = 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const bool odd_tiles = input == JG_B && !jg_key_is_k_major(key, JG_B) && config->knobs[TILE_N] % 16 &&
                               key->n > config->knobs[TILE_N];
        if (is_aligned(key, input) && (odd_tiles || jg_key_extent(key, input).inner * element_bytes % 32 == 16))
            lines += (double)b->tiles[input].lines * b->tiles[input].panels /
                     config->knobs[input == JG_A ? CLUSTER_N : CLUSTER_M];
    }
    return lines * fit.split_line_us;
}

static double store_us(const jg_config *config) {
    const jg_format *d = &config->key->formats[JG_D];
    const int *knob = config->knobs, bytes = output_bytes(config->key);
    const double elements = knob[TILE_M] * knob[TILE_N];
    if (knob[REDUCE] == JG_REDUCE_IN_CLUSTER) return fit.split_us + elements / (knob[CONSUMERS] * fit.split_rate);
    if (is_aligned(config->key, JG_D))
        return knob[TILE_M] * (double)jg_round_up(knob[TILE_N], slab_columns(config)) * bytes / fit.store_rate;
    const bool by_rows = JG_STORES_ROWS(knob[TILE_N], bytes, d->order == JITGEMM_ROW_MAJOR, d->align_bytes);
    return by_rows ? knob[TILE_M] * (knob[TILE_N] + fit.row_ends_elements) / fit.row_store_rate
                   : elements / fit.thread_store_rate;
}

static double estimate_us(const jg_config *config) {
    const int *knob = config->knobs;
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    const double fill = jg_overlapped_us(fill_us(config, &b, &tiling), split_lines_us(config, &b)),
                 store = store_us(config);
    const double exposed_share = knob[PING_PONG]           ? fit.ping_pong_share
                                 : knob[DEFER_STORES]      ? fit.deferred_share
                                 : knob[BLOCKS_PER_SM] > 1 ? fit.shared_sm_share
                                                           : fit.between_share;
    const jg_block_cost cost = {
        .worker_blocks = b.plane_blocks,
        .blocks_per_sm = knob[BLOCKS_PER_SM],
        .steps_in_flight = b.register_chunks ? 1 : knob[STAGES],
        .start_us = fit.start_us + fit.first_fill_cost * fill + (b.plane_blocks > 1) * fit.multicast_us,
        .step_us = jg_overlapped_us(jg_overlapped_us(multiply_us(config, &tiling), fill),
                                    fit.least_step_us / knob[BLOCKS_PER_SM]) *
                   (1 + fit.shallow_ring_drag / knob[STAGES] / knob[STAGES]),
        .step_wait_us = b.register_chunks ? fit.chunk_wait_us + fill : (fit.load_us + fill) / (knob[STAGES] - 1),
        .between_us = exposed_share * (fit.between_us + store),
        .tile_least_us = fit.between_us + store,
        .finish_us = store,
    };
    return jg_estimate_us(config, &tiling, &cost);
}

/* ---- Launch ---- */

static int64_t workspace_bytes(const jg_config *config) {
    if (config->knobs[REDUCE] != JG_REDUCE_IN_WORKSPACE) return 0;
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    return jg_tiling_workspace_bytes(&tiling);
}

/* Strides that are never taken may be misaligned or zero, so they are given harmless values. */
static void request_map(jg_launch *launch, size_t argument_offset, const jg_problem *problem, jg_operand operand,
                        int box_lines, int box_line_bytes) {
    const jg_storage *storage = &problem->storage[operand];
    const jg_extent extent = jg_key_extent(&problem->key, operand);
    const int element_bytes = jg_type_bytes(problem->key.formats[operand].type);
    const int64_t line_bytes = jg_round_up(storage->ld * element_bytes, JG_FULL_ALIGN_BYTES);
    const bool batched = storage->batch_stride != 0;
    launch->maps[launch->map_count++] = (jg_tensor_map_request){
        .argument_offset = argument_offset,
        .address = storage->address,
        .element_bytes = element_bytes,
        .extents = {(uint64_t)extent.inner, (uint64_t)extent.outer, batched ? (uint64_t)problem->key.batch : 1},
        .stride_bytes = {(uint64_t)line_bytes,
                         (uint64_t)(batched ? storage->batch_stride * element_bytes : line_bytes)},
        .box = {(uint32_t)(box_line_bytes / element_bytes), (uint32_t)box_lines},
        .swizzle_bytes = box_line_bytes,
    };
}

/* Slabs that lie over the ring take its oldest stages, so that the first consumer to finish need not wait for the last.
 */
static void place_slabs(const jg_config *config, const block *b, jg_hopper_arguments *arguments) {
    const int stages = config->knobs[STAGES];
    const int oldest = arguments->schedule.k_tiles.value % stages,
              covered = (int)jg_divide_up(b->slab_bytes, b->stage_bytes);
    int first_stage = 0;
    if (config->knobs[PERSISTENT]) {
        first_stage = stages;
    } else if (config->knobs[REDUCE] == JG_REDUCE_IN_CLUSTER) {
        arguments->reclaimed_stages = stages;
    } else if (oldest + covered > stages) {
        arguments->reclaimed_stages = (int)jg_min(stages, stages - oldest + covered);
    } else {
        first_stage = oldest;
        arguments->reclaimed_stages = covered;
    }
    arguments->slab_offset = JG_BARRIER_BYTES + first_stage * b->stage_bytes;
}

static void describe_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch) {
    const int *knob = config->knobs;
    const jg_key *key = config->key;
    const block b = block_of(config);
    const jg_tiling tiling = tiling_of(config, &b);
    jg_hopper_arguments arguments = {
        .schedule = jg_tiling_describe(&tiling, key, workspace),
        .split_k = jg_divisor_of(knob[SPLIT_K]),
        .stages = knob[STAGES],

        .a_batch_step = problem->storage[JG_A].batch_stride != 0,
        .b_batch_step = problem->storage[JG_B].batch_stride != 0,
        .dependent_launch = knob[DEPENDENT_LAUNCH],
        .d = jg_describe_output(problem),
    };
    place_slabs(config, &b, &arguments);
    *launch = (jg_launch){
        .blocks = arguments.schedule.workers * b.cluster_blocks,
        .threads = (knob[CONSUMERS] + 1) * JG_WARPGROUP_THREADS,
        .cluster_blocks = b.cluster_blocks,
        .shared_bytes = shared_bytes_of(config, &b, knob[STAGES]),
        .dependent = knob[DEPENDENT_LAUNCH] != JG_DEPENDENT_OFF,
    };

    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jg_operand_tile *tile = &b.tiles[input];
        const size_t map_offset =
            input == JG_A ? offsetof(jg_hopper_arguments, a_map) : offsetof(jg_hopper_arguments, b_map);
        if (is_aligned(key, input))
            request_map(launch, map_offset, problem, input, tile->lines / knob[input == JG_A ? CLUSTER_N : CLUSTER_M],
                        tile->panel_bytes);
        else
            *(input == JG_A ? &arguments.a : &arguments.b) =
                jg_describe_iterator(problem, input, tile, JG_WARPGROUP_THREADS);
    }
    if (is_aligned(key, JG_D) && knob[REDUCE] != JG_REDUCE_IN_CLUSTER) {
        const bool row_major = key->formats[JG_D].order == JITGEMM_ROW_MAJOR;
        request_map(launch, offsetof(jg_hopper_arguments, d_map), problem, JG_D,
                    row_major ? JG_WGMMA_ROWS : slab_columns(config),
                    row_major ? slab_columns(config) * output_bytes(key) : 128);
    }
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    memcpy(launch->argument, &arguments, sizeof arguments);
}

const jg_family jg_family_hopper = {
    .name = "hopper",
    .knobs = knobs,
    .knob_count = KNOBS,
    .min_sm = 90,
    .max_sm = 90,
    .propose = propose,
    .reject_reason = reject_reason,
    .estimate_us = estimate_us,
    .workspace_bytes = workspace_bytes,
    .describe_launch = describe_launch,
};
