#include "families/cuts.h"

#include "families/operands.h"

#include <math.h>

/* Tilings of unlike depths that cut at the same places get the same fields. */
static void cut_evenly(int64_t k, int depth, int parts, jg_sum_order *order) {
    const int64_t k_tiles = jg_divide_up(k, depth), each = k_tiles / parts, extra = k_tiles % parts;
    order->parts = parts;
    order->part_k = (each + (extra > 0 && extra == parts - 1)) * depth;
    if (extra == 0 || extra == parts - 1) return;
    order->long_parts = (int32_t)extra;
    order->long_part_k = (each + 1) * depth;
}

void jg_cuts_of_tiling(const jg_tiling *tiling, const jg_key *key, jg_sum_order *order) {
    if (tiling->reduce == JG_REDUCE_STREAM_K)
        order->stream_k = (__typeof__(order->stream_k)){
            tiling->rows,    tiling->columns,        tiling->depth,        tiling->resident_workers,
            tiling->split_k, tiling->stream_k_waves, tiling->raster_tiles, tiling->raster_by_columns};
    else if (tiling->reduce != JG_REDUCE_NONE)
        cut_evenly(key->k, tiling->depth, tiling->split_k, order);
}

/* ---- The rule ---- */

/* The rule tries a few tiles on a rough model of its own, since the cost model is too slow for it, heeds alignments and
 * moves with each fit. These numbers make it cut as that model does on drawn problems. Rates are in bytes a
 * microsecond.
 */
static const struct {
    double start_us, step_us, fill_rate, store_rate;
    double tensor_cost;          /* of the time at the peak */
    double warp_cost, warp_side; /* likewise for plain f32 and f64, and the side of a tile that costs twice that */
    double memory_cost;
    double reduction_us, partial_rate;
    double cutting_cost, workspace_cost; /* what a cut must gain, and one that clusters cannot add up */
} rough = {
    .start_us = 3,
    .step_us = 0.0229,
    .fill_rate = 99700,
    .store_rate = 395000,
    .tensor_cost = 0.962,
    .warp_cost = 0.373,
    .warp_side = 171,
    .memory_cost = 0.899,
    .reduction_us = 1.15,
    .partial_rate = 873000,
    .cutting_cost = 1.08,
    .workspace_cost = 1.13,
};

/* Along the longer side of D and along the shorter. The last is the largest. */
static const int rule_tiles[][2] = {{64, 16},  {64, 32},  {64, 48},   {64, 64},   {64, 96},   {192, 32}, {128, 48},
                                    {128, 64}, {128, 96}, {128, 128}, {128, 160}, {128, 192}, {128, 256}};

typedef struct cutting {
    int parts;
    double time_us;
} cutting;

static double tile_count(const jg_key *key, const int tile[2]) {
    return (double)jg_divide_up(jg_max(key->m, key->n), tile[0]) *
           (double)jg_divide_up(jg_min(key->m, key->n), tile[1]) * (double)key->batch;
}

static double rough_step_us(const jg_key *key, const jg_device *device, const int tile[2]) {
    const double peak_us = jg_key_operations_per_product(key) * tile[0] * tile[1] *
                           jg_tile_depth(key, JG_RULE_K_BYTES) / jg_sm_operations_per_us(key, device);
    const double cost = jg_is_full_precision(key)
                            ? rough.warp_cost * (1 + rough.warp_side / 2 * (1.0 / tile[0] + 1.0 / tile[1]))
                            : rough.tensor_cost;
    return fmax(cost * peak_us, rough.step_us + (tile[0] + tile[1]) * JG_RULE_K_BYTES / rough.fill_rate);
}

/* Tries as many parts as a cluster can add up, which need no workspace, and the number that fills the SMs. Where there
 * are clusters, that must be over four times theirs, unless K is very long. */
static cutting best_cutting(const jg_key *key, const jg_device *device, bool has_clusters, const int tile[2],
                            int64_t k_tiles) {
    enum { LEAST_K_TILES = 3, VERY_LONG_K_TILES = 1024, FEW = JG_MAX_CLUSTER_BLOCKS };
    const double tiles = tile_count(key, tile), step_us = rough_step_us(key, device, tile);
    const double store_us = tile[0] * tile[1] * jg_accumulator_bytes(key) / rough.store_rate;
    const double memory_us = rough.memory_cost * jg_key_input_bytes(key) / device->memory_bytes_per_us;
    const double partial_us =
        (double)key->m * (double)key->n * (double)key->batch * jg_accumulator_bytes(key) / rough.partial_rate;
    const int filling =
        (int)jg_min(jg_min((int64_t)(device->sm_count / tiles), k_tiles / LEAST_K_TILES), JG_MAX_SPLIT_K);
    const bool may_fill = !has_clusters || filling > 4 * FEW || k_tiles >= VERY_LONG_K_TILES;
    const int most = (int)jg_max(may_fill ? filling : jg_min(filling, FEW), 1);

    cutting best = {1, INFINITY};
    for (int parts = 1; parts <= most; parts = parts < FEW || parts == most ? parts + 1 : most) {
        const double sm_us =
            ceil(tiles / device->sm_count) * ((double)jg_divide_up(k_tiles, parts) * step_us + store_us);
        double time_us = rough.start_us + sqrt(hypot(sm_us * sm_us, memory_us * memory_us));
        if (parts > 1)
            time_us = (time_us + rough.reduction_us + parts * partial_us) *
                      (has_clusters && parts <= FEW ? rough.cutting_cost : rough.workspace_cost);
        if (time_us < best.time_us) best = (cutting){parts, time_us};
    }
    return best;
}

void jg_cuts_by_rule(const jg_key *key, const jg_device *device, bool has_clusters, jg_sum_order *order) {
    if (key->reproducible || jg_key_is_gated(key) || jg_key_is_grouped(key)) return;
    if (tile_count(key, rule_tiles[JG_COUNT(rule_tiles) - 1]) >= device->sm_count) return;
    const int depth = jg_tile_depth(key, JG_RULE_K_BYTES);
    cutting best = {1, INFINITY};
    for (int tile = 0; tile < JG_COUNT(rule_tiles); ++tile) {
        const cutting own = best_cutting(key, device, has_clusters, rule_tiles[tile], jg_divide_up(key->k, depth));
        if (own.time_us < best.time_us) best = own;
    }
    if (best.parts > 1) cut_evenly(key->k, depth, best.parts, order);
}

/* ---- Steering ---- */

static void steer_k_bytes(const jg_key *key, const jg_sum_order *order, jg_proposals *proposals) {
    const int depth = order->last_tile_k ? order->last_tile_k : order->stream_k.depth;
    if (depth)
        jg_propose_only(proposals, depth * jg_input_bits(key) / 8);
    else if (order->stretch_k)
        jg_propose(proposals, order->stretch_k * jg_input_bits(key) / 8);
    else if (order->parts)
        jg_propose(proposals, JG_RULE_K_BYTES);
}

static void steer_reduce(const jg_sum_order *order, bool has_clusters, jg_proposals *proposals) {
    jg_propose_only(proposals, order->stream_k.depth ? JG_REDUCE_STREAM_K
                               : order->parts        ? JG_REDUCE_SPLIT_K
                                                     : JG_REDUCE_NONE);
    if (has_clusters && order->parts && order->parts <= JG_MAX_CLUSTER_BLOCKS)
        jg_propose(proposals, JG_REDUCE_CLUSTER_SPLIT_K);
}

void jg_cuts_steer_split_k(const jg_sum_order *order, jg_proposals *proposals) {
    jg_propose_only(proposals, order->stream_k.depth ? order->stream_k.split_k : (int)jg_max(order->parts, 1));
}

void jg_cuts_steer(const jg_key *key, const jg_sum_order *order, jg_cut_knobs cuts, int knob, jg_proposals *proposals) {
    if (knob == cuts.tile_k_bytes)
        steer_k_bytes(key, order, proposals);
    else if (knob == cuts.reduce)
        steer_reduce(order, cuts.has_clusters, proposals);
    else if (knob == cuts.split_k)
        jg_cuts_steer_split_k(order, proposals);
}
