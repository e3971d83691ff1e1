/* The checks of where each operand lies. */
#include "core/simplify.h"
#include "core/validate_parts.h"

#include <inttypes.h>
#include <string.h>

/* ---- Strides ---- */

static JG_ALWAYS_INLINE jitgemm_status validate_matrix(const jg_given *given, const jg_operand_facts *facts,
                                                       jitgemm_order order, jg_storage *storage, jg_error *error) {
    if (facts->is_written && given->batch_stride == JITGEMM_BROADCAST)
        return JG_INVALID(error, "%s.batch_stride is JITGEMM_BROADCAST: only an input can repeat", given->name);
    const jitgemm_input matrix = {given->data, facts->type, order, given->ld, given->batch_stride};
    return jg_validate_strides(given->name, &matrix, facts->extent, facts->matrices, storage, error);
}

/* The batch stride of anything but a matrix. */
static jitgemm_status validate_batch_stride(const jg_given *given, int64_t matrices, jg_storage *storage,
                                            jg_error *error) {
    storage->batch_stride = given->batch_stride == JITGEMM_BROADCAST || matrices == 1 ? 0 : given->batch_stride;
    if (storage->batch_stride >= 0 && storage->batch_stride <= JG_SPAN_LIMIT_BYTES / matrices) return JITGEMM_OK;
    return JG_INVALID(error, "%s.batch_stride is %" PRId64 ": it must not be negative, nor reach past 2^40 elements",
                      given->name, given->batch_stride);
}

static jitgemm_status validate_blocks(const jg_draft *draft, const jg_given *given, jg_operand input,
                                      jg_problem *problem, jg_error *error) {
    const jitgemm_order order = input == JG_A ? draft->given->a_scales.order : draft->given->b_scales.order;
    const jitgemm_input matrix = {given->data, JITGEMM_F32, order, given->ld, 0};
    const jg_scale_counts counts = jg_key_scale_counts(&problem->key, input);
    const bool k_major = (order == JITGEMM_ROW_MAJOR) == (input == JG_A);
    const jg_extent extent = k_major ? (jg_extent){counts.along_k, counts.across_channels}
                                     : (jg_extent){counts.across_channels, counts.along_k};
    jg_storage lines = {0};
    JG_TRY(jg_validate_format(given->name, &matrix, &(jg_format){0}, error));
    JG_TRY(jg_validate_strides(given->name, &matrix, extent, 1, &lines, error));
    jg_scales_set_strides(&problem->storage[jg_scales_of(input)], counts, k_major, lines.ld);
    return JITGEMM_OK;
}

static jitgemm_status validate_packed_weights(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    const jitgemm_input *b = &given->b;
    if (b->ld != 0) return JG_INVALID(error, "b.ld is %" PRId64 ": for packed weights it must be 0", b->ld);
    if (b->batch_stride != 0 && b->batch_stride != JITGEMM_BROADCAST)
        return JG_INVALID(error, "b.batch_stride is %" PRId64 ": for packed weights it must be 0 or JITGEMM_BROADCAST",
                          b->batch_stride);
    if ((uintptr_t)b->data % JG_FULL_ALIGN_BYTES)
        return JG_INVALID(error, "b.data is %p: packed weights need a multiple of %d", b->data, JG_FULL_ALIGN_BYTES);
    if (given->b_scales.data && problem->storage[JG_B].address)
        return JG_INVALID(error, "b_scales.data is %p: packed weights hold their own scales",
                          (const void *)given->b_scales.data);
    jg_problem_place_weights(problem, JG_B, problem->storage[JG_B].address, b->batch_stride == JITGEMM_BROADCAST);
    return JITGEMM_OK;
}

/* ---- Each operand ---- */

/* The operands that the call touches, by the rules of BLAS. */
static jg_operand_set touched_operands(const jitgemm_problem *given, const jg_problem *problem) {
    const jg_key *key = &problem->key;
    if (jg_key_is_empty(key)) return 1U << jg_program_amax(&key->program) & ~1U;
    jg_operand_set operands = jg_key_operands(key);
    operands &= ~(!given->device_alpha << JG_ALPHA | !given->device_beta << JG_BETA | !given->d_scale << JG_D_SCALE);
    if (problem->beta == 0 || !given->c.type) operands &= ~(1U << JG_C);
    operands &= ~jg_key_inner_operands(key);
    if (key->k == 0 || problem->alpha == 0)
        operands &= ~(1U << JG_A | 1U << JG_B | 1U << JG_A_SCALES | 1U << JG_B_SCALES | 1U << JG_ALPHA);
    return operands;
}

/* An address with the same alignment that no other operand comes near. */
static const void *stand_in_for(const void *data, jg_operand operand) {
    const uintptr_t address = (uintptr_t)(operand + 1) << 44 | (uintptr_t)data % JG_FULL_ALIGN_BYTES;
    return (void *)address;
}

/* The entries' own addresses are in device memory, so only the array's can be checked. */
static jitgemm_status validate_indirect(const jg_given *given, const jg_operand_facts *facts, jitgemm_order order,
                                        bool is_touched, jg_storage *storage, jg_error *error) {
    if (given->batch_stride != 0)
        return JG_INVALID(error, "%s.batch_stride is %" PRId64 ": with pointer_arrays it must be 0", given->name,
                          given->batch_stride);
    const jitgemm_input matrix = {given->data, facts->type, order, given->ld, 0};
    JG_TRY(jg_validate_strides(given->name, &matrix, facts->extent, jg_min(facts->matrices, 1), storage, error));
    if (!is_touched) return JITGEMM_OK;
    if (!given->data) return JG_INVALID(error, "%s.data is NULL", given->name);
    if ((uintptr_t)given->data % sizeof(void *))
        return JG_INVALID(error, "%s.data is %p: an array of pointers needs a multiple of %zu", given->name,
                          given->data, sizeof(void *));
    storage->address = storage->pointers = (uintptr_t)given->data;
    return JITGEMM_OK;
}

/* The strides of A, B and D are checked even where the call does not touch them. */
static JG_ALWAYS_INLINE jitgemm_status validate_operand(const jg_draft *draft, jg_operand operand, bool is_touched,
                                                        jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    jg_given given = jg_public_operand(draft->given, draft->bound, operand);
    if (draft->has_stand_ins) given.data = stand_in_for(given.data, operand);
    const jg_operand_facts facts = jg_problem_operand(problem, operand);
    jg_storage *storage = &problem->storage[operand];

    const jitgemm_order order = key->formats[facts.kind == JG_INPUT ? operand : JG_D].order;
    if (jg_key_is_indirect(key, operand)) return validate_indirect(&given, &facts, order, is_touched, storage, error);
    if (facts.kind == JG_INPUT || facts.kind == JG_MATRIX)
        JG_TRY(validate_matrix(&given, &facts, order, storage, error));
    else
        JG_TRY(validate_batch_stride(&given, facts.matrices, storage, error));
    if (!is_touched) return JITGEMM_OK;
    JG_TRY(jg_validate_pointer(given.name, given.data_field, given.data, facts.type, error));
    storage->address = (uintptr_t)given.data;
    if (facts.kind != JG_BLOCKS) return JITGEMM_OK;
    return validate_blocks(draft, &given, operand == JG_A_SCALES ? JG_A : JG_B, problem, error);
}

/* ---- The key's last parts ---- */

static void simplify(jg_problem *problem) {
    jg_operand becomes[JG_MAX_PROGRAM_OPERANDS];
    const int count = problem->key.program.operand_count;
    if (problem->key.program.node_count == 0 || !jg_key_simplify(&problem->key, becomes)) return;
    for (int index = 0; index < count; ++index) {
        problem->storage[becomes[index]] = problem->storage[JG_PROGRAM_OPERAND + index];
        problem->storage[JG_PROGRAM_OPERAND + index] = (jg_storage){0};
    }
    problem->beta = problem->key.has_addend;
}

/* Kernels move the matrices that share D's class in vectors as wide as it allows. A C of another type has never
 * counted towards it, and stored keys depend on that. */
static void classify_alignments(jg_problem *problem) {
    jg_key *key = &problem->key;
    jg_storage *c = &problem->storage[JG_C];
    if (key->k > 0) {
        key->formats[JG_A].align_bytes = jg_storage_align_bytes(key, JG_A, &problem->storage[JG_A]);
        key->formats[JG_B].align_bytes = jg_storage_align_bytes(key, JG_B, &problem->storage[JG_B]);
    }

    if (!key->c_type && memcmp(c, &problem->storage[JG_D], sizeof *c) == 0) *c = (jg_storage){0};
    key->has_addend = c->address && !key->c_type;
    int64_t align_bytes = jg_storage_align_bytes(key, JG_D, &problem->storage[JG_D]);
    JG_FOR_OPERANDS (operand, (jg_key_read_matrices(key) | jg_key_written_matrices(key)) & JG_FUSED_OPERANDS)
        align_bytes = jg_min(align_bytes, jg_storage_align_bytes(key, operand, &problem->storage[operand]));
    key->formats[JG_D].align_bytes = (int32_t)jg_max(align_bytes, jg_type_bytes(key->formats[JG_D].type));
    key->has_addend =
        problem->beta != 0 && key->k > 0 && (!key->c_type || jg_storage_align_bytes(key, JG_C, c) >= align_bytes);
}

jitgemm_status jg_validate_operands(const jg_draft *draft, jg_problem *problem, jg_error *error) {
    const jitgemm_problem *given = draft->given;
    jg_key *key = &problem->key;
    const jg_operand_set touched = touched_operands(given, problem);
    const jg_operand_set with_strides = (given->c.type && !jg_key_is_empty(key)) << JG_C;
    JG_UNROLL_MATRICES
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        JG_TRY(validate_operand(draft, operand, jg_operand_set_has(touched, operand), problem, error));
    JG_FOR_OPERANDS (operand, (touched | with_strides) & JG_FUSED_OPERANDS)
        JG_TRY(validate_operand(draft, operand, jg_operand_set_has(touched, operand), problem, error));
    if (jg_key_is_packed(key, JG_B)) JG_TRY(validate_packed_weights(given, problem, error));
    if (jg_key_is_empty(key)) return JITGEMM_OK;
    if (given->d_scale && !jg_type_is_fp8(given->d.type))
        return JG_UNSUPPORTED(error, "d_scale is set and d.type is %s: only an fp8 D has a scale",
                              jg_type_name(given->d.type));

    if (key->k == 0 || problem->alpha == 0) {
        key->k = 0;
        problem->alpha = 0; /* even if it was infinite */
    }
    JG_TRY(jg_validate_disjoint(draft, touched, problem, error));
    simplify(problem);
    classify_alignments(problem);
    return JITGEMM_OK;
}
