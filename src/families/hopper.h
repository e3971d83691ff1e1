/* Private to the files of the Hopper family: TMA and wgmma, with producer and consumer warpgroups. */
#pragma once

#include "families/operands.h"
#include "families/schedule.h"

#include <arguments/hopper.h>

/* The knobs. */
enum {
    CONSUMERS,
    PING_PONG,
    TILE_M,
    TILE_N,
    TILE_K_BYTES,
    SWIZZLE_BYTES,
    CLUSTER_M,
    CLUSTER_N,
    BLOCKS_PER_SM,
    REDUCE,
    SPLIT_K,
    STREAM_K_WAVES,
    PERSISTENT,
    STAGE_OPERANDS,
    DEFER_STORES,
    SLAB_BUFFERS,
    STAGES,
    RASTER_BY_COLUMNS,
    RASTER_TILES,
    PDL,
    EVICT_FIRST,
    PREFETCH_K_TILES,
    SKIP_PADDING,
    LAP_WAVES,
    KNOBS
};

enum { MAX_CONSUMERS = 3, MAX_TILE_SIDE = 256 };

typedef struct jg_hopper_block {
    jg_operand_tile tiles[2];
    int consumer_rows;
    int d_registers;     /* that a consumer thread holds accumulators, parts of A and finished slabs in */
    int register_chunks; /* of misaligned operands, that a producer thread moves for each stage */
    int gathered_chunks; /* likewise by cp.async, where both are aligned */
    int copied_elements; /* likewise, of misaligned operands whose elements suit that */
    int most_per_sm;     /* as its registers allow */
    int plane_blocks, cluster_blocks;
    int stage_bytes;
    int slab_buffer_bytes, slab_bytes; /* of one buffer for each consumer, and of all */
    int operand_stages; /* that a tile's staged matrices take; more than any ring has if a slab does not fit in one */
} jg_hopper_block;

static inline bool is_aligned(const jg_key *key, jg_operand operand) {
    return key->formats[operand].align_bytes == JG_FULL_ALIGN_BYTES;
}

static inline bool has_boxes(const jg_key *key, jg_operand input) {
    return is_aligned(key, input) && !jg_key_gathers(key, input);
}

static inline bool has_only_boxes(const jg_key *key) {
    return has_boxes(key, JG_A) && has_boxes(key, JG_B);
}

/* As MEETS_STRAYS in parts/hopper_block.cuh. */
static inline bool meets_strays(const jg_key *key) {
    return has_only_boxes(key) && jg_input_bits(key) < 128 &&
           (jg_key_is_indirect(key, JG_A) || jg_key_is_indirect(key, JG_B));
}

/* As LOADS_ELEMENTS in parts/hopper_block.cuh. */
static inline bool loads_elements(const jg_key *key) {
    return JG_COPIES_ELEMENTS(jg_input_bits(key),
                              jg_min(key->formats[JG_A].align_bytes, key->formats[JG_B].align_bytes), key->is_gathered);
}

static inline bool trims_boxes(const jg_key *key, jg_operand input) {
    return JG_TRIMS_BOXES(jg_key_is_k_major(key, input), key->fusions[input].is_gated, key->fusions[input].is_grouped);
}

/* The input that has the most bytes, which is the weights where rows are few. */
static inline jg_operand streamed_input(const jg_key *key) {
    return jg_key_operand_bytes(key, JG_A) > jg_key_operand_bytes(key, JG_B) ? JG_A : JG_B;
}

/* As USES_WGMMA in parts/hopper_block.cuh. */
static inline bool uses_wgmma(const jg_key *key) {
    if (key->math == JITGEMM_MATH_TF32) return jg_key_is_k_major(key, JG_B) && has_boxes(key, JG_B);
    return !jg_is_full_precision(key);
}

/* As A_PARTS in parts/warpgroup_multiply.cuh. */
static inline int parts_of_a(const jg_key *key) {
    if (key->math != JITGEMM_MATH_TF32) return key->math == JITGEMM_MATH_SPLIT ? 2 : 0;
    return uses_wgmma(key) && !(jg_key_is_k_major(key, JG_A) && has_boxes(key, JG_A));
}

/* Whether a consumer waits for each group of its multiplications, rather than let it run on. */
static inline bool waits_for_groups(const jg_key *key) {
    return jg_promotes(key) || parts_of_a(key) > 0;
}

static inline int column_passes(const jg_config *config) {
    return JG_COLUMN_PASSES(jg_weight_bits(config->key) && jg_promotes(config->key), config->knobs[TILE_N]);
}

static inline int column_scale_registers(const jg_config *config) {
    return jg_staged_scaling(config->key, JG_B) && jg_scale_run(config->key, JG_B) == 1
               ? JG_COLUMN_SCALE_REGISTERS(config->knobs[TILE_N])
               : 0;
}

static inline jg_operand_tile tile_of(const jg_config *config, jg_operand input) {
    const int *knob = config->knobs;
    return jg_operand_tile_of(config->key, input, knob[input == JG_A ? TILE_M : TILE_N], knob[TILE_K_BYTES],
                              knob[SWIZZLE_BYTES]);
}

static inline int d_tile_n(const jg_config *config) {
    return jg_d_side(config->key, JG_B, config->knobs[TILE_N]);
}

static inline jg_operand_set staged_matrices(const jg_config *config) {
    return config->knobs[STAGE_OPERANDS] ? jg_key_read_matrices(config->key) : 0;
}

static inline jg_matrix_set written_matrices(const jg_key *key) {
    return jg_matrix_set_of(key, jg_key_written_matrices(key));
}

/* The matrices that TMA moves in slabs. */
static inline jg_matrix_set slab_matrices(const jg_config *config) {
    return jg_matrix_set_of(config->key, jg_key_written_matrices(config->key) | staged_matrices(config));
}

static inline int slab_columns(const jg_config *config) {
    const int bytes = slab_matrices(config).widest_bytes;
    const int width = d_tile_n(config), most = JG_SLAB_COLUMNS(width, bytes);
    return JG_EVEN_SLAB_COLUMNS(width, most, config->key->formats[JG_D].order == JITGEMM_ROW_MAJOR,
                                uses_wgmma(config->key));
}

/* What the knobs make of a block. It needs those up to CLUSTER_N, and counts later ones as far as they are set. */
jg_hopper_block jg_hopper_block_of(const jg_config *config);
jg_tiling jg_hopper_tiling_of(const jg_config *config, const jg_hopper_block *b);

int jg_hopper_shared_bytes(const jg_config *config, const jg_hopper_block *b);
int jg_hopper_shared_limit_bytes(const jg_device *device, int blocks_per_sm);

/* As in jg_family. */
void jg_hopper_propose(const jg_config *config, int knob, jg_proposals *proposals);
double jg_hopper_estimate_us(const jg_config *config, jg_features *features);
int64_t jg_hopper_workspace_bytes(const jg_config *config);
void jg_hopper_outline_launch(const jg_config *config, jg_launch *launch);
void jg_hopper_bind_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch);
