#include "core/problem.h"

#include "core/columns.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

static_assert(sizeof(jg_key) == 5 * sizeof(int64_t) + 12 * sizeof(int32_t), "keys are compared as bytes");

int64_t jg_problem_span_bytes(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    const jg_extent extent = jg_key_extent(key, operand);
    if (extent.inner == 0 || extent.outer == 0 || key->batch == 0) return 0;
    const int64_t elements = (key->batch - 1) * storage->batch_stride + (extent.outer - 1) * storage->ld + extent.inner;
    return jg_type_span_bytes(key->formats[operand].type, elements);
}

int jg_storage_align_bytes(const jg_key *key, jg_operand operand, const jg_storage *storage) {
    const jitgemm_type type = key->formats[operand].type;
    const jg_extent extent = jg_key_extent(key, operand);
    if (extent.inner * jg_type_bits(type) & 7 && jg_key_is_k_major(key, operand)) return 1;
    uint64_t offsets = storage->address | JG_FULL_ALIGN_BYTES;
    if (extent.outer > 1) offsets |= (uint64_t)jg_type_span_bytes(type, storage->ld);
    if (key->batch > 1) offsets |= (uint64_t)jg_type_span_bytes(type, storage->batch_stride);
    return (int)(offsets & -offsets);
}

static jg_format transposed_format(jg_format format) {
    format.order = jg_other_order(format.order);
    return format;
}

jg_key jg_key_transposed(const jg_key *key) {
    jg_key twin = *key;
    twin.m = key->n;
    twin.n = key->m;
    twin.formats[JG_A] = transposed_format(key->formats[JG_B]);
    twin.formats[JG_B] = transposed_format(key->formats[JG_A]);
    twin.formats[JG_D] = transposed_format(key->formats[JG_D]);
    if (key->bias_axis) twin.bias_axis = key->bias_axis == JITGEMM_PER_ROW ? JITGEMM_PER_COLUMN : JITGEMM_PER_ROW;
    return twin;
}

jg_problem jg_problem_transposed(const jg_problem *problem) {
    jg_problem twin = *problem;
    twin.key = jg_key_transposed(&problem->key);
    twin.storage[JG_A] = problem->storage[JG_B];
    twin.storage[JG_B] = problem->storage[JG_A];
    return twin;
}

jg_key jg_key_canonical(const jg_key *key) {
    return key->formats[JG_D].order == JITGEMM_ROW_MAJOR ? *key : jg_key_transposed(key);
}

jg_problem jg_problem_part(const jg_problem *problem, jg_block start, jg_block size) {
    jg_problem part = *problem;
    part.key.batch = size.batch;
    part.key.m = size.row;
    part.key.n = size.column;
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        const jg_format *format = &part.key.formats[operand];
        jg_storage *storage = &part.storage[operand];
        const int64_t row = operand == JG_B ? 0 : start.row;
        const int64_t column = operand == JG_A ? 0 : start.column;
        const int64_t within =
            format->order == JITGEMM_ROW_MAJOR ? row * storage->ld + column : column * storage->ld + row;
        storage->address += (uint64_t)jg_type_span_bytes(format->type, start.batch * storage->batch_stride + within);
    }
    if (part.key.bias_type) {
        const int64_t first = part.key.bias_axis == JITGEMM_PER_ROW ? start.row : start.column;
        part.bias_address += (uint64_t)(first * jg_type_bytes(part.key.bias_type));
    }
    return part;
}

jg_problem jg_problem_packed(const jg_key *key) {
    jg_problem problem = {.key = *key, .alpha = 1};
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        const jg_format *format = &key->formats[operand];
        const jg_extent extent = jg_key_extent(key, operand);
        jg_storage *storage = &problem.storage[operand];
        storage->ld =
            jg_round_up(jg_max(extent.inner, 1), jg_max(1, 8 * format->align_bytes / jg_type_bits(format->type)));
        storage->batch_stride = key->batch > 1 ? storage->ld * extent.outer : 0;
        if (jg_storage_align_bytes(key, operand, storage) > format->align_bytes)
            storage->address = (uint64_t)format->align_bytes;
    }
    return problem;
}

static void *as_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the host never follows it */
}

static jitgemm_input public_input(const jg_problem *problem, jg_operand operand) {
    const jg_storage *storage = &problem->storage[operand];
    return (jitgemm_input){
        .data = as_pointer(storage->address),
        .type = problem->key.formats[operand].type,
        .order = problem->key.formats[operand].order,
        .ld = storage->ld,
        .batch_stride = storage->batch_stride ? storage->batch_stride : JITGEMM_BROADCAST,
    };
}

jitgemm_problem jg_problem_public(const jg_problem *problem) {
    const jg_key *key = &problem->key;
    const jg_storage *d = &problem->storage[JG_D];
    return (jitgemm_problem){
        .struct_size = sizeof(jitgemm_problem),
        .math = key->math,
        .m = key->m,
        .n = key->n,
        .k = key->k,
        .batch = key->batch,
        .alpha = problem->alpha,
        .beta = problem->beta,
        .a = public_input(problem, JG_A),
        .b = public_input(problem, JG_B),
        .d = {as_pointer(d->address), key->formats[JG_D].type, key->formats[JG_D].order, d->ld, d->batch_stride},
        .bias = {as_pointer(problem->bias_address), key->bias_type, key->bias_axis},
    };
}

double jg_key_operations(const jg_key *key) {
    return 2.0 * (double)key->m * (double)key->n * (double)key->k * (double)key->batch;
}

jg_key_text jg_key_describe(const jg_key *key) {
    const jg_key_columns columns = jg_key_spell(key);
    const int a = key->formats[JG_A].align_bytes, b = key->formats[JG_B].align_bytes,
              d = key->formats[JG_D].align_bytes;
    char batch[32] = "", bias[32] = "", alignments[48] = "";
    if (key->batch != 1) snprintf(batch, sizeof batch, " batch %" PRId64, key->batch);
    if (key->bias_type) snprintf(bias, sizeof bias, " %s %s bias", columns.bias_type, columns.bias);
    if (jg_min(jg_min(a, b), d) < JG_FULL_ALIGN_BYTES)
        snprintf(alignments, sizeof alignments, " align %d,%d,%d", a, b, d);

    jg_key_text described;
    snprintf(described.text, sizeof described.text, "%" PRId64 "x%" PRId64 "x%" PRId64 " %s %s>%s%s%s%s%s", key->m,
             key->n, key->k, columns.layout, columns.type, columns.out, batch, bias, alignments,
             key->reproducible ? " reproducible" : "");
    return described;
}
