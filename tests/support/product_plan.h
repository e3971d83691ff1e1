/* The description of a GEMM for a test: sizes, layouts and fusions, and a seed for the values. */
#pragma once

#include "core/key.h"
#include "core/program_text.h"
#include "support/matrix.h"
#include "support/programs.h"

/* As with a bias, the layout's batch_stride is 0 where the whole batch shares the values. */
typedef struct scales_plan {
    jitgemm_scaling scaling;
    matrix_layout layout; /* the type is implied, and only blocks need an order; packed weights need nothing */
} scales_plan;

/* What offsets are drawn. All kinds have uneven groups and empty ones. */
typedef enum grouping {
    NO_GROUPS,
    GROUPS_OF_ALL_ROWS,
    GROUPS_OF_SOME_ROWS,
    GROUPS_WITH_BAD_OFFSETS, /* negative, decreasing or past m */
} grouping;

/* Whatever is all zero is off. */
typedef struct product_plan {
    int64_t m, n, k, batch;
    matrix_layout a, b, d; /* B's order may be a packed one */
    matrix_layout c, bias;
    jitgemm_axis bias_axis;
    jitgemm_math math;
    double alpha, beta;
    bool alpha_on_device, beta_on_device;
    jitgemm_activation activation;
    scales_plan a_scales, b_scales;
    bool has_zero_points, is_gated;
    bool has_pointer_arrays; /* to the entries, wherever their layouts put them */
    double d_scale;
    grouping groups;
    bool has_group_ends; /* the first offset is drawn, but neither given nor counted */
    int64_t source_rows; /* that memory holds of a gathered A */
    program_text program;
    matrix_layout operands[FORMULA_OPERANDS];       /* the program's, in the order that it first names them */
    bool has_no_period;                             /* D and the program's operands have tables of their whole size */
    int magnitude;                                  /* of the random values; packed weights have any of their type */
    int a_magnitude, b_magnitude, addend_magnitude; /* in its place, unless 0 */
    uint64_t seed;
} product_plan;

/* Packed as far as whole bytes allow and without a bias, with alpha 1, beta 0 and values in -2..2. `orders` is as in
 * "rcr". */
product_plan product_plan_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type in, jitgemm_type out);

/* Gives the plan a program that support/formula.h reads, once D has its layout. Operands are packed, the batch shares
 * all but matrices, and a type that the text leaves open is D's, or bf16 for an 8-bit D. The matrix `d` is D itself,
 * and `old_h` is the stored matrix `h`. */
void product_plan_set_program(product_plan *plan, const char *text);

/* The shapes of the operands. Scales are laid out like their input, with one element for each block. */
matrix_shape product_plan_a_shape(const product_plan *plan);
matrix_shape product_plan_b_shape(const product_plan *plan);
matrix_shape product_plan_d_shape(const product_plan *plan);
matrix_shape product_plan_bias_shape(const product_plan *plan);
matrix_shape product_plan_scales_shape(const product_plan *plan, matrix_role input);
matrix_shape product_plan_operand_shape(const product_plan *plan, jitgemm_extent extent);

/* How many channels, and how much of K, share a scale. */
typedef struct scale_block {
    int64_t channels, depth;
} scale_block;
scale_block scale_block_of(jitgemm_scaling scaling);

/* With pointers that are aligned as the operands' will be, and lead nowhere. It lacks the program. */
jitgemm_problem product_plan_problem(const product_plan *plan);

/* What a problem with a program points to. */
typedef struct bound_program {
    formula formula;
    jitgemm_epilogue epilogue;
    jitgemm_operand operands[FORMULA_OPERANDS];
    int owners[FORMULA_OPERANDS]; /* the operand whose memory each one is: as a rule itself, or OWNED_BY_D */
} bound_program;
enum { OWNED_BY_D = -1 };

/* Adds the plan's program to its problem, with such pointers. The caller frees the result, which is NULL without one.
 */
bound_program *product_plan_bind_program(const product_plan *plan, jitgemm_problem *problem);

/* Every field, on one line of stderr. */
void product_plan_print(const product_plan *plan);
