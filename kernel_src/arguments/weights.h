/* How packed weights stand for numbers, and what the code that packs them takes. docs/weights.md has the formats. */
#pragma once

/* How the main loop turns stored weights into numbers of A's type. */
enum { JG_INTEGER_WEIGHTS, JG_MXFP4_WEIGHTS, JG_NVFP4_WEIGHTS, JG_E4M3_WEIGHTS };

/* A line is runs of 4 words. A word holds pairs of neighbours along K, one of each pair in either half. */
enum { JG_RUN_WORDS = 4, JG_RUN_BITS = 32 * JG_RUN_WORDS };

/* As a shift of an index, it leaves 0: everything shares one scale. */
enum { JG_WHOLE_SHIFT = 62 };

/* A stored scale is the exponent of the 16-bit type for MXFP4; its lowest 5 bits and 3 of the fraction for NVFP4, below
 * exponent bits that are all set; and the whole number for e4m3. */
#define JG_WEIGHT_SCALE_SHIFT(kind, fraction_bits)                                                                     \
    ((kind) == JG_MXFP4_WEIGHTS ? (fraction_bits) : (kind) == JG_NVFP4_WEIGHTS ? (fraction_bits)-3 : 0)
#define JG_WEIGHT_SCALE_BASE(kind, fraction_bits) ((kind) == JG_NVFP4_WEIGHTS ? 0x8000 - (32 << (fraction_bits)) : 0)

/* Weights that become e4m3 or i8 are narrow. They are scaled in f16, to at most 15, and for i8 then by this power of
 * two.
 */
enum { JG_I8_GAIN_EXPONENT = 3 };

/* Floating-point weights reach a 16-bit type with their exponents unbiased, and so too small. The stored scale of a
 * block makes up for that. */
typedef struct jg_weight_code {
    int kind, bits, is_narrow, gain_exponent;
    int block_shift;   /* log2 of the K that shares a stored scale */
    int word_shift;    /* likewise for a word of scales, which holds one or four */
    int scale_shift;   /* `scale_base | stored << scale_shift` is a number of that type, */
    int scale_base;    /* which is the block's scale over */
    int unit_exponent; /* 2 to this power */

    /* Of e2m1: where in its word each bit of each pair's first weight lies. The second's lie 16 further, modulo 32. */
    unsigned char places[4][4];
} jg_weight_code;

/* A binary floating-point format, or with 0 bits none. One without a sign has no zero either. */
typedef struct jg_float_format {
    int bits, fraction_bits, bias, has_sign;
    unsigned first_special; /* the least magnitude that is not finite */
} jg_float_format;

/* One of the caller's matrices, with a column for each channel or block of them. Strides count elements. */
typedef struct jg_pack_source {
    unsigned long long address; /* 0 if there is none */
    long long row_stride, column_stride, batch_stride;
    int channel_shift;
    jg_float_format format; /* of scales */
} jg_pack_source;

/* Runs come second, since one that holds a NaN overwrites its channel's scale. */
enum { JG_PACK_SCALES, JG_PACK_RUNS, JG_PACK_STEPS };
enum { JG_PACK_THREADS = 128 };

typedef struct jg_pack_arguments {
    jg_pack_source weights, scales, zero_points, tensor_scales;
    unsigned long long packed;
    long long n, k, channels, batch;
    long long groups, words; /* of each channel: the source's scales, and the words that are stored */
    long long line_bytes, words_offset, channel_scales_offset, used_bytes, entry_bytes;
    jg_weight_code code;
    jg_float_format pairs; /* the 16-bit type in which kernels scale the weights */
    unsigned sign_bit;     /* flipping it adds half the range to a signed integer; 0 for any other type */
    int step;
} jg_pack_arguments;
