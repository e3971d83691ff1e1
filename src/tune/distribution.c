#include "tune/distribution.h"

#include "tune/probe.h"

#include <math.h>

jg_distribution jg_distribution_for_timing(jitgemm_type type, uint64_t seed) {
    jg_distribution values = {.kind = JG_GAUSSIAN, .int_scale = JG_FULL_MANTISSA, .seed = seed, .stddev = 1};
    if (jg_type_is_integer(type)) {
        const jg_probe_format format = jg_probe_format_of(type == JITGEMM_I32 ? JITGEMM_I8 : type);
        values.mean = format.lowest < 0 ? 0 : format.highest / 2;
        values.stddev = (format.highest - format.lowest + 1) / 6.4;
    }
    return values;
}

double jg_distribution_fitting_alpha(const jg_key *key) {
    if (!jg_type_is_integer(key->formats[JG_A].type) || key->formats[JG_D].type == JITGEMM_I32) return 1;
    const jg_distribution a = jg_distribution_for_timing(key->formats[JG_A].type, 0);
    const jg_distribution b = jg_distribution_for_timing(key->formats[JG_B].type, 0);
    const double k = (double)key->k, spread = sqrt(k) * hypot(a.mean, a.stddev) * hypot(b.mean, b.stddev);
    const double largest_sum = fmin(k * a.mean * b.mean + 4 * spread, INT32_MAX);
    return ldexp(64, -ilogb(1 + largest_sum));
}

jg_distribution jg_distribution_exact(uint64_t seed) {
    return (jg_distribution){.kind = JG_UNIFORM, .int_scale = 0, .seed = seed, .min = -2, .max = 2};
}

double jg_distribution_highest_value(jitgemm_type type) {
    return jg_probe_format_of(type).highest;
}

jg_recipe jg_fill_recipe(void) {
    return jg_recipe_start("fill");
}

static jitgemm_status fill(jg_kernels *kernels, const jg_stream *stream, jg_probe_matrix matrix,
                           const jg_distribution *distribution, jg_error *error) {
    const int64_t elements = matrix.rows * matrix.columns * matrix.batch;
    if (elements == 0) return JITGEMM_OK;
    jg_fill_arguments arguments = {
        .matrix = matrix,
        .seed = distribution->seed,
        .steps_per_unit = distribution->int_scale == JG_FULL_MANTISSA ? 0 : ldexp(1, distribution->int_scale),
        .row_delta = distribution->row_delta,
        .column_delta = distribution->column_delta,
    };
    switch (distribution->kind) {
    case JG_UNIFORM:
        arguments.kind = JG_FILL_UNIFORM;
        arguments.offset = distribution->min;
        arguments.scale = distribution->max - distribution->min;
        break;
    case JG_GAUSSIAN:
        arguments.kind = JG_FILL_GAUSSIAN;
        arguments.offset = distribution->mean;
        arguments.scale = distribution->stddev;
        break;
    case JG_IDENTITY: arguments.kind = JG_FILL_IDENTITY; break;
    case JG_SEQUENTIAL:
        arguments.kind = JG_FILL_SEQUENTIAL;
        arguments.offset = distribution->start;
        break;
    }
    const jg_recipe recipe = jg_fill_recipe();
    return jg_probe_launch(kernels, stream, &recipe, jg_probe_blocks(stream, elements), &arguments, sizeof arguments,
                           error);
}

jitgemm_status jg_fill_operand(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                               jg_operand operand, const jg_distribution *distribution, jg_error *error) {
    return fill(kernels, stream, jg_probe_operand(problem, operand), distribution, error);
}

jitgemm_status jg_fill_bias(jg_kernels *kernels, const jg_stream *stream, const jg_problem *problem,
                            const jg_distribution *distribution, jg_error *error) {
    return problem->key.bias_type ? fill(kernels, stream, jg_probe_bias(problem), distribution, error) : JITGEMM_OK;
}
