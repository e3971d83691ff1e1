/* An order of summation: all that decides the bits of an element's sum. Of two candidates for one key, those with equal
 * orders give equal bits. */
#pragma once

#include "core/base.h"

#include <string.h>

typedef enum jg_arithmetic {
    JG_SUM_EXACT,         /* of integers, whose order is all zeros */
    JG_SUM_STEPWISE,      /* one running sum, an instruction at a time; wgmma and mma.sync agree on it */
    JG_SUM_BY_WARPGROUPS, /* wgmma's own, for fp8 and split f32 */
    JG_SUM_BY_WARPS,      /* the warps of a block take stretches of K in turn, and then add up */
    JG_SUM_BY_THREADS,    /* one thread's multiply-adds in the order of K, whatever the type */
    JG_SUM_EMULATED,      /* as in plan/emulation.h; all such candidates agree, so the rest is zeros */
    JG_SUM_IN_F64,        /* stepwise, of f32 on the tensor cores of f64 */
} jg_arithmetic;

/* Has no padding, so orders are compared as bytes. Lengths count elements of K, and what does not apply is 0. */
typedef struct jg_sum_order {
    int32_t arithmetic;
    int32_t stretch_k;   /* from one promotion to the next, or of a warp's turn */
    int32_t warps;       /* that take turns */
    int32_t is_swapped;  /* where that matters: for split f32, complex types and stream-K */
    int32_t last_tile_k; /* the depth of a tile, if the last tile of each part is summed first */

    /* Split-K. The first `long_parts` have `long_part_k`, the last has the rest, and the others `part_k`. Clusters and
     * finish.cu add up as many parts alike. */
    int32_t parts, long_parts;
    int32_t unused;
    int64_t long_part_k, part_k;

    /* Stream-K's cuts follow from the whole schedule. */
    struct {
        int32_t rows, columns, depth, workers, split_k, waves, raster_tiles, raster_by_columns;
    } stream_k;
} jg_sum_order;

static inline bool jg_sum_orders_equal(const jg_sum_order *first, const jg_sum_order *second) {
    return memcmp(first, second, sizeof *first) == 0;
}
