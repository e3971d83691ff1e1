#include "tune/check.h"

#include "tune/probe.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

enum { MAX_SAMPLES = 4096, MIN_SAMPLES = 128, MAX_SAMPLED_PRODUCTS = 1 << 24 };
static_assert(MAX_SAMPLES * sizeof(jg_sample) + sizeof(jg_findings) <= JG_CHECK_STATE_BYTES, "the state fits");

jg_recipe jg_check_recipe(void) {
    return jg_recipe_start("check");
}

/* Fewer where K is long or D is small. */
static int sample_count(const jg_key *key) {
    const int64_t affordable = jg_max(MIN_SAMPLES, jg_min(MAX_SAMPLES, MAX_SAMPLED_PRODUCTS / jg_max(key->k, 1)));
    return (int)jg_min(affordable, jg_max(MIN_SAMPLES, 2 * key->m * key->n * key->batch));
}

/* Half a unit in the last place for the one rounding. The sums' errors grow about as the root of K; tensor cores
 * truncate, so each counts a whole unit of f32. */
static void set_tolerances(const jg_key *key, jg_check_arguments *arguments) {
    const jitgemm_type type = key->formats[JG_D].type;
    if (jg_type_is_integer(type)) return;
    arguments->result_tolerance = type == JITGEMM_BF16 ? 0x1p-8 : type == JITGEMM_F16 ? 0x1p-11 : 0x1p-24;
    arguments->sum_tolerance = (4 + sqrt((double)key->k)) * 0x1p-23;
    arguments->absolute_tolerance = type == JITGEMM_F16 ? 0x1p-25 : 0x1p-126;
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
        .step = step,
    };
    if (!check->exact) set_tolerances(&problem->key, &arguments);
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

    *verdict = (jg_verdict){.samples = arguments.sample_count};
    if (found.overwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "wrote outside D, %lld elements from its start",
                 (long long)found.overwritten - 1 - arguments.guard_elements);
    else if (found.unwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "did not write D, %lld elements from its start",
                 (long long)found.unwritten - 1 - arguments.guard_elements);
    else if (found.wrong_sample)
        snprintf(verdict->reason, sizeof verdict->reason, "D[%lld,%lld] of batch entry %lld is %.9g, not %.9g",
                 found.row, found.column, found.batch, found.got, found.expected);
    else
        verdict->passed = true;
    return JITGEMM_OK;
}
