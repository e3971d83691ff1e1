/* How kernels are told about a problem's matrices: by defines for what the key holds, and by arguments for the rest. */
#pragma once

#include "core/device.h"
#include "core/launch.h"
#include "core/problem.h"
#include "core/recipe.h"
#include "core/weights.h"

#include <arguments/gemm.h>

/* A's type, as the tensor cores take it. Tiles are counted in its bytes. B's elements are as wide, unless they are
 * pairs. */
static inline jitgemm_type jg_input_type(const jg_key *key) {
    return key->formats[jg_key_is_packed(key, JG_A) ? JG_B : JG_A].type;
}
static inline int jg_input_bits(const jg_key *key) {
    return jg_type_bits(jg_input_type(key));
}
/* The elements of K in a tile that is so many bytes deep. */
static inline int jg_tile_depth(const jg_key *key, int k_bytes) {
    return 8 * k_bytes / jg_input_bits(key);
}
/* 0 unless A is packed weights. */
static inline int jg_weight_bits(const jg_key *key) {
    return !jg_key_is_packed(key, JG_A) ? 0 : jg_type_bits(key->formats[JG_A].type) == 4 ? 4 : 8;
}
static inline int64_t jg_k_bytes(const jg_key *key, jg_operand input) {
    return jg_type_span_bytes(key->formats[input].type, key->k);
}
static inline int jg_accumulator_bytes(const jg_key *key) {
    return jg_type_bytes(jg_key_accumulator_type(key));
}

/* What the products are computed in, complex or not. */
static inline bool jg_is_f64(const jg_key *key) {
    return jg_type_of_parts(key->formats[JG_A].type) == JITGEMM_F64 || key->math == JG_MATH_IN_F64;
}
/* Plain f32 and f64, which no wgmma instruction takes. */
static inline bool jg_is_full_precision(const jg_key *key) {
    return jg_key_multiplies_scalars(key) || jg_is_f64(key);
}

/* Multiply-adds of f32 fall well short of their peak, so tensor cores of f64 that have the same one are faster. */
static inline bool jg_widening_pays(const jg_key *key, const jg_device *device) {
    return jg_key_multiplies_scalars(key) && !key->reproducible && device->f64_share >= device->f32_share;
}

/* As PROMOTES in parts/stage.cuh. */
static inline bool jg_promotes(const jg_key *key) {
    return key->math == JITGEMM_MATH_SPLIT || key->math == JG_MATH_F16_PAIRS ||
           (jg_type_is_fp8(jg_input_type(key)) && key->math != JITGEMM_MATH_FAST);
}

/* The words of scales that pass through the stages. That of a whole channel is read anew for each 128 of K. */
static inline jitgemm_scaling jg_staged_scaling(const jg_key *key, jg_operand input) {
    if (!key->fusions[input].scaling || !jg_key_has_block_scales(key, input)) return JITGEMM_NO_SCALES;
    const jitgemm_scaling words =
        jg_key_is_packed(key, input) ? jg_weights_word_scaling(key, input) : key->fusions[input].scaling;
    return jg_scaling_depth(words) ? words : JITGEMM_SCALE_1X128;
}

/* Channels share a staged scale in aligned runs of so many. The second half of a gate may start within a block. */
static inline int jg_scale_run(const jg_key *key, jg_operand input) {
    const int width = jg_scaling_width(jg_staged_scaling(key, input));
    const int64_t half = key->fusions[input].is_gated ? jg_key_channels(key, input) / 2 : 0;
    return half % width == 0 ? width : half % (width / 2) == 0 ? width / 2 : 1;
}

static inline bool jg_shifts_scales(const jg_key *key, jg_operand input) {
    return JG_SHIFTS_SCALES(key->fusions[input].is_grouped, jg_scaling_width(jg_staged_scaling(key, input)),
                            jg_scaling_width(jg_staged_scaling(key, jg_other_input(input))));
}

/* How many of D's rows or columns so many channels of an input make. */
static inline int jg_d_side(const jg_key *key, jg_operand input, int channels) {
    return channels >> key->fusions[input].is_gated;
}

/* The datasheet's peak for these inputs. Tensor cores take as many bytes a second of any type. */
static inline double jg_sm_operations_per_us(const jg_key *key, const jg_device *device) {
    const double share = jg_key_multiplies_scalars(key)    ? device->f32_share
                         : jg_is_f64(key)                  ? device->f64_share
                         : key->math == JITGEMM_MATH_SPLIT ? 0.5 / 3
                         : key->math == JG_MATH_F16_PAIRS  ? 2.0 / 3
                         : jg_input_bits(key) == 4         ? 2
                                                           : 16.0 / jg_input_bits(key);
    return share * device->sm_flops_per_us;
}

/* The whole product's time on all SMs at that peak. */
static inline double jg_peak_us(const jg_key *key, const jg_device *device) {
    return jg_key_operations(key) / (jg_sm_operations_per_us(key, device) * device->sm_count);
}

/* The sizes of the elements in a set of matrices, as OperandSet in parts/operands.cuh has them. */
typedef struct jg_matrix_set {
    int all_bytes, widest_bytes, narrowest_bytes;
} jg_matrix_set;
jg_matrix_set jg_matrix_set_of(const jg_key *key, jg_operand_set matrices);

void jg_define_inputs(jg_recipe *recipe, const jg_key *key);
void jg_define_output(jg_recipe *recipe, const jg_key *key);

/* A number, or one part of a complex one, as the epilogue of such a D takes it. */
uint64_t jg_factor_bits(double factor, jitgemm_type output);

jg_divisor jg_divisor_of(int64_t value);
jg_span jg_operand_span(const jg_problem *problem, jg_operand operand);
/* Writes a jg_output_arguments into the launch. */
void jg_describe_output(const jg_problem *problem, jg_launch *launch, size_t argument_offset);

jg_groups jg_describe_groups(const jg_problem *problem);
jg_conjugation jg_describe_conjugation(const jg_problem *problem);
jg_gathering jg_describe_gathering(const jg_problem *problem);
jg_scale_arguments jg_describe_scales(const jg_problem *problem, jg_operand input);
jg_partials jg_describe_partials(const jg_key *key);

static inline bool jg_is_swizzled(const jg_key *key, jg_operand input) {
    return jg_key_is_k_major(key, input) || !jg_key_multiplies_scalars(key);
}

/* A's or B's share of a stage, as parts/stage.cuh lays it out. */
typedef struct jg_operand_tile {
    int parts;
    int lines, line_bytes, panels, panel_bytes; /* of each part */
    int depth;                                  /* elements of K */
    int bytes, scale_bytes;
} jg_operand_tile;

jg_operand_tile jg_operand_tile_of(const jg_key *key, jg_operand operand, int mn, int k_bytes, int swizzle_bytes);

/* NULL if a stage can be made of the two. */
const char *jg_stage_reject_reason(const jg_key *key, const jg_operand_tile tiles[2]);

static inline int jg_stage_bytes(const jg_operand_tile tiles[2]) {
    return (int)jg_round_up(jg_round_up(tiles[JG_A].bytes, 1024) + tiles[JG_B].bytes + tiles[JG_A].scale_bytes +
                                tiles[JG_B].scale_bytes,
                            1024);
}

/* For a tile iterator of so many threads. */
int jg_lines_per_thread(const jg_operand_tile *tile, int threads);
int jg_chunks_per_thread(const jg_operand_tile *tile, int threads);
int jg_elements_per_thread(const jg_key *key, const jg_operand_tile *tile, int threads); /* where it copies those */
jg_iterator_arguments jg_describe_iterator(const jg_problem *problem, jg_operand operand, const jg_operand_tile *tile,
                                           int threads);

/* The shared memory of a AccumulatorTile. */
int jg_accumulator_tile_bytes(const jg_key *key, int rows, int columns);

/* The alignment of a matrix's lines, up to 128. The key does not hold strides, so this takes them to be packed. */
int64_t jg_line_align_bytes(const jg_key *key, jg_operand matrix);
