/* What the kernels that fill and check operands take. They read types at run time, so one cubin of each serves all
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
    unsigned long long seed;
    double offset, scale;  /* of a standard uniform or Gaussian value; `offset` also starts a sequence */
    double steps_per_unit; /* random values are rounded to these; 0 for not at all */
    double row_delta, column_delta;
    int kind;
} jg_fill_arguments;

enum { JG_CHECK_EXPECT, JG_CHECK_COMPARE };

/* What D is filled with before a check: a NaN that no instruction makes, or an integer just short of the limit, which
 * saturation does not give. */
#define JG_POISON_BYTE(is_integer) ((is_integer) ? 0x81 : 0xff)

typedef struct jg_sample {
    double expected;
    double magnitude; /* the sum of the absolute values of its addends, and of the sums over 32 equal parts of K */
} jg_sample;

/* Each field is 0, or one more than some place where that was found. */
typedef struct jg_findings {
    unsigned long long wrong_sample;
    unsigned long long unwritten, overwritten; /* in elements from the start of the first guard band */
    long long batch, row, column;              /* of the wrong sample */
    double got, expected;
} jg_findings;

typedef struct jg_check_arguments {
    jg_probe_matrix a, b, d, bias; /* the bias as a matrix like D, with strides of 0 */
    double alpha, beta;
    double result_tolerance, sum_tolerance, absolute_tolerance; /* all 0 if the result must be exact */
    unsigned long long samples, findings;
    long long guard_elements, span_elements;
    int sample_count;
    int counts_differences, rounds_to_tf32;
    int step;
} jg_check_arguments;
