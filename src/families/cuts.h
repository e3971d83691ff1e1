/* Where K is cut: the part of an order of summation that the families share. */
#pragma once

#include "families/schedule.h"

/* The rule counts K in tiles of this depth, which every general family can have for every type. */
enum { JG_RULE_K_BYTES = 128 };

/* Sets the order's cuts to those of a legal tiling. */
void jg_cuts_of_tiling(const jg_tiling *tiling, const jg_key *key, jg_sum_order *order);

/* Sets them by the rule: K is cut where D alone leaves half of the SMs idle. Only a family that `has_clusters` can add
 * up the parts without workspace. */
void jg_cuts_by_rule(const jg_key *key, const jg_device *device, bool has_clusters, jg_sum_order *order);

/* For jg_family.steer. */
void jg_cuts_steer_k_bytes(const jg_key *key, const jg_sum_order *order, jg_proposals *proposals);
void jg_cuts_steer_reduce(const jg_sum_order *order, bool has_clusters, jg_proposals *proposals);
void jg_cuts_steer_split_k(const jg_sum_order *order, jg_proposals *proposals);
