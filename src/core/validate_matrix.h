/* The checks of one matrix. They are inline, since every call makes them for each of its matrices. `owner` names a
 * field of the public struct, for messages. */
#pragma once

#include "core/problem.h"

#include <inttypes.h>

/* The largest size, and the most bytes that one operand may span: what the copy engine's strides can hold. */
#define JG_SIZE_LIMIT ((int64_t)1 << 34)
#define JG_SPAN_LIMIT_BYTES ((int64_t)1 << 40)

static JG_ALWAYS_INLINE jitgemm_status jg_validate_type(const char *owner, jitgemm_type type, jg_error *error) {
    return jg_type_is_valid(type) ? JITGEMM_OK
                                  : JG_INVALID(error, "%s.type is %d: not a jitgemm_type", owner, (int)type);
}

static JG_ALWAYS_INLINE jitgemm_status jg_validate_format(const char *owner, const jitgemm_input *matrix,
                                                          jg_format *format, jg_error *error) {
    JG_TRY(jg_validate_type(owner, matrix->type, error));
    if (matrix->order != JITGEMM_ROW_MAJOR && matrix->order != JITGEMM_COL_MAJOR)
        return JG_INVALID(error, "%s.order is %d: use JITGEMM_ROW_MAJOR or JITGEMM_COL_MAJOR", owner,
                          (int)matrix->order);
    *format = (jg_format){.type = matrix->type, .order = matrix->order, .align_bytes = JG_FULL_ALIGN_BYTES};
    return JITGEMM_OK;
}

/* The field's name is `owner` and then `field`. */
static JG_ALWAYS_INLINE jitgemm_status jg_validate_pointer(const char *owner, const char *field, const void *data,
                                                           jitgemm_type type, jg_error *error) {
    if (!data) return JG_INVALID(error, "%s%s is NULL", owner, field);
    if ((uintptr_t)data & (uintptr_t)(jg_type_bytes(type) - 1))
        return JG_INVALID(error, "%s%s is %p: %s needs a multiple of %d", owner, field, data, jg_type_name(type),
                          jg_type_bytes(type));
    return JITGEMM_OK;
}

static inline jitgemm_status validate_whole_bytes(const char *owner, const char *field, int64_t given, int64_t stride,
                                                  jitgemm_type type, jg_error *error) {
    if ((stride * jg_type_bits(type) & 7) == 0) return JITGEMM_OK;
    return JG_INVALID(error,
                      "%s.%s is %" PRId64 ": a stride of %" PRId64
                      " elements of %s does not end on a byte; use a multiple of %d",
                      owner, field, given, stride, jg_type_name(type), 8 / jg_type_bits(type));
}

/* Makes the strides explicit. One that is never taken becomes aligned, or 0, so any such is harmless. */
static JG_ALWAYS_INLINE jitgemm_status jg_validate_strides(const char *name, const jitgemm_input *matrix,
                                                           jg_extent extent, int64_t batch, jg_storage *storage,
                                                           jg_error *error) {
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
