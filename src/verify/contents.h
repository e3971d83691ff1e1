/* What the operands of a rotation hold. */
#pragma once

#include "verify/distribution.h"
#include "verify/rotation.h"

/* Each operand draws on its distribution with a seed of its own. Packed weights ignore theirs: they and their zero
 * points are any of their type's values, and their scales bring them to about 1. */
typedef struct jg_contents {
    jg_distribution inputs[2];
    jg_distribution addends; /* C and the bias */
    bool has_exact_scales;
} jg_contents;

/* Every bit of each mantissa is in use. */
jg_contents jg_contents_for_timing(const jg_key *key);

/* Sums are exact in any order. */
jg_contents jg_contents_exact(const jg_key *key);

/* Fills all that a call reads, in every set, except a C that is D. */
jitgemm_status jg_contents_fill(const jg_contents *contents, const jg_rotation *rotation, jg_kernels *kernels,
                                const jg_stream *stream, jg_error *error);

/* The part of that which no call can run without: the arrays of pointers, if the key has any. */
jitgemm_status jg_contents_write_pointers(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream,
                                          jg_error *error);

/* After poisoning: fills, in set 0, the matrices that a call updates in place, and C unless beta is 0. */
jitgemm_status jg_contents_refill(const jg_contents *contents, const jg_rotation *rotation, jg_kernels *kernels,
                                  const jg_stream *stream, jg_error *error);

/* For when alpha or beta has changed since the fill. It does nothing unless they are in device memory. */
jitgemm_status jg_contents_write_factors(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream,
                                         jg_error *error);

/* The batch + 1 offsets that a grouped key is filled with, from malloc; or NULL. They cover all rows as a router of
 * experts might: groups have from a quarter to twice the mean, and of many a few are empty. */
int32_t *jg_contents_group_offsets(const jg_key *key);
