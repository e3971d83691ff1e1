/* Checks a request to pack weights, and carries it out on the host. */
#pragma once

#include "core/error.h"

#include <arguments/weights.h>

/* The arguments of jitgemm_pack. */
typedef struct jg_pack_request {
    const jitgemm_problem *problem;
    const jitgemm_input *weights, *scales, *extras;
    void *packed;
    int64_t packed_bytes;
} jg_pack_request;

jitgemm_status jg_packed_size(const jitgemm_problem *given, int64_t *bytes, jg_error *error);

/* Follows no pointer to data. There is nothing to write if job->packed comes back as 0. */
jitgemm_status jg_pack_describe(const jg_pack_request *request, jg_pack_arguments *job, jg_error *error);

/* On failure `packed` is untouched. */
jitgemm_status jg_pack(const jg_pack_request *request, jg_error *error);
