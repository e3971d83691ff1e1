/* The pre-pass that copies misaligned inputs to aligned workspace. */
#pragma once

#include "core/device.h"
#include "core/launch.h"
#include "core/problem.h"
#include "core/recipe.h"

/* The most that one launch can copy. */
#define JG_REPACK_LIMIT_BYTES ((int64_t)1 << 34)

jg_recipe jg_repack_recipe(const jg_key *key);
double jg_repack_estimate_us(const jg_key *key, bool copies_a, bool copies_b, const jg_device *device);

/* The size of the copy. An input that repeats over the batch is copied once. */
int64_t jg_repack_bytes(const jg_problem *problem, jg_operand input);

/* Where the copy at `target` is. */
jg_storage jg_repack_storage(const jg_problem *problem, jg_operand input, uint64_t target);

/* The launch that copies A and B to their targets, leaving out one whose target is 0. */
void jg_repack_describe_launch(const jg_problem *problem, const uint64_t targets[2], jg_launch *launch);
