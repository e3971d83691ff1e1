#include "tune/check.h"

#include "tune/probe.h"

#include <assert.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

enum { MAX_SAMPLES = 4096, MIN_SAMPLES = 128, MAX_SAMPLED_PRODUCTS = 1 << 24 };
enum { LONGEST_EXACT_SHORT_SUM = 1 << 19 }; /* the K up to which random whole numbers in -2..2 sum within 14 bits */
static_assert(MAX_SAMPLES * sizeof(jg_sample) + sizeof(jg_findings) <= JG_CHECK_STATE_BYTES, "the state fits");

jg_recipe jg_check_recipe(void) {
    return jg_recipe_start("check");
}

/* Fewer where K is long or D is small. */
static int sample_count(const jg_key *key) {
    const int64_t affordable = jg_max(MIN_SAMPLES, jg_min(MAX_SAMPLES, MAX_SAMPLED_PRODUCTS / jg_max(key->k, 1)));
    return (int)jg_min(affordable, jg_max(MIN_SAMPLES, 2 * key->m * key->n * key->batch));
}

/* The error bound of each type and math mode: a share of the result, a share of the magnitude of its partial sums, and
 * the smallest number that D surely keeps. Integer inputs have none. */
static void set_tolerances(const jg_check *check, jg_check_arguments *arguments) {
    const jg_key *key = &check->problem.key;
    const jitgemm_type input = key->formats[JG_A].type, output = key->formats[JG_D].type;
    const bool is_fp8 = jg_type_is_fp8(input), is_tf32 = key->math == JITGEMM_MATH_TF32;
    const bool has_short_sums = is_fp8 && (key->math == JITGEMM_MATH_FAST || check->foreign);
    const bool is_exact = check->exact && !(has_short_sums && key->k > LONGEST_EXACT_SHORT_SUM);
    if (is_exact || jg_type_is_integer(input)) return;

    /* The one rounding of the result. */
    double of_result = ldexp(0.5, -arguments->d.format.fraction_bits);

    /* Sums round to the nearest, so their errors grow as the root of K. */
    const double k = (double)key->k, unit = input == JITGEMM_F64 ? DBL_EPSILON : FLT_EPSILON;
    double of_sums = (16 + sqrt(k)) * unit;

    /* Tensor cores truncate instead, once for every 32 bytes of K, and those errors add up. */
    const double steps = k * jg_type_bytes(input) / 32;
    if (jg_type_bits(input) == 16 || is_tf32) of_sums += steps * unit;
    if (is_tf32 && check->foreign) of_sums += 0x1p-9;

    /* For fp8 they cut each product and each sum to 14 bits. Where the products have one sign, so have the errors. */
    if (is_fp8) {
        of_sums += 0x1p-11 + (has_short_sums ? steps * 0x1p-13 : 0);
        of_result += 0x1p-8 + (has_short_sums ? k * 0x1p-14 : 0);
    }

    arguments->result_tolerance = of_result;
    arguments->sum_tolerance = of_sums;
    arguments->absolute_tolerance = output == JITGEMM_F16 ? 0x1p-25 : output == JITGEMM_F64 ? DBL_MIN : FLT_MIN;
}

static jg_check_arguments describe(const jg_check *check, int step) {
    const jg_problem *problem = &check->problem;
    const int element_bytes = jg_type_bytes(problem->key.formats[JG_D].type);
    jg_check_arguments arguments = {
        .a = jg_probe_operand(problem, JG_A),
        .b = jg_probe_operand(problem, JG_B),
        .d = jg_probe_operand(problem, JG_D),
        .bias = jg_probe_bias(problem),
        .alpha = problem->alpha,
        .beta = problem->beta,
        .samples = check->state,
        .findings = check->state + MAX_SAMPLES * sizeof(jg_sample),
        .guard_elements = JG_GUARD_BYTES / element_bytes,
        .span_elements = jg_problem_span_bytes(problem, JG_D) / element_bytes,
        .sample_count = sample_count(&problem->key),
        .counts_differences = problem->key.math == JITGEMM_MATH_XOR,
        .rounds_to_tf32 = problem->key.math == JITGEMM_MATH_TF32,
        .step = step,
    };
    set_tolerances(check, &arguments);
    return arguments;
}

static jitgemm_status launch(const jg_check *check, const jg_check_arguments *arguments, int blocks, jg_error *error) {
    const jg_recipe recipe = jg_check_recipe();
    return jg_probe_launch(check->kernels, check->stream, &recipe, blocks, arguments, sizeof *arguments, error);
}

jitgemm_status jg_check_poison(const jg_check *check, jg_error *error) {
    const jg_problem *problem = &check->problem;
    return jg_memory_set(check->stream, problem->storage[JG_D].address - JG_GUARD_BYTES,
                         JG_POISON_BYTE(jg_type_is_integer(problem->key.formats[JG_D].type)),
                         jg_problem_span_bytes(problem, JG_D) + (int64_t)2 * JG_GUARD_BYTES, error);
}

jitgemm_status jg_check_expect(const jg_check *check, jg_error *error) {
    const jg_check_arguments arguments = describe(check, JG_CHECK_EXPECT);
    return launch(check, &arguments, (int)jg_divide_up(arguments.sample_count, JG_PROBE_THREADS / 32), error);
}

jitgemm_status jg_check_compare(const jg_check *check, jg_verdict *verdict, jg_error *error) {
    const jg_check_arguments arguments = describe(check, JG_CHECK_COMPARE);
    jg_findings found;
    JG_TRY(jg_memory_set(check->stream, arguments.findings, 0, sizeof found, error));
    JG_TRY(launch(check, &arguments, jg_probe_blocks(check->stream, arguments.span_elements), error));
    JG_TRY(jg_memory_read(check->stream, arguments.findings, &found, sizeof found, error));

    const int digits = arguments.d.format.bits == 64 ? DBL_DECIMAL_DIG : 10;
    *verdict = (jg_verdict){.samples = arguments.sample_count};
    if (found.overwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "wrote outside D, %lld elements from its start",
                 (long long)found.overwritten - 1 - arguments.guard_elements);
    else if (found.unwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "did not write D, %lld elements from its start",
                 (long long)found.unwritten - 1 - arguments.guard_elements);
    else if (found.wrong_sample)
        snprintf(verdict->reason, sizeof verdict->reason, "D[%lld,%lld] of batch entry %lld is %.*g, not %.*g",
                 found.row, found.column, found.batch, digits, found.got, digits, found.expected);
    else
        verdict->passed = true;
    return JITGEMM_OK;
}
