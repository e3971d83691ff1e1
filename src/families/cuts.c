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

enum { REDUCTION_K_TILES = 30 }; /* that take a small tile as long as adding up its parts does */
enum { VERY_LONG_K_TILES = 128 };

/* The parts that fill the SMs with tiles of so many rows and columns. Up to four times a cluster's blocks, the most
 * that fit in clusters are taken instead, since those need no workspace. Smaller tiles then fill the SMs, but for large
 * ones with a very long K that costs too many reads. */
static int filling_parts(const jg_key *key, const jg_device *device, bool has_clusters, const int tile[2],
                         int64_t most_parts, int64_t k_tiles) {
    const int64_t tiles = jg_divide_up(jg_max(key->m, key->n), tile[0]) * jg_divide_up(jg_min(key->m, key->n), tile[1]);
    if (tiles > device->sm_count || key->batch > device->sm_count) return 1;
    const int filling = (int)jg_max(jg_min(device->sm_count / (tiles * key->batch), most_parts), 1);
    if (!has_clusters || filling > 4 * JG_MAX_CLUSTER_BLOCKS) return filling;
    int parts = (int)jg_min(filling, JG_MAX_CLUSTER_BLOCKS);
    while (parts > 1 && tiles * key->batch > device->resident_clusters[parts]) --parts;
    const bool is_worth_workspace = tile[1] >= 128 && 2 * filling >= 3 * parts && k_tiles / parts >= VERY_LONG_K_TILES;
    return is_worth_workspace ? filling : parts;
}

void jg_cuts_by_rule(const jg_key *key, const jg_device *device, bool has_clusters, jg_sum_order *order) {
    if (key->reproducible || jg_key_is_gated(key) || jg_key_is_grouped(key)) return;

    /* Small tiles read their inputs again and again, so with a longer K, large tiles in more parts take their place. In
     * few parts they save too little, unless K is very long and D is not so thin that memory sets the pace. */
    static const struct {
        int tile[2];
        int least_k_tiles; /* of a part */
        int least_parts, least_side;
    } sizes[] = {
        {{64, 16}, 6, 2, 1},    {{64, 32}, 8, 3, 1},      {{64, 64}, 16, 4, 1},
        {{128, 128}, 16, 5, 1}, {{128, 128}, 40, 3, 129}, {{128, 192}, 128, 2, 129},
    };
    const int depth = jg_tile_depth(key, JG_RULE_K_BYTES);
    const int64_t k_tiles = jg_divide_up(key->k, depth), work = k_tiles * (jg_key_multiplies_scalars(key) ? 3 : 1);
    int parts = 1;
    for (int size = 0; size < JG_COUNT(sizes); ++size) {
        const int64_t most_parts = jg_min(work / sizes[size].least_k_tiles, JG_MAX_SPLIT_K);
        const int own = filling_parts(key, device, has_clusters, sizes[size].tile, most_parts, k_tiles);
        if (own >= sizes[size].least_parts && jg_min(key->m, key->n) >= sizes[size].least_side)
            parts = (int)jg_max(parts, own);
    }
    const bool repays_reduction = work - work / parts >= REDUCTION_K_TILES;
    if (repays_reduction && parts > (has_clusters ? 1 : 2)) cut_evenly(key->k, depth, parts, order);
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
