/* What the kernels that fill and check operands take. They read types at run time, so one cubin of each serves all
 * problems. */
#pragma once

/* A block takes runs of JG_PROBE_RUN consecutive elements. */
enum { JG_PROBE_THREADS = 256, JG_PROBE_RUN = 8192 };

/* Strides count elements. */
typedef struct jg_probe_matrix {
    unsigned long long address;
    long long rows, columns, batch;
    long long row_stride, column_stride, batch_stride;
    int type; /* a jitgemm_type; 0 for a matrix that is absent */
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

/* What D is filled with before a check: a NaN that no instruction makes, or an integer near the limit. */
#define JG_POISON_BYTE(is_integer) ((is_integer) ? 0x80 : 0xff)

typedef struct jg_sample {
    double expected;
    double magnitude; /* the same sum over absolute values */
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
    int step;
} jg_check_arguments;
