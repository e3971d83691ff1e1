#include "core/support.h"

#include "core/columns.h"
#include "core/weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define BIT(value) (1U << (value))
#define FP8 (BIT(JITGEMM_E4M3) | BIT(JITGEMM_E5M2))
#define FLOATS (BIT(JITGEMM_F16) | BIT(JITGEMM_BF16) | BIT(JITGEMM_F32))

/* A and B may each have any type of one row. Packed weights count as the type that they become. */
static const struct combination {
    unsigned inputs, outputs, other_maths;
} supported[] = {
    {BIT(JITGEMM_F16), FLOATS | FP8, 0},
    {BIT(JITGEMM_BF16), FLOATS | FP8, 0},
    {BIT(JITGEMM_F32), BIT(JITGEMM_F32), BIT(JITGEMM_MATH_TF32) | BIT(JITGEMM_MATH_SPLIT)},
    {BIT(JITGEMM_F64), BIT(JITGEMM_F64), BIT(JITGEMM_MATH_SPLIT)},
    {BIT(JITGEMM_CF32), BIT(JITGEMM_CF32), 0},
    {BIT(JITGEMM_CF64), BIT(JITGEMM_CF64), 0},
    {FP8, FLOATS | FP8, BIT(JITGEMM_MATH_FAST)},
    {BIT(JITGEMM_I8) | BIT(JITGEMM_U8), FLOATS | BIT(JITGEMM_I8) | BIT(JITGEMM_I32), 0},
    {BIT(JITGEMM_I4) | BIT(JITGEMM_U4), BIT(JITGEMM_I32), 0},
    {BIT(JITGEMM_B1), BIT(JITGEMM_I32), BIT(JITGEMM_MATH_XOR)},
};

static const char *const math_names[] = {"JITGEMM_MATH_DEFAULT", "JITGEMM_MATH_TF32", "JITGEMM_MATH_SPLIT",
                                         "JITGEMM_MATH_FAST", "JITGEMM_MATH_XOR"};

typedef struct list {
    char text[256];
} list;

static void append(list *names, const char *separator, const char *name) {
    const size_t length = strlen(names->text);
    snprintf(names->text + length, sizeof names->text - length, "%s%s", length ? separator : "", name);
}

static jitgemm_status refuse_types(const jg_key *key, jg_error *error) {
    list rows = {""};
    for (const struct combination *row = supported; row < supported + JG_COUNT(supported); ++row) {
        append(&rows, "; ", jg_type_list(row->inputs).text);
        append(&rows, " to ", jg_type_list(row->outputs).text);
    }
    return JG_UNSUPPORTED(error,
                          "a.type is %s, b.type is %s and d.type is %s: supported are %s; and in place of a B of f16 "
                          "or bf16, packed weights of %s, which with 4 bits also go with e4m3 and i8",
                          jg_type_name(key->formats[JG_A].type), jg_type_name(key->formats[JG_B].type),
                          jg_type_name(key->formats[JG_D].type), rows.text,
                          jg_type_list(jg_weight_types[JITGEMM_F16]).text);
}

static jitgemm_status refuse_math(const jg_key *key, const struct combination *row, jg_error *error) {
    list maths = {""};
    for (int math = 0; math < JG_COUNT(math_names); ++math)
        if (math == JITGEMM_MATH_DEFAULT || row->other_maths & BIT(math)) append(&maths, ", ", math_names[math]);
    return JG_UNSUPPORTED(error, "math is %s: %s inputs support %s", math_names[key->math],
                          jg_type_list(row->inputs).text, maths.text);
}

static jitgemm_status validate_types(const jg_key *key, jg_error *error) {
    unsigned inputs = BIT(key->formats[JG_A].type) | BIT(key->formats[JG_B].type);
    if (jg_key_has_packed_weights(key)) inputs = BIT(key->formats[JG_A].type);
    const struct combination *row = supported, *const end = supported + JG_COUNT(supported);
    while (row < end && inputs & ~row->inputs) ++row;
    if (row == end || !(row->outputs & BIT(key->formats[JG_D].type))) return refuse_types(key, error);
    if (key->math != JITGEMM_MATH_DEFAULT && !(row->other_maths & BIT(key->math))) return refuse_math(key, row, error);
    return JITGEMM_OK;
}

bool jg_type_lacks_math(jitgemm_type input, jitgemm_math math) {
    if (!jg_type_is_valid(input) || (unsigned)math >= JG_COUNT(math_names)) return false;
    for (const struct combination *row = supported; row < supported + JG_COUNT(supported); ++row)
        if (row->inputs & BIT(input) && row->other_maths & BIT(math)) return false;
    return true;
}

/* The types that a bias may have. C may also have D's. */
static unsigned addend_types(jitgemm_type d) {
    return jg_type_is_fp8(d) ? FLOATS : BIT(d) | BIT(jg_type_of_factors(d));
}

static bool is_among(jitgemm_type type, unsigned types) {
    return !type || types & BIT(type);
}

static bool has_supported_activation(const jg_key *key) {
    return key->activation <= JITGEMM_RELU || jg_type_of_factors(key->formats[JG_D].type) == JITGEMM_F32;
}

bool jg_fields_are_supported(const jg_key *key) {
    const unsigned types = addend_types(key->formats[JG_D].type);
    return is_among(key->bias_type, types) && is_among(key->c_type, types) && has_supported_activation(key);
}

static jitgemm_status validate_addend(const char *name, jitgemm_type type, jitgemm_type d, unsigned types,
                                      jg_error *error) {
    if (is_among(type, types)) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "%s.type is %s: with d.type %s, supported are %s", name, jg_type_name(type),
                          jg_type_name(d), jg_type_list(types).text);
}

static jitgemm_status validate_fields(const jg_key *key, jg_error *error) {
    const jitgemm_type d = key->formats[JG_D].type;
    JG_TRY(validate_addend("bias", key->bias_type, d, addend_types(d), error));
    JG_TRY(validate_addend("c", key->c_type, d, addend_types(d) | BIT(d), error));
    if (has_supported_activation(key)) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "activation is %d: with d.type %s, only JITGEMM_RELU is supported",
                          (int)key->activation, jg_type_name(d));
}

jitgemm_status jg_validate_program(const jg_key *key, jg_error *error) {
    if (key->program.node_count == 0) return JITGEMM_OK;
    if (key->program.is_gated != jg_key_is_gated(key))
        return JG_INVALID(error, "gated is %d, so the epilogue must use %s", jg_key_is_gated(key),
                          key->program.is_gated ? "acc, and not acc_gate or acc_up"
                                                : "acc_gate and acc_up, and not acc");
    if (key->formats[JG_D].type == JITGEMM_I32)
        return JG_UNSUPPORTED(error, "d.type is i32: an epilogue computes in floating point");
    const int matrices = __builtin_popcount(jg_key_read_matrices(key));
    if (matrices <= JG_MAX_READ_MATRICES) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "the epilogue reads %d matrices: the limit is %d", matrices, JG_MAX_READ_MATRICES);
}

static jitgemm_status validate_weight_scalings(const jg_key *key, jg_error *error) {
    const jitgemm_scaling a = key->fusions[JG_A].scaling, b = key->fusions[JG_B].scaling;
    if (key->formats[JG_D].type == JITGEMM_I32)
        return JG_UNSUPPORTED(error, "d.type is i32: packed weights have scales, and need another type");
    const bool is_narrow = jg_key_has_narrow_weights(key, JG_B);
    if ((is_narrow ? !jg_scaling_depth(a) : !a) && jg_weight_format_of(key, JG_B)) return JITGEMM_OK;
    const jitgemm_type type = key->formats[JG_B].type;
    list scalings = {""};
    for (unsigned left = jg_weight_scalings(key, JG_B); left; left &= left - 1)
        append(&scalings, left & (left - 1) ? ", " : " or ", jg_scaling_name((jitgemm_scaling)__builtin_ctz(left)));
    return JG_UNSUPPORTED(error,
                          "a_scales.scaling is %d and b_scales.scaling is %d: packed weights of %s have scales by %s, "
                          "and A then has none%s",
                          (int)a, (int)b, jg_type_name(type), scalings.text,
                          is_narrow ? ", or those of a tensor or of channels" : "");
}

static jitgemm_status validate_scalings(const jg_key *key, jg_error *error) {
    const jitgemm_scaling a = key->fusions[JG_A].scaling, b = key->fusions[JG_B].scaling;
    const jitgemm_type type = key->formats[JG_A].type;
    const char *rule = NULL;
    if (jg_key_has_packed_weights(key)) return validate_weight_scalings(key, error);
    if (!a && !b) return JITGEMM_OK;
    if (jg_type_bits(type) != 8 || key->formats[JG_D].type == JITGEMM_I32) {
        rule = "scales are for 8-bit inputs with a D that is not i32, and for packed weights";
    } else if ((jg_scaling_depth(a) || jg_scaling_depth(b)) &&
               !(jg_type_is_fp8(type) && jg_scaling_depth(a) == 128 && jg_scaling_depth(b) == 128)) {
        rule = "scales of blocks are for fp8, and then each input has those of 1x128 or 128x128";
    }
    return rule ? JG_UNSUPPORTED(error, "a_scales.scaling is %d and b_scales.scaling is %d: %s", (int)a, (int)b, rule)
                : JITGEMM_OK;
}

/* Neither can be launched in parts along its own side. */
static jitgemm_status validate_gate_and_groups(const jg_key *key, jg_error *error) {
    const jitgemm_type type = key->formats[JG_A].type;
    if (jg_key_is_gated(key)) {
        if (jg_type_bits(type) != 16 && !jg_type_is_fp8(type))
            return JG_UNSUPPORTED(error, "gated is 1 and a.type is %s: supported are f16, bf16 and fp8",
                                  jg_type_name(type));
        if (key->n > JG_GATED_COLUMN_LIMIT)
            return JG_UNSUPPORTED(error, "gated is 1 and n is %" PRId64 ": the limit is %d", key->n,
                                  JG_GATED_COLUMN_LIMIT);
    }
    if (key->is_gathered && (!jg_key_is_grouped(key) || jg_type_bits(type) != 16))
        return JG_UNSUPPORTED(error, "a_row_indices is set: gathering needs groups, and an A of f16 or bf16");
    if (!jg_key_is_grouped(key)) return JITGEMM_OK;
    if (key->formats[JG_A].order != JITGEMM_ROW_MAJOR || key->formats[JG_D].order != JITGEMM_ROW_MAJOR)
        return JG_UNSUPPORTED(error, "group_offsets is set: A and D must be row-major");
    if (key->fusions[JG_A].scaling == JITGEMM_SCALE_128X128)
        return JG_UNSUPPORTED(error, "group_offsets is set: the scales of A cannot be of 128x128");
    if (key->batch > JG_GROUP_LIMIT || key->m > JG_GROUPED_ROW_LIMIT)
        return JG_UNSUPPORTED(
            error, "group_offsets is set, batch is %" PRId64 " and m is %" PRId64 ": the limits are %d and %d",
            key->batch, key->m, JG_GROUP_LIMIT, JG_GROUPED_ROW_LIMIT);
    if (jg_key_is_gated(key) && (key->m + 8 * key->batch) * key->n > JG_GROUPED_GATED_ELEMENT_LIMIT)
        return JG_UNSUPPORTED(error,
                              "group_offsets and gated are set, m is %" PRId64 ", batch is %" PRId64
                              " and n is %" PRId64 ": the limit of (m + 8 * batch) * n is 2^31",
                              key->m, key->batch, key->n);
    return JITGEMM_OK;
}

/* The public field of the first fusion that the key has among those that need the main loop or a program; else NULL. */
static const char *first_deep_fusion(const jg_key *key) {
    return key->program.node_count      ? "an epilogue"
           : jg_key_is_gated(key)       ? "gated"
           : jg_key_is_grouped(key)     ? "group_offsets"
           : key->fusions[JG_A].scaling ? "a_scales"
           : key->fusions[JG_B].scaling ? "b_scales"
                                        : NULL;
}

static jitgemm_status validate_complex(const jg_key *key, jg_error *error) {
    const char *fusion = key->bias_type ? "a bias" : key->activation ? "an activation" : first_deep_fusion(key);
    return fusion ? JG_UNSUPPORTED(error, "a.type is %s: a complex product cannot have %s",
                                   jg_type_name(key->formats[JG_A].type), fusion)
                  : JITGEMM_OK;
}

/* An entry cannot be launched in parts, since the host cannot move its address. */
static jitgemm_status validate_indirect(const jg_key *key, jg_error *error) {
    const char *fusion =
        jg_type_bits(key->formats[JG_B].type) < 8 ? "elements of under 8 bits" : first_deep_fusion(key);
    if (fusion) return JG_UNSUPPORTED(error, "pointer_arrays is 1: such a batch cannot have %s", fusion);
    if ((double)key->m * (double)key->n <= JG_INDIRECT_ELEMENT_LIMIT) return JITGEMM_OK;
    return JG_UNSUPPORTED(error,
                          "pointer_arrays is 1, m is %" PRId64 " and n is %" PRId64 ": the limit of m * n is 2^30",
                          key->m, key->n);
}

jitgemm_status jg_validate_support(const jg_key *key, jg_error *error) {
    if (jg_key_is_packed(key, JG_A) || (jg_key_is_packed(key, JG_B) && !jg_key_is_k_major(key, JG_B)))
        return refuse_types(key, error);
    JG_TRY(validate_types(key, error));
    if (jg_key_is_complex(key)) JG_TRY(validate_complex(key, error));
    if (key->indirect) JG_TRY(validate_indirect(key, error));
    JG_TRY(validate_fields(key, error));
    JG_TRY(jg_validate_program(key, error));
    JG_TRY(validate_scalings(key, error));
    return validate_gate_and_groups(key, error);
}
