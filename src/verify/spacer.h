/* What runs between timed calls: a small plain kernel, like the norm between two GEMMs of a model, and a flush of the
 * L2. Neither uses dependent launch, so a call behind them overlaps nothing. */
#pragma once

#include "plan/kernels.h"

typedef struct jg_spacer {
    int64_t flush_bytes; /* that a flush reads */
    uint64_t memory;     /* of jg_spacer_bytes, aligned to 16 bytes; it may hold anything */

    /* Private. */
    jg_kernel *kernel;
    const jg_stream *stream;
} jg_spacer;

jg_recipe jg_spacer_recipe(void);

/* The flush_bytes that displace all that the device's L2 holds. */
int64_t jg_spacer_flush_bytes(const jg_device *device);

int64_t jg_spacer_bytes(int64_t flush_bytes);

/* Holds the kernel, which recordings do not, until jg_spacer_release. That accepts a spacer that was never loaded. */
jitgemm_status jg_spacer_load(jg_spacer *spacer, jg_kernels *kernels, const jg_stream *stream, jg_error *error);
void jg_spacer_release(jg_spacer *spacer);

/* The small kernel reads nothing, so its time does not depend on what the call before it left in the L2. */
jitgemm_status jg_spacer_queue(const jg_spacer *spacer, jg_error *error);

/* A flush reads, where a memset would leave dirty lines for the next call to write back. */
jitgemm_status jg_spacer_queue_flush(const jg_spacer *spacer, jg_error *error);
