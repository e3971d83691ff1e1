/* What the stopgap kernel takes. */
#pragma once

#include <arguments/gemm.h>

/* A block is two by two warps. */
enum { JG_STOPGAP_THREADS = 128, JG_STOPGAP_TILE = 64 };

/* A line is a row of A or a column of B, however they are stored. */
typedef struct jg_stopgap_input {
    unsigned long long address;
    long long line_bytes, k_step_bytes, batch_bytes;
} jg_stopgap_input;

typedef struct jg_stopgap_arguments {
    jg_output_arguments d;
    jg_stopgap_input a, b;
    long long k;
    jg_divisor tiles_across, tiles_down;
} jg_stopgap_arguments;
