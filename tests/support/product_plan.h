/* The description of a GEMM for a test: sizes, layouts and fusions, and a seed for the values. */
#pragma once

#include "support/matrix.h"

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
    matrix_layout a, b, d; /* B's order may be JITGEMM_PACKED_V1 */
    matrix_layout c, bias;
    jitgemm_axis bias_axis;
    jitgemm_math math;
    double alpha, beta;
    bool alpha_on_device, beta_on_device;
    jitgemm_activation activation;
    scales_plan a_scales, b_scales;
    bool has_zero_points, is_gated;
    double d_scale;
    grouping groups;
    int magnitude;                                  /* of the random values; packed weights have any of their type */
    int a_magnitude, b_magnitude, addend_magnitude; /* in its place, unless 0 */
    uint64_t seed;
} product_plan;

/* Packed as far as whole bytes allow and without a bias, with alpha 1, beta 0 and values in -2..2. `orders` is as in
 * "rcr". */
product_plan product_plan_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type in, jitgemm_type out);

/* The shapes of the operands. Scales are laid out like their input, with one element for each block. */
matrix_shape product_plan_a_shape(const product_plan *plan);
matrix_shape product_plan_b_shape(const product_plan *plan);
matrix_shape product_plan_d_shape(const product_plan *plan);
matrix_shape product_plan_bias_shape(const product_plan *plan);
matrix_shape product_plan_scales_shape(const product_plan *plan, matrix_role input);

/* How many channels, and how much of K, share a scale. */
typedef struct scale_block {
    int64_t channels, depth;
} scale_block;
scale_block scale_block_of(jitgemm_scaling scaling);

/* With pointers that are aligned as the operands' will be, and lead nowhere. */
jitgemm_problem product_plan_problem(const product_plan *plan);

/* Every field, on one line of stderr. */
void product_plan_print(const product_plan *plan);
