#include "pairs.h"

#include "core/weights.h"

#include <assert.h>
#include <string.h>

static void set_program_traits(const char *text, int *values) {
    formula program;
    formula_parse(text, &program);
    for (const formula_operand *at = program.operands; at < program.operands + program.operand_count; ++at) {
        const bool is_matrix = at->extent == JITGEMM_EXTENT_MATRIX, is_written = at->written_node >= 0;
        values[TRAIT_MATRICES_READ] = (int)jg_min(2, values[TRAIT_MATRICES_READ] + (is_matrix && at->is_read));
        values[TRAIT_IN_PLACE] |= at->is_read && (is_written || strcmp(at->name, "d") == 0);
        values[is_matrix ? TRAIT_STORES : TRAIT_AMAX] += is_written;
    }
}

traits traits_of_kind(const problem_kind *kind, int family) {
    const jg_key *key = &kind->key;
    const bool is_packed = jg_key_has_packed_weights(key), has_blocks = jg_scaling_depth(key->fusions[JG_A].scaling);
    traits self = {{
        [FEATURE_PACKED] = is_packed ? 1 + jg_weight_format_of(key, JG_B)->kind : 0,
        [FEATURE_BLOCKS] = has_blocks,
        [FEATURE_SCALES] = !is_packed && !has_blocks && (key->fusions[JG_A].scaling || key->fusions[JG_B].scaling),
        [FEATURE_FP8_OUT] = jg_type_is_fp8(key->formats[JG_D].type),
        [FEATURE_GATED] = jg_key_is_gated(key),
        [FEATURE_GROUPED] = jg_key_is_grouped(key),
        [FEATURE_GATHERED] = key->is_gathered,
        [FEATURE_C] = kind->key.has_addend ? 1 + kind->has_c + (key->c_type != 0) : 0,
        [FEATURE_BIAS] = (int)key->bias_axis,
        [FEATURE_ACTIVATION] = (int)jg_min(key->activation, JITGEMM_RELU + 1),
        [FEATURE_FACTORS] = key->device_factors,
        [FEATURE_POINTERS] = key->indirect != 0,
        [FEATURE_PROGRAM] = *kind->program.text != 0,
        [TRAIT_INPUT] = input_kind_index((input_kind){key->formats[JG_A].type, key->math}),
        [TRAIT_D_BYTES] = jg_type_bytes(key->formats[JG_D].type),
        [TRAIT_REPRODUCIBLE] = key->reproducible,
        [TRAIT_FAMILY] = family,
    }};
    assert(self.values[TRAIT_INPUT] < TRAIT_VALUES);
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand) {
        self.values[TRAIT_ORDER + operand] = (int)key->formats[operand].order;
        self.values[TRAIT_ALIGNED + operand] = key->formats[operand].align_bytes == JG_FULL_ALIGN_BYTES;
    }
    if (*kind->program.text) set_program_traits(kind->program.text, self.values);
    for (int trait = TRAIT_KNOBS; trait < TRAITS; ++trait) self.values[trait] = NO_TRAIT;
    return self;
}

/* A knob's trait is its value, cut off at `most`; or with a divisor, whether the value is a multiple of it. */
static const struct {
    const char *name;
    int most, divisor;
} knob_traits[TRAITS - TRAIT_KNOBS] = {
    {"swap", .most = 1},         {"repack_a", .most = 1},   {"repack_b", .most = 1},       {"reduce", .most = 3},
    {"ping_pong", .most = 1},    {"cluster_m", .most = 2},  {"cluster_n", .most = 2},      {"persistent", .most = 1},
    {"defer_stores", .most = 1}, {"stages", .most = 3},     {"stage_operands", .most = 1}, {"tile_n", .divisor = 64},
    {"unfused", .most = 1},      {"k_in_order", .most = 1},
};

knob_places knob_places_of(const jg_family *family) {
    knob_places places;
    for (int index = 0; index < JG_COUNT(knob_traits); ++index)
        places.of[index] = jg_candidate_find_knob(family, knob_traits[index].name);
    return places;
}

void traits_set_knobs(traits *self, const knob_places *places, const jg_candidate *candidate) {
    for (int index = 0; index < JG_COUNT(knob_traits); ++index) {
        if (places->of[index] < 0) continue;
        const int value = candidate->knobs[places->of[index]], divisor = knob_traits[index].divisor;
        self->values[TRAIT_KNOBS + index] =
            divisor ? value % divisor == 0 : (int)jg_min(value, knob_traits[index].most);
    }
}

/* Each family has code of its own for each kind of input, so those pairs come before all others. */
static double weight_of(int later, int earlier) {
    return later == TRAIT_FAMILY && earlier == TRAIT_INPUT ? 100 : 1;
}

double pairs_novelty(const pair_tally *tally, const traits *kernel, int first_trait) {
    static const double worth[] = {1, 1.0 / 8, 1.0 / 27, 1.0 / 64, 0};
    const int *values = kernel->values;
    double novelty = 0;
    for (int later = first_trait; later < TRAITS; ++later)
        for (int earlier = 0; earlier < later && values[later] != NO_TRAIT; ++earlier) {
            if (values[earlier] == NO_TRAIT) continue;
            const int meetings = tally->meetings[later][values[later]][earlier][values[earlier]];
            novelty += weight_of(later, earlier) * worth[jg_min(meetings, JG_COUNT(worth) - 1)];
        }
    return novelty;
}

void pairs_add(pair_tally *tally, const traits *kernel) {
    const int *values = kernel->values;
    for (int later = 0; later < TRAITS; ++later)
        for (int earlier = 0; earlier < later; ++earlier) {
            if (values[later] == NO_TRAIT || values[earlier] == NO_TRAIT) continue;
            uint8_t *meetings = &tally->meetings[later][values[later]][earlier][values[earlier]];
            *meetings += *meetings < UINT8_MAX;
        }
}

int pairs_count(const pair_tally *tally) {
    const uint8_t *meetings = (const uint8_t *)tally->meetings;
    int count = 0;
    for (size_t index = 0; index < sizeof tally->meetings; ++index) count += meetings[index] > 0;
    return count;
}
