/* How kernels are told about a problem's matrices: by defines for what the key holds, and by arguments for the rest. */
#pragma once

#include "core/problem.h"
#include "core/recipe.h"

#include <arguments/gemm.h>

void jg_define_inputs(jg_recipe *recipe, const jg_key *key);
void jg_define_output(jg_recipe *recipe, const jg_key *key);

jg_divisor jg_divisor_of(int64_t value);
jg_span jg_operand_span(const jg_problem *problem, jg_operand operand);
jg_output_arguments jg_describe_output(const jg_problem *problem);

/* A's or B's share of a stage, as parts/stage.cuh lays it out. */
typedef struct jg_operand_tile {
    int lines, panels, panel_bytes;
    int depth; /* elements of K */
    int bytes;
} jg_operand_tile;

jg_operand_tile jg_operand_tile_of(const jg_key *key, jg_operand operand, int mn, int k_bytes, int swizzle_bytes);

static inline int jg_stage_bytes(const jg_operand_tile tiles[2]) {
    return (int)(jg_round_up(tiles[JG_A].bytes, 1024) + jg_round_up(tiles[JG_B].bytes, 1024));
}

/* For a tile iterator of so many threads. */
int jg_chunks_per_thread(const jg_operand_tile *tile, int threads);
jg_iterator_arguments jg_describe_iterator(const jg_problem *problem, jg_operand operand, const jg_operand_tile *tile,
                                           int threads);

/* The shared memory of a SumTile. */
int jg_sum_tile_bytes(const jg_key *key, int rows, int columns);
