/* The operands that candidates are checked and timed on. They never see the caller's memory. */
#pragma once

#include "verify/rotation.h"
#include "verify/spacer.h"

/* Where memory allows, the operands for timing have enough sets that a turn of this length takes each only once. */
#define JG_LONGEST_COLD_TURN_US 500.0

typedef struct jg_scratch {
    jg_key key;         /* the problem's, or a slice of it where the whole is too large or too slow to race */
    jg_rotation timing; /* full-mantissa operands, whose sets together pass 2 to 16 times the L2 unless they are tiny */
    jg_rotation exact;  /* one set whose sums are exact, with the D of the first for timing */
    jg_spacer spacer;   /* with its memory; the caller loads and releases it */
    bool is_cramped;    /* the key was sliced to fit the caller's limit */

    /* Private. */
    uint64_t memory, workspace;
    int64_t workspace_bytes, spare_bytes;
} jg_scratch;

/* With its workspace it takes at most `limit_bytes`, or 4 GiB for 0. Fails with OUT_OF_MEMORY if half of the GPU's free
 * memory is too little. A zeroed scratch can be freed. */
jitgemm_status jg_scratch_allocate(jg_scratch *scratch, const jg_key *key, double estimate_us, int64_t limit_bytes,
                                   const jg_device *device, jg_error *error);
void jg_scratch_free(jg_scratch *scratch);

jitgemm_status jg_scratch_fill(const jg_scratch *scratch, jg_kernels *kernels, const jg_stream *stream,
                               jg_error *error);

/* The most workspace that the scratch can give, and that workspace. Asking for more than before moves it. */
int64_t jg_scratch_workspace_limit_bytes(const jg_scratch *scratch);
jitgemm_status jg_scratch_reserve_workspace(jg_scratch *scratch, int64_t bytes, jg_error *error);
static inline uint64_t jg_scratch_workspace(const jg_scratch *scratch) {
    return scratch->workspace;
}
