/* From what a caller passes to a checked problem. */
#pragma once

#include "core/support.h"

/* The largest size, and the most bytes that one operand may span: what the copy engine's strides can hold. */
#define JG_SIZE_LIMIT ((int64_t)1 << 34)
#define JG_SPAN_LIMIT_BYTES ((int64_t)1 << 40)

/* Fails with INVALID_ARGUMENT, naming the field and its value, or with UNSUPPORTED. A product that is zero by the
 * BLAS rules comes back with k = 0. */
jitgemm_status jg_validate_problem(const jitgemm_problem *given, jg_problem *problem, jg_error *error);

/* The part of that which reads no address or stride. All alignments come back full. */
jitgemm_status jg_validate_key(const jitgemm_problem *given, jg_key *key, jg_error *error);

/* Copies a public struct that starts with its size into this version's, which has `bytes`. The fields that an older
 * caller lacks are zero, and those that a newer one adds must be. `first_bytes` is its size in the first release. */
jitgemm_status jg_validate_struct(const void *given, const char *initializer, size_t first_bytes, void *copy,
                                  size_t bytes, jg_error *error);
jitgemm_status jg_validate_problem_struct(const jitgemm_problem *given, jitgemm_problem *copy, jg_error *error);
