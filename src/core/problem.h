/* A checked problem, and its key: all that the choice of a kernel may depend on. */
#pragma once

#include "core/error.h"
#include "core/types.h"

enum { JG_FULL_ALIGN_BYTES = 16 };

typedef enum jg_operand { JG_A, JG_B, JG_D, JG_OPERANDS } jg_operand;

typedef struct jg_format {
    jitgemm_type type;
    jitgemm_order order;
    int32_t align_bytes; /* the power of two, up to JG_FULL_ALIGN_BYTES, that divides the address and both strides */
} jg_format;

/* Has no padding, so keys are hashed and compared as bytes. */
typedef struct jg_key {
    int64_t m, n, k, batch;
    jg_format formats[JG_OPERANDS];
    jitgemm_math math;
    jitgemm_type bias_type; /* both 0 without a bias */
    jitgemm_axis bias_axis;
    int64_t reproducible; /* 1 if every legal candidate must give the same bits, else 0 */
} jg_key;

/* Where an operand is. Strides count elements and are explicit: a batch_stride of 0 repeats one matrix. */
typedef struct jg_storage {
    uint64_t address;
    int64_t ld, batch_stride;
} jg_storage;

typedef struct jg_problem {
    jg_key key;
    jg_storage storage[JG_OPERANDS];
    uint64_t bias_address;
    double alpha, beta;
    uint64_t workspace_address; /* the caller's, or 0 */
    int64_t workspace_bytes;
} jg_problem;

static inline bool jg_key_is_empty(const jg_key *key) {
    return key->m == 0 || key->n == 0 || key->batch == 0;
}

/* One operand as memory holds it: for each batch entry, `outer` lines of `inner` consecutive elements. */
typedef struct jg_extent {
    int64_t inner, outer;
} jg_extent;

static inline jg_extent jg_key_extent(const jg_key *key, jg_operand operand) {
    const int64_t rows = operand == JG_B ? key->k : key->m;
    const int64_t columns = operand == JG_A ? key->k : key->n;
    return key->formats[operand].order == JITGEMM_ROW_MAJOR ? (jg_extent){.inner = columns, .outer = rows}
                                                            : (jg_extent){.inner = rows, .outer = columns};
}

/* Whether the consecutive elements of A or B run along K. */
static inline bool jg_key_is_k_major(const jg_key *key, jg_operand operand) {
    return key->formats[operand].order == (operand == JG_A ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR);
}

static inline jitgemm_order jg_other_order(jitgemm_order order) {
    return order == JITGEMM_ROW_MAJOR ? JITGEMM_COL_MAJOR : JITGEMM_ROW_MAJOR;
}

/* The math mode that kernels use. Over a short K, splitting is less accurate than the plain f32 that it stands for. */
enum { JG_SHORTEST_SPLIT_K = 256 };
static inline jitgemm_math jg_key_math(const jg_key *key) {
    return key->math == JITGEMM_MATH_SPLIT && key->k < JG_SHORTEST_SPLIT_K ? JITGEMM_MATH_DEFAULT : key->math;
}

/* Whether the product does without tensor cores. */
static inline bool jg_key_multiplies_scalars(const jg_key *key) {
    return key->formats[JG_A].type == JITGEMM_F32 && jg_key_math(key) == JITGEMM_MATH_DEFAULT;
}

/* From the operand's first byte to just past its last. */
int64_t jg_problem_span_bytes(const jg_problem *problem, jg_operand operand);

/* The alignment class of an operand so stored. A stride that is never taken does not count. Where K ends
 * inside a byte the class is 1, since only loads through registers can clear the spare bits. */
int jg_storage_align_bytes(const jg_key *key, jg_operand operand, const jg_storage *storage);

/* The same product written as D' = B' A'. */
jg_problem jg_problem_transposed(const jg_problem *problem);
jg_key jg_key_transposed(const jg_key *key);

/* Of a problem and its transposed twin, the one whose D is row-major. */
jg_key jg_key_canonical(const jg_key *key);

/* The part of a problem that yields D[first row.., first column..] of some batch entries. Starts are multiples of
 * 128, which keeps every alignment class. */
typedef struct jg_block {
    int64_t batch, row, column;
} jg_block;
jg_problem jg_problem_part(const jg_problem *problem, jg_block start, jg_block size);

/* A problem with this key, alpha 1 and beta 0, whose strides are the smallest that the alignments allow. Each address
 * is the offset that gives a 16-byte-aligned allocation the key's alignment class. */
jg_problem jg_problem_packed(const jg_key *key);

/* The public form of a checked problem. */
jitgemm_problem jg_problem_public(const jg_problem *problem);

double jg_key_operations(const jg_key *key);

/* As in "4096x6144x4096 rcr bf16>bf16", with the batch, the bias and lesser alignments where there are any. */
typedef struct jg_key_text {
    char text[192];
} jg_key_text;
jg_key_text jg_key_describe(const jg_key *key);
