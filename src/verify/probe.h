/* What filling and checking share: matrices as their kernels see them, and the launch. */
#pragma once

#include "core/problem.h"
#include "plan/kernels.h"

#include <arguments/probe.h>

/* Whether more is fused with the product than a bias and a C. */
bool jg_probe_is_fused(const jg_key *key);

/* All zero for type 0, and that of each part for a complex type. */
jg_probe_format jg_probe_format_of(jitgemm_type type);

/* An operand as a matrix, with a format of 0 bits if the problem lacks it.
 *
 * A vector or a scalar has strides of 0, so that it can be indexed as D is. Block scales have rows across the input's
 * channels, and columns along K. Packed weights come as they are stored: unsigned, out of order along K, and with their
 * padding. A complex operand is a real one whose lines are twice as long. */
jg_probe_matrix jg_probe_operand(const jg_problem *problem, jg_operand operand);

/* Those of packed weights, laid out as their scales. */
jg_probe_matrix jg_probe_zero_points(const jg_problem *problem);

/* Enough blocks to walk so many elements. */
int jg_probe_blocks(const jg_stream *stream, int64_t elements);

jitgemm_status jg_probe_launch(jg_kernels *kernels, const jg_stream *stream, const jg_recipe *recipe, int blocks,
                               const void *argument, jg_error *error);
