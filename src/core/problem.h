/* A checked problem: its key, and where its operands are. */
#pragma once

#include "core/describe.h"
#include "core/error.h"
#include "core/operands.h"

/* Strides count elements and are explicit: a batch_stride of 0 repeats one matrix. Those of JG_BLOCKS are 0 along
 * whatever has only one scale.
 *
 * Kernels find the entries of an indirect matrix through `pointers` alone. For a caller's, `address` is the same and
 * `batch_stride` is 0; for the tuner's own, those two tell where the entries are. */
typedef struct jg_storage {
    uint64_t address;
    int64_t ld; /* between a matrix's lines, or between the channels of JG_BLOCKS */
    int64_t batch_stride;
    union {
        int64_t k_stride;  /* of JG_BLOCKS */
        uint64_t pointers; /* of an indirect matrix: the address of its array */
    };
} jg_storage;

typedef struct jg_problem {
    jg_key key;
    jg_storage storage[JG_OPERANDS]; /* with an address of 0 for those that it lacks; without a C, C is D */
    double _Complex alpha, beta;     /* each is 1 where it has an address */
    int64_t source_lines;            /* that memory holds of a gathered input */
    uint64_t workspace_address;      /* the caller's */
    int64_t workspace_bytes;
    bool workspace_is_optional;
    bool is_conjugated[2]; /* A and B */
    bool has_group_ends;   /* the offsets leave out the first, which is 0 */
} jg_problem;

/* As jg_key_operand, but a gathered input has the lines that memory holds, and groups the offsets. */
static JG_ALWAYS_INLINE jg_operand_facts jg_problem_operand(const jg_problem *problem, jg_operand operand) {
    jg_operand_facts facts = jg_key_operand(&problem->key, operand);
    if (jg_key_gathers(&problem->key, operand)) facts.extent.outer = problem->source_lines;
    if (operand == JG_GROUP_OFFSETS) facts.extent.inner -= problem->has_group_ends;
    return facts;
}

/* An operand's storage, with D's in the place of a C that is D. */
static inline const jg_storage *jg_problem_storage(const jg_problem *problem, jg_operand operand) {
    return &problem->storage[operand == JG_C && !problem->storage[JG_C].address ? JG_D : operand];
}

/* The address that a kernel or a caller gives for the operand. */
static inline uint64_t jg_storage_handle(const jg_key *key, jg_operand operand, const jg_storage *storage) {
    return jg_key_is_indirect(key, operand) ? storage->pointers : storage->address;
}

/* For block scales in lines that are `ld` apart, and run along K or else across the channels. */
static inline void jg_scales_set_strides(jg_storage *scales, jg_scale_counts counts, bool k_major, int64_t ld) {
    scales->ld = counts.across_channels == 1 ? 0 : k_major ? ld : 1;
    scales->k_stride = counts.along_k == 1 ? 0 : k_major ? 1 : ld;
}

/* Points the input and its scales at packed weights. If they repeat, the batch shares one entry. */
void jg_problem_place_weights(jg_problem *problem, jg_operand input, uint64_t address, bool repeats);

/* From the operand's first byte to just past its last. The scales of packed weights do not count towards their input,
 * and block scales are taken to have no padding. */
int64_t jg_problem_span_bytes(const jg_problem *problem, jg_operand operand);

/* The alignment class of one matrix so stored. A stride that is never taken does not count. Where K ends inside a byte
 * the class is 1, since only loads through registers can clear the spare bits. The class of an indirect matrix is that
 * of its leading dimension alone, since each entry may start at any element. */
static JG_ALWAYS_INLINE int jg_storage_align_bytes(const jg_key *key, jg_operand operand, const jg_storage *storage) {
    const jitgemm_type type = jg_key_operand_type(key, operand);
    const jg_extent extent = jg_key_extent(key, operand < JG_D ? operand : JG_D);
    const bool is_indirect = jg_key_is_indirect(key, operand);
    if (operand < JG_D && extent.inner * jg_type_bits(type) & 7 && jg_key_is_k_major(key, operand)) return 1;
    uint64_t offsets = (is_indirect ? 0 : storage->address) | JG_FULL_ALIGN_BYTES;
    if (extent.outer > 1 || jg_key_gathers(key, operand)) offsets |= (uint64_t)jg_type_span_bytes(type, storage->ld);
    if (key->batch > 1 && !is_indirect) offsets |= (uint64_t)jg_type_span_bytes(type, storage->batch_stride);
    if (operand < JG_D && key->fusions[operand].is_gated && !jg_key_is_k_major(key, operand))
        offsets |= (uint64_t)jg_type_span_bytes(type, extent.inner / 2);
    return (int)(offsets & -offsets);
}

/* Makes it the same product written as D' = B' A'. */
void jg_problem_transpose(jg_problem *problem);

static inline jg_problem jg_problem_transposed(const jg_problem *problem) {
    jg_problem twin = *problem;
    jg_problem_transpose(&twin);
    return twin;
}

/* The part of a problem that yields D[first row.., first column..] of some batch entries. Starts are multiples of
 * 128, which keeps every alignment class. A gated or grouped side stays whole, and so do the groups and each entry of
 * an indirect matrix. */
typedef struct jg_block {
    int64_t batch, row, column;
} jg_block;
jg_problem jg_problem_part(const jg_problem *problem, jg_block start, jg_block size);

/* A problem with this key and alpha 1, whose strides are the smallest that the alignments allow. Beta is 1 if the key
 * has an addend, else 0. The addresses of A, B and D are the offsets that give 16-byte-aligned allocations the key's
 * alignment classes, and packed weights lie at 0 with their scales. The other operands have strides and no address.
 * Each batch entry has its own of every operand. A gathered input takes each line about four times, as experts take
 * tokens. */
jg_problem jg_problem_packed(const jg_key *key);
