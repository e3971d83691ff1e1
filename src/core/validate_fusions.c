/* The checks of what is fused with the product. */
#include "core/validate_parts.h"

#include <inttypes.h>

static const char *const scales_names[] = {"a_scales", "b_scales"};

static const jitgemm_scales *scales_of(const jitgemm_problem *given, jg_operand input) {
    return input == JG_A ? &given->a_scales : &given->b_scales;
}

static bool has_c(const jitgemm_problem *given) {
    return given->c.data || given->c.type || given->c.order || given->c.ld || given->c.batch_stride;
}

/* ---- The key ---- */

static jitgemm_status validate_c_format(const jitgemm_problem *given, jg_key *key, jg_error *error) {
    jg_format format;
    JG_TRY(jg_validate_format("c", &given->c, &format, error));
    if (format.order != given->d.order)
        return JG_UNSUPPORTED(error, "c.order is %d: it must be d.order, %d", (int)format.order, (int)given->d.order);
    key->c_type = format.type == given->d.type ? 0 : format.type;
    return JITGEMM_OK;
}

static jitgemm_status validate_bias_format(const jitgemm_vector *bias, jg_key *key, jg_error *error) {
    JG_TRY(jg_validate_type("bias", bias->type, error));
    if (bias->axis != JITGEMM_PER_ROW && bias->axis != JITGEMM_PER_COLUMN)
        return JG_INVALID(error, "bias.axis is %d: use JITGEMM_PER_ROW or JITGEMM_PER_COLUMN", (int)bias->axis);
    key->bias_type = bias->type;
    key->bias_axis = bias->axis;
    return JITGEMM_OK;
}

jitgemm_status jg_validate_fusion_key(const jitgemm_problem *given, jg_key *key, jg_error *error) {
    if (has_c(given)) JG_TRY(validate_c_format(given, key, error));
    if (given->bias.data || given->bias.type || given->bias.axis)
        JG_TRY(validate_bias_format(&given->bias, key, error));
    if ((unsigned)given->activation > JITGEMM_SILU)
        return JG_INVALID(error, "activation is %d: not a jitgemm_activation", (int)given->activation);
    if ((unsigned)given->gated > 1) return JG_INVALID(error, "gated is %" PRId32 ": use 0 or 1", given->gated);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jitgemm_scales *scales = scales_of(given, input);
        if ((unsigned)scales->scaling > JITGEMM_SCALE_128X128 || (scales->data && !scales->scaling))
            return JG_INVALID(error, "%s.scaling is %d: use one of JITGEMM_SCALE_*", scales_names[input],
                              (int)scales->scaling);
        key->fusions[input].scaling = scales->scaling;
    }
    key->activation = given->activation;
    key->fusions[JG_B].is_gated = given->gated;
    key->fusions[JG_A].is_grouped = given->group_offsets != NULL;
    key->device_factors = given->device_alpha || given->device_beta;
    return JITGEMM_OK;
}

/* ---- The operands ---- */

/* Of a bias or scales. What goes with the rows of a grouped problem has no batch. */
static jitgemm_status validate_batch_stride(const char *owner, int64_t given, int64_t matrices, int64_t *stride,
                                            jg_error *error) {
    *stride = given == JITGEMM_BROADCAST || matrices == 1 ? 0 : given;
    if (*stride >= 0 && *stride <= JG_SPAN_LIMIT_BYTES / matrices) return JITGEMM_OK;
    return JG_INVALID(error, "%s.batch_stride is %" PRId64 ": it must not be negative, nor reach past 2^40 elements",
                      owner, given);
}

/* A C that is D counts as none. Any other of D's type is read in vectors as wide as D is written in. */
static jitgemm_status validate_c(const jitgemm_input *given, jg_problem *problem, jg_error *error) {
    jg_key *key = &problem->key;
    const jg_storage *d = &problem->storage[JG_D];
    jg_storage c = {.address = (uintptr_t)given->data};
    JG_TRY(jg_validate_strides("c", given, jg_key_extent(key, JG_D), jg_key_matrices(key, JG_D), &c, error));
    if (problem->beta == 0) return JITGEMM_OK;
    JG_TRY(jg_validate_pointer("c", ".data", given->data, given->type, error));
    if (!key->c_type && c.address == d->address && c.ld == d->ld && c.batch_stride == d->batch_stride)
        return JITGEMM_OK;
    problem->c = c;
    if (!key->c_type)
        key->formats[JG_D].align_bytes =
            (int32_t)jg_min(key->formats[JG_D].align_bytes, jg_storage_align_bytes(key, JG_D, &c));
    return JITGEMM_OK;
}

static jitgemm_status validate_bias(const jitgemm_vector *bias, jg_problem *problem, jg_error *error) {
    const int64_t matrices = jg_key_matrices(&problem->key, jg_key_bias_input(&problem->key));
    problem->bias_address = (uintptr_t)bias->data;
    JG_TRY(jg_validate_pointer("bias", ".data", bias->data, bias->type, error));
    return validate_batch_stride("bias", bias->batch_stride, matrices, &problem->bias_batch_stride, error);
}

static jitgemm_status validate_block_strides(const jitgemm_scales *given, jg_operand input, jg_scale_counts counts,
                                             jg_scales *scales, jg_error *error) {
    const jitgemm_input matrix = {given->data, JITGEMM_F32, given->order, given->ld, 0};
    const bool k_major = (given->order == JITGEMM_ROW_MAJOR) == (input == JG_A);
    const jg_extent extent = k_major ? (jg_extent){counts.along_k, counts.across_channels}
                                     : (jg_extent){counts.across_channels, counts.along_k};
    jg_storage storage = {0};
    JG_TRY(jg_validate_format(scales_names[input], &matrix, &(jg_format){0}, error));
    JG_TRY(jg_validate_strides(scales_names[input], &matrix, extent, 1, &storage, error));
    jg_scales_set_strides(scales, counts, k_major, storage.ld);
    return JITGEMM_OK;
}

static jitgemm_status validate_scales(const jitgemm_scales *given, jg_operand input, jg_problem *problem,
                                      jg_error *error) {
    const jg_key *key = &problem->key;
    const char *name = scales_names[input];
    if (jg_key_is_packed(key, input))
        return given->data ? JG_INVALID(error, "%s.data is %p: packed weights hold their own scales", name,
                                        (const void *)given->data)
                           : JITGEMM_OK;
    const jg_scale_counts counts = jg_key_scale_counts(key, input);
    jg_scales *scales = &problem->scales[input];
    *scales = (jg_scales){.address = (uintptr_t)given->data, .channel_stride = counts.across_channels > 1};
    JG_TRY(jg_validate_pointer(name, ".data", given->data, JITGEMM_F32, error));
    if (jg_scaling_depth(given->scaling)) JG_TRY(validate_block_strides(given, input, counts, scales, error));
    return validate_batch_stride(name, given->batch_stride, jg_key_matrices(key, input), &scales->batch_stride, error);
}

static jitgemm_status validate_optional(const char *field, const void *data, jitgemm_type type, uint64_t *address,
                                        jg_error *error) {
    *address = (uintptr_t)data;
    return data ? jg_validate_pointer(field, "", data, type, error) : JITGEMM_OK;
}

jitgemm_status jg_validate_fusion_operands(const jitgemm_problem *given, jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    const jitgemm_type factors = jg_type_of_factors(given->d.type);
    if (given->c.type) JG_TRY(validate_c(&given->c, problem, error));
    if (key->bias_type) JG_TRY(validate_bias(&given->bias, problem, error));
    for (jg_operand input = JG_A; input <= JG_B && key->k > 0; ++input)
        if (key->fusions[input].scaling) JG_TRY(validate_scales(scales_of(given, input), input, problem, error));
    if (given->d_scale && !jg_type_is_fp8(given->d.type))
        return JG_UNSUPPORTED(error, "d_scale is set and d.type is %s: only an fp8 D has a scale",
                              jg_type_name(given->d.type));
    JG_TRY(validate_optional("d_scale", given->d_scale, JITGEMM_F32, &problem->d_scale_address, error));
    JG_TRY(validate_optional("device_alpha", key->k ? given->device_alpha : NULL, factors, &problem->alpha_address,
                             error));
    JG_TRY(validate_optional("device_beta", given->device_beta, factors, &problem->beta_address, error));
    return validate_optional("group_offsets", given->group_offsets, JITGEMM_I32, &problem->offsets_address, error);
}
