/* What the tiny kernel takes, and the geometry on which host and kernel must agree. */
#pragma once

#include <arguments/gemm.h>

/* Inputs are copied in pieces of JG_TINY_PIECE_BYTES. Each one's place in shared memory has room to start up to a
 * piece late, and for a tile on the edge to read past the last line. */
enum { JG_TINY_THREADS = 128, JG_TINY_PIECE_BYTES = 16, JG_TINY_SPARE_BYTES = 80 };

/* Where a block keeps its batch entries of A, of B or of the sums in shared memory. */
typedef struct jg_tiny_layout {
    int offset, line_bytes;
    int entry_bytes; /* 0 where the batch shares one matrix */
} jg_tiny_layout;

/* A run is what lies without a gap both in global and in shared memory: a line, an entry, or all of a block's. */
typedef struct jg_tiny_input {
    unsigned long long address; /* for an indirect input, that of the array of its entries' addresses */
    long long line_bytes, batch_bytes;
    jg_tiny_layout shared;
    int is_one_run;
    int run_bytes; /* this and the rest count only if there are several */
    jg_divisor pieces_per_run, runs_per_entry;
} jg_tiny_input;

typedef struct jg_tiny_arguments {
    jg_tiny_input a, b;
    int batch, block_entries, k;
    int pdl;
    int tiles_down;
    jg_divisor tiles_across, tiles_per_entry;
    jg_tiny_layout sums; /* row-major, and padded to whole tiles */
    jg_divisor vectors_per_row, rows;
    jg_conjugation conjugation;
    jg_output_arguments d;
} jg_tiny_arguments;
