/* The kernels behind a choice. Pure. */
#pragma once

#include "choose/usability.h"
#include "plan/helpers.h"
#include "tune/tuner.h"

/* What a kernel is for, as bits. */
typedef enum jg_purpose {
    JG_FOR_WINNER = 1 << 0, /* Where k is 0, the winner is the kernel for alpha = 0. */
    JG_FOR_FALLBACK = 1 << 1,
    JG_FOR_ZERO_ALPHA = 1 << 2,
    JG_FOR_NEIGHBOURS = 1 << 3, /* the winner as compiled for a neighbour of other alignments: m = 1 beside m = 2 */
    JG_FOR_TUNING = 1 << 4,     /* the JG_TOOL_KERNELS, which tuning another key needs */
    JG_FOR_HELPERS = 1 << 5,    /* packing its weights, quantising its A, or the layer of experts around it */

    JG_FOR_SERVING = JG_FOR_WINNER | JG_FOR_FALLBACK | JG_FOR_ZERO_ALPHA | JG_FOR_NEIGHBOURS | JG_FOR_HELPERS,
} jg_purpose;

/* Lists the kernels for those purposes, some perhaps twice, and returns how many there are. */
enum { JG_MAX_CHOICE_RECIPES = 5 * JG_MAX_PLAN_KERNELS + JG_TOOL_KERNELS + JG_HELPERS };
int jg_choice_recipes(const jg_choice *choice, const jg_key *key, const jg_device *device, jg_purpose purposes,
                      jg_recipe *recipes);
