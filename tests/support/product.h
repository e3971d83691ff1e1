/* A GEMM with operands whose sums are exact in any order, so that each element of D has one right value, or after a
 * function with an error a narrow range of them. */
#pragma once

#include "support/product_plan.h"

typedef struct product {
    matrix a, b, d, c, bias;
    matrix a_scales, b_scales, d_scale, alpha, beta, offsets, row_indices;
    matrix packed; /* the bytes of packed weights; `b` is then on the host alone, and has what they stand for */
    matrix arrays[JG_C + 1];           /* the bytes of pointers to the entries of A, B, D and C */
    bound_program *program;            /* or NULL */
    matrix operands[FORMULA_OPERANDS]; /* the program's; zeroed where another owns the memory */
    jitgemm_problem problem;
} product;

/* Allocates in the current context and uploads. What the call must not read, or must not count, holds NaN. */
product product_create(const product_plan *plan);
void product_destroy(product *self);

/* Likewise with values whose sums round, and which are the same whatever the strides. Packed weights stay as they are.
 */
product product_create_inexact(const product_plan *plan);

/* Waits for the stream, and hashes the bits of D's first period. They must be finite. */
uint64_t product_digest(product *self, CUstream stream);

/* The memory of one of the program's operands. */
matrix *product_operand(product *self, int index);

/* Draws and uploads other offsets. */
void product_regroup(product *self, grouping groups, generator *random);

/* ---- reference.c ---- */

/* Makes the table of each output what the call should leave. */
void reference_apply(product *self);

/* The same for a problem with nothing fused but a bias, which may have no values. */
void reference_gemm(const jitgemm_problem *problem, const matrix *a, const matrix *b, const matrix *bias, matrix *d);

/* Applies the reference once, waits for the stream, and compares each output and all around it. */
bool product_is_right(product *self, CUstream stream);
