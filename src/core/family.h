/* What a kernel family is. Its functions are pure, and all but bind_launch see only the key, so a choice is legal
 * for every problem that hits it. */
#pragma once

#include "core/device.h"
#include "core/features.h"
#include "core/launch.h"
#include "core/problem.h"
#include "core/recipe.h"
#include "core/sum_order.h"

enum { JG_MAX_KNOBS = 24, JG_MAX_PROPOSALS = 32 };

typedef enum jg_knob_kind {
    JG_KNOB_COMPILED, /* reaches the kernel as a macro of its name, in upper case */
    JG_KNOB_LAUNCH,   /* changes only the launch */
    JG_KNOB_POLISH,   /* likewise, and is left at its first proposal, or if optional absent, except on finalists */
} jg_knob_kind;

typedef struct jg_knob {
    const char *name;
    jg_knob_kind kind;
    int min, max;
    int step;         /* values are min + i * step; with 0 they are the powers of two */
    int when_absent;  /* the value for stored settings that lack the knob: the behaviour before it existed */
    bool is_optional; /* it is not stored while it has that value, so that releases which lack it can use the choice */
} jg_knob;

/* A family's knobs, by their place in its table, applied to a key on a device. */
typedef struct jg_config {
    const jg_key *key; /* never empty, and within the limits below */
    const jg_device *device;
    const int *knobs;
} jg_config;

/* Families see m, n and batch up to the first limit, and 8 x 8 tiles up to the second; larger problems are launched
 * in parts. So knobs that are legal for a key must stay legal when its m, n or batch shrinks. */
enum { JG_LAUNCH_SIZE_LIMIT = 1 << 30, JG_LAUNCH_TILE_LIMIT = 1 << 27 };

typedef struct jg_proposals {
    int count;
    int values[JG_MAX_PROPOSALS];
} jg_proposals;

static inline bool jg_is_proposed(const jg_proposals *proposals, int value) {
    for (int index = 0; index < proposals->count; ++index)
        if (proposals->values[index] == value) return true;
    return false;
}

static inline void jg_propose(jg_proposals *proposals, int value) {
    if (!jg_is_proposed(proposals, value)) proposals->values[proposals->count++] = value;
}

static inline void jg_propose_only(jg_proposals *proposals, int value) {
    proposals->count = 0;
    jg_propose(proposals, value);
}

/* Which kernels a family needs beside its own to add up the parts of K. It never needs both. */
typedef struct jg_reduction {
    int splits;        /* split-K: it leaves so many partial results at the start of the workspace; 0 if it writes D */
    bool has_counters; /* its launches may have counter_bytes */
} jg_reduction;

typedef struct jg_family {
    const char *name; /* also that of its source file, NAME.cu */
    const jg_knob *knobs;
    int knob_count;
    int min_sm, max_sm;
    bool finds_alignments; /* its kernel does, as it runs, so the family sees A and B as aligned to their elements */
    bool moves_strays; /* it takes an indirect matrix whose lines are fully aligned as such, wherever its entries start
                        */
    bool widens_f32;   /* it takes keys of f32 and cf32 with JG_MATH_IN_F64 */
    bool emulates;     /* it takes guarded keys, and the math modes of arguments/emulation.h */

    /* NULL if some knobs may suit the key. The functions below take only such keys. */
    const char *(*reject_key_reason)(const jg_key *key, const jg_device *device);

    /* The values of one knob that are worth trying, likeliest first. Only the knobs before it are set. */
    void (*propose)(const jg_config *config, int knob, jg_proposals *proposals);

    /* NULL if the knobs, each within its range, suit the key and the device. The functions below take only such. */
    const char *(*reject_reason)(const jg_config *config);

    /* NULL unless legal knobs are likely to spill registers or to lose, and so are not proposed. It is a guess, which
     * may change without making a stored choice illegal. */
    const char *(*doubt_reason)(const jg_config *config);

    /* Whether threads load an input of this key. They take the last K tile first, unless the plan says otherwise. */
    bool (*loads_by_threads)(const jg_key *key);

    /* The order of summation of a product that is not of integers, with that last tile first. */
    jg_sum_order (*sum_order)(const jg_config *config);

    /* Changes one knob's proposals, so that they have the values which lead to this order. It may leave others. */
    void (*steer)(const jg_config *config, const jg_sum_order *order, int knob, jg_proposals *proposals);

    /* The family's part of jg_rule_order, which takes a canonical key. False leaves the key to earlier families. It may
     * look at neither alignments nor the epilogue. */
    bool (*rule_order)(const jg_key *key, const jg_device *device, jg_sum_order *order);

    /* Where `features` is not NULL, it notes there those of the tiling, the block and its own terms. */
    double (*estimate_us)(const jg_config *config, jg_features *features);

    int64_t (*workspace_bytes)(const jg_config *config);
    jg_reduction (*reduction)(const int *knobs);

    /* A launch is described in two steps, since a plan takes the first only once. The first gives all that follows from
     * the key. The second adds the problem's addresses, strides and factors; config->key is then the problem's, and the
     * workspace is 256-byte aligned and may hold anything. */
    void (*outline_launch)(const jg_config *config, jg_launch *launch);
    void (*bind_launch)(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch);
} jg_family;

static inline bool jg_family_runs_on(const jg_family *family, const jg_device *device) {
    return device->sm >= family->min_sm && device->sm <= family->max_sm;
}
