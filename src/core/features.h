/* The numbers by which plan/correction.h knows a candidate on a problem. Sides and layouts are as the family sees them.
 * A feature that a family lacks is 0. */
#pragma once

/* clang-format off */
#define JG_FOR_FEATURES(X)                                                                                             \
    /* Of the problem. An alignment is that of packed lines, up to 128. */                                             \
    X(ROWS) X(COLUMNS) X(K_BYTES) X(BATCH) X(INPUT_BITS) X(WEIGHT_BITS) X(MATH) X(IS_COMPLEX) X(D_BYTES) X(A_IS_K_MAJOR)  \
    X(B_IS_K_MAJOR) X(D_IS_ROW_MAJOR) X(A_ALIGN_BYTES) X(B_ALIGN_BYTES) X(D_ALIGN_BYTES) X(READS_MATRICES)             \
    X(EPILOGUE_SLOTS) X(IS_INDIRECT) X(IS_GROUPED) X(SCALES_BLOCKS) X(ENTRY_INPUT_BYTES) X(FLOOR_US)                   \
    /* Of the plan */                                                                                                  \
    X(FAMILY) X(ESTIMATE_OVER_FLOOR) X(PASSES_SHARE)                                                                   \
    /* Of the tiling. A worker's reads are in elements, for each product. */                                           \
    X(WORKER_ROWS) X(WORKER_COLUMNS) X(WORKER_READS) X(TILES_DOWN) X(TILES_ACROSS) X(FILLED_ROWS) X(FILLED_COLUMNS)    \
    X(STEP_BYTES) X(STEPS) X(WAVES) X(FILLED_WAVES) X(REDUCE) X(SPLIT_K) X(IS_PERSISTENT) X(BAND_TILES)                \
    X(BANDS_ARE_COLUMNS)                                                                                               \
    /* Of a block */                                                                                                   \
    X(TILE_M) X(TILE_N) X(CLUSTER_M) X(CLUSTER_N) X(BLOCKS_PER_SM) X(WARPS) X(STAGES) X(PING_PONG) X(DEFERS_STORES)    \
    X(STAGES_OPERANDS) X(PDL) X(A_EXCESS_READS) X(B_EXCESS_READS)                                                      \
    /* The cost model's terms, over the time of a step or of the whole kernel */                                       \
    X(MULTIPLY_SHARE) X(FILL_SHARE) X(WAIT_SHARE) X(SM_SHARE) X(L2_SHARE) X(MEMORY_SHARE) X(STORE_SHARE)
/* clang-format on */

#define JG_FEATURE_CONSTANT(name) JG_FEATURE_##name,
enum { JG_FOR_FEATURES(JG_FEATURE_CONSTANT) JG_FEATURES };

typedef struct jg_features {
    float of[JG_FEATURES];
} jg_features;

#define JG_NOTE(features, name, value) ((features)->of[JG_FEATURE_##name] = (float)(value))
