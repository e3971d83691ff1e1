/* The order of summation of a key that has no stored choice. It follows from the sizes, types and layouts and the GPU's
 * model alone, so every process gives a key the same bits, whatever it has tuned, and however the operands are aligned.
 * Pure. */
#pragma once

#include "core/family.h"

/* For a canonical key with k > 0. The families propose at least one candidate of that order. */
jg_sum_order jg_rule_order(const jg_key *key, const jg_device *device);
