/* What the kernel that interprets an epilogue takes. */
#pragma once

#include <arguments/gemm.h>

/* A thread keeps so many bytes of each node's values in shared memory. A warp's run of elements has as many for each
 * of its threads. */
enum { JG_INTERPRETER_THREADS = 128, JG_INTERPRETER_BYTES = 16 };

typedef struct jg_operand_form {
    unsigned char type, kind;
} jg_operand_form;

typedef struct jg_interpreter_arguments {
    jg_output_arguments d;
    unsigned long long product; /* the accumulators of all of D, in its order */
    long long product_line_bytes;
    int is_row_major;
    unsigned runs;
    jg_divisor runs_per_line, lines_per_matrix;

    int node_count;
    jg_node nodes[JG_MAX_GRAPH_NODES];
    jg_operand_form operands[JG_EPILOGUE_OPERANDS]; /* from JG_D on */
    unsigned long long literal_bits[JG_MAX_GRAPH_LITERALS];
} jg_interpreter_arguments;
