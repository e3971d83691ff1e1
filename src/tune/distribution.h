/* Fills operands on the GPU. An element's value depends on the seed and its place, not on how the matrix is stored. */
#pragma once

#include "core/problem.h"
#include "plan/kernels.h"

typedef enum jg_distribution_kind { JG_UNIFORM, JG_GAUSSIAN, JG_IDENTITY, JG_SEQUENTIAL } jg_distribution_kind;

enum { JG_FULL_MANTISSA = -1 };

/* Values are then rounded to the operand's type, and saturate if that is an integer. */
typedef struct jg_distribution {
    jg_distribution_kind kind;
    int int_scale; /* the fraction bits kept of each random value, so that sums are exact; or JG_FULL_MANTISSA */
    uint64_t seed;
    double min, max;                       /* uniform */
    double mean, stddev;                   /* Gaussian */
    double start, row_delta, column_delta; /* sequential */
} jg_distribution;

/* What speed is measured on: standard Gaussian values, widened for integers. */
jg_distribution jg_distribution_for_timing(jitgemm_type type, uint64_t seed);

/* Whole numbers in -2..2, whose products sum exactly in any order. */
jg_distribution jg_distribution_exact(uint64_t seed);

/* The kernel that the functions below fetch. */
jg_recipe jg_fill_recipe(void);

/* Writes the operand's elements and nothing between them. */
jitgemm_status jg_fill_operand(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                               jg_operand operand, const jg_distribution *distribution, jg_error *error);

/* Does nothing for a problem without a bias. */
jitgemm_status jg_fill_bias(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                            const jg_distribution *distribution, jg_error *error);
