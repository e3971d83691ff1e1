#include "plan/correction.h"

#include <math.h>

enum { LEARNT_SM = 90, DEPTH = 6, STEPS_PER_LOG = 1024 };

/* An oblivious tree: it asks the same questions on every path, and the answers are the bits of a leaf's place. */
typedef struct tree {
    uint8_t features[DEPTH];
    float thresholds[DEPTH];
    int16_t leaves[1 << DEPTH]; /* in steps of log time */
} tree;

static const tree trees[] = {
#include "plan/correction_trees.inc"
};

double jg_corrected_estimate_us(const jg_candidate *candidate, const jg_key *key, const jg_device *device) {
    if (device->sm != LEARNT_SM) return jg_candidate_estimate_us(candidate, key, device);
    jg_features features = {0};
    const double estimate_us = jg_candidate_noted_estimate_us(candidate, key, device, &features);
    int steps = 0;
    for (const tree *own = trees; own < trees + JG_COUNT(trees); ++own) {
        int leaf = 0;
#pragma GCC unroll 6
        for (int level = 0; level < DEPTH; ++level)
            leaf |= (features.of[own->features[level]] > own->thresholds[level]) << level;
        steps += own->leaves[leaf];
    }
    return estimate_us * exp((double)steps / STEPS_PER_LOG);
}
