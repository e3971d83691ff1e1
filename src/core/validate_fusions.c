/* What the key holds of the fields that are fused with the product. */
#include "core/printable.h"
#include "core/validate_parts.h"

#include <inttypes.h>
#include <string.h>

static const char *const scales_names[] = {"a_scales", "b_scales"};

static const jitgemm_scales *scales_of(const jitgemm_problem *given, jg_operand input) {
    return input == JG_A ? &given->a_scales : &given->b_scales;
}

static bool has_c(const jitgemm_problem *given) {
    return given->c.data || given->c.type || given->c.order || given->c.ld || given->c.batch_stride;
}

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

/* ---- A program ---- */

static jitgemm_status validate_fields_are_off(const jitgemm_problem *given, const jg_key *key, jg_error *error) {
    const char *field = given->beta != 0     ? "beta"
                        : given->device_beta ? "device_beta"
                        : has_c(given)       ? "c"
                        : key->bias_type     ? "bias"
                        : key->activation    ? "activation"
                        : given->d_scale     ? "d_scale"
                                             : NULL;
    return field ? JG_INVALID(error, "epilogue and %s are both set: write that step in the epilogue", field)
                 : JITGEMM_OK;
}

static jitgemm_status bind_operand(const jitgemm_operand *given, jg_program_operand *operand, jg_error *error) {
    const char *name = given->name;
    JG_TRY(jg_validate_type(name, given->type, error));
    if (!jg_type_is_float(given->type))
        return JG_UNSUPPORTED(
            error, "%s.type is %s: an epilogue's operands have floating types of 8 bits or more, with a sign", name,
            jg_type_name(given->type));
    if (given->extent < JITGEMM_EXTENT_ROW || given->extent > JITGEMM_EXTENT_MATRIX)
        return JG_INVALID(error, "%s.extent is %d: use one of JITGEMM_EXTENT_*", name, (int)given->extent);
    if (operand->type && operand->type != given->type)
        return JG_INVALID(error, "%s.type is %s: the epilogue needs %s", name, jg_type_name(given->type),
                          jg_type_name(operand->type));
    if (operand->extent && operand->extent != given->extent)
        return JG_INVALID(error, "%s.extent is that of a %s: the epilogue needs a %s", name,
                          jg_extent_name(given->extent), jg_extent_name(operand->extent));
    operand->type = given->type;
    operand->extent = given->extent;
    return JITGEMM_OK;
}

static jitgemm_status bind_program(jg_draft *draft, jg_key *key, jg_error *error) {
    const jitgemm_problem *given = draft->given;
    const jitgemm_epilogue *epilogue = given->epilogue;
    const int count = epilogue->program.operand_count;
    JG_TRY(validate_fields_are_off(given, key, error));
    if (given->operand_count < 0 || (given->operand_count > 0 && !given->operands))
        return JG_INVALID(error, "operand_count is %" PRId64 "%s", given->operand_count,
                          given->operand_count < 0 ? ": it must not be negative" : ", but operands is NULL");
    key->program = epilogue->program;
    memset((void *)draft->bound, 0, sizeof draft->bound);
    for (int place = 0; place < given->operand_count; ++place) {
        const jitgemm_operand *operand = &given->operands[place];
        if (!operand->name) return JG_INVALID(error, "operands[%d].name is NULL", place);
        int index = 0;
        while (index < count && strcmp(epilogue->names[index], operand->name) != 0) ++index;
        if (index == count || draft->bound[index])
            return JG_INVALID(error, "operands[%d].name is \"%s\": %s", place,
                              jg_printable("%.40s", operand->name).text,
                              index == count ? "the epilogue has no such operand" : "it is given twice");
        draft->bound[index] = operand;
        JG_TRY(bind_operand(operand, &key->program.operands[index], error));
    }
    for (int index = 0; index < count; ++index)
        if (!draft->bound[index])
            return JG_INVALID(error, "the epilogue's operand '%s' is missing from operands", epilogue->names[index]);
    return JITGEMM_OK;
}

/* ---- All of them ---- */

jitgemm_status jg_validate_fusions(jg_draft *draft, jg_key *key, jg_error *error) {
    const jitgemm_problem *given = draft->given;
    if (has_c(given)) JG_TRY(validate_c_format(given, key, error));
    if (given->bias.data || given->bias.type || given->bias.axis)
        JG_TRY(validate_bias_format(&given->bias, key, error));
    if ((unsigned)given->activation > JITGEMM_SILU)
        return JG_INVALID(error, "activation is %d: not a jitgemm_activation", (int)given->activation);
    if ((unsigned)given->gated > 1) return JG_INVALID(error, "gated is %" PRId32 ": use 0 or 1", given->gated);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jitgemm_scales *scales = scales_of(given, input);
        if ((unsigned)scales->scaling > JITGEMM_SCALE_1X16 || (scales->data && !scales->scaling))
            return JG_INVALID(error, "%s.scaling is %d: use one of JITGEMM_SCALE_*", scales_names[input],
                              (int)scales->scaling);
        key->fusions[input].scaling = scales->scaling;
    }
    if ((uint64_t)given->pointer_arrays > 1)
        return JG_INVALID(error, "pointer_arrays is %" PRId64 ": use 0 or 1", given->pointer_arrays);
    key->indirect = given->pointer_arrays ? JG_ALL_INDIRECT : 0;
    key->activation = given->activation;
    key->fusions[JG_B].is_gated = given->gated;
    key->fusions[JG_A].is_grouped = given->group_offsets != NULL;
    key->is_gathered = given->a_row_indices != NULL;
    key->device_factors = given->device_alpha || given->device_beta;
    if (given->epilogue) return bind_program(draft, key, error);
    if (given->operand_count == 0) return JITGEMM_OK;
    return JG_INVALID(error, "operand_count is %" PRId64 ", but epilogue is NULL", given->operand_count);
}
