/* What the repacking kernel takes. */
#pragma once

#include <arguments/gemm.h>

enum { JG_REPACK_THREADS = 256, JG_REPACK_CHUNKS_PER_THREAD = 4 };

/* The kernels load operands of 16 bits, and of 64 or more, as fast either way. */
#define JG_REPACK_TRANSPOSES(bits) ((bits) != 16 && (bits) < 64)

/* A block that transposes takes so many words of the source's lines, and each of its threads so many chunks. */
enum { JG_TRANSPOSE_WORDS = 32 };
#define JG_TRANSPOSE_TURNS(bits) ((bits) == 32 ? 4 : 1)

/* The target is dense. Before any widening, its lines are `chunks_per_line` chunks of 16 bytes, which end in zeros, and
 * its matrices follow each other. */
typedef struct jg_repack_copy {
    jg_span source;
    jg_gathering gathering; /* with no indices unless the source is gathered */
    long long line_bytes, batch_bytes;
    long long line_bits, source_lines; /* of its elements */
    unsigned long long target;
    int chunks;
    jg_divisor chunks_per_line, lines_per_matrix;
    int widens, is_signed;
    int transposes;
    jg_divisor blocks_across, blocks_down; /* then: those of one matrix of the source */
} jg_repack_copy;

/* One launch copies A, B or both. */
typedef struct jg_repack_arguments {
    jg_repack_copy a, b;
    int a_blocks; /* the others copy B */
} jg_repack_arguments;
