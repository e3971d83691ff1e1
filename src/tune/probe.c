#include "tune/probe.h"

#include <float.h>
#include <math.h>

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
    static const int fraction_bits[] = {[JITGEMM_F16] = 10, [JITGEMM_BF16] = 7, [JITGEMM_F32] = 23,
                                        [JITGEMM_F64] = 52, [JITGEMM_E4M3] = 3, [JITGEMM_E5M2] = 2};
    if (!type) return (jg_probe_format){0};
    if (!jg_type_is_integer(type)) return float_format(jg_type_bits(type), fraction_bits[type], type != JITGEMM_E4M3);
    return integer_format(jg_type_bits(type), type == JITGEMM_I4 || type == JITGEMM_I8 || type == JITGEMM_I32);
}

jg_probe_matrix jg_probe_operand(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    const bool row_major = key->formats[operand].order == JITGEMM_ROW_MAJOR;
    return (jg_probe_matrix){
        .address = storage->address,
        .rows = operand == JG_B ? key->k : key->m,
        .columns = operand == JG_A ? key->k : key->n,
        .batch = storage->batch_stride ? key->batch : 1,
        .row_stride = row_major ? storage->ld : 1,
        .column_stride = row_major ? 1 : storage->ld,
        .batch_stride = storage->batch_stride,
        .format = jg_probe_format_of(key->formats[operand].type),
        .is_row_major = row_major,
    };
}

jg_probe_matrix jg_probe_bias(const jg_problem *problem) {
    const jg_key *key = &problem->key;
    const bool per_row = key->bias_axis == JITGEMM_PER_ROW;
    return (jg_probe_matrix){
        .address = problem->bias_address,
        .rows = per_row ? key->m : 1,
        .columns = per_row ? 1 : key->n,
        .batch = 1,
        .row_stride = per_row,
        .column_stride = !per_row,
        .format = jg_probe_format_of(key->bias_type),
        .is_row_major = !per_row,
    };
}

int jg_probe_blocks(const jg_stream *stream, int64_t elements) {
    return (int)jg_max(
        1, jg_min(jg_divide_up(elements, JG_PROBE_RUN), (int64_t)32 * jg_context_device(stream->context)->sm_count));
}

/* The cache keeps the kernel loaded after this reference is gone. */
jitgemm_status jg_probe_launch(jg_kernels *kernels, const jg_stream *stream, const jg_recipe *recipe, int blocks,
                               const void *argument, size_t argument_bytes, jg_error *error) {
    jg_kernel *kernel;
    JG_TRY(jg_kernels_load(kernels, stream->context, recipe, &kernel, error));
    jg_launch launch;
    jg_launch_plainly(&launch, blocks, JG_PROBE_THREADS, argument, argument_bytes);
    const jitgemm_status status = jg_kernel_launch(kernel, stream, &launch, error);
    jg_kernel_release(kernel);
    return status;
}
