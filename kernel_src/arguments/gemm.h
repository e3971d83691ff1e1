/* What the kernels that compute D take, and the geometry on which host and kernel must agree. */
#pragma once

#include <arguments/epilogue.h>
#include <arguments/tensor_map.h>

/* A tile in shared memory is cut along its lines into panels as wide as its swizzle: at most `swizzle_bytes`, and no
 * wider than its lines need. */
#define JG_PANEL_BYTES(line_bytes, swizzle_bytes)                                                                      \
    ((line_bytes) > 64 && (swizzle_bytes) > 64 ? 128 : (line_bytes) > 32 && (swizzle_bytes) > 32 ? 64 : 32)

/* Whether parts/element_loader.cuh suits an input. */
#define JG_COPIES_ELEMENTS(bits, align_bytes, gathered)                                                                \
    (((bits) == 32 || (bits) == 64) && (align_bytes) < 16 && !(gathered))

/* How the blocks that share a tile's K range add up their accumulators. */
enum { JG_REDUCE_NONE, JG_REDUCE_CLUSTER_SPLIT_K, JG_REDUCE_STREAM_K, JG_REDUCE_SPLIT_K };

/* When a kernel lets the stream's next one start. */
enum { JG_PDL_OFF, JG_PDL_AFTER_LOADS, JG_PDL_AT_ONCE };

/* Divides any number below 2^31 by a multiplication and a shift. */
typedef struct jg_divisor {
    int value;
    unsigned multiplier, shift;
} jg_divisor;

/* An even division of K tiles among workers: each gets `each` in a row, and the first `extra` get one more. */
typedef struct jg_shares {
    int each, extra;
} jg_shares;

/* Split-K's workspace, which holds for each split of K the accumulators of all of D, in D's order and with padded
 * lines. */
typedef struct jg_partials {
    long long line_bytes, split_bytes;
} jg_partials;

/* `count` + 1 offsets in device memory, which divide so many lines. */
typedef struct jg_groups {
    unsigned long long offsets;
    int lines;
    short count;
    short first_stored; /* 1 if the offsets leave out the first, which is then 0 */
} jg_groups;

/* A worker is a block or a cluster, and a tile is the part of D that it computes at one time. */
typedef struct jg_schedule_arguments {
    int workers;
    int whole_tiles;      /* data-parallel tiles, which come first and go to the workers in turn */
    int stream_k_workers; /* the workers that then share the K tiles of the remaining tiles */
    jg_divisor k_tiles;
    jg_shares shares; /* of those K tiles; or else of each tile's, among a cluster or among splits */
    jg_divisor split_k;

    /* Where every stream-K tile is cut alike, consecutive workers take the same cut of consecutive tiles, and so share
     * operands. Otherwise there is one cut, and every worker is a tile here. */
    jg_divisor cut_tiles;
    int cuts;

    /* Tiles are walked in raster groups a few tiles thick, so that those in flight share operands in L2. */
    jg_divisor tiles_per_matrix, tiles_per_raster_group, raster_tiles_across, last_raster_tiles_across;
    int last_raster_group, raster_tiles_along;
    int raster_by_columns;

    unsigned long long workspace;
    long long counter_bytes; /* of the stream-K tiles; their partial accumulators follow */
    jg_partials partials;

    /* Each group is walked like a matrix, in raster groups of its own lines. */
    jg_groups groups;
    jg_divisor tile_lines;

    int first_tile; /* earlier launches have computed those before it */
} jg_schedule_arguments;

/* The bytes from an operand's first element to just past its last. Loads may read any of them. An indirect operand's
 * span is as long as one batch entry, and begins at the array of their addresses. */
typedef struct jg_span {
    unsigned long long begin, end;
} jg_span;

/* For each line of a gathered input, the index of a line in memory. One that is out of range is clamped. */
typedef struct jg_gathering {
    unsigned long long indices;
    int last_line;
} jg_gathering;

/* A tile iterator's steps through A or B. */
typedef struct jg_iterator_arguments {
    jg_span span;
    long long line_bytes, batch_bytes;
    long long pass_bytes;   /* between the lines that one thread copies */
    long long k_tile_bytes; /* between one K tile and the next */
    long long part_bytes;   /* from a gate to what it multiplies */
    int mn_extent;
    int last_k_tile, last_depth; /* the elements of K in that tile */
    jg_gathering gathering;
} jg_iterator_arguments;

/* The scales of A or B that change along K, in `groups` steps. */
typedef struct jg_scale_arguments {
    unsigned long long address;
    long long channel_bytes, group_bytes, batch_bytes;
    int channels, groups;
} jg_scale_arguments;

/* The consecutive channels of a tile that share a place for their scale: a power of two that divides both sides. */
#define JG_SCALE_RUN(block_width, tile_side) (((block_width) | (tile_side)) & -((block_width) | (tile_side)))

/* TMA loads the scales of single channels in runs, which start at multiples of so many. A tile of a group starts
 * anywhere, so its scales take that many more words. They do so only beside square blocks, whose stages have the room.
 */
enum { JG_SCALE_RUN_STEP = 4 };
#define JG_SHIFTS_SCALES(grouped, block_width, other_block_width)                                                      \
    ((grouped) && (block_width) == 1 && (other_block_width) > 1)

typedef struct jg_operand_arguments {
    unsigned long long address; /* for an indirect matrix, that of the array of its entries' addresses */
    union {
        long long line_bytes;
        unsigned long long imaginary_bits; /* of a complex factor on the host */
    };
    long long batch_bytes;
} jg_operand_arguments;

/* All that a plain product's epilogue reads comes first, since each further line of the constant cache that it touches
 * stalls the kernel's tail. */
typedef struct jg_output_arguments {
    int rows, columns;
    unsigned long long factor_bits[2];                   /* the host's alpha and beta, in the factors' type */
    jg_operand_arguments operands[JG_EPILOGUE_OPERANDS]; /* from JG_D on */
} jg_output_arguments;

/* The main loop conjugates only B, since conj(A) B is the conjugate of A conj(B). Each mask is 0, or the sign bit. */
typedef struct jg_conjugation {
    unsigned b_mask, product_mask;
} jg_conjugation;

/* A thread of the finishing kernel adds up a vector of so many bytes, with so many loads in flight. */
enum { JG_FINISH_THREADS = 128, JG_FINISH_BYTES = 16, JG_FINISH_LOADS = 9 };

typedef struct jg_finish_arguments {
    jg_output_arguments d;
    unsigned long long workspace;
    jg_partials partials;
    int split_count;
    unsigned vectors;
    jg_divisor vectors_per_line, lines_per_matrix;
    int log_sharers; /* of the threads that divide a vector's splits among them */
    jg_groups groups;
} jg_finish_arguments;

/* The portable kernel stores a gated tile in two rounds, if it has two warps. */
#define JG_ROUNDS_DOWN(gated, warps_m) ((gated) && (warps_m) > 1 ? 2 : 1)
#define JG_ROUNDS_ACROSS(gated, warps_m, warps_n) ((gated) && (warps_m) == 1 && (warps_n) > 1 ? 2 : 1)

typedef struct jg_portable_arguments {
    jg_schedule_arguments schedule;
    jg_output_arguments d;
    jg_iterator_arguments a, b;
    int pdl;
    jg_scale_arguments scales[2];
    jg_conjugation conjugation;
} jg_portable_arguments;
