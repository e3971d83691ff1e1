/* The checks of one matrix, and of how D lies among the others. */
#include "core/validate_parts.h"

#include <inttypes.h>

jitgemm_status jg_validate_type(const char *owner, jitgemm_type type, jg_error *error) {
    return jg_type_is_valid(type) ? JITGEMM_OK
                                  : JG_INVALID(error, "%s.type is %d: not a jitgemm_type", owner, (int)type);
}

jitgemm_status jg_validate_format(const char *owner, const jitgemm_input *matrix, jg_format *format, jg_error *error) {
    JG_TRY(jg_validate_type(owner, matrix->type, error));
    if (matrix->order != JITGEMM_ROW_MAJOR && matrix->order != JITGEMM_COL_MAJOR)
        return JG_INVALID(error, "%s.order is %d: use JITGEMM_ROW_MAJOR or JITGEMM_COL_MAJOR", owner,
                          (int)matrix->order);
    *format = (jg_format){.type = matrix->type, .order = matrix->order, .align_bytes = JG_FULL_ALIGN_BYTES};
    return JITGEMM_OK;
}

jitgemm_status jg_validate_pointer(const char *owner, const char *field, const void *data, jitgemm_type type,
                                   jg_error *error) {
    if (!data) return JG_INVALID(error, "%s%s is NULL", owner, field);
    if ((uintptr_t)data & (uintptr_t)(jg_type_bytes(type) - 1))
        return JG_INVALID(error, "%s%s is %p: %s needs a multiple of %d", owner, field, data, jg_type_name(type),
                          jg_type_bytes(type));
    return JITGEMM_OK;
}

static jitgemm_status validate_whole_bytes(const char *owner, const char *field, int64_t given, int64_t stride,
                                           jitgemm_type type, jg_error *error) {
    if ((stride * jg_type_bits(type) & 7) == 0) return JITGEMM_OK;
    return JG_INVALID(error,
                      "%s.%s is %" PRId64 ": a stride of %" PRId64
                      " elements of %s does not end on a byte; use a multiple of %d",
                      owner, field, given, stride, jg_type_name(type), 8 / jg_type_bits(type));
}

jitgemm_status jg_validate_strides(const char *name, const jitgemm_input *matrix, jg_extent extent, int64_t batch,
                                   jg_storage *storage, jg_error *error) {
    const bool broadcast = matrix->batch_stride == JITGEMM_BROADCAST;
    if (matrix->ld != 0 && matrix->ld < extent.inner)
        return JG_INVALID(error,
                          "%s.ld is %" PRId64 ": it must be 0 for packed, or at least the %" PRId64 " elements of a %s",
                          name, matrix->ld, extent.inner, matrix->order == JITGEMM_ROW_MAJOR ? "row" : "column");
    if (!broadcast && matrix->batch_stride < 0)
        return JG_INVALID(error, "%s.batch_stride is %" PRId64 ": it must not be negative", name, matrix->batch_stride);

    /* In floating point, which cannot overflow, and is exact below the limit. */
    const double ld = (double)(matrix->ld ? matrix->ld : extent.inner);
    const double stride = matrix->batch_stride ? (double)matrix->batch_stride : ld * (double)extent.outer;
    const double taken_stride = broadcast || batch <= 1 ? 0 : stride;
    const double span = (double)(batch - 1) * taken_stride + (double)(extent.outer - 1) * ld + (double)extent.inner;
    if (extent.inner == 0 || extent.outer == 0 || batch == 0) return JITGEMM_OK;
    if (span * jg_type_bits(matrix->type) >= 8.0 * JG_SPAN_LIMIT_BYTES)
        return JG_INVALID(error,
                          "%s.ld is %" PRId64 " and %s.batch_stride is %" PRId64
                          ": the operand spans %.3g elements, past the limit of 2^40 bytes",
                          name, matrix->ld, name, matrix->batch_stride, span);
    storage->ld = extent.outer > 1 ? (int64_t)ld : jg_round_up(extent.inner, (int64_t)8 * JG_FULL_ALIGN_BYTES);
    storage->batch_stride = (int64_t)taken_stride;
    JG_TRY(validate_whole_bytes(name, "ld", matrix->ld, storage->ld, matrix->type, error));
    return validate_whole_bytes(name, "batch_stride", matrix->batch_stride, storage->batch_stride, matrix->type, error);
}

/* Whether two batch entries of D share an element: some multiple of the batch stride is within a line's length of a
 * multiple of ld. */
static bool entries_overlap(const jg_key *key, const jg_storage *d) {
    const jg_extent extent = jg_key_extent(key, JG_D);
    const int64_t entry_span = (extent.outer - 1) * d->ld + extent.inner;
    if (d->batch_stride >= extent.inner && (key->batch - 1) * d->batch_stride + extent.inner <= d->ld) return false;
    for (int64_t apart = 1; apart < key->batch && apart * d->batch_stride < entry_span; ++apart) {
        const int64_t within_line = apart * d->batch_stride % d->ld;
        if (within_line < extent.inner || d->ld - within_line < extent.inner) return true;
    }
    return false;
}

/* Whether an element of the first batch entry holds this byte. */
static bool holds_byte(const jg_storage *storage, jg_extent extent, jitgemm_type type, uint64_t address) {
    const uint64_t line_bytes = (uint64_t)jg_type_span_bytes(type, storage->ld), offset = address - storage->address;
    return offset < (uint64_t)extent.outer * line_bytes &&
           offset % line_bytes < (uint64_t)jg_type_span_bytes(type, extent.inner);
}

static jitgemm_status validate_apart(const jg_problem *problem, const char *name, const jg_storage *input,
                                     jg_extent extent, jitgemm_type type, jg_error *error) {
    const jg_storage *d = &problem->storage[JG_D];
    if (!holds_byte(input, extent, type, d->address) &&
        !holds_byte(d, jg_key_extent(&problem->key, JG_D), problem->key.formats[JG_D].type, input->address))
        return JITGEMM_OK;
    return JG_INVALID(error, "d.data is 0x%" PRIx64 ": D shares elements with %s.data, 0x%" PRIx64, d->address, name,
                      input->address);
}

/* The general question is too slow for every call. This finds the usual mistake: one matrix starts inside another. */
jitgemm_status jg_validate_disjoint(const jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    const jg_storage *d = &problem->storage[JG_D];
    if (jg_key_matrices(key, JG_D) > 1 && entries_overlap(key, d))
        return JG_INVALID(error, "d.batch_stride is %" PRId64 ": batch entries of D overlap", d->batch_stride);
    for (jg_operand input = JG_A; input <= JG_B && key->k > 0; ++input)
        JG_TRY(validate_apart(problem, input == JG_A ? "a" : "b", &problem->storage[input], jg_key_extent(key, input),
                              key->formats[input].type, error));
    if (!problem->c.address) return JITGEMM_OK;
    return validate_apart(problem, "c", &problem->c, jg_key_extent(key, JG_D), jg_key_c_type(key), error);
}
