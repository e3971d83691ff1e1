/* Writes weights in the format of core/weights.h, on the host. These are jitgemm_packed_size and jitgemm_pack. */
#pragma once

#include "core/error.h"

jitgemm_status jg_packed_size(const jitgemm_problem *given, int64_t *bytes, jg_error *error);

/* On failure `packed` is untouched. */
jitgemm_status jg_pack(const jitgemm_problem *given, const jitgemm_input *weights, const jitgemm_input *scales,
                       const jitgemm_input *zero_points, void *packed, int64_t packed_bytes, jg_error *error);
