/* A GEMM with operands whose sums are exact in any order, so that each element of D has one right value. */
#pragma once

#include "support/matrix.h"

typedef struct product_plan {
    int64_t m, n, k, batch;
    matrix_layout a, b, d;
    matrix_layout bias; /* with type 0 for none */
    jitgemm_axis bias_axis;
    jitgemm_math math;
    double alpha, beta;
    int magnitude;                /* of the random values */
    int a_magnitude, b_magnitude; /* in its place, unless 0 */
    uint64_t seed;
} product_plan;

/* Packed as far as whole bytes allow and without a bias, with alpha 1, beta 0 and values in -2..2. `orders` is as in
 * "rcr". */
product_plan product_plan_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type in, jitgemm_type out);

/* With pointers that are aligned as the operands' will be, and lead nowhere. */
jitgemm_problem product_plan_problem(const product_plan *plan);

/* Every field, on one line of stderr. */
void product_plan_print(const product_plan *plan);

typedef struct product {
    matrix a, b, d, bias;
    jitgemm_problem problem;
} product;

/* Allocates in the current context and uploads. What the call must not read holds NaN. */
product product_create(const product_plan *plan);
void product_destroy(product *self);

/* The reference: makes D's table what the call should leave. `bias` may have no values. */
void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d);

/* Applies the reference once, waits for the stream, and compares D and all around it. */
bool product_is_right(product *self, CUstream stream);
