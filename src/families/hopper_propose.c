/* Which Hopper kernels are worth estimating for a problem. */
#include "families/hopper.h"

static void propose_tile_m(const jg_config *config, jg_proposals *proposals) {
    const int least = JG_WGMMA_ROWS * (config->knobs[PING_PONG] ? 1 : config->knobs[CONSUMERS]);
    for (int rows = least; rows <= 2 * least && rows <= MAX_TILE_SIDE; rows += least)
        if (jg_d_side(config->key, JG_A, rows) - JG_WGMMA_ROWS < config->key->m) jg_propose(proposals, rows);
}

/* The halves of a gate are whole swizzle patterns, and rows of D whole vectors. */
static bool fits_fusions(const jg_key *key, int width) {
    const int columns = jg_d_side(key, JG_B, width);
    if (columns % (key->fusions[JG_B].is_gated && !jg_key_is_k_major(key, JG_B) ? 16 : 8)) return false;
    return key->formats[JG_D].order == JITGEMM_COL_MAJOR || columns * written_matrices(key).narrowest_bytes % 16 == 0;
}

/* Only the narrowest width for each number of tiles, and no narrow ones where wide ones would fill several waves. */
static void propose_tile_n(const jg_config *config, jg_proposals *proposals) {
    const jg_key *key = config->key;
    const int64_t tiles_down = jg_tiles_along(key, JG_A, config->knobs[TILE_M]) * jg_key_matrices(key, JG_D);
    const bool integers = jg_type_is_integer(jg_input_type(key));
    int64_t narrower_across = 0;
    for (int width = 8; width <= MAX_TILE_SIDE; width += 8) {
        const int64_t across = jg_tiles_along(key, JG_B, width);
        const bool is_whole = across <= (key->fusions[JG_B].is_grouped ? 2 * key->batch : 1);
        if (!fits_fusions(key, width)) continue;
        if (width % 16 &&
            (integers ? width > 32 : width > 64 && tiles_down * across > config->device->sm_count && across > 4))
            continue;
        if (width % 16 && !uses_wgmma(key)) continue;
        if (jg_weight_bits(key) && jg_promotes(key) && width > 128 && JG_COLUMN_PASSES(true, width) == 1) continue;
        if (across == narrower_across) continue;
        if (width < 64 && !is_whole && tiles_down * across > 4 * (int64_t)config->device->sm_count) continue;
        narrower_across = across;
        jg_propose(proposals, width);
    }
}

/* Each stage stalls the warps that dequantise, which only a wide tile hides. */
static void propose_tile_k_for_weights(const jg_config *config, jg_proposals *proposals) {
    const int width = config->knobs[TILE_N];
    jg_propose(proposals, width <= 64 ? 256 : 128);
    for (int bytes = 256; bytes <= 1024 && bytes <= config->key->k && bytes * width <= 48 << 10; bytes *= 2)
        jg_propose(proposals, bytes);
}

static void propose_tile_k(const jg_config *config, jg_proposals *proposals) {
    const int64_t k_bytes = jg_k_bytes(config->key, JG_A);
    const int lines = config->knobs[TILE_M] + config->knobs[TILE_N];
    if (k_bytes > 64 || jg_input_bits(config->key) >= 64) jg_propose(proposals, 128);
    if (k_bytes <= 64 || lines > 384 || config->key->math == JITGEMM_MATH_SPLIT) jg_propose(proposals, 64);
    if (k_bytes >= 512 && lines <= (uses_wgmma(config->key) && !jg_staged_scaling(config->key, JG_B) ? 192 : 256))
        jg_propose(proposals, 256);
}

/* An MN-major tile is loaded in whole panels, so narrower ones can save bytes. */
static void propose_swizzle(const jg_config *config, jg_proposals *proposals) {
    const int past_panel = d_tile_n(config) % 64;
    jg_propose(proposals, 128);
    if (!jg_key_is_k_major(config->key, JG_B) && config->key->fusions[JG_B].is_gated && past_panel % 32)
        jg_propose(proposals, 32);
    if (!jg_key_is_k_major(config->key, JG_B) && config->knobs[TILE_N] > 64 && past_panel > 0 && past_panel <= 32)
        jg_propose(proposals, 64);
}

/* Clusters of four leave some SMs unused, so they are proposed only where the tiles are too few to fill the GPU. */
static void propose_cluster_side(const jg_config *config, int knob, jg_proposals *proposals) {
    const jg_key *key = config->key;
    const int64_t down = jg_tiles_along(key, JG_A, config->knobs[TILE_M]),
                  across = jg_tiles_along(key, JG_B, config->knobs[TILE_N]);
    const int64_t tiles = knob == CLUSTER_M ? down : across;
    jg_propose(proposals, 1);
    if (!has_only_boxes(key)) return;
    if (tiles % 2 == 0 || tiles > 4) jg_propose(proposals, 2);
    if (tiles % 4 == 0 &&
        down * across * jg_key_matrices(key, JG_D) <= config->device->resident_clusters[4] * (int64_t)4)
        jg_propose(proposals, 4);
}

static void propose_reduce(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                           jg_proposals *proposals) {
    const int64_t wave = tiling->resident_workers;
    if (!config->knobs[PING_PONG] || counts->tiles > wave) jg_propose(proposals, JG_REDUCE_NONE);
    if (config->key->reproducible || config->key->is_guarded) return;
    if (2 * counts->tiles <= wave && counts->k_tiles >= 2) jg_propose(proposals, JG_REDUCE_CLUSTER_SPLIT_K);
    if (jg_key_is_grouped(config->key)) return;
    if (!config->knobs[PING_PONG] && jg_split_k_may_pay(tiling, config->key)) jg_propose(proposals, JG_REDUCE_SPLIT_K);
    const int64_t idle = jg_round_up(counts->tiles, wave) - counts->tiles;
    if (counts->k_tiles >= 16 && 50 * idle > counts->tiles) jg_propose(proposals, JG_REDUCE_STREAM_K);
}

static void propose_split(const jg_config *config, const jg_hopper_block *b, const jg_tiling *tiling,
                          const jg_tile_counts *counts, jg_proposals *proposals) {
    if (tiling->reduce == JG_REDUCE_STREAM_K) jg_propose_stream_k_split(tiling, config->key, proposals);
    if (tiling->reduce == JG_REDUCE_SPLIT_K) jg_propose_split_k(tiling, config->key, proposals);
    for (int split = 2; tiling->reduce == JG_REDUCE_CLUSTER_SPLIT_K && split * b->plane_blocks <= JG_MAX_CLUSTER_BLOCKS;
         ++split)
        if (counts->tiles * split <= tiling->resident_workers) jg_propose(proposals, split);
    if (proposals->count == 0) jg_propose(proposals, 2);
}

/* Buffers take the place of stages, of which the slow products without wgmma need only three. Where stages come first,
 * buffers get the room that is left, so that more of a tile's stores run on behind the next tile. */
static int slab_buffers(const jg_config *config, const jg_hopper_block *b, const jg_tile_counts *counts) {
    enum { LEAST = 2, MOST = 4 };
    const bool needs_room =
        uses_wgmma(config->key) ? counts->k_tiles > 4 : b->stage_bytes > 48 << 10 && jg_is_f64(config->key);
    if (!config->knobs[PERSISTENT] || !needs_room) return MOST;
    if (config->knobs[DEFER_STORES] || config->knobs[PING_PONG] || b->slab_buffer_bytes == 0) return LEAST;
    const int ring_bytes = jg_hopper_shared_limit_bytes(config->device, config->knobs[BLOCKS_PER_SM]) -
                           JG_BARRIER_BYTES - LEAST * b->slab_buffer_bytes;
    return (int)jg_min(LEAST + jg_max(ring_bytes, 0) % b->stage_bytes / b->slab_buffer_bytes, MOST);
}

/* Proposes the most stages that fit and can be used; then the most that leave room for the next kernel's block; then
 * fewer. */
static void propose_stages(const jg_config *config, const jg_hopper_block *b, const jg_tile_counts *counts,
                           jg_proposals *proposals) {
    const int *knob = config->knobs;
    const int64_t own_k_tiles = jg_divide_up(counts->k_tiles, knob[SPLIT_K]) + b->operand_stages;
    const int64_t useful = jg_min(knob[PERSISTENT] ? JG_MAX_STAGES : own_k_tiles, JG_MAX_STAGES);
    const int fixed_bytes = JG_BARRIER_BYTES + (knob[PERSISTENT] ? b->slab_bytes : 0);
    const int most = (int)jg_min(
        useful, (jg_hopper_shared_limit_bytes(config->device, knob[BLOCKS_PER_SM]) - fixed_bytes) / b->stage_bytes);
    const int in_half =
        (jg_hopper_shared_limit_bytes(config->device, 2 * knob[BLOCKS_PER_SM]) - fixed_bytes) / b->stage_bytes;
    jg_propose(proposals, (int)jg_max(2, most));
    if (in_half >= 3 && in_half < most) jg_propose(proposals, in_half);
    if (most > 4) jg_propose(proposals, most * 3 / 4 + (most == 5));
    if (in_half >= 6 && in_half <= most) jg_propose(proposals, in_half * 2 / 3);
}

/* With more rows, evicting the weights first only seems to gain in a short race, which ends before L2 writes D back. */
static bool has_few_rows(const jg_key *key) {
    const jg_operand other = jg_other_input(streamed_input(key));
    return jg_key_channels(key, other) <= 32 * (key->fusions[other].is_grouped ? key->batch : 1);
}

/* A prefetch gains only what memory can deliver between two kernels, which is a few megabytes. More delays the loads.
 */
static void propose_prefetch(const jg_config *config, const jg_hopper_block *b, const jg_tile_counts *counts,
                             jg_proposals *proposals) {
    jg_propose(proposals, 0);
    const int64_t readers = streamed_input(config->key) == JG_A ? counts->across : counts->down;
    if (jg_key_is_grouped(config->key) || config->key->is_guarded || b->register_chunks ||
        config->knobs[PDL] == JG_PDL_OFF || readers > 4)
        return;
    const int k_tiles = (int)jg_divide_up(16 << 10, b->tiles[streamed_input(config->key)].bytes);
    jg_propose(proposals, k_tiles);
    jg_propose(proposals, 2 * k_tiles);
}

/* Whether some consumers get only padding. Skipping it saves power, but costs more where blocks that share reads fall
 * out of step. */
static bool has_idle_consumers(const jg_config *config, const jg_hopper_block *b) {
    const jg_key *key = config->key;
    const int *knob = config->knobs;
    const int tile_consumers = knob[TILE_M] / b->consumer_rows;
    const bool scales_blocks = !jg_key_is_grouped(key) && jg_staged_scaling(key, JG_B);
    if (!JG_CAN_SKIP_PADDING(key->fusions[JG_A].is_grouped, scales_blocks, tile_consumers, knob[REDUCE])) return false;
    const int64_t rows = jg_key_channels(key, JG_A);
    return !scales_blocks || jg_round_up(rows, (int64_t)knob[TILE_M] * knob[CLUSTER_M]) - rows >= b->consumer_rows;
}

/* One lap is not proposed, since it can win on the slice that is timed and still drift apart on the whole. */
static void propose_laps(const jg_config *config, const jg_tiling *tiling, const jg_tile_counts *counts,
                         jg_proposals *proposals) {
    const int64_t waves = jg_tiling_lap_waves(tiling, config->key, config->device);
    jg_propose(proposals, 0);
    if (3 * waves < JG_ONE_LAP && counts->dealt_tiles >= 2 * waves * counts->workers)
        jg_propose(proposals, 3 * (int)waves);
}

static void propose_for_block(const jg_config *config, int knob, jg_proposals *proposals) {
    const int *set = config->knobs;
    const jg_hopper_block b = jg_hopper_block_of(config);
    if (knob == BLOCKS_PER_SM) {
        for (int blocks = 1; blocks <= b.most_per_sm; ++blocks) jg_propose(proposals, blocks);
        return;
    }
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    const jg_tile_counts counts = jg_tiling_counts(&tiling, config->key);
    const bool several_waves = counts.tiles > tiling.resident_workers;
    switch (knob) {
    case REDUCE: propose_reduce(config, &tiling, &counts, proposals); break;
    case SPLIT_K: propose_split(config, &b, &tiling, &counts, proposals); break;
    case STREAM_K_WAVES:
        jg_propose(proposals, 0);
        if (several_waves) jg_propose(proposals, 1);
        break;
    case PERSISTENT: /* without it the hardware deals the tiles, which evens out SMs that are slower to reach memory */
        jg_propose(proposals,
                   tiling.reduce == JG_REDUCE_STREAM_K ||
                       (tiling.reduce == JG_REDUCE_NONE && (several_waves || jg_key_is_grouped(config->key))));
        jg_propose(proposals, 0);
        break;
    case STAGE_OPERANDS:
        if (jg_key_read_matrices(config->key)) jg_propose(proposals, 1);
        jg_propose(proposals, 0);
        break;
    case DEFER_STORES:
        jg_propose(proposals, 0);
        if (several_waves && set[CONSUMERS] > 1 && !set[PING_PONG] && uses_wgmma(config->key)) jg_propose(proposals, 1);
        break;
    case SLAB_BUFFERS: jg_propose(proposals, slab_buffers(config, &b, &counts)); break;
    case STAGES: propose_stages(config, &b, &counts, proposals); break;
    case RASTER_BY_COLUMNS: jg_propose_raster_direction(&tiling, config->key, proposals); break;
    case RASTER_TILES: jg_propose_raster_tiles(&tiling, config->key, proposals); break;
    case PDL: jg_propose_pdl(config, &tiling, proposals); break;
    case EVICT_FIRST:
        jg_propose(proposals, 0);
        if (has_few_rows(config->key)) jg_propose(proposals, 1);
        break;
    case PREFETCH_K_TILES: propose_prefetch(config, &b, &counts, proposals); break;
    case LAP_WAVES: propose_laps(config, &tiling, &counts, proposals); break;
    default: /* SKIP_PADDING */
        jg_propose(proposals, 0);
        if (has_idle_consumers(config, &b)) jg_propose(proposals, 1);
    }
}

void jg_hopper_propose(const jg_config *config, int knob, jg_proposals *proposals) {
    const int *set = config->knobs;

    switch (knob) {
    case CONSUMERS:
        for (int consumers = 1; consumers <= MAX_CONSUMERS; ++consumers) jg_propose(proposals, consumers);
        break;
    case PING_PONG:
        jg_propose(proposals, 0);
        if (set[CONSUMERS] == 2) jg_propose(proposals, 1);
        break;
    case TILE_M: propose_tile_m(config, proposals); break;
    case TILE_N: propose_tile_n(config, proposals); break;
    case TILE_K_BYTES:
        (jg_weight_bits(config->key) ? propose_tile_k_for_weights : propose_tile_k)(config, proposals);
        break;
    case SWIZZLE_BYTES: propose_swizzle(config, proposals); break;
    case CLUSTER_M:
    case CLUSTER_N: propose_cluster_side(config, knob, proposals); break;
    default:
        if (knob == SPLIT_K && set[REDUCE] == JG_REDUCE_NONE)
            jg_propose(proposals, 1);
        else if (knob == STREAM_K_WAVES && (set[REDUCE] != JG_REDUCE_STREAM_K || set[SPLIT_K] != 2))
            jg_propose(proposals, 0);
        else
            propose_for_block(config, knob, proposals);
    }
}
