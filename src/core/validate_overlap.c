/* The checks of how the outputs lie among the other operands. The general question is too slow for every call, so these
 * find the usual mistake: one operand starts inside another. */
#include "core/validate_parts.h"

#include <inttypes.h>
#include <string.h>

/* Whether two batch entries of a matrix share an element: some multiple of the batch stride is within a line's length
 * of a multiple of ld. */
static bool entries_overlap(const jg_key *key, const jg_storage *matrix) {
    const jg_extent extent = jg_key_extent(key, JG_D);
    const int64_t entry_span = (extent.outer - 1) * matrix->ld + extent.inner;
    if (matrix->batch_stride >= extent.inner && (key->batch - 1) * matrix->batch_stride + extent.inner <= matrix->ld)
        return false;
    for (int64_t apart = 1; apart < key->batch && apart * matrix->batch_stride < entry_span; ++apart) {
        const int64_t within_line = apart * matrix->batch_stride % matrix->ld;
        if (within_line < extent.inner || matrix->ld - within_line < extent.inner) return true;
    }
    return false;
}

/* Whether an element of the first batch entry holds this byte. */
static inline bool holds_byte(const jg_storage *storage, const jg_operand_facts *facts, uint64_t address) {
    const uint64_t used_bytes = (uint64_t)jg_type_span_bytes(facts->type, facts->extent.inner);
    const uint64_t line_bytes =
        facts->extent.outer > 1 ? (uint64_t)jg_type_span_bytes(facts->type, storage->ld) : used_bytes;
    const uint64_t offset = address - storage->address;
    return offset < (uint64_t)facts->extent.outer * line_bytes && offset % line_bytes < used_bytes;
}

static jitgemm_status refuse_overlap(const jg_draft *draft, jg_operand output, jg_operand operand,
                                     const jg_problem *problem, jg_error *error) {
    const char *name = jg_public_operand(draft->given, draft->bound, output).name;
    const jg_given given = jg_public_operand(draft->given, draft->bound, operand);
    return JG_INVALID(error, "%s.data is 0x%" PRIx64 ": %s shares elements with %s%s, 0x%" PRIx64, name,
                      problem->storage[output].address, output == JG_D ? "D" : "it", given.name, given.data_field,
                      problem->storage[operand].address);
}

static JG_ALWAYS_INLINE bool overlaps(const jg_problem *problem, jg_operand output, const jg_operand_facts *own,
                                      jg_operand operand) {
    const jg_storage *written = &problem->storage[output], *storage = &problem->storage[operand];
    if (!storage->address) return false;
    const jg_operand_facts other = jg_problem_operand(problem, operand);
    const bool is_in_place = own->kind == JG_MATRIX && other.kind == JG_MATRIX && !other.is_written &&
                             other.type == own->type && memcmp(storage, written, sizeof *storage) == 0;
    return !is_in_place && (holds_byte(written, own, storage->address) ||
                            (other.kind != JG_BLOCKS && holds_byte(storage, &other, written->address)));
}

static JG_ALWAYS_INLINE jitgemm_status validate_output(const jg_draft *draft, jg_operand output, jg_operand_set touched,
                                                       const jg_problem *problem, jg_error *error) {
    const jg_operand_facts own = jg_key_operand(&problem->key, output);
    const jg_storage *written = &problem->storage[output];
    if (own.matrices > 1 && entries_overlap(&problem->key, written)) {
        const char *name = jg_public_operand(draft->given, draft->bound, output).name;
        return JG_INVALID(error, "%s.batch_stride is %" PRId64 ": batch entries of %s overlap", name,
                          written->batch_stride, output == JG_D ? "D" : name);
    }
    const jg_operand_set others = touched & ~(1U << output);
    JG_UNROLL_MATRICES
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        if (jg_operand_set_has(others, operand) && overlaps(problem, output, &own, operand))
            return refuse_overlap(draft, output, operand, problem, error);
    JG_FOR_OPERANDS (operand, others & JG_FUSED_OPERANDS)
        if (overlaps(problem, output, &own, operand)) return refuse_overlap(draft, output, operand, problem, error);
    return JITGEMM_OK;
}

/* The host sees only the arrays of pointers. D's may be C's, with the same ld, and no other's. */
static jitgemm_status validate_arrays_differ(const jg_draft *draft, const jg_problem *problem, jg_error *error) {
    const jg_storage *d = &problem->storage[JG_D];
    JG_FOR_OPERANDS (operand, 1U << JG_A | 1U << JG_B | 1U << JG_C) {
        const jg_storage *other = &problem->storage[operand];
        const bool is_in_place = operand == JG_C && !problem->key.c_type && other->ld == d->ld;
        if (other->pointers == d->pointers && !is_in_place) return refuse_overlap(draft, JG_D, operand, problem, error);
    }
    return JITGEMM_OK;
}

jitgemm_status jg_validate_disjoint(const jg_draft *draft, jg_operand_set touched, const jg_problem *problem,
                                    jg_error *error) {
    if (problem->key.indirect) return validate_arrays_differ(draft, problem, error);
    JG_TRY(validate_output(draft, JG_D, touched, problem, error));
    if (problem->key.program.node_count == 0) return JITGEMM_OK;
    const jg_operand amax = jg_program_amax(&problem->key.program);
    JG_FOR_OPERANDS (output, (jg_key_written_matrices(&problem->key) | 1U << amax) & JG_FUSED_OPERANDS)
        JG_TRY(validate_output(draft, output, touched, problem, error));
    return JITGEMM_OK;
}
