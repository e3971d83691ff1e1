#include "families/cuts.h"

#include "families/operands.h"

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

/* The parts that fill the SMs with tiles of so many rows and columns, and leave each `least_k_tiles`. Up to twice a
 * cluster's blocks, the most that fit in clusters are taken instead, since those need no workspace. */
static int filling_parts(const jg_key *key, const jg_device *device, bool has_clusters, const int tile[2],
                         int64_t most_parts) {
    const int64_t tiles = jg_divide_up(jg_max(key->m, key->n), tile[0]) * jg_divide_up(jg_min(key->m, key->n), tile[1]);
    if (tiles > device->sm_count || key->batch > device->sm_count) return 1;
    int parts = (int)jg_min(device->sm_count / (tiles * key->batch), most_parts);
    if (!has_clusters || parts >= 2 * JG_MAX_CLUSTER_BLOCKS) return (int)jg_max(parts, 1);
    parts = (int)jg_min(parts, JG_MAX_CLUSTER_BLOCKS);
    while (parts > 1 && tiles * key->batch > device->resident_clusters[parts]) --parts;
    return (int)jg_max(parts, 1);
}

void jg_cuts_by_rule(const jg_key *key, const jg_device *device, bool has_clusters, jg_sum_order *order) {
    if (key->reproducible || jg_key_is_gated(key) || jg_key_is_grouped(key)) return;

    /* A part must last long enough to repay its reduction. Small tiles read their inputs again and again, so with a
     * longer K, large tiles in more parts take their place. */
    static const struct {
        int tile[2];
        int least_k_tiles;
    } sizes[] = {{{64, 32}, 12}, {{64, 64}, 32}, {{128, 128}, 48}};
    const int depth = jg_tile_depth(key, JG_RULE_K_BYTES), slowness = jg_is_full_precision(key) ? 3 : 1;
    const int64_t k_tiles = jg_divide_up(key->k, depth);
    int parts = 1;
    for (int size = 0; size < JG_COUNT(sizes); ++size)
        parts =
            (int)jg_max(parts, filling_parts(key, device, has_clusters, sizes[size].tile,
                                             jg_min(k_tiles * slowness / sizes[size].least_k_tiles, JG_MAX_SPLIT_K)));
    if (parts > (has_clusters ? 1 : 2)) cut_evenly(key->k, depth, parts, order);
}

/* ---- Steering ---- */

void jg_cuts_steer_k_bytes(const jg_key *key, const jg_sum_order *order, jg_proposals *proposals) {
    const int depth = order->last_tile_k ? order->last_tile_k : order->stream_k.depth;
    if (depth)
        jg_propose_only(proposals, depth * jg_input_bits(key) / 8);
    else if (order->stretch_k)
        jg_propose(proposals, order->stretch_k * jg_input_bits(key) / 8);
    else if (order->parts)
        jg_propose(proposals, JG_RULE_K_BYTES);
}

void jg_cuts_steer_reduce(const jg_sum_order *order, bool has_clusters, jg_proposals *proposals) {
    jg_propose_only(proposals, order->stream_k.depth ? JG_REDUCE_STREAM_K
                               : order->parts        ? JG_REDUCE_SPLIT_K
                                                     : JG_REDUCE_NONE);
    if (has_clusters && order->parts && order->parts <= JG_MAX_CLUSTER_BLOCKS)
        jg_propose(proposals, JG_REDUCE_CLUSTER_SPLIT_K);
}

void jg_cuts_steer_split_k(const jg_sum_order *order, jg_proposals *proposals) {
    jg_propose_only(proposals, order->stream_k.depth ? order->stream_k.split_k : (int)jg_max(order->parts, 1));
}
