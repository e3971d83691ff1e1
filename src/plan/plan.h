/* A candidate with its kernels loaded. It serves every canonical problem that has the key it was loaded for, and
 * launching it compiles, allocates and looks up nothing. */
#pragma once

#include "plan/candidate.h"
#include "plan/kernels.h"

/* All of the family's launch that follows from the key of one part. */
typedef struct jg_outline {
    jg_key family_key;
    int64_t workspace_bytes;
    unsigned char launch[sizeof(jg_launch)]; /* as bytes, so that a plan needs no special alignment */
} jg_outline;

typedef struct jg_plan {
    jg_candidate candidate; /* without a family where k is 0 */
    jg_device device;
    jg_kernel *kernels[JG_MAX_PLAN_KERNELS]; /* NULL where there is no need */
    jg_block largest_part;
    jg_outline outline; /* of that part */
} jg_plan;

/* `candidate` is legal for the key, or NULL if its k is 0. On failure there is nothing to release. */
jitgemm_status jg_plan_load(jg_kernels *kernels, jg_context *context, const jg_candidate *candidate, const jg_key *key,
                            jg_plan *plan, jg_error *error);

/* Gives up the plan's kernels. A zeroed plan is allowed. */
void jg_plan_release(jg_plan *plan);

/* Places a problem in so much workspace, in parts if need be. False if the plan cannot do with so little. */
bool jg_plan_place(const jg_plan *plan, const jg_problem *problem, int64_t available_bytes, jg_placement *placement);

/* `workspace` is aligned, and has placement->workspace_bytes. The launch uses up `problem`, which spares a hit the
 * copying of it. */
jitgemm_status jg_plan_launch(const jg_plan *plan, jg_problem *problem, const jg_placement *placement,
                              uint64_t workspace, const jg_stream *stream, jg_error *error);
