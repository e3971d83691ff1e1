/* What the kernels that fill and check operands take. They read types at run time, so few cubins serve all
 * problems. */
#pragma once

#include <arguments/epilogue.h>
#include <arguments/weights.h>

/* A block takes runs of JG_PROBE_RUN consecutive elements. */
enum { JG_PROBE_THREADS = 256, JG_PROBE_RUN = 8192 };

/* How the bits of an element stand for a number. */
typedef struct jg_probe_format {
    int bits;               /* 0 for a matrix that is absent */
    int fraction_bits;      /* 0 for integers */
    double lowest, highest; /* its finite values */

    /* Floats alone. */
    double exponent_scale, inverse_exponent_scale; /* a value over that of an f64 with the same fields */
    unsigned long long infinity;                   /* the bits that follow those of `highest` */
} jg_probe_format;

/* Strides count elements. */
typedef struct jg_probe_matrix {
    unsigned long long address;
    long long rows, columns, batch;
    long long row_stride, column_stride, batch_stride;
    jg_probe_format format;
    int is_row_major;
} jg_probe_matrix;

enum { JG_FILL_UNIFORM, JG_FILL_GAUSSIAN, JG_FILL_IDENTITY, JG_FILL_SEQUENTIAL };

typedef struct jg_fill_arguments {
    jg_probe_matrix matrix;
    long long copies, copy_stride_bytes; /* the matrix is so many times in memory, with other random values in each */
    unsigned long long seed;
    double offset, scale;  /* of a standard uniform or Gaussian value; `offset` also starts a sequence */
    double steps_per_unit; /* random values are rounded to these; 0 for not at all */
    double row_delta, column_delta;
    int kind;
    int drops_mantissa; /* which leaves powers of two */
} jg_fill_arguments;

enum { JG_CHECK_EXPECT, JG_CHECK_COMPARE };

/* What D is filled with before a check: a NaN that no instruction makes, or an integer just short of the limit, which
 * saturation does not give. */
#define JG_POISON_BYTE(is_integer) ((is_integer) ? 0x81 : 0xff)

/* Where a right kernel's value lies, before it is rounded to an output's type. */
typedef struct jg_interval {
    double low, high;
} jg_interval;

/* The bits of two f32, between which a right amax lies. */
typedef struct jg_amax_bounds {
    unsigned least, most;
} jg_amax_bounds;

/* Each field is 0, or one more than some place where that was found. */
typedef struct jg_findings {
    unsigned long long wrong_sample;
    unsigned long long unwritten, overwritten; /* in elements from the start of the first guard band */
    long long batch, row, column;              /* of the wrong sample */
    double got, expected;
} jg_findings;

/* Element (channel >> channel_shift, k >> depth_shift) of an input's block scales is that of its element. Packed
 * weights have none of these. */
typedef struct jg_probe_scaling {
    int is_present, channel_shift, depth_shift;
} jg_probe_scaling;

/* Each is a share of something. All are 0 if the sums have one right value. */
typedef struct jg_tolerances {
    double of_parts; /* the absolute values of the sums over 32 equal parts of K */
    double of_sum;
    double of_one;
    double of_step; /* the absolute values of the result and the addend of a multiply-add, for another library's */
} jg_tolerances;

/* Only a kernel that is compiled with FUSED=1 knows block scales, packed weights, gates and groups. */
typedef struct jg_check_arguments {
    jg_probe_matrix operands[JG_OPERANDS]; /* C may be D */
    jg_probe_matrix zero_points;           /* of integer weights, laid out as their scales */
    jg_weight_code weights;                /* with 0 bits unless B is packed */
    jg_probe_format pairs;                 /* in which they are scaled */
    double weight_scale_unit;              /* 2 to its unit_exponent */
    jg_probe_scaling blocks[2];
    double factors[3]; /* from JG_ALPHA on, for those that are absent from `operands` */
    double literals[JG_MAX_GRAPH_LITERALS];
    jg_tolerances tolerances;
    unsigned long long samples, amax_bounds, findings;
    unsigned written; /* a bit for each matrix; they have `sample_count` samples each, in their order */
    int sample_count;
    int amax_element_count; /* all of D's, if they are few enough to compute; else 0 */
    int counts_differences, rounds_to_tf32, is_gated;
    int step;

    /* The matrix that JG_CHECK_COMPARE looks at. */
    int output, updates_in_place;
    long long guard_elements, span_elements;
} jg_check_arguments;
