#include "verify/probe.h"

#include "core/weights.h"

#include <float.h>
#include <math.h>

bool jg_probe_is_fused(const jg_key *key) {
    return key->activation || key->fusions[JG_A].scaling || key->fusions[JG_B].scaling || jg_key_is_gated(key) ||
           jg_key_is_grouped(key) || key->device_factors || jg_type_is_fp8(key->formats[JG_D].type) ||
           key->program.node_count;
}

static jg_probe_format integer_format(int bits, bool is_signed) {
    const double lowest = is_signed ? -ldexp(1, bits - 1) : 0;
    return (jg_probe_format){.bits = bits, .lowest = lowest, .highest = lowest + ldexp(1, bits) - 1};
}

/* Without an infinity, only the last bit pattern is not a number. */
static jg_probe_format float_format(int bits, int fraction_bits, bool has_infinity) {
    const int bias = (1 << (bits - fraction_bits - 2)) - 1, f64_bias = DBL_MAX_EXP - 1;
    const double highest =
        has_infinity ? ldexp(2 - ldexp(1, -fraction_bits), bias) : ldexp(2 - ldexp(2, -fraction_bits), bias + 1);
    return (jg_probe_format){
        .bits = bits,
        .fraction_bits = fraction_bits,
        .lowest = -highest,
        .highest = highest,
        .exponent_scale = ldexp(1, f64_bias - bias),
        .inverse_exponent_scale = ldexp(1, bias - f64_bias),
        .infinity = (1ULL << (bits - 1)) - (has_infinity ? 1ULL << fraction_bits : 1),
    };
}

jg_probe_format jg_probe_format_of(jitgemm_type type) {
    const jg_type_facts *facts = &jg_types[jg_type_of_parts(type)];
    if (!type) return (jg_probe_format){0};
    return jg_type_is_integer(type) ? integer_format(facts->bits, facts->kind == JG_SIGNED)
                                    : float_format(facts->bits, facts->fraction_bits, facts->kind == JG_FLOAT);
}

/* A matrix of channels by stretches of K, with the first element of each word. */
static jg_probe_matrix block_scales(const jg_storage *scales, jg_scale_counts counts, int64_t batch,
                                    jitgemm_type type) {
    const int64_t word_elements = JG_SCALE_BYTES / jg_type_bytes(type);
    return (jg_probe_matrix){
        .address = scales->address,
        .rows = counts.across_channels,
        .columns = counts.along_k,
        .batch = scales->batch_stride ? batch : 1,
        .row_stride = scales->ld * word_elements,
        .column_stride = scales->k_stride * word_elements,
        .batch_stride = scales->batch_stride * word_elements,
        .format = jg_probe_format_of(type),
        .is_row_major = scales->ld != 1,
    };
}

/* The first half of each word, as a 16-bit number; or for e2m1 all its bytes, in a row each. */
static jg_probe_matrix weight_scales(const jg_problem *problem) {
    const jg_key *key = &problem->key;
    const bool has_bytes = key->formats[JG_B].type == JITGEMM_E2M1;
    const jg_scale_counts counts = {jg_key_channels(key, JG_B), jg_weights_layout_of(key, JG_B).words};
    jg_probe_matrix scales = block_scales(&problem->storage[JG_WEIGHT_SCALES], counts, key->batch,
                                          has_bytes ? JITGEMM_U8 : jg_weights_pair_type(key, JG_B));
    if (has_bytes) scales.rows *= JG_SCALE_BYTES, scales.row_stride = 1;
    return scales;
}

jg_probe_matrix jg_probe_operand(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    if (!jg_operand_set_has(jg_key_operands(key), operand) || (operand >= JG_MATRICES && !storage->address))
        return (jg_probe_matrix){0};
    const jg_operand_facts facts = jg_problem_operand(problem, operand);
    if (operand == JG_WEIGHT_SCALES) return weight_scales(problem);
    if (facts.kind == JG_BLOCKS)
        return block_scales(storage, jg_key_scale_counts(key, operand == JG_A_SCALES ? JG_A : JG_B), key->batch,
                            JITGEMM_F32);

    const bool is_matrix = facts.kind == JG_INPUT || facts.kind == JG_MATRIX;
    const bool row_major = is_matrix ? key->formats[facts.kind == JG_INPUT ? operand : JG_D].order == JITGEMM_ROW_MAJOR
                                     : facts.kind != JG_PER_ROW;
    const int64_t parts = 1 + jg_type_is_complex(facts.type), inner = parts * facts.extent.inner;
    const int64_t line_stride = is_matrix ? parts * storage->ld : 0,
                  element_stride = parts > 1 || (facts.kind != JG_SCALAR && facts.kind != JG_FACTOR);
    return (jg_probe_matrix){
        .address = storage->address,
        .rows = row_major ? facts.extent.outer : inner,
        .columns = row_major ? inner : facts.extent.outer,
        .batch = storage->batch_stride ? key->batch : 1,
        .row_stride = row_major ? line_stride : element_stride,
        .column_stride = row_major ? element_stride : line_stride,
        .batch_stride = parts * storage->batch_stride,
        .format = jg_key_is_packed(key, operand) && facts.type != JITGEMM_E4M3
                      ? integer_format(jg_type_bits(facts.type), false)
                      : jg_probe_format_of(facts.type),
        .is_row_major = row_major,
    };
}

jg_probe_matrix jg_probe_zero_points(const jg_problem *problem) {
    if (!jg_key_is_packed(&problem->key, JG_B) || !jg_type_is_integer(problem->key.formats[JG_B].type))
        return (jg_probe_matrix){0};
    jg_probe_matrix zero_points = weight_scales(problem);
    zero_points.address += JG_SCALE_BYTES / 2;
    return zero_points;
}

int jg_probe_blocks(const jg_stream *stream, int64_t elements) {
    return (int)jg_max(
        1, jg_min(jg_divide_up(elements, JG_PROBE_RUN), (int64_t)32 * jg_context_device(stream->context)->sm_count));
}

/* The cache keeps the kernel loaded after this reference is gone. */
jitgemm_status jg_probe_launch(jg_kernels *kernels, const jg_stream *stream, const jg_recipe *recipe, int blocks,
                               const void *argument, jg_error *error) {
    jg_kernel *kernel;
    JG_TRY(jg_kernels_load(kernels, stream->context, recipe, &kernel, error));
    const jitgemm_status status = jg_kernel_launch_plainly(kernel, stream, blocks, JG_PROBE_THREADS, argument, error);
    jg_kernel_release(kernel);
    return status;
}
