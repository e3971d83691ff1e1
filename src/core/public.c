#include "core/public.h"

#include "core/weights.h"

#include <complex.h>
#include <stdio.h>
#include <string.h>

/* Offsets in jitgemm_problem; 0 for a field that the operand lacks. */
#define AT(field) offsetof(jitgemm_problem, field)
#define STRIDED(field, type)                                                                                           \
#field, ".data", AT(field) + offsetof(type, data), AT(field) + offsetof(type, ld),                                 \
        AT(field) + offsetof(type, batch_stride)
#define POINTER(field) #field, "", AT(field), 0, 0
static const struct fields {
    const char *name, *data_field;
    size_t data, ld, batch_stride;
} fields[JG_OPERANDS] = {
    [JG_A] = {STRIDED(a, jitgemm_input)},
    [JG_B] = {STRIDED(b, jitgemm_input)},
    [JG_D] = {STRIDED(d, jitgemm_output)},
    [JG_C] = {STRIDED(c, jitgemm_input)},
    [JG_BIAS] = {"bias", ".data", AT(bias.data), 0, AT(bias.batch_stride)},
    [JG_A_SCALES] = {STRIDED(a_scales, jitgemm_scales)},
    [JG_B_SCALES] = {STRIDED(b_scales, jitgemm_scales)},
    [JG_ALPHA] = {POINTER(device_alpha)},
    [JG_BETA] = {POINTER(device_beta)},
    [JG_D_SCALE] = {POINTER(d_scale)},
    [JG_GROUP_OFFSETS] = {POINTER(group_offsets)},
    [JG_ROW_INDICES] = {POINTER(a_row_indices)},
};

static int64_t stride_at(const jitgemm_problem *given, size_t offset) {
    return offset ? *(const int64_t *)((const char *)given + offset) : 0;
}

jg_given jg_public_fused_operand(const jitgemm_problem *given, const jitgemm_operand *const *bound,
                                 jg_operand operand) {
    const struct fields *own = &fields[operand];
    if (!own->name) {
        const jitgemm_operand *named = bound[operand - JG_PROGRAM_OPERAND];
        return (jg_given){named->name, ".data", named->data, named->ld, named->batch_stride};
    }
    const void *data;
    memcpy((void *)&data, (const char *)given + own->data, sizeof data);
    return (jg_given){own->name, own->data_field, data, stride_at(given, own->ld), stride_at(given, own->batch_stride)};
}

static void put_operand(jg_public *holder, jg_operand operand, const jg_operand_facts *facts, jg_storage storage) {
    const void *data = (void *)(uintptr_t)storage.address;
    const struct fields *own = &fields[operand];
    if (!own->name) {
        const int index = (int)operand - JG_PROGRAM_OPERAND;
        char *name = holder->epilogue.names[index];
        snprintf(name, JG_PROGRAM_NAME_BYTES, "x%d", index);
        holder->operands[index] =
            (jitgemm_operand){name, data, facts->type, (jitgemm_extent)facts->kind, storage.ld, storage.batch_stride};
        return;
    }
    char *bytes = (char *)&holder->problem;
    memcpy(bytes + own->data, (const void *)&data, sizeof data);
    if (own->ld) memcpy(bytes + own->ld, &storage.ld, sizeof storage.ld);
    if (own->batch_stride) memcpy(bytes + own->batch_stride, &storage.batch_stride, sizeof storage.batch_stride);
}

/* Callers give packed weights by their address alone. */
static void respell_packed_weights(const jg_problem *problem, jitgemm_input *b) {
    b->order = jg_weight_order(&problem->key, JG_B);
    b->ld = 0;
    b->batch_stride = problem->storage[JG_B].batch_stride ? 0 : JITGEMM_BROADCAST;
}

/* Callers give block scales as a matrix with an order. */
static void respell_block_scales(const jg_problem *problem, jg_operand input, jitgemm_problem *given) {
    const jg_storage *storage = &problem->storage[jg_scales_of(input)];
    jitgemm_scales *scales = input == JG_A ? &given->a_scales : &given->b_scales;
    const bool k_major = storage->k_stride == 1 || storage->ld > 1;
    scales->order = k_major == (input == JG_A) ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
    scales->ld = k_major ? storage->ld : storage->k_stride;
}

jitgemm_problem *jg_problem_public(const jg_problem *problem, jg_public *holder) {
    const jg_key *key = &problem->key;
    const jg_format *formats = key->formats;
    jitgemm_problem *given = &holder->problem;
    *given = (jitgemm_problem){
        .struct_size = sizeof(jitgemm_problem),
        .math = key->math,
        .m = key->m,
        .n = key->n,
        .k = key->k,
        .batch = key->batch,
        .alpha = creal(problem->alpha),
        .beta = creal(problem->beta),
        .a = {.type = formats[JG_A].type, .order = formats[JG_A].order},
        .b = {.type = formats[JG_B].type, .order = formats[JG_B].order},
        .d = {.type = formats[JG_D].type, .order = formats[JG_D].order},
        .c = {.type = jg_key_c_type(key), .order = formats[JG_D].order},
        .bias = {.type = key->bias_type, .axis = key->bias_axis},
        .activation = key->activation,
        .gated = jg_key_is_gated(key),
        .a_scales.scaling = key->fusions[JG_A].scaling,
        .b_scales.scaling = key->fusions[JG_B].scaling,
        .a_rows = problem->source_lines,
        .pointer_arrays = key->indirect != 0,
        .alpha_imaginary = cimag(problem->alpha),
        .beta_imaginary = cimag(problem->beta),
        .conjugate_a = problem->is_conjugated[JG_A],
        .conjugate_b = problem->is_conjugated[JG_B],
        .group_offsets_are_ends = problem->has_group_ends,
    };
    JG_FOR_OPERANDS (operand, jg_key_operands(key) & ~jg_key_inner_operands(key)) {
        const jg_operand_facts facts = jg_key_operand(key, operand);
        jg_storage storage = problem->storage[operand];
        const bool is_matrix = facts.kind == JG_INPUT || facts.kind == JG_MATRIX;
        if (jg_key_is_indirect(key, operand))
            storage = (jg_storage){storage.pointers, .ld = storage.ld};
        else if (is_matrix && !facts.is_written && facts.matrices > 1 && !storage.batch_stride)
            storage.batch_stride = JITGEMM_BROADCAST;
        put_operand(holder, operand, &facts, storage);
    }
    if (!problem->storage[JG_C].address && !key->c_type) given->c = (jitgemm_input){0};
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (jg_key_is_packed(key, input))
            respell_packed_weights(problem, &given->b);
        else if (jg_key_has_block_scales(key, input))
            respell_block_scales(problem, input, given);
    if (key->program.node_count) {
        holder->epilogue.program = key->program;
        given->epilogue = &holder->epilogue;
        given->operands = holder->operands;
        given->operand_count = key->program.operand_count;
    }
    return given;
}
