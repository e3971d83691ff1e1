/* A GEMM with operands whose sums are exact in any order, so that each element of D has one right value, or after GELU
 * or SiLU a narrow range of them. */
#pragma once

#include "support/product_plan.h"

typedef struct product {
    matrix a, b, d, c, bias;
    matrix a_scales, b_scales, d_scale, alpha, beta, offsets;
    matrix packed; /* the bytes of packed weights; `b` is then on the host alone, and has what they stand for */
    jitgemm_problem problem;
} product;

/* Allocates in the current context and uploads. What the call must not read, or must not count, holds NaN. */
product product_create(const product_plan *plan);
void product_destroy(product *self);

/* Draws and uploads other offsets. */
void product_regroup(product *self, grouping groups, generator *random);

/* ---- reference.c ---- */

/* Makes D's table what the call should leave. */
void reference_apply(product *self);

/* The same for a problem with nothing fused but a bias, which may have no values. */
void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d);

/* The least and the most that an activation may give. */
typedef struct interval {
    double low, high;
} interval;
interval reference_activation(jitgemm_activation activation, double x);

/* Applies the reference once, waits for the stream, and compares D and all around it. */
bool product_is_right(product *self, CUstream stream);
