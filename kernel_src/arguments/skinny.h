/* What the skinny kernel takes, and the geometry on which host and kernel must agree. */
#pragma once

#include <arguments/gemm.h>

/* A or B, whose lines run along K. */
typedef struct jg_lines_arguments {
    unsigned long long address;
    long long line_bytes, batch_bytes;
    int channels; /* of one half, if it is gated */
} jg_lines_arguments;

typedef struct jg_skinny_arguments {
    jg_lines_arguments a, b;
    int k;
    int pdl;
    int prefetch_k; /* the most of its K that a block prefetches */
    jg_scale_arguments scales[2];
    jg_schedule_arguments schedule;
    jg_output_arguments d;
    jg_gathering gathering; /* of B */
} jg_skinny_arguments;

/* Shared memory holds two mbarriers, then each warp's stages, and then a tile of sums for each other block of the
 * cluster. A warp's own sums take the place of its stages. The mbarriers, and each input's share of a stage, are
 * padded to this size, since copies to lines that are less aligned are slower. */
enum { JG_SKINNY_ALIGN_BYTES = 128 };

/* A tile of sums is column-major, and its columns are padded so that a warp's stores cover all banks. */
#define JG_SKINNY_COLUMN_BYTES(tile_m) (4 * ((tile_m) + 4))
