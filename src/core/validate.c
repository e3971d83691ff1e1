#include "core/validate.h"

#include "core/weights.h"
#include "core/zero.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Sizes in the first release: every later struct starts with these bytes. */
enum { FIRST_PROBLEM_BYTES = offsetof(jitgemm_problem, workspace_bytes) + sizeof(int64_t), MAX_STRUCT_BYTES = 4096 };

jitgemm_status jg_validate_struct(const void *given, const char *initializer, size_t first_bytes, void *copy,
                                  size_t bytes, jg_error *error) {
    uint32_t given_bytes;
    memcpy(&given_bytes, given, sizeof given_bytes);
    if (given_bytes < first_bytes || given_bytes > MAX_STRUCT_BYTES || given_bytes % sizeof(int64_t))
        return JG_INVALID(error, "struct_size is %" PRIu32 ": start from %s", given_bytes, initializer);
    for (size_t index = bytes; index < given_bytes; ++index)
        if (((const unsigned char *)given)[index])
            return JG_UNSUPPORTED(
                error, "struct_size is %" PRIu32 ", and a field past the %zu bytes that this version knows is set",
                given_bytes, bytes);
    if (given_bytes < bytes) memset(copy, 0, bytes);
    memmove(copy, given, given_bytes < bytes ? given_bytes : bytes);
    return JITGEMM_OK;
}

jitgemm_status jg_validate_problem_struct(const jitgemm_problem *given, jitgemm_problem *copy, jg_error *error) {
    return jg_validate_struct(given, "JITGEMM_PROBLEM_INIT", FIRST_PROBLEM_BYTES, copy, sizeof *copy, error);
}

static jitgemm_status validate_size(const char *field, int64_t size, jg_error *error) {
    if (size < 0) return JG_INVALID(error, "%s is %" PRId64 ": it must not be negative", field, size);
    if (size > JG_SIZE_LIMIT)
        return JG_INVALID(error, "%s is %" PRId64 ": the limit is %" PRId64, field, size, JG_SIZE_LIMIT);
    return JITGEMM_OK;
}

/* Rounds a factor as the kernels will, so that host and kernel agree on what is zero. */
static jitgemm_status validate_factor(const char *field, double real, double imaginary, jitgemm_type type,
                                      double _Complex *factor, jg_error *error) {
    if (type == JITGEMM_I32 && !(real >= INT32_MIN && real <= INT32_MAX && real == trunc(real)))
        return JG_INVALID(error, "%s is %g: an i32 result needs a whole number of 32 bits", field, real);
    if (imaginary != 0 && !jg_type_is_complex(type))
        return JG_INVALID(error, "%s_imaginary is %g, but D is not complex", field, imaginary);
    const bool is_narrow = jg_type_of_parts(type) == JITGEMM_F32;
    __real__ *factor = is_narrow ? (float)real : real;
    __imag__ *factor = is_narrow ? (float)imaginary : imaginary;
    return JITGEMM_OK;
}

/* Each factor is 1 where the device has it. A real matrix is its own conjugate, as in BLAS. */
static jitgemm_status validate_factors(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    const jitgemm_type type = jg_type_of_factors(given->d.type);
    problem->alpha = problem->beta = 1;
    if (!given->device_alpha)
        JG_TRY(validate_factor("alpha", given->alpha, given->alpha_imaginary, type, &problem->alpha, error));
    if (!given->device_beta)
        JG_TRY(validate_factor("beta", given->beta, given->beta_imaginary, type, &problem->beta, error));
    if ((uint32_t)(given->conjugate_a | given->conjugate_b) > 1)
        return JG_INVALID(error, "conjugate_a is %" PRId32 " and conjugate_b is %" PRId32 ": use 0 or 1",
                          given->conjugate_a, given->conjugate_b);
    problem->is_conjugated[JG_A] = given->conjugate_a;
    problem->is_conjugated[JG_B] = given->conjugate_b;
    return JITGEMM_OK;
}

static const char *packed_order_name(jitgemm_order order) {
    return order == JITGEMM_PACKED_V1 ? "JITGEMM_PACKED_V1" : "JITGEMM_PACKED_V2";
}

/* Packed weights are K-major lines, and only their mix of types tells them from other inputs. */
static jitgemm_status validate_b_format(const jitgemm_problem *given, jg_key *key, jg_error *error) {
    jitgemm_input lines = given->b;
    if (jg_order_is_packed(lines.order)) lines.order = JITGEMM_COL_MAJOR;
    JG_TRY(jg_validate_format("b", &lines, &key->formats[JG_B], error));
    if (!jg_key_is_packed(key, JG_B)) {
        if (lines.order == given->b.order) return JITGEMM_OK;
        return JG_UNSUPPORTED(error,
                              "b.order is %s, a.type is %s and b.type is %s: packed weights are %s, for an A of f16 or "
                              "bf16, and those of 4 bits also for e4m3 or i8",
                              packed_order_name(given->b.order), jg_type_name(given->a.type), jg_type_name(lines.type),
                              jg_type_list(jg_weight_types[JITGEMM_F16]).text);
    }
    if (given->b.order == jg_weight_order(key, JG_B)) return JITGEMM_OK;
    return JG_UNSUPPORTED(
        error, "a.type is %s and b.type is %s: pack such weights with jitgemm_pack, and set b.order to %s",
        jg_type_name(given->a.type), jg_type_name(lines.type), packed_order_name(jg_weight_order(key, JG_B)));
}

/* `key` starts as zero. */
static jitgemm_status validate_key(jg_draft *draft, jg_key *key, jg_error *error) {
    const jitgemm_problem *given = draft->given;
    JG_TRY(validate_size("m", given->m, error));
    JG_TRY(validate_size("n", given->n, error));
    JG_TRY(validate_size("k", given->k, error));
    JG_TRY(validate_size("batch", given->batch, error));
    if ((unsigned)given->math > JITGEMM_MATH_XOR)
        return JG_INVALID(error, "math is %d: not a jitgemm_math", (int)given->math);
    key->m = given->m, key->n = given->n, key->k = given->k, key->batch = given->batch;
    key->math = given->math;
    const jitgemm_input d = jg_as_input(&given->d);
    JG_TRY(jg_validate_format("a", &given->a, &key->formats[JG_A], error));
    JG_TRY(validate_b_format(given, key, error));
    JG_TRY(jg_validate_format("d", &d, &key->formats[JG_D], error));
    JG_TRY(jg_validate_fusions(draft, key, error));
    return jg_validate_support(key, error);
}

jitgemm_status jg_validate_key(const jitgemm_problem *given, jg_key *key, jg_error *error) {
    *key = (jg_key){0};
    return validate_key(&(jg_draft){.given = given}, key, error);
}

static jitgemm_status validate_workspace(const jg_draft *draft, jg_problem *problem, jg_error *error) {
    const jitgemm_problem *given = draft->given;
    if (given->workspace_bytes < 0)
        return JG_INVALID(error, "workspace_bytes is %" PRId64 ": it must not be negative", given->workspace_bytes);
    if (given->workspace_bytes > 0 && !given->workspace && !draft->has_stand_ins)
        return JG_INVALID(error, "workspace is NULL, but workspace_bytes is %" PRId64, given->workspace_bytes);
    if (given->workspace_is_optional != 0 && given->workspace_is_optional != 1)
        return JG_INVALID(error, "workspace_is_optional is %" PRId64 ": use 0 or 1", given->workspace_is_optional);
    problem->workspace_is_optional = given->workspace_is_optional;
    problem->workspace_address = (uintptr_t)given->workspace;
    if (!given->workspace && given->workspace_bytes > 0)
        problem->workspace_address = JG_SPAN_LIMIT_BYTES; /* a stand-in */
    problem->workspace_bytes = given->workspace_bytes;
    return JITGEMM_OK;
}

static jitgemm_status validate_group_ends(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    if ((uint64_t)given->group_offsets_are_ends > 1)
        return JG_INVALID(error, "group_offsets_are_ends is %" PRId64 ": use 0 or 1", given->group_offsets_are_ends);
    if (given->group_offsets_are_ends && !given->group_offsets)
        return JG_INVALID(error, "group_offsets_are_ends is 1, but group_offsets is NULL");
    problem->has_group_ends = given->group_offsets_are_ends;
    return JITGEMM_OK;
}

static jitgemm_status validate_source_lines(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    problem->source_lines = given->a_rows;
    if (!given->a_row_indices)
        return given->a_rows ? JG_INVALID(error, "a_rows is %" PRId64 ", but a_row_indices is NULL", given->a_rows)
                             : JITGEMM_OK;
    if (given->a_rows == 0 && given->m > 0) return JG_INVALID(error, "a_rows is 0: a_row_indices needs rows to pick");
    return validate_size("a_rows", given->a_rows, error);
}

static jitgemm_status validate(const jitgemm_problem *given, bool has_stand_ins, jg_problem *problem, jg_error *error) {
    if (!given) return JG_INVALID(error, "problem is NULL");
    jitgemm_problem of_this_version;
    if (given->struct_size != sizeof *given) {
        JG_TRY(jg_validate_problem_struct(given, &of_this_version, error));
        given = &of_this_version;
    }
    jg_draft draft;
    draft.given = given;
    draft.has_stand_ins = has_stand_ins;

    jg_zero(problem, sizeof *problem);
    JG_TRY(validate_key(&draft, &problem->key, error));
    JG_TRY(validate_factors(given, problem, error));
    JG_TRY(validate_group_ends(given, problem, error));
    JG_TRY(validate_source_lines(given, problem, error));
    JG_TRY(validate_workspace(&draft, problem, error));
    return jg_validate_operands(&draft, problem, error);
}

jitgemm_status jg_validate_problem(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    return validate(given, false, problem, error);
}

jitgemm_status jg_validate_outline(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    return validate(given, true, problem, error);
}
