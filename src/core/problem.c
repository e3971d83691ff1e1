#include "core/problem.h"

#include "core/weights.h"

void jg_problem_place_weights(jg_problem *problem, jg_operand input, uint64_t address, bool repeats) {
    const jg_key *key = &problem->key;
    const jg_weights_layout layout = jg_weights_layout_of(key, input);
    const jg_extent extent = jg_key_extent(key, input);
    const int64_t batch_bytes = repeats || key->batch <= 1 ? 0 : layout.entry_bytes;
    problem->storage[input] = (jg_storage){
        .address = address,
        .ld = extent.inner,
        .batch_stride = 8 * batch_bytes / jg_type_bits(key->formats[input].type),
    };
    problem->storage[JG_WEIGHT_SCALES] = (jg_storage){
        .address = address + (uint64_t)layout.words_offset,
        .ld = 1,
        .batch_stride = batch_bytes / JG_SCALE_BYTES,
        .k_stride = layout.words > 1 ? extent.outer : 0,
    };
    if (jg_key_has_factored_weights(key, input))
        problem->storage[jg_scales_of(input)] = (jg_storage){
            .address = address + (uint64_t)layout.channel_scales_offset, .batch_stride = batch_bytes / JG_SCALE_BYTES};
}

int64_t jg_problem_span_bytes(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    const jg_operand_facts facts = jg_problem_operand(problem, operand);
    if (facts.extent.inner == 0 || facts.extent.outer == 0 || key->batch == 0) return 0;
    return jg_type_span_bytes(facts.type, (key->batch - 1) * storage->batch_stride +
                                              (facts.extent.outer - 1) * storage->ld + facts.extent.inner);
}

static void swap(jg_storage *first, jg_storage *second) {
    const jg_storage held = *first;
    *first = *second;
    *second = held;
}

void jg_problem_transpose(jg_problem *problem) {
    jg_key_transpose(&problem->key);
    swap(&problem->storage[JG_A], &problem->storage[JG_B]);
    swap(&problem->storage[JG_A_SCALES], &problem->storage[JG_B_SCALES]);
    const bool was_a_conjugated = problem->is_conjugated[JG_A];
    problem->is_conjugated[JG_A] = problem->is_conjugated[JG_B];
    problem->is_conjugated[JG_B] = was_a_conjugated;
}

/* The elements from the start of a batch entry to those that a part begins with. */
static int64_t offset_of_part(const jg_problem *problem, jg_operand operand, jg_operand_kind kind, jg_block start) {
    const jg_key *key = &problem->key;
    const int64_t ld = problem->storage[operand].ld;
    const int64_t row = operand == JG_B ? 0 : start.row, column = operand == JG_A ? 0 : start.column;
    const jg_operand input = operand == JG_A_SCALES ? JG_A : JG_B;
    switch (kind) {
    case JG_INPUT:
    case JG_MATRIX:
        return key->formats[kind == JG_INPUT ? operand : JG_D].order == JITGEMM_ROW_MAJOR ? row * ld + column
                                                                                          : column * ld + row;
    case JG_PER_ROW: return row;
    case JG_PER_COLUMN: return column;
    case JG_BLOCKS:
        if (operand == JG_WEIGHT_SCALES) return jg_key_packed_input(key) == JG_A ? row : column;
        return (input == JG_A ? row : column) / jg_scaling_width(key->fusions[input].scaling) * ld;
    default: return 0;
    }
}

jg_problem jg_problem_part(const jg_problem *problem, jg_block start, jg_block size) {
    jg_problem part = *problem;
    part.key.batch = size.batch;
    part.key.m = size.row;
    part.key.n = size.column;
    JG_FOR_OPERANDS (operand, jg_key_operands(&problem->key)) {
        const jg_operand_facts facts = jg_key_operand(&problem->key, operand);
        jg_storage *storage = &part.storage[operand];
        if (facts.is_optional && !storage->address) continue;
        if (jg_key_is_indirect(&problem->key, operand)) storage->pointers += (uint64_t)start.batch * sizeof(uint64_t);
        storage->address += (uint64_t)jg_type_span_bytes(
            facts.type, start.batch * storage->batch_stride + offset_of_part(problem, operand, facts.kind, start));
    }
    return part;
}

static jg_storage packed_storage(const jg_key *key, jg_operand operand) {
    const jg_operand_facts facts = jg_key_operand(key, operand);
    jg_storage storage = {.batch_stride = facts.matrices > 1 ? facts.extent.inner : 0};
    if (facts.kind == JG_BLOCKS) { /* as most programs keep them: square blocks' along K, and others side by side */
        const jg_operand input = operand == JG_A_SCALES ? JG_A : JG_B;
        const jg_scale_counts counts = jg_key_scale_counts(key, input);
        const bool k_major = key->fusions[input].scaling == JITGEMM_SCALE_128X128;
        jg_scales_set_strides(&storage, counts, k_major, k_major ? counts.along_k : counts.across_channels);
    } else if (facts.kind == JG_INPUT || facts.kind == JG_MATRIX) {
        const int align_bytes = key->formats[facts.kind == JG_INPUT ? operand : JG_D].align_bytes;
        storage.ld = jg_round_up(jg_max(facts.extent.inner, 1), jg_max(1, 8 * align_bytes / jg_type_bits(facts.type)));
        if (operand <= JG_C && jg_key_is_indirect(key, operand) &&
            jg_storage_align_bytes(key, operand, &storage) > align_bytes)
            storage.ld += align_bytes / jg_type_bytes(facts.type);
        storage.batch_stride = facts.matrices > 1 ? storage.ld * facts.extent.outer : 0;
        if (operand < JG_MATRICES && jg_storage_align_bytes(key, operand, &storage) > align_bytes)
            storage.address = (uint64_t)align_bytes;
    }
    return storage;
}

jg_problem jg_problem_packed(const jg_key *key) {
    jg_problem problem = {.key = *key, .alpha = 1, .beta = key->has_addend};
    if (key->is_gathered) problem.source_lines = jg_key_extent(key, JG_D).outer / 4 + 2;
    JG_FOR_OPERANDS (operand, jg_key_operands(key) & ~jg_key_inner_operands(key))
        problem.storage[operand] = packed_storage(key, operand);
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (jg_key_is_packed(key, input)) jg_problem_place_weights(&problem, input, 0, false);
    return problem;
}
