/* The operands of a problem and the graph of its epilogue, as the host and the kernels number them. */
#pragma once

enum { JG_MAX_PROGRAM_OPERANDS = 8, JG_MAX_READ_MATRICES = 4, JG_MAX_STORES = 2 };

/* src/core/operands.c says what each is. An epilogue can use those from JG_D up to JG_GROUP_OFFSETS. */
typedef enum jg_operand {
    JG_A,
    JG_B,
    JG_D,
    JG_MATRICES, /* the count of those three, which every problem has */
    JG_C = JG_MATRICES,
    JG_BIAS,
    JG_A_SCALES,
    JG_B_SCALES,
    JG_ALPHA,
    JG_BETA,
    JG_D_SCALE,
    JG_PROGRAM_OPERAND, /* the first of JG_MAX_PROGRAM_OPERANDS */
    JG_GROUP_OFFSETS = JG_PROGRAM_OPERAND + JG_MAX_PROGRAM_OPERANDS,
    JG_ROW_INDICES,   /* of a gathered input */
    JG_WEIGHT_SCALES, /* the words of scales in packed weights */
    JG_OPERANDS
} jg_operand;
enum { JG_EPILOGUE_OPERANDS = JG_GROUP_OFFSETS - JG_D };

/* The first four are those of jitgemm_extent. */
typedef enum jg_operand_kind {
    JG_PER_ROW = 1,
    JG_PER_COLUMN,
    JG_SCALAR,
    JG_MATRIX, /* of D's sizes and order */
    JG_FACTOR, /* one value for the whole call, which is the host's unless it has an address */
    JG_INPUT,  /* A or B */
    JG_BLOCKS, /* scales that the main loop applies */
    JG_OFFSETS
} jg_operand_kind;

/* The operations. A new one is a row here, a function in parts/operations.cuh, and its twin in f64 in
 * parts/reference_operations.cuh.
 *
 * A row has the function, its spelling in programs, its arguments, the precedence of an operator or 0, and its cost in
 * an SM's issue slots. The last three bound its error in f32: they count 1, |first argument| and |result|. An operation
 * without such an error is rounded correctly. */
#define JG_FOR_OPERATIONS(X)                                                                                           \
    X(LESS, less, "<", 2, 1, 1, 0, 0, 0)                                                                               \
    X(LESS_OR_EQUAL, less_or_equal, "<=", 2, 1, 1, 0, 0, 0)                                                            \
    X(GREATER, greater, ">", 2, 1, 1, 0, 0, 0)                                                                         \
    X(GREATER_OR_EQUAL, greater_or_equal, ">=", 2, 1, 1, 0, 0, 0)                                                      \
    X(EQUAL, equal, "==", 2, 1, 1, 0, 0, 0)                                                                            \
    X(UNEQUAL, unequal, "!=", 2, 1, 1, 0, 0, 0)                                                                        \
    X(ADD, plus, "+", 2, 2, 1, 0, 0, 0)                                                                                \
    X(SUBTRACT, minus, "-", 2, 2, 1, 0, 0, 0)                                                                          \
    X(MULTIPLY, times, "*", 2, 3, 1, 0, 0, 0)                                                                          \
    X(DIVIDE, over, "/", 2, 3, 4, 0, 0, 0x1p-21)                                                                       \
    X(NEGATE, negate, "-", 1, 4, 0, 0, 0, 0)                                                                           \
    X(FMA, fma, "fma", 3, 0, 1, 0, 0, 0)                                                                               \
    X(SQUARE, square, "square", 1, 0, 1, 0, 0, 0)                                                                      \
    X(ABS, abs, "abs", 1, 0, 0, 0, 0, 0)                                                                               \
    X(MIN, min, "min", 2, 0, 1, 0, 0, 0)                                                                               \
    X(MAX, max, "max", 2, 0, 1, 0, 0, 0)                                                                               \
    X(CLAMP, clamp, "clamp", 3, 0, 2, 0, 0, 0)                                                                         \
    X(SELECT, select, "select", 3, 0, 1, 0, 0, 0)                                                                      \
    X(EXP, exp, "exp", 1, 0, 8, 0, 0, 0x1p-16)                                                                         \
    X(LOG, log, "log", 1, 0, 8, 0x1p-21, 0, 0x1p-21)                                                                   \
    X(SQRT, sqrt, "sqrt", 1, 0, 8, 0, 0, 0x1p-21)                                                                      \
    X(RSQRT, rsqrt, "rsqrt", 1, 0, 8, 0, 0, 0x1p-21)                                                                   \
    X(TANH, tanh, "tanh", 1, 0, 16, 0, 0, 0x1p-16)                                                                     \
    X(SIGMOID, sigmoid, "sigmoid", 1, 0, 16, 0, 0, 0x1p-16)                                                            \
    X(RELU, relu, "relu", 1, 0, 0, 0, 0, 0)                                                                            \
    X(GELU, gelu, "gelu", 1, 0, 16, 0, 0x1p-19, 0x1p-19)                                                               \
    X(GELU_TANH, gelu_tanh, "gelu_tanh", 1, 0, 16, 0, 0x1p-19, 0x1p-19)                                                \
    X(SILU, silu, "silu", 1, 0, 16, 0, 0x1p-19, 0x1p-19)                                                               \
    X(DRELU, drelu, "drelu", 1, 0, 1, 0, 0, 0)                                                                         \
    X(DGELU, dgelu, "dgelu", 1, 0, 20, 0x1p-18, 0, 0)                                                                  \
    X(DGELU_TANH, dgelu_tanh, "dgelu_tanh", 1, 0, 16, 0x1p-18, 0, 0)                                                   \
    X(DSILU, dsilu, "dsilu", 1, 0, 16, 0x1p-18, 0, 0)                                                                  \
    X(TO_F16, to_f16, "f16", 1, 0, 4, 0, 0, 0)                                                                         \
    X(TO_BF16, to_bf16, "bf16", 1, 0, 4, 0, 0, 0)                                                                      \
    X(TO_F32, to_f32, "f32", 1, 0, 0, 0, 0, 0)                                                                         \
    X(TO_E4M3, to_e4m3, "e4m3", 1, 0, 6, 0, 0, 0)                                                                      \
    X(TO_E5M2, to_e5m2, "e5m2", 1, 0, 6, 0, 0, 0)

/* For code that calls an operation's function by its arity. */
#define JG_ARGUMENTS_1 first
#define JG_ARGUMENTS_2 first, second
#define JG_ARGUMENTS_3 first, second, third

/* What a node of the graph does. An operation's arguments are earlier nodes. Where a product is gated, `half` is 0 for
 * the gate and 1 for the up projection. */
#define JG_OPERATION_ENUMERATOR(id, ...) JG_OP_##id,
enum {
    JG_FOR_OPERATIONS(JG_OPERATION_ENUMERATOR) JG_OPERATIONS,
    JG_NODE_ACCUMULATOR = JG_OPERATIONS, /* arguments: the half */
    JG_NODE_LITERAL,                     /* its place among the literals */
    JG_NODE_OPERAND,                     /* the jg_operand, and the half */
    JG_NODE_READS_C,                     /* none: it is 1 unless beta is 0 */
    JG_NODE_STORE,                       /* the jg_operand, and the node that it gets */
    JG_NODE_AMAX                         /* likewise */
};

typedef struct jg_node {
    unsigned char code, arguments[3];
} jg_node;

/* Recipes hold each node, and each operand, as one number with a field in every so many bits. An operand's fields are
 * its type, its jg_operand_kind and these flags. */
enum { JG_MAX_GRAPH_NODES = 72, JG_MAX_GRAPH_LITERALS = 13, JG_FIELD_BITS = 7 };
enum { JG_HAS_ADDRESS = 1 /* perhaps, though it is a JG_FACTOR */, JG_IS_ALIGNED_AS_D = 2, JG_IS_INDIRECT = 4 };
