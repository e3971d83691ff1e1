/* The groups of a rotation's problem that have rows, as plain GEMMs. */
#pragma once

#include "verify/rotation.h"

typedef struct group {
    int64_t batch_entry, first_row, rows;
    int64_t first_scale; /* with block scales: where the group's own start, in a set of `scales` */
} group;

typedef struct groups {
    group *items; /* from malloc */
    int count;

    /* cuBLASLt takes no stride for A's block scales, so each group has a packed copy of its own. 0 without such. */
    uint64_t scales;
    int64_t scales_per_set;
} groups;

/* The operands are filled. UNSUPPORTED if anything but block scales is fused.
 *
 * With block scales cuBLASLt needs a multiple of 4 rows, so groups then overlap, and must be computed in the order of
 * the list. Release the list even after a failure; a zeroed one is allowed. */
jitgemm_status groups_list(const jg_rotation *operands, const jg_stream *stream, groups *list, jg_error *error);
void groups_release(groups *list);

jg_problem group_problem(const groups *list, const group *part, const jg_rotation *operands, int set);
