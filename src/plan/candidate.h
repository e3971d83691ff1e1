/* A candidate: one way to compute a problem. Keys here are canonical and have k > 0. Everything is pure. */
#pragma once

#include "core/family.h"
#include "core/settings.h"
#include "plan/placement.h"

/* The knobs that every family has, because they change the problem before the family sees it. */
typedef enum jg_plan_knob {
    JG_REPACK_A, /* a jg_repack */
    JG_REPACK_B,
    JG_SWAP,          /* compute D' = B' A' */
    JG_UNFUSED,       /* as in plan/unfused.h */
    JG_ANY_ALIGNMENT, /* a misaligned or indirect matrix, or any if the family finds_alignments, counts as aligned
                         only to its element */
    JG_K_IN_ORDER,    /* threads load the last K tile last, as TMA does; they always do in reproducible mode */
    JG_EMULATED,      /* as in plan/emulation.h */
    JG_WIDENED,       /* the family sees plain f32 or cf32 with JG_MATH_IN_F64 */
    JG_PLAN_KNOBS,
} jg_plan_knob;

typedef struct jg_candidate {
    const jg_family *family;
    int knobs[JG_PLAN_KNOBS + JG_MAX_KNOBS]; /* the plan's, then the family's; unused ones are zero */
} jg_candidate;

static inline bool jg_candidates_equal(const jg_candidate *first, const jg_candidate *second) {
    return first->family == second->family && memcmp(first->knobs, second->knobs, sizeof first->knobs) == 0;
}

/* The table behind jg_candidate.knobs. */
int jg_candidate_knob_count(const jg_family *family);
const jg_knob *jg_candidate_knob(const jg_family *family, int index);

/* The first has every knob. The second leaves out optional knobs that have their `when_absent` value. */
jg_settings jg_candidate_settings(const jg_candidate *candidate);
jg_settings jg_candidate_stored_settings(const jg_candidate *candidate);

/* Fails with UNSUPPORTED for a family, a knob or a value that the tables lack. */
jitgemm_status jg_candidate_from_settings(const jg_settings *settings, jg_candidate *candidate, jg_error *error);

/* The place of a knob in jg_candidate.knobs, or -1. */
int jg_candidate_find_knob(const jg_family *family, const char *name);

/* NULL if the plan's knobs, each in its range, hand the family a problem that some of its own knobs may suit. */
const char *jg_candidate_reject_key_reason(const jg_candidate *candidate, const jg_key *key, const jg_device *device);

/* NULL if the candidate, with each knob in its range, can compute this key on this device. */
const char *jg_candidate_reject_reason(const jg_candidate *candidate, const jg_key *key, const jg_device *device);

/* The cost model's time for a legal candidate. `features` is NULL, or starts as zero and gets the candidate's. */
double jg_candidate_noted_estimate_us(const jg_candidate *candidate, const jg_key *key, const jg_device *device,
                                      jg_features *features);

static inline double jg_candidate_estimate_us(const jg_candidate *candidate, const jg_key *key,
                                              const jg_device *device) {
    return jg_candidate_noted_estimate_us(candidate, key, device, NULL);
}

/* These take legal candidates too. */
bool jg_candidate_needs_workspace(const jg_candidate *candidate, const jg_key *key, const jg_device *device);
jg_sum_order jg_candidate_sum_order(const jg_candidate *candidate, const jg_key *key, const jg_device *device);

/* Whether it has that order of summation. Every candidate has that of NULL. */
bool jg_candidate_sums_as(const jg_candidate *candidate, const jg_key *key, const jg_device *device,
                          const jg_sum_order *order);

/* The most of a problem that one launch computes. */
jg_block jg_candidate_largest_part(const jg_candidate *candidate, const jg_key *key);

/* What computes an emulated product's native key. */
jg_candidate jg_candidate_native(const jg_key *key);

/* The problem that the family is handed for that part: as the plan's knobs have changed it. */
jg_key jg_candidate_family_key(const jg_candidate *candidate, const jg_key *key);

static inline jg_repack jg_candidate_repacks(const jg_candidate *candidate, jg_operand operand) {
    return (jg_repack)candidate->knobs[operand == JG_A ? JG_REPACK_A : JG_REPACK_B];
}

static inline jg_passes jg_candidate_passes(const jg_candidate *candidate) {
    return (jg_passes){{jg_candidate_repacks(candidate, JG_A), jg_candidate_repacks(candidate, JG_B)},
                       candidate->knobs[JG_UNFUSED]};
}

static inline bool jg_candidate_has_pre_pass(const jg_candidate *candidate) {
    return jg_candidate_repacks(candidate, JG_A) || jg_candidate_repacks(candidate, JG_B);
}

static inline jg_reduction jg_candidate_reduction(const jg_candidate *candidate) {
    return candidate->family->reduction(candidate->knobs + JG_PLAN_KNOBS);
}

typedef enum jg_plan_kernel {
    JG_FAMILY_KERNEL,
    JG_REPACK_KERNEL,
    JG_FINISH_KERNEL,
    JG_CLEAR_KERNEL,
    JG_INTERPRETER_KERNEL,
    JG_MEASURE_KERNEL,
    JG_JUDGE_KERNEL,
    JG_SLICE_KERNEL,
    JG_RECONSTRUCT_KERNEL,
    JG_NATIVE_KERNEL,
    JG_MAX_PLAN_KERNELS
} jg_plan_kernel;

/* The start of the family's recipe, which is all but the family's own knobs. It takes only the plan's. */
jg_recipe jg_candidate_recipe_start(const jg_candidate *candidate, const jg_key *key);

/* Sets the family's compiled knobs from what follows that start in a recipe. */
void jg_candidate_read_recipe_end(const char *text, jg_candidate *candidate);

/* False if it does without that kernel. For both functions, a NULL candidate stands for a product that is zero. */
bool jg_candidate_recipe(const jg_candidate *candidate, const jg_key *key, jg_plan_kernel kernel, jg_recipe *recipe);

/* All that it needs, in that order. Returns how many. */
int jg_candidate_recipes(const jg_candidate *candidate, const jg_key *key, jg_recipe recipes[JG_MAX_PLAN_KERNELS]);
