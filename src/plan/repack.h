/* The pre-pass that copies inputs to aligned workspace, in a form that a faster kernel can load. */
#pragma once

#include "core/family.h"

/* What becomes of one input. */
typedef enum jg_repack {
    JG_REPACK_NONE,
    JG_REPACK_COPY,
    JG_REPACK_TRANSPOSE,
    JG_REPACK_WIDEN, /* K-major, with twice the bits: 4-bit integers become 8-bit ones, and f32 a pair of tf32 */
} jg_repack;

/* The most that one launch can copy. */
#define JG_REPACK_LIMIT_BYTES ((int64_t)1 << 34)

void jg_repack_propose(const jg_key *key, jg_operand input, jg_proposals *proposals);

/* NULL if the input can be repacked so. The functions below take only such. */
const char *jg_repack_reject_reason(const jg_key *key, jg_operand input, jg_repack repack);

jg_recipe jg_repack_recipe(const jg_key *key);
double jg_repack_estimate_us(const jg_key *key, const jg_repack repacks[2], const jg_device *device);

/* The copy's format; its size; and its storage, if it is at `target`. An input that repeats is copied once. */
jg_format jg_repack_format(const jg_key *key, jg_operand input, jg_repack repack);
int64_t jg_repack_bytes(const jg_problem *problem, jg_operand input, jg_repack repack);
jg_storage jg_repack_storage(const jg_problem *problem, jg_operand input, jg_repack repack, uint64_t target);

/* The launch that copies A and B to their targets, leaving out one whose target is 0. */
void jg_repack_describe_launch(const jg_problem *problem, const jg_repack repacks[2], const uint64_t targets[2],
                               jg_launch *launch);
