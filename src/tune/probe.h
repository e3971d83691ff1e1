/* What filling and checking share: matrices as their kernels see them, and the launch. */
#pragma once

#include "core/problem.h"
#include "plan/kernels.h"

#include <arguments/probe.h>

/* All zero for type 0. */
jg_probe_format jg_probe_format_of(jitgemm_type type);

jg_probe_matrix jg_probe_operand(const jg_problem *problem, jg_operand operand);

/* The bias as a matrix like D, whose rows or columns repeat. */
jg_probe_matrix jg_probe_bias(const jg_problem *problem);

/* Enough blocks to walk so many elements. */
int jg_probe_blocks(const jg_stream *stream, int64_t elements);

jitgemm_status jg_probe_launch(jg_kernels *kernels, const jg_stream *stream, const jg_recipe *recipe, int blocks,
                               const void *argument, size_t argument_bytes, jg_error *error);
