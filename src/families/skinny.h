/* What the files of the skinny family share. skinny.c has its rules and its launch. */
#pragma once

#include "families/schedule.h"

enum jg_skinny_knob {
    TILE_N,
    TILE_M,
    TILE_K_BYTES,
    WARPS,
    STAGES,
    REDUCE,
    SPLIT_K,
    BLOCKS_PER_SM,
    PREFETCH_MIB,
    PDL,
    KNOBS
};

enum {
    JG_SKINNY_MAX_TILE_N = 32,
    JG_SKINNY_MAX_BLOCKS_PER_SM = 16,
    JG_SKINNY_MAX_SM_WARPS = 32,
};

/* What a block needs. It takes the knobs up to SPLIT_K. */
int jg_skinny_shared_bytes(const jg_config *config);

jg_tiling jg_skinny_tiling(const jg_config *config);

void jg_skinny_propose(const jg_config *config, int knob, jg_proposals *proposals);
const char *jg_skinny_doubt_reason(const jg_config *config);
double jg_skinny_estimate_us(const jg_config *config, jg_features *features);
