/* Where K is cut: the part of an order of summation that the families share. */
#pragma once

#include "families/schedule.h"

/* The rule counts K in tiles of this depth, which every general family can have for every type. */
enum { JG_RULE_K_BYTES = 128 };

/* Sets the order's cuts to those of a legal tiling. */
void jg_cuts_of_tiling(const jg_tiling *tiling, const jg_key *key, jg_sum_order *order);

/* Sets them by the rule: K is cut where that lets larger tiles, or more SMs, finish sooner. Only a family that
 * `has_clusters` can add up the parts without workspace. */
void jg_cuts_by_rule(const jg_key *key, const jg_device *device, bool has_clusters, jg_sum_order *order);

/* The places, among a tiled family's knobs, of those that decide its cuts. */
typedef struct jg_cut_knobs {
    int tile_k_bytes, reduce, split_k;
    bool has_clusters;
} jg_cut_knobs;

/* For jg_family.steer. A family without tiles has only split_k. */
void jg_cuts_steer(const jg_key *key, const jg_sum_order *order, jg_cut_knobs cuts, int knob, jg_proposals *proposals);
void jg_cuts_steer_split_k(const jg_sum_order *order, jg_proposals *proposals);
