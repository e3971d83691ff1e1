/* What the repacking kernel takes. */
#pragma once

#include <arguments/gemm.h>

enum { JG_REPACK_THREADS = 256, JG_REPACK_CHUNKS_PER_THREAD = 4 };

/* The target is dense: its lines are `chunks_per_line` chunks of 16 bytes, and its matrices follow each other. */
typedef struct jg_repack_copy {
    jg_span source;
    long long line_bytes, batch_bytes;
    long long valid_bytes; /* of each line */
    unsigned long long target;
    int chunks;
    jg_divisor chunks_per_line, lines_per_matrix;
} jg_repack_copy;

/* One launch copies A, B or both. */
typedef struct jg_repack_arguments {
    jg_repack_copy a, b;
    int a_blocks; /* the others copy B */
} jg_repack_arguments;
