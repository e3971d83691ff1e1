/* What the kernels that fill and check operands take. They read types at run time, so few cubins serve all
 * problems. */
#pragma once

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

typedef struct jg_sample {
    double value; /* before it is rounded to D's type */
    double error; /* how far from it a right kernel's may be */
} jg_sample;

/* Each field is 0, or one more than some place where that was found. */
typedef struct jg_findings {
    unsigned long long wrong_sample;
    unsigned long long unwritten, overwritten; /* in elements from the start of the first guard band */
    long long batch, row, column;              /* of the wrong sample */
    double got, expected;
} jg_findings;

/* Element (channel >> channel_shift, k >> depth_shift) of the matrix is the scale of an input's element. */
typedef struct jg_probe_scales {
    jg_probe_matrix matrix;
    int channel_shift, depth_shift;
    int are_within_sums; /* else they multiply the finished sum */
} jg_probe_scales;

/* Those of jitgemm_activation. */
enum { JG_CHECK_RELU = 1, JG_CHECK_GELU_TANH, JG_CHECK_GELU_ERF, JG_CHECK_SILU };

/* What only the kernel that is compiled with FUSED=1 reads. */
typedef struct jg_check_fusions {
    jg_probe_scales a_scales, b_scales;
    jg_probe_matrix zero_points;          /* of packed weights, laid out as their scales */
    jg_probe_matrix alpha, beta, d_scale; /* of one element each */
    jg_probe_matrix group_offsets;        /* one row */
    int activation, is_gated;
} jg_check_fusions;

/* Each is a share of something. All are 0 if the result has one right value. */
typedef struct jg_tolerances {
    double of_parts;      /* the absolute values of the addends, and of the sums over 32 equal parts of K */
    double of_sum;        /* the scaled sum */
    double of_activation; /* the absolute values of its argument and its result */
    double of_result;
    double of_one;
} jg_tolerances;

typedef struct jg_check_arguments {
    jg_probe_matrix a, b, c, d, bias; /* the bias as a matrix like D, with strides of 0 */
    double alpha, beta;
    jg_check_fusions fusions;
    jg_tolerances tolerances;
    unsigned long long samples, findings;
    long long guard_elements, span_elements;
    int sample_count;
    int counts_differences, rounds_to_tf32;
    int rounds_steps; /* each step after the sum is rounded to f32, as the API defines it */
    int step;
} jg_check_arguments;
