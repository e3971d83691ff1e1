#include "tune/distribution.h"

#include "tune/probe.h"

#include <math.h>

jg_distribution jg_distribution_for_timing(jitgemm_type type, uint64_t seed) {
    const double stddev = jg_type_is_integer(type) ? 40 : 1;
    return (jg_distribution){.kind = JG_GAUSSIAN, .int_scale = JG_FULL_MANTISSA, .seed = seed, .stddev = stddev};
}

jg_distribution jg_distribution_exact(uint64_t seed) {
    return (jg_distribution){.kind = JG_UNIFORM, .int_scale = 0, .seed = seed, .min = -2, .max = 2};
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
