/* How a problem's copies and its bare product are fitted into a workspace, and what that costs. */
#pragma once

#include "plan/repack.h"

/* What goes through workspace, around a family's kernel. */
typedef struct jg_passes {
    jg_repack repacks[2]; /* of A and B */
    bool is_unfused;
} jg_passes;

typedef struct jg_placement {
    jg_block part;
    int64_t offsets[JG_MATRICES]; /* of the copies of A and B, and of a bare product; the family's own comes first */
    int64_t workspace_bytes;
} jg_placement;

/* Takes a placement with the largest part and the family's own bytes, and cuts the part until the passes fit too.
 * False if even the smallest does not, which the placement then has. */
bool jg_placement_fit(jg_placement *placement, const jg_problem *problem, const jg_passes *passes,
                      int64_t available_bytes);

/* The part to which the default workspace cuts a packed problem, as estimates assume. */
jg_block jg_placement_likely_part(const jg_key *key, const jg_passes *passes);

/* The time of the passes, for a problem that runs in such parts. */
double jg_placement_passes_us(const jg_key *key, const jg_passes *passes, jg_block part, const jg_device *device);
