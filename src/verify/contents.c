#include "verify/contents.h"

#include "core/weights.h"
#include "verify/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ZERO_POINTS = JG_OPERANDS, SEEDS_PER_SEED };

jg_contents jg_contents_for_timing(const jg_key *key) {
    return (jg_contents){
        .inputs = {jg_distribution_for_timing(key->formats[JG_A].type, 0),
                   jg_distribution_for_timing(key->formats[JG_B].type, 0)},
        .addends = jg_distribution_for_timing(key->formats[JG_D].type, 0),
    };
}

jg_contents jg_contents_exact(const jg_key *key) {
    jg_contents contents = jg_contents_for_timing(key);
    if (!jg_type_is_integer(key->formats[JG_A].type))
        contents.inputs[JG_A] = contents.inputs[JG_B] = jg_distribution_exact(0);
    contents.addends = jg_distribution_exact(0);
    contents.has_exact_scales = true;
    return contents;
}

/* ---- Groups ---- */

/* In hundredths of the mean. None is round, lest groups end where tiles do. */
static int64_t share_of_group(int64_t group) {
    static const int shares[] = {127, 53, 199, 79, 26,  151, 101, 67, 113, 0,  89, 173,
                                 41,  97, 139, 71, 193, 59,  107, 31, 163, 83, 137};
    return shares[group % JG_COUNT(shares)];
}

int32_t *jg_contents_group_offsets(const jg_key *key) {
    int32_t *offsets = calloc((size_t)key->batch + 1, sizeof *offsets);
    if (!offsets) return NULL;
    int64_t all_shares = 0, shares_so_far = 0;
    for (int64_t group = 0; group < key->batch; ++group) all_shares += share_of_group(group);
    for (int64_t group = 0; group < key->batch; ++group) {
        shares_so_far += share_of_group(group);
        offsets[group + 1] = (int32_t)(key->m * shares_so_far / all_shares);
    }
    return offsets;
}

static jitgemm_status write_group_offsets(const jg_problem *problem, const jg_stream *stream, jg_error *error) {
    int32_t *offsets = jg_contents_group_offsets(&problem->key);
    if (!offsets) return JG_FAIL_HOST_MEMORY(error);
    const size_t bytes = ((size_t)problem->key.batch + 1) * sizeof *offsets;
    const jitgemm_status status =
        jg_memory_write(stream, problem->storage[JG_GROUP_OFFSETS].address, offsets, bytes, error);
    free(offsets);
    return status;
}

/* ---- Filling ---- */

typedef struct filler {
    const jg_contents *contents;
    const jg_rotation *rotation;
    jg_problem first; /* set 0 */
    jg_kernels *kernels;
    const jg_stream *stream;
} filler;

static jg_distribution constant(double value) {
    return (jg_distribution){JG_SEQUENTIAL, .start = value};
}

/* Any of the stored values of packed weights; of e4m3, those up to 16. */
static jg_distribution of_weights(const filler *self) {
    const jitgemm_type type = self->first.key.formats[JG_B].type;
    const uint64_t seed = self->contents->inputs[JG_B].seed;
    if (type == JITGEMM_E4M3)
        return (jg_distribution){JG_UNIFORM, self->contents->has_exact_scales ? 0 : JG_FULL_MANTISSA, seed, .min = -16,
                                 .max = 16};
    return (jg_distribution){JG_UNIFORM, .int_scale = 0, .seed = seed, .max = (1 << jg_type_bits(type)) - 1};
}

/* Times 2 to the power of `exponent`. */
static jg_distribution of_scales(const filler *self, jg_operand input, int exponent) {
    jg_distribution scales =
        jg_distribution_of_scales(self->contents->has_exact_scales, self->contents->inputs[input].seed);
    scales.min = ldexp(scales.min, exponent);
    scales.max = ldexp(scales.max, exponent);
    return scales;
}

/* The stored bytes for e2m1 are those of the top three exponents. */
static jg_distribution of_weight_scales(const filler *self) {
    const jg_key *key = &self->first.key;
    const jg_weight_code code = jg_weight_code_of(key, JG_B);
    if (code.word_shift == code.block_shift)
        return of_scales(self, JG_B,
                         code.kind == JG_INTEGER_WEIGHTS && !code.is_narrow ? 2 - code.bits : -code.unit_exponent);
    const jitgemm_type type = jg_weights_pair_type(key, JG_B);
    const int step = 1 << (jg_types[type].fraction_bits - code.scale_shift), top = 2 * jg_type_bias(type) * step & 0xff;
    return (jg_distribution){JG_UNIFORM, .int_scale = 0, .seed = self->contents->inputs[JG_B].seed,
                             .min = top - 2 * step, .max = code.is_narrow ? top : top + step - 1};
}

/* A program's operands take no part in the sums, so they need not be exact. A scalar of 0 would hide errors. */
static jg_distribution values_of(const filler *self, jg_operand operand) {
    const jg_contents *contents = self->contents;
    const jg_operand_facts facts = jg_key_operand(&self->first.key, operand);
    switch (operand) {
    case JG_A:
    case JG_B: return jg_key_is_packed(&self->first.key, operand) ? of_weights(self) : contents->inputs[operand];
    case JG_A_SCALES: return of_scales(self, JG_A, 0);
    case JG_B_SCALES: return of_scales(self, JG_B, jg_key_is_packed(&self->first.key, JG_B) ? -2 : 0);
    case JG_WEIGHT_SCALES: return of_weight_scales(self);
    case JG_ROW_INDICES:
        return (jg_distribution){JG_UNIFORM, .int_scale = 0, .max = (double)self->first.source_lines - 1};
    case JG_ALPHA: return constant(self->rotation->alpha);
    case JG_BETA: return constant(self->rotation->beta);
    case JG_D_SCALE: return constant(contents->has_exact_scales ? 4 : M_PI);
    default:
        if (operand < JG_PROGRAM_OPERAND) return contents->addends;
        return facts.kind == JG_SCALAR ? jg_distribution_of_scales(false, 0)
                                       : jg_distribution_for_timing(facts.type, 0);
    }
}

/* `matrix` lies in that part of set 0, and each purpose draws with a seed of its own. */
static jitgemm_status fill(const filler *self, jg_operand part, int sets, jg_probe_matrix matrix, int purpose,
                           jg_distribution values, jg_error *error) {
    const int64_t set_bytes = self->rotation->parts[part].set_bytes;
    values.seed = values.seed * SEEDS_PER_SEED + (uint64_t)purpose;
    return jg_fill_copies(self->kernels, self->stream, &matrix, (jg_copies){set_bytes ? sets : 1, set_bytes}, &values,
                          error);
}

static jitgemm_status fill_operands(const filler *self, jg_operand_set operands, int sets, jg_error *error) {
    JG_FOR_OPERANDS (operand, operands & jg_key_operands(&self->first.key)) {
        const jg_operand part = jg_operand_set_has(jg_key_inner_operands(&self->first.key), operand) ? JG_B : operand;
        if (jg_key_operand(&self->first.key, operand).is_read || operand == JG_D)
            JG_TRY(fill(self, part, sets, jg_probe_operand(&self->first, operand), (int)operand,
                        values_of(self, operand), error));
    }
    return JITGEMM_OK;
}

/* ---- Arrays of pointers ---- */

/* The subnormal f64 with the bits of this whole number. Such numbers add up as their bits do. */
static double with_bits(int64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

jitgemm_status jg_contents_write_pointers(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream,
                                          jg_error *error) {
    const jg_key *key = &rotation->key;
    const jg_problem packed = jg_problem_packed(key);
    for (jg_operand operand = JG_A; operand <= JG_C; ++operand) {
        const struct jg_rotation_part *part = &rotation->parts[operand], *array = &rotation->arrays[operand];
        const jg_probe_matrix sets = {
            .address = rotation->memory + (uint64_t)array->offset,
            .rows = rotation->sets,
            .columns = array->set_bytes ? key->batch : 0,
            .batch = 1,
            .row_stride = array->set_bytes / (int64_t)sizeof(uint64_t),
            .column_stride = 1,
            .format = jg_probe_format_of(JITGEMM_F64),
            .is_row_major = true,
        };
        const jg_distribution addresses = {
            JG_SEQUENTIAL,
            .start = with_bits((int64_t)rotation->memory + part->offset),
            .row_delta = with_bits(part->set_bytes),
            .column_delta =
                with_bits(jg_type_span_bytes(jg_key_operand_type(key, operand), packed.storage[operand].batch_stride)),
        };
        JG_TRY(jg_fill_copies(kernels, stream, &sets, (jg_copies){.count = 1}, &addresses, error));
    }
    return JITGEMM_OK;
}

/* ---- A whole rotation ---- */

jitgemm_status jg_contents_fill(const jg_contents *contents, const jg_rotation *rotation, jg_kernels *kernels,
                                const jg_stream *stream, jg_error *error) {
    const filler self = {contents, rotation, jg_rotation_problem(rotation, 0), kernels, stream};
    if (jg_key_is_grouped(&rotation->key)) JG_TRY(write_group_offsets(&self.first, stream, error));
    JG_TRY(jg_contents_write_pointers(rotation, kernels, stream, error));
    JG_TRY(fill(&self, JG_B, rotation->sets, jg_probe_zero_points(&self.first), ZERO_POINTS, values_of(&self, JG_B),
                error));
    return fill_operands(&self, ~(1U << JG_D | 1U << JG_GROUP_OFFSETS), rotation->sets, error);
}

jitgemm_status jg_contents_refill(const jg_contents *contents, const jg_rotation *rotation, jg_kernels *kernels,
                                  const jg_stream *stream, jg_error *error) {
    const filler self = {contents, rotation, jg_rotation_problem(rotation, 0), kernels, stream};
    jg_operand_set operands = jg_key_read_matrices(&rotation->key) & jg_key_written_matrices(&rotation->key);
    if (self.first.beta != 0 && rotation->beta != 0) operands |= 1U << (self.first.storage[JG_C].address ? JG_C : JG_D);
    return fill_operands(&self, operands, 1, error);
}

jitgemm_status jg_contents_write_factors(const jg_rotation *rotation, jg_kernels *kernels, const jg_stream *stream,
                                         jg_error *error) {
    const filler self = {&(jg_contents){.has_exact_scales = false}, rotation, jg_rotation_problem(rotation, 0), kernels,
                         stream};
    return fill_operands(&self, 1U << JG_ALPHA | 1U << JG_BETA, 1, error);
}
