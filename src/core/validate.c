#include "core/validate.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define INVALID(...) JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, __VA_ARGS__)
#define UNSUPPORTED(...) JG_FAIL(error, JITGEMM_UNSUPPORTED, __VA_ARGS__)

/* Sizes in the first release: every later struct starts with these bytes. */
enum { FIRST_PROBLEM_BYTES = offsetof(jitgemm_problem, workspace_bytes) + sizeof(int64_t), MAX_STRUCT_BYTES = 4096 };

static const char *const operand_names[JG_OPERANDS] = {"a", "b", "d"};

jitgemm_status jg_validate_struct(const void *given, const char *initializer, size_t first_bytes, void *copy,
                                  size_t bytes, jg_error *error) {
    uint32_t given_bytes;
    memcpy(&given_bytes, given, sizeof given_bytes);
    if (given_bytes < first_bytes || given_bytes > MAX_STRUCT_BYTES || given_bytes % sizeof(int64_t))
        return INVALID("struct_size is %" PRIu32 ": start from %s", given_bytes, initializer);
    for (size_t index = bytes; index < given_bytes; ++index)
        if (((const unsigned char *)given)[index])
            return UNSUPPORTED("struct_size is %" PRIu32
                               ", and a field past the %zu bytes that this version knows is set",
                               given_bytes, bytes);
    memset(copy, 0, bytes);
    memcpy(copy, given, given_bytes < bytes ? given_bytes : bytes);
    return JITGEMM_OK;
}

jitgemm_status jg_validate_problem_struct(const jitgemm_problem *given, jitgemm_problem *copy, jg_error *error) {
    return jg_validate_struct(given, "JITGEMM_PROBLEM_INIT", FIRST_PROBLEM_BYTES, copy, sizeof *copy, error);
}

static jitgemm_status validate_size(const char *field, int64_t size, jg_error *error) {
    if (size < 0) return INVALID("%s is %" PRId64 ": it must not be negative", field, size);
    if (size > JG_SIZE_LIMIT) return INVALID("%s is %" PRId64 ": the limit is %" PRId64, field, size, JG_SIZE_LIMIT);
    return JITGEMM_OK;
}

static jitgemm_status validate_type(const char *owner, jitgemm_type type, jg_error *error) {
    return jg_type_is_valid(type) ? JITGEMM_OK : INVALID("%s.type is %d: not a jitgemm_type", owner, (int)type);
}

static jitgemm_status validate_format(const char *owner, const jitgemm_input *matrix, jg_format *format,
                                      jg_error *error) {
    JG_TRY(validate_type(owner, matrix->type, error));
    if (matrix->order != JITGEMM_ROW_MAJOR && matrix->order != JITGEMM_COL_MAJOR)
        return INVALID("%s.order is %d: use JITGEMM_ROW_MAJOR or JITGEMM_COL_MAJOR", owner, (int)matrix->order);
    *format = (jg_format){.type = matrix->type, .order = matrix->order, .align_bytes = JG_FULL_ALIGN_BYTES};
    return JITGEMM_OK;
}

static jitgemm_status validate_bias_format(const jitgemm_vector *bias, jg_key *key, jg_error *error) {
    if (!bias->data && !bias->type && !bias->axis) return JITGEMM_OK;
    JG_TRY(validate_type("bias", bias->type, error));
    if (bias->axis != JITGEMM_PER_ROW && bias->axis != JITGEMM_PER_COLUMN)
        return INVALID("bias.axis is %d: use JITGEMM_PER_ROW or JITGEMM_PER_COLUMN", (int)bias->axis);
    key->bias_type = bias->type;
    key->bias_axis = bias->axis;
    return JITGEMM_OK;
}

static jitgemm_status validate_pointer(const char *owner, const void *data, jitgemm_type type, jg_error *error) {
    if (!data) return INVALID("%s.data is NULL", owner);
    if ((uintptr_t)data & (uintptr_t)(jg_type_bytes(type) - 1))
        return INVALID("%s.data is %p: %s needs a multiple of %d", owner, data, jg_type_name(type),
                       jg_type_bytes(type));
    return JITGEMM_OK;
}

static jitgemm_status validate_whole_bytes(const char *owner, const char *field, int64_t given, int64_t stride,
                                           jitgemm_type type, jg_error *error) {
    if ((stride * jg_type_bits(type) & 7) == 0) return JITGEMM_OK;
    return INVALID("%s.%s is %" PRId64 ": a stride of %" PRId64
                   " elements of %s does not end on a byte; use a multiple of %d",
                   owner, field, given, stride, jg_type_name(type), 8 / jg_type_bits(type));
}

/* Makes the strides explicit. One that is never taken becomes aligned, or 0, so any such is harmless. */
static jitgemm_status validate_strides(const jitgemm_input *matrix, const jg_key *key, jg_operand operand,
                                       jg_storage *storage, jg_error *error) {
    const char *name = operand_names[operand];
    const jg_extent extent = jg_key_extent(key, operand);
    const bool broadcast = matrix->batch_stride == JITGEMM_BROADCAST;
    if (matrix->ld != 0 && matrix->ld < extent.inner)
        return INVALID("%s.ld is %" PRId64 ": it must be 0 for packed, or at least the %" PRId64 " elements of a %s",
                       name, matrix->ld, extent.inner, matrix->order == JITGEMM_ROW_MAJOR ? "row" : "column");
    if (broadcast && operand == JG_D) return INVALID("d.batch_stride is JITGEMM_BROADCAST: only an input can repeat");
    if (!broadcast && matrix->batch_stride < 0)
        return INVALID("%s.batch_stride is %" PRId64 ": it must not be negative", name, matrix->batch_stride);

    /* In floating point, which cannot overflow, and is exact below the limit. */
    const double ld = (double)(matrix->ld ? matrix->ld : extent.inner);
    const double stride = matrix->batch_stride ? (double)matrix->batch_stride : ld * (double)extent.outer;
    const double taken_stride = broadcast || key->batch <= 1 ? 0 : stride;
    const double span =
        (double)(key->batch - 1) * taken_stride + (double)(extent.outer - 1) * ld + (double)extent.inner;
    if (extent.inner == 0 || extent.outer == 0 || key->batch == 0) return JITGEMM_OK;
    if (span * jg_type_bits(matrix->type) >= 8.0 * JG_SPAN_LIMIT_BYTES)
        return INVALID("%s.ld is %" PRId64 " and %s.batch_stride is %" PRId64
                       ": the operand spans %.3g elements, past the limit of 2^40 bytes",
                       name, matrix->ld, name, matrix->batch_stride, span);
    storage->ld = extent.outer > 1 ? (int64_t)ld : jg_round_up(extent.inner, (int64_t)8 * JG_FULL_ALIGN_BYTES);
    storage->batch_stride = (int64_t)taken_stride;
    JG_TRY(validate_whole_bytes(name, "ld", matrix->ld, storage->ld, matrix->type, error));
    return validate_whole_bytes(name, "batch_stride", matrix->batch_stride, storage->batch_stride, matrix->type, error);
}

/* Rounds a factor as the kernels will, so that host and kernel agree on what is zero. */
static jitgemm_status validate_factor(const char *field, double given, jitgemm_type type, double *factor,
                                      jg_error *error) {
    if (type == JITGEMM_I32 && !(given >= INT32_MIN && given <= INT32_MAX && given == trunc(given)))
        return INVALID("%s is %g: an i32 result needs a whole number of 32 bits", field, given);
    *factor = type == JITGEMM_F32 ? (double)(float)given : given;
    return JITGEMM_OK;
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

/* Whether an element of the operand's first batch entry holds this byte. */
static bool holds_byte(const jg_problem *problem, jg_operand operand, uint64_t address) {
    const jg_storage *storage = &problem->storage[operand];
    const jg_extent extent = jg_key_extent(&problem->key, operand);
    const jitgemm_type type = problem->key.formats[operand].type;
    const uint64_t line_bytes = (uint64_t)jg_type_span_bytes(type, storage->ld), offset = address - storage->address;
    return offset < (uint64_t)extent.outer * line_bytes &&
           offset % line_bytes < (uint64_t)jg_type_span_bytes(type, extent.inner);
}

/* The general question is too slow for every call. This finds the usual mistake: one matrix starts inside another. */
static jitgemm_status validate_disjoint(const jg_problem *problem, jg_error *error) {
    const jg_storage *d = &problem->storage[JG_D];
    if (entries_overlap(&problem->key, d))
        return INVALID("d.batch_stride is %" PRId64 ": batch entries of D overlap", d->batch_stride);
    for (jg_operand input = JG_A; input <= JG_B && problem->key.k > 0; ++input)
        if (holds_byte(problem, input, d->address) || holds_byte(problem, JG_D, problem->storage[input].address))
            return INVALID("d.data is 0x%" PRIx64 ": D shares elements with %s.data, 0x%" PRIx64, d->address,
                           operand_names[input], problem->storage[input].address);
    return JITGEMM_OK;
}

static jitgemm_status validate_key(const jitgemm_problem *given, const jitgemm_input *matrices, jg_key *key,
                                   jg_error *error) {
    JG_TRY(validate_size("m", given->m, error));
    JG_TRY(validate_size("n", given->n, error));
    JG_TRY(validate_size("k", given->k, error));
    JG_TRY(validate_size("batch", given->batch, error));
    if ((unsigned)given->math > JITGEMM_MATH_XOR) return INVALID("math is %d: not a jitgemm_math", (int)given->math);
    *key = (jg_key){.m = given->m, .n = given->n, .k = given->k, .batch = given->batch, .math = given->math};
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand)
        JG_TRY(validate_format(operand_names[operand], &matrices[operand], &key->formats[operand], error));
    JG_TRY(validate_bias_format(&given->bias, key, error));
    return jg_validate_support(key, error);
}

static jitgemm_status validate_workspace(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    if (given->workspace_bytes < 0)
        return INVALID("workspace_bytes is %" PRId64 ": it must not be negative", given->workspace_bytes);
    if (given->workspace_bytes > 0 && !given->workspace)
        return INVALID("workspace is NULL, but workspace_bytes is %" PRId64, given->workspace_bytes);
    problem->workspace_address = (uintptr_t)given->workspace;
    problem->workspace_bytes = given->workspace_bytes;
    return JITGEMM_OK;
}

jitgemm_status jg_validate_problem(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    if (!given) return INVALID("problem is NULL");
    jitgemm_problem p;
    JG_TRY(jg_validate_problem_struct(given, &p, error));
    const jitgemm_input matrices[JG_OPERANDS] = {p.a, p.b, {p.d.data, p.d.type, p.d.order, p.d.ld, p.d.batch_stride}};

    *problem = (jg_problem){.bias_address = (uintptr_t)p.bias.data};
    jg_key *key = &problem->key;
    JG_TRY(validate_key(&p, matrices, key, error));
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand)
        JG_TRY(validate_strides(&matrices[operand], key, operand, &problem->storage[operand], error));
    JG_TRY(validate_factor("alpha", p.alpha, jg_type_of_factors(p.d.type), &problem->alpha, error));
    JG_TRY(validate_factor("beta", p.beta, jg_type_of_factors(p.d.type), &problem->beta, error));
    JG_TRY(validate_workspace(&p, problem, error));
    if (jg_key_is_empty(key)) return JITGEMM_OK;

    if (key->k == 0 || problem->alpha == 0) {
        key->k = 0;
        problem->alpha = 0; /* even if it was infinite */
    }
    for (jg_operand operand = key->k ? JG_A : JG_D; operand < JG_OPERANDS; ++operand) {
        JG_TRY(validate_pointer(operand_names[operand], matrices[operand].data, matrices[operand].type, error));
        problem->storage[operand].address = (uintptr_t)matrices[operand].data;
        key->formats[operand].align_bytes = jg_storage_align_bytes(key, operand, &problem->storage[operand]);
    }
    if (key->bias_type) JG_TRY(validate_pointer("bias", p.bias.data, p.bias.type, error));
    return validate_disjoint(problem, error);
}
