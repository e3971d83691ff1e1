#include "core/operands.h"

#include "core/weights.h"

/* Out of line, so that a key without scales pays only for the test. */
__attribute__((noinline)) static jg_operand_set scale_operands(const jg_key *key) {
    jg_operand_set operands = 0;
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (key->fusions[input].scaling)
            operands |= (jg_operand_set)jg_key_has_epilogue_scales(key, input) << jg_scales_of(input) |
                        (jg_operand_set)jg_key_has_block_scales(key, input) << jg_block_scales_of(key, input);
    return operands;
}

jg_operand_set jg_key_operands(const jg_key *key) {
    const bool has_fields = key->program.node_count == 0;
    const bool has_scales = key->fusions[JG_A].scaling | key->fusions[JG_B].scaling;
    return 1U << JG_A | 1U << JG_B | 1U << JG_D | 1U << JG_ALPHA | has_fields << JG_C | has_fields << JG_BETA |
           (key->bias_type != 0) << JG_BIAS | (has_scales ? scale_operands(key) : 0) |
           (has_fields && jg_type_is_fp8(key->formats[JG_D].type)) << JG_D_SCALE |
           ((1U << key->program.operand_count) - 1) << JG_PROGRAM_OPERAND | jg_key_is_grouped(key) << JG_GROUP_OFFSETS |
           key->is_gathered << JG_ROW_INDICES;
}

static jg_operand_facts line_of(jitgemm_type type, jg_operand_kind kind, int64_t length, int64_t matrices) {
    return (jg_operand_facts){type, kind, true, false, kind == JG_FACTOR, {length, 1}, matrices};
}

static jg_operand_facts matrix_of(const jg_key *key, jitgemm_type type, bool is_optional) {
    return (jg_operand_facts){
        type, JG_MATRIX, true, false, is_optional, jg_key_extent(key, JG_D), jg_key_matrices(key, JG_D)};
}

/* A value for each of an input's channels, and so for both halves of a gate. */
static jg_operand_facts channels_of(const jg_key *key, jg_operand input, jitgemm_type type) {
    return line_of(type, input == JG_A ? JG_PER_ROW : JG_PER_COLUMN, jg_key_channels(key, input),
                   jg_key_matrices(key, input));
}

static jg_operand_facts scales_of(const jg_key *key, jg_operand input) {
    const jg_scale_counts counts = jg_key_scale_counts(key, input);
    if (jg_key_is_packed(key, input)) return channels_of(key, input, JITGEMM_F32);
    if (jg_key_has_block_scales(key, input))
        return line_of(JITGEMM_F32, JG_BLOCKS, counts.across_channels * counts.along_k, jg_key_matrices(key, input));
    if (key->fusions[input].scaling == JITGEMM_SCALE_CHANNEL) return channels_of(key, input, JITGEMM_F32);
    return line_of(JITGEMM_F32, JG_SCALAR, 1, jg_key_matrices(key, input));
}

static jg_operand_facts weight_scales_of(const jg_key *key) {
    const jg_operand input = jg_key_packed_input(key);
    return line_of(JITGEMM_F32, JG_BLOCKS, jg_key_channels(key, input) * jg_weights_layout_of(key, input).words,
                   key->batch);
}

static jg_operand_facts of_program(const jg_key *key, const jg_program_operand *own) {
    jg_operand_facts facts =
        own->extent == JG_MATRIX    ? matrix_of(key, own->type, false)
        : own->extent == JG_SCALAR  ? line_of(own->type, JG_SCALAR, 1, own->is_written ? 1 : key->batch)
        : own->extent == JG_PER_ROW ? line_of(own->type, JG_PER_ROW, key->m, jg_key_matrices(key, JG_A))
                                    : line_of(own->type, JG_PER_COLUMN, key->n, jg_key_matrices(key, JG_B));
    facts.is_read = own->is_read;
    facts.is_written = own->is_written;
    return facts;
}

jg_operand_facts jg_key_fused_operand(const jg_key *key, jg_operand operand) {
    switch (operand) {
    case JG_C: return matrix_of(key, jg_key_c_type(key), true);
    case JG_BIAS: return channels_of(key, key->bias_axis == JITGEMM_PER_ROW ? JG_A : JG_B, key->bias_type);
    case JG_A_SCALES: return scales_of(key, JG_A);
    case JG_B_SCALES: return scales_of(key, JG_B);
    case JG_WEIGHT_SCALES: return weight_scales_of(key);
    case JG_ALPHA:
    case JG_BETA: return line_of(jg_type_of_factors(key->formats[JG_D].type), JG_FACTOR, 1, 1);
    case JG_D_SCALE: return line_of(JITGEMM_F32, JG_FACTOR, 1, 1);
    case JG_GROUP_OFFSETS: return line_of(JITGEMM_I32, JG_OFFSETS, key->batch + 1, 1);
    case JG_ROW_INDICES: return line_of(JITGEMM_I32, JG_OFFSETS, jg_key_extent(key, JG_D).outer, 1);
    default: return of_program(key, &key->program.operands[operand - JG_PROGRAM_OPERAND]);
    }
}

static jg_operand_set program_matrices(const jg_key *key, bool are_written) {
    jg_operand_set matrices = 0;
    for (int index = 0; index < key->program.operand_count; ++index) {
        const jg_program_operand *own = &key->program.operands[index];
        if (own->extent == JG_MATRIX && (are_written ? own->is_written : own->is_read))
            matrices |= 1U << (JG_PROGRAM_OPERAND + index);
    }
    return matrices;
}

jg_operand_set jg_key_read_matrices(const jg_key *key) {
    return (jg_operand_set)key->has_addend << JG_C | program_matrices(key, false);
}

jg_operand_set jg_key_written_matrices(const jg_key *key) {
    return 1U << JG_D | program_matrices(key, true);
}

double jg_key_operand_bytes(const jg_key *key, jg_operand operand) {
    const jg_operand_facts facts = jg_key_operand(key, operand);
    return (double)facts.extent.inner * (double)facts.extent.outer * (double)facts.matrices * jg_type_bits(facts.type) /
           8;
}

int jg_key_oldest_sm(const jg_key *key) {
    int64_t sm = 0;
    JG_FOR_OPERANDS (operand, jg_key_operands(key))
        if (!jg_key_is_packed(key, operand)) sm = jg_max(sm, jg_types[jg_key_operand(key, operand).type].oldest_sm);
    for (const jg_node *node = key->program.nodes; node < key->program.nodes + key->program.node_count; ++node) {
        const jitgemm_type cast = node->code < JG_OPERATIONS ? jg_type_named(jg_operations[node->code].spelling) : 0;
        if (cast) sm = jg_max(sm, jg_types[cast].oldest_sm);
    }
    return (int)sm;
}
