#include "verify/rotation.h"

#include "core/weights.h"
#include "verify/distribution.h"
#include "verify/probe.h"

enum { PLACE_BYTES = 1024 };

/* The operands that take memory of their own. */
static jg_operand_set placed_operands(const jg_key *key) {
    jg_operand_set operands = jg_key_operands(key);
    if (!key->has_addend && !key->c_type) operands &= ~(1U << JG_C);
    if (!key->device_factors) operands &= ~(1U << JG_ALPHA | 1U << JG_BETA);
    return operands & ~jg_key_inner_operands(key);
}

/* An operand's bytes in one set. Packed weights include their scales. */
static int64_t part_bytes(const jg_problem *packed, jg_operand operand) {
    const jg_key *key = &packed->key;
    return jg_key_is_packed(key, operand) ? key->batch * jg_weights_layout_of(key, operand).entry_bytes
                                          : jg_problem_span_bytes(packed, operand);
}

static bool rotates(const jg_key *key, jg_operand operand) {
    const jg_operand_kind kind = jg_key_operand(key, operand).kind;
    return kind == JG_INPUT || kind == JG_MATRIX || operand == JG_A_SCALES || operand == JG_B_SCALES;
}

static void append(jg_rotation *rotation, const jg_problem *packed, jg_operand operand) {
    const jg_key *key = &packed->key;
    const int64_t shift_bytes = (int64_t)packed->storage[operand].address;
    const int64_t guard_bytes = jg_key_operand(key, operand).is_written ? JG_GUARD_BYTES : 0;
    const int64_t set_bytes = jg_round_up(shift_bytes + part_bytes(packed, operand) + 2 * guard_bytes, PLACE_BYTES);
    rotation->parts[operand].offset = rotation->bytes + guard_bytes + shift_bytes;
    rotation->parts[operand].set_bytes = rotates(key, operand) ? set_bytes : 0;
    rotation->bytes += set_bytes * (rotates(key, operand) ? rotation->sets : 1);
    if (!jg_key_is_indirect(key, operand)) return;
    const int64_t array_bytes = jg_round_up(key->batch * (int64_t)sizeof(uint64_t), PLACE_BYTES);
    rotation->arrays[operand] = (struct jg_rotation_part){rotation->bytes, array_bytes};
    rotation->bytes += array_bytes * rotation->sets;
}

jg_rotation jg_rotation_lay_out(const jg_key *key, int64_t traffic_bytes, int max_sets) {
    const jg_problem packed = jg_problem_packed(key);
    int64_t call_bytes = 0;
    JG_FOR_OPERANDS (operand, placed_operands(key))
        if (rotates(key, operand) && (operand != JG_C || key->has_addend)) call_bytes += part_bytes(&packed, operand);
    jg_rotation rotation = {
        .key = *key,
        .sets = (int)jg_min(traffic_bytes / jg_max(call_bytes, 1) + 1, max_sets),
        .bytes = JG_CHECK_STATE_BYTES,
        .alpha = jg_probe_is_fused(key) ? jg_distribution_fitting_alpha(key) : 1,
        .beta = packed.beta,
    };
    JG_FOR_OPERANDS (operand, placed_operands(key)) append(&rotation, &packed, operand);
    return rotation;
}

jg_rotation jg_rotation_lay_out_after(const jg_rotation *first) {
    jg_problem packed = jg_problem_packed(&first->key);
    for (jg_operand input = JG_A; input <= JG_B && first->key.indirect; ++input)
        packed.storage[input].address = (uint64_t)jg_type_bytes(first->key.formats[input].type);
    jg_rotation rotation = *first;
    rotation.sets = 1;
    JG_FOR_OPERANDS (operand, placed_operands(&first->key))
        if (jg_key_operand(&first->key, operand).kind != JG_MATRIX) append(&rotation, &packed, operand);
    return rotation;
}

static uint64_t address_of(const jg_rotation *rotation, const struct jg_rotation_part *part, int set) {
    return rotation->memory + (uint64_t)(part->offset + set % rotation->sets * part->set_bytes);
}

jg_problem jg_rotation_problem(const jg_rotation *rotation, int set) {
    const jg_key *key = &rotation->key;
    jg_problem problem = jg_problem_packed(key);
    JG_FOR_OPERANDS (operand, placed_operands(key)) {
        problem.storage[operand].address = address_of(rotation, &rotation->parts[operand], set);
        if (jg_key_is_indirect(key, operand))
            problem.storage[operand].pointers = address_of(rotation, &rotation->arrays[operand], set);
    }
    if (jg_key_is_packed(key, JG_B)) jg_problem_place_weights(&problem, JG_B, problem.storage[JG_B].address, false);
    problem.alpha = problem.storage[JG_ALPHA].address ? 1 : rotation->alpha;
    problem.beta = problem.storage[JG_BETA].address ? 1 : key->program.node_count ? 0 : rotation->beta;
    if (problem.beta == 0) problem.storage[JG_C].address = problem.storage[JG_C].pointers = 0;
    return problem;
}

jg_check jg_rotation_check(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream) {
    return (jg_check){kernels, stream, jg_rotation_problem(rotation, 0), .state = rotation->memory};
}
