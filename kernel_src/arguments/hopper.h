/* What the Hopper kernel takes, and the geometry on which host and kernel must agree. */
#pragma once

#include <arguments/gemm.h>

enum {
    JG_WARPGROUP_THREADS = 128,
    JG_WGMMA_ROWS = 64,
    JG_MAX_STAGES = 32,
    JG_GROUP_K_BYTES = 128, /* the most of K between two promotions of accumulators, and in registers at once */
    JG_WARP_MULTIPLY_REGISTERS = 32, /* for the fragments of a product that does without wgmma */
    JG_BARRIER_BYTES = 1024,         /* shared memory starts with the barriers; the stages follow */
};

/* What a consumer thread holds besides its accumulators: the tensor cores' own accumulators if they are promoted, and
 * the parts of an A that passes through registers. */
#define JG_MULTIPLY_REGISTERS(promotes, a_parts, tile_n, tile_k_bytes)                                                 \
    ((promotes) * (tile_n) / 2 +                                                                                       \
     (a_parts) * ((tile_k_bytes) < JG_GROUP_K_BYTES ? (tile_k_bytes) : JG_GROUP_K_BYTES) / 8)

/* The registers that a consumer thread holds block scales in, where each column has its own. */
#define JG_COLUMN_SCALE_REGISTERS(tile_n) ((tile_n) / 4)

/* Packed weights are dequantised so much of K at a time. For 64 rows, a thread holds two such groups, and the whole
 * stage as it is packed. */
#define JG_WEIGHT_GROUP_K(tile_k) ((tile_k) < 128 ? (tile_k) / 2 : 64)
#define JG_WEIGHT_REGISTERS(bits, input_bits, tile_k)                                                                  \
    (JG_WEIGHT_GROUP_K(tile_k) * (input_bits) / 32 + (tile_k) * (bits) / 64 + 8)

/* Only a wide tile repays dequantising to fp8, and it has no room for partial sums of all its columns. So the same
 * weights multiply each half of them in turn. */
#define JG_COLUMN_PASSES(promotes_weights, tile_n) ((promotes_weights) && ((tile_n) == 192 || (tile_n) == 256) ? 2 : 1)

#define JG_STORES_SLABS(reduce) ((reduce) == JG_REDUCE_NONE || (reduce) == JG_REDUCE_STREAM_K)

/* Whether a consumer can sit out a tile in which all its rows lie past the end of D or of their group. Other products
 * have tiles that fit their rows. */
#define JG_CAN_SKIP_PADDING(rows_are_grouped, scales_blocks, tile_consumers, reduce)                                   \
    (((rows_are_grouped) || (scales_blocks)) && (tile_consumers) > 1 && JG_STORES_SLABS(reduce))

/* D leaves in slabs of 64 rows by up to this many columns: a power of two, within the tile, and at most 128 bytes. */
#define JG_SLAB_COLUMNS(tile_n, element_bytes)                                                                         \
    ((tile_n) * (element_bytes) >= 128 ? 128 / (element_bytes)                                                         \
     : (tile_n) >= 64                  ? 64                                                                            \
     : (tile_n) >= 32                  ? 32                                                                            \
     : (tile_n) >= 16                  ? 16                                                                            \
                                       : 8)
#define JG_SLAB_BUFFER_BYTES(tile_n, accumulator_bytes)                                                                \
    (JG_WGMMA_ROWS * JG_SLAB_COLUMNS(tile_n, accumulator_bytes) * (accumulator_bytes))

/* A column-major slab may be any multiple of 8 wide. The narrowest that needs no more slabs stores the fewest columns
 * twice. Products without wgmma hold their columns in runs that this would cut. */
#define JG_EVEN_SLAB_COLUMNS(tile_n, widest, row_major, uses_wgmma)                                                    \
    ((row_major) || !(uses_wgmma) ? (widest) : (((tile_n)-1) / (((tile_n)-1) / (widest) + 1) / 8 + 1) * 8)

/* Whether a misaligned D is stored in whole rows, by parts/row_writer.cuh. */
#define JG_STORES_ROWS(tile_n, element_bytes, row_major, align_bytes)                                                  \
    ((tile_n) >= 32 && (element_bytes) == 2 && (row_major) && (align_bytes) < 16)

/* The blocks that an SM's registers are divided among, given those that a consumer thread holds for D. */
#define JG_HOPPER_BLOCKS_PER_SM(consumers, d_registers, loads_by_threads)                                              \
    (((consumers) == 1 && (d_registers) <= 64) || ((consumers) == 2 && (d_registers) <= 32 && !(loads_by_threads))     \
         ? 2                                                                                                           \
         : 1)

/* The registers that each thread starts with. */
#define JG_HOPPER_ENTRY_REGISTERS(consumers, blocks_per_sm) (512 / ((consumers) + 1) / (blocks_per_sm) / 8 * 8)

/* Those that a thread of a producer that gathers keeps, where the consumers need the rest. */
#define JG_GATHERING_REGISTERS(consumers) ((consumers) == 3 ? 56 : 72)

/* Likewise of one that copies single elements, of stray entries or of misaligned inputs. */
enum { JG_ELEMENT_REGISTERS = 40 };

/* Whether an input's last box is cut to the channels that are left, which must then be known on the host. */
#define JG_TRIMS_BOXES(k_major, gated, grouped) ((k_major) && !(gated) && !(grouped))

/* An input's tensor maps: for whole boxes, and for a shorter last one. Each is set only if some box needs it. */
typedef struct jg_box_maps {
    jg_tensor_map whole, last;
} jg_box_maps;

/* How TMA loads an input. It is small, so that it shares the schedule's lines of the constant cache. */
typedef struct jg_box_options {
    unsigned char batch_step; /* 0 for an input that repeats, else 1 */
    unsigned char evicts_first;
    unsigned short prefetched_k_tiles; /* of a block's first tile, before it waits for the previous kernel */
} jg_box_options;

/* The tensor maps of the epilogue: those of the written matrices, D first, and then those of the staged ones. A kernel
 * that needs only D's takes a shorter argument. */
#if defined(STAGE_OPERANDS) && !STAGE_OPERANDS && (WRITTEN_MATRICES & (WRITTEN_MATRICES - 1)) == 0
enum { JG_MATRIX_MAPS = 1 };
#else
enum { JG_MATRIX_MAPS = 1 + JG_MAX_STORES + JG_MAX_READ_MATRICES };
#endif

/* A map is set only if its matrix is fully aligned. */
typedef struct jg_hopper_arguments {
    jg_schedule_arguments schedule;
    jg_box_options box_options[2]; /* of A and B */

    /* From here to D's strides is one line of the constant cache, which the prologue loads and the epilogue reuses. */
    int stages;
    int slab_offset;      /* in shared memory; over the stages if a block has only one tile */
    int reclaimed_stages; /* the stages after the last used that must be empty before slabs cover them */
    unsigned char pdl, scales_by_tma, skips_padding;
    jg_output_arguments d;

    jg_iterator_arguments a, b;
    jg_scale_arguments scales[2];
    jg_conjugation conjugation;
    jg_box_maps a_maps, b_maps;
    jg_tensor_map matrix_maps[JG_MATRIX_MAPS];
} jg_hopper_arguments;
