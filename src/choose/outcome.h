/* A choice, and how it came about. */
#pragma once

#include "core/choice.h"

typedef enum jg_origin {
    JG_FROM_DATABASE,
    JG_FROM_TUNER,
    JG_FROM_MODEL,
    JG_FROM_RULES, /* with k = 0 there is nothing to choose, and the choice has no family */
    JG_FROM_NEIGHBOUR,
} jg_origin;

static inline const char *jg_origin_name(jg_origin origin) {
    static const char *const names[] = {"the database", "the tuner", "the cost model", "the rules for zero",
                                        "a neighbour"};
    return names[origin];
}

typedef enum jg_coverage { JG_NOT_COVERED, JG_COVERED_BY_NEIGHBOUR, JG_COVERED_EXACTLY } jg_coverage;

typedef struct jg_outcome {
    jg_choice choice;
    jg_origin origin;
    int compiled_kernels; /* by NVRTC, for this problem */
    int timed_candidates;
    double elapsed_ms;
} jg_outcome;
