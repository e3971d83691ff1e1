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

/* What speed is measured on: standard Gaussian values, which for integers are spread over the type's range. */
jg_distribution jg_distribution_for_timing(jitgemm_type type, uint64_t seed);

/* A power of two that brings integer sums of those values into the range of i8, where alpha may be a fraction; else 1.
 * A result that saturates or overflows would hide any error. */
double jg_distribution_fitting_alpha(const jg_key *key);

/* Whole numbers in -2..2, whose products sum exactly in any order. */
jg_distribution jg_distribution_exact(uint64_t seed);

/* The largest finite value of a type, beyond which a fill overflows or saturates. */
double jg_distribution_highest_value(jitgemm_type type);

/* The kernel that the functions below fetch. */
jg_recipe jg_fill_recipe(void);

/* Writes the operand's elements and nothing between them, not even the spare bits of a line's last byte. */
jitgemm_status jg_fill_operand(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                               jg_operand operand, const jg_distribution *distribution, jg_error *error);

/* Does nothing for a problem without a bias. */
jitgemm_status jg_fill_bias(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                            const jg_distribution *distribution, jg_error *error);
