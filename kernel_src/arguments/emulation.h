/* What the kernels around an emulated product take: measure.cu, judge.cu, slice.cu and reconstruct.cu.
 *
 * A channel is a row of A or a column of B. Each is divided by a power of two, its unit, and cut into narrow slices:
 * an f32 into a high and a low f16, and an f64 into its residues as a whole number, a byte for each modulus. */
#pragma once

#include <arguments/gemm.h>

/* Math modes that only families see, numbered like the private formats.
 *
 * With JG_F16_PAIRS, each 16 high parts along K are followed by their low ones. With JG_RESIDUES, batch entry i is
 * a product of u8 modulo the i-th modulus. With JG_IN_F64, f32 and cf32 are multiplied and summed in f64. */
enum { JG_F16_PAIRS = 127, JG_RESIDUES = 126, JG_IN_F64 = 125 };

/* They are coprime. A product takes the first JG_FEWEST_MODULI, or more if its data needs them. */
enum { JG_FEWEST_MODULI = 14, JG_MOST_MODULI = 16, JG_MODULUS_COUNTS = JG_MOST_MODULI - JG_FEWEST_MODULI + 1 };
#define JG_MODULUS(index) (256 - (((index) < 8 ? 0x17110f0905030100 : 0x3f3b392d27211d1b) >> (index) % 8 * 8 & 0xff))

/* A unit puts the greatest f32 of its channel between 2 to this power and twice that. */
enum { JG_F16_TOP_EXPONENT = 14 };

/* Logarithms are to base 2, and those of elements are up to JG_LOG_ERROR too low. */
typedef struct jg_channel_measure {
    float log_greatest; /* 1024 or more for an infinity or a NaN, and below that of any number if all are zero */
    float log_norm;
    float log_deficit; /* how far the elements that are not zero fall short of the greatest plus that error, in all */
    int zeros;         /* subnormal f64 among them */
} jg_channel_measure;
#define JG_LOG_ERROR 0.0862f

/* The two verdicts are each a guarded kernel's workspace, and count the batch entries that it computes. */
enum { JG_EMULATED_VERDICT_OFFSET = 0, JG_NATIVE_VERDICT_OFFSET = 256, JG_VERDICT_BYTES = 512 };

typedef struct jg_emulated_input {
    unsigned long long address;
    long long channel_bytes, k_bytes; /* from one element to the next */
    int channels, is_k_major;
    unsigned long long measures, units; /* one of each for every channel; a unit has the input's type */

    /* K-major, with a matrix for each modulus. For a native product they hold a copy of the input instead: as
     * TF32_PAIR for a B of f32. */
    unsigned long long slices;
} jg_emulated_input;

enum {
    JG_MEASURE_CHANNELS = 16, /* of a block */
    JG_MEASURE_THREADS = 32 * JG_MEASURE_CHANNELS,
    JG_MEASURE_SHARED_BYTES = 24 * JG_MEASURE_THREADS,
    JG_JUDGE_THREADS = 1024,
    JG_JUDGE_SHARED_BYTES = 128,
    JG_SLICE_THREADS = 256,
    JG_SLICE_CHANNELS = 32, /* of a block */
    JG_SLICE_DEPTH = 128,   /* likewise; the lines of slices are padded to it with zeros */
    JG_SLICE_RUN = 8,       /* the elements of K that a thread cuts together */
    JG_SLICE_LINE_ELEMENTS = JG_SLICE_DEPTH + JG_SLICE_DEPTH / JG_SLICE_RUN + 1, /* in shared memory */
    JG_RECONSTRUCT_THREADS = 256,
    JG_RECONSTRUCT_LANES = 4,
};

/* The first three kernels all take this. */
typedef struct jg_emulation_arguments {
    jg_emulated_input inputs[2];
    unsigned long long verdicts;
    unsigned long long alpha_address; /* or 0 for `alpha` */
    double alpha;
    int k, padded_k;
    int a_blocks;                       /* of this launch; B's follow */
    float log_norms[JG_MODULUS_COUNTS]; /* the most that a channel of whole numbers may have */
} jg_emulation_arguments;

/* The Chinese remainder theorem for one count of moduli. A whole number is the sum of its residues times their weights,
 * less a multiple of the moduli's product. Each constant is three signed limbs, the lowest first, which are short
 * enough that f64 sums them exactly. */
enum { JG_LIMBS = 3, JG_LIMB_BITS = 42 };
typedef struct jg_remainder_table {
    double weights[JG_MOST_MODULI][JG_LIMBS];
    double product[JG_LIMBS];
    double reciprocal; /* of the product */
} jg_remainder_table;

typedef struct jg_reconstruct_arguments {
    jg_output_arguments d;
    unsigned long long verdicts, residues, row_units, column_units;
    long long line_bytes, matrix_bytes; /* of the residues */
    unsigned runs;
    jg_divisor runs_per_row;
    jg_remainder_table tables[JG_MODULUS_COUNTS];
} jg_reconstruct_arguments;
