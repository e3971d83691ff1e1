#include "verify/check.h"

#include "core/graph.h"
#include "core/weights.h"
#include "verify/probe.h"

#include <assert.h>
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_SAMPLES = 4096, MIN_SAMPLES = 128, MAX_SAMPLED_PRODUCTS = 1 << 24 };
enum { LONGEST_EXACT_SHORT_SUM = 1 << 19 }; /* the K up to which random whole numbers in -2..2 sum within 14 bits */
enum { MAX_AMAX_ELEMENTS = 1 << 16 };
enum {
    AMAX_BOUNDS_OFFSET = MAX_SAMPLES * sizeof(jg_interval),
    FINDINGS_OFFSET = AMAX_BOUNDS_OFFSET + sizeof(jg_amax_bounds)
};
static_assert(FINDINGS_OFFSET + sizeof(jg_findings) <= JG_CHECK_STATE_BYTES, "the state fits");

jg_recipe jg_check_recipe(const jg_key *key) {
    const jitgemm_type output = key->formats[JG_D].type;
    const jg_graph graph = jg_key_graph(key);
    jg_recipe recipe = jg_recipe_start("check");
    jg_recipe_define(&recipe, "fused",
                     jg_key_has_block_scales(key, JG_B) || jg_key_has_packed_weights(key) || jg_key_is_gated(key) ||
                         jg_key_is_grouped(key));
    jg_recipe_define(&recipe, "may_give_poison", jg_type_is_integer(output) || key->program.node_count);
    jg_recipe_define(&recipe, "factor_type", (int)jg_type_of_parts(jg_type_of_factors(output)));
    jg_recipe_define(&recipe, "is_complex", jg_key_is_complex(key));
    jg_graph_define(&graph, &recipe);
    return recipe;
}

static int64_t affordable_elements(const jg_key *key) {
    return MAX_SAMPLED_PRODUCTS / jg_max(key->k, 1);
}

static int64_t element_count(const jg_key *key) {
    return key->m * key->n * jg_key_matrices(key, JG_D);
}

/* The samples of each written matrix. They are fewer where K is long or D is small. */
static int sample_count(const jg_key *key) {
    const int most = MAX_SAMPLES / __builtin_popcount(jg_key_written_matrices(key));
    return (int)jg_max(MIN_SAMPLES, jg_min(jg_min(most, affordable_elements(key)), 2 * element_count(key)));
}

static int amax_element_count(const jg_key *key) {
    const bool is_affordable = element_count(key) <= jg_min(MAX_AMAX_ELEMENTS, 4 * affordable_elements(key));
    return jg_program_amax(&key->program) && is_affordable ? (int)element_count(key) : 0;
}

static bool has_short_sums(const jg_check *check) {
    const jg_key *key = &check->problem.key;
    return jg_type_is_fp8(key->formats[JG_A].type) && (jg_key_math(key) == JITGEMM_MATH_FAST || check->foreign);
}

/* Packed weights have too many digits for the tensor cores' sums of fp8. */
static bool has_exact_sums(const jg_check *check) {
    const jg_key *key = &check->problem.key;
    return jg_type_is_integer(key->formats[JG_A].type) ||
           (check->exact && !jg_key_has_narrow_weights(key, JG_B) &&
            !(has_short_sums(check) && key->k > LONGEST_EXACT_SHORT_SUM));
}

static bool is_bit_for_bit(const jg_check *check) {
    const jg_graph graph = jg_key_graph(&check->problem.key);
    for (const jg_node *node = graph.nodes; node < graph.nodes + graph.node_count; ++node)
        if (node->code < JG_OPERATIONS && !jg_operations[node->code].is_exact) return false;
    return has_exact_sums(check) && !jg_key_is_complex(&check->problem.key);
}

/* The error bound of the sums in each type and math mode. Packed weights count as A's type. */
static jg_tolerances tolerances_of(const jg_check *check) {
    if (has_exact_sums(check)) return (jg_tolerances){0};
    const jg_key *key = &check->problem.key;
    const jitgemm_type input = jg_type_of_parts(key->formats[JG_A].type);
    const double k = (double)key->k, unit = input == JITGEMM_F64 ? DBL_EPSILON : FLT_EPSILON;
    jg_tolerances tolerances = {.of_one = input == JITGEMM_F64 ? DBL_MIN : FLT_MIN};

    /* Sums round to the nearest, so their errors grow as the root of K. */
    tolerances.of_parts = (16 + sqrt(k)) * unit;

    /* Tensor cores truncate instead, once for every 32 bytes of K, and those errors add up. */
    const bool is_tf32 = key->math == JITGEMM_MATH_TF32;
    const double steps = k * jg_type_bytes(input) / 32;
    if (jg_type_bits(input) == 16 || is_tf32) tolerances.of_parts += steps * unit;
    if (is_tf32 && check->foreign) tolerances.of_parts += 0x1p-9;

    /* For fp8 they cut each product and each sum to 14 bits. Where the products have one sign, so have the errors. */
    if (jg_type_is_fp8(input)) {
        tolerances.of_parts += 0x1p-11 + (has_short_sums(check) ? steps * 0x1p-13 : 0);
        tolerances.of_sum = 0x1p-8 + (has_short_sums(check) ? k * 0x1p-14 : 0);
    }

    /* A rounding to bf16 on the way, which also covers a tanh of 11 bits. */
    if (check->foreign && (key->activation || jg_key_is_gated(key))) tolerances.of_parts += 0x1p-8;
    if (check->foreign) tolerances.of_step = tolerances.of_parts;
    return tolerances;
}

static jg_probe_scaling describe_blocks(const jg_key *key, jg_operand input) {
    const jitgemm_scaling scaling = key->fusions[input].scaling;
    const int depth = jg_scaling_depth(scaling);
    return (jg_probe_scaling){depth && !jg_key_is_packed(key, input), ilogb(jg_scaling_width(scaling)),
                              depth ? ilogb(depth) : 0};
}

static void describe(const jg_check *check, int step, jg_check_arguments *arguments) {
    const jg_problem *problem = &check->problem;
    const jg_key *key = &problem->key;
    const jg_weight_code weights = jg_key_is_packed(key, JG_B) ? jg_weight_code_of(key, JG_B) : (jg_weight_code){0};
    *arguments = (jg_check_arguments){
        .zero_points = jg_probe_zero_points(problem),
        .weights = weights,
        .pairs = jg_probe_format_of(jg_weights_pair_type(key, JG_B)),
        .weight_scale_unit = ldexp(1, weights.unit_exponent),
        .blocks = {describe_blocks(key, JG_A), describe_blocks(key, JG_B)},
        .factors = {creal(problem->alpha), creal(problem->beta), 1},
        .tolerances = tolerances_of(check),
        .samples = check->state,
        .amax_bounds = check->state + AMAX_BOUNDS_OFFSET,
        .findings = check->state + FINDINGS_OFFSET,
        .written = jg_key_written_matrices(key),
        .sample_count = sample_count(key),
        .amax_element_count = amax_element_count(key),
        .counts_differences = key->math == JITGEMM_MATH_XOR,
        .rounds_to_tf32 = key->math == JITGEMM_MATH_TF32,
        .is_gated = jg_key_is_gated(key),
        .step = step,
    };
    JG_FOR_OPERANDS (operand, jg_key_operands(key)) arguments->operands[operand] = jg_probe_operand(problem, operand);
    if (!problem->storage[JG_C].address) arguments->operands[JG_C] = arguments->operands[JG_D];
    memcpy(arguments->literals, jg_key_graph(key).literals, sizeof arguments->literals);
}

static jitgemm_status launch(const jg_check *check, const jg_check_arguments *arguments, int blocks, jg_error *error) {
    const jg_recipe recipe = jg_check_recipe(&check->problem.key);
    return jg_probe_launch(check->kernels, check->stream, &recipe, blocks, arguments, error);
}

jitgemm_status jg_check_poison(const jg_check *check, jg_error *error) {
    const jg_problem *problem = &check->problem;
    JG_FOR_OPERANDS (operand, jg_key_operands(&problem->key)) {
        const jg_operand_facts facts = jg_key_operand(&problem->key, operand);
        if (facts.is_written)
            JG_TRY(jg_memory_set(check->stream, problem->storage[operand].address - JG_GUARD_BYTES,
                                 JG_POISON_BYTE(jg_type_is_integer(facts.type)),
                                 jg_problem_span_bytes(problem, operand) + (int64_t)2 * JG_GUARD_BYTES, error));
    }
    return JITGEMM_OK;
}

jitgemm_status jg_check_expect(const jg_check *check, jg_error *error) {
    jg_check_arguments arguments;
    describe(check, JG_CHECK_EXPECT, &arguments);
    if (jg_program_amax(&check->problem.key.program))
        JG_TRY(jg_memory_set(check->stream, arguments.amax_bounds, 0, sizeof(jg_amax_bounds), error));
    const int warps = arguments.sample_count + arguments.amax_element_count;
    return launch(check, &arguments, (int)jg_divide_up(warps, JG_PROBE_THREADS / 32), error);
}

/* These two write a reason into the verdict if they find a fault. */

static jitgemm_status compare_matrix(const jg_check *check, jg_operand output, jg_verdict *verdict, jg_error *error) {
    const jg_problem *problem = &check->problem;
    const jitgemm_type type = jg_type_of_parts(jg_key_operand_type(&problem->key, output));
    jg_check_arguments arguments;
    describe(check, JG_CHECK_COMPARE, &arguments);
    arguments.output = (int)output;
    arguments.updates_in_place = (problem->beta != 0 && !problem->storage[JG_C].address) ||
                                 jg_key_read_matrices(&problem->key) & jg_key_written_matrices(&problem->key);
    arguments.guard_elements = JG_GUARD_BYTES / jg_type_bytes(type);
    arguments.span_elements = jg_problem_span_bytes(problem, output) / jg_type_bytes(type);
    jg_findings found;
    JG_TRY(jg_memory_set(check->stream, arguments.findings, 0, sizeof found, error));
    JG_TRY(launch(check, &arguments, jg_probe_blocks(check->stream, arguments.span_elements), error));
    JG_TRY(jg_memory_read(check->stream, arguments.findings, &found, sizeof found, error));

    char name[8] = "D";
    if (output != JG_D) snprintf(name, sizeof name, "x%d", (int)output - JG_PROGRAM_OPERAND);
    const int digits = type == JITGEMM_F64 ? DBL_DECIMAL_DIG : 10;
    if (found.overwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "wrote outside %s, %lld elements from its start", name,
                 (long long)found.overwritten - 1 - arguments.guard_elements);
    else if (found.unwritten)
        snprintf(verdict->reason, sizeof verdict->reason, "did not write %s, %lld elements from its start", name,
                 (long long)found.unwritten - 1 - arguments.guard_elements);
    else if (found.wrong_sample)
        snprintf(verdict->reason, sizeof verdict->reason, "%s[%lld,%lld] of batch entry %lld is %.*g, not %.*g", name,
                 found.row, found.column, found.batch, digits, found.got, digits, found.expected);
    return JITGEMM_OK;
}

/* The bits of magnitudes are ordered as integers, with NaN last and the poison after that. Samples alone give no bound
 * from above. */
static jitgemm_status compare_amax(const jg_check *check, jg_operand amax, jg_verdict *verdict, jg_error *error) {
    jg_amax_bounds bounds;
    union {
        uint32_t bits;
        float value;
    } got, bound;
    JG_TRY(jg_memory_read(check->stream, check->state + AMAX_BOUNDS_OFFSET, &bounds, sizeof bounds, error));
    JG_TRY(jg_memory_read(check->stream, check->problem.storage[amax].address, &got, sizeof got, error));
    if (amax_element_count(&check->problem.key) == 0) bounds.most = INT32_MAX;
    bound.bits = got.bits < bounds.least ? bounds.least : bounds.most;
    if (got.bits < bounds.least || got.bits > bounds.most)
        snprintf(verdict->reason, sizeof verdict->reason, "the amax is %.9g, not %s %.9g", got.value,
                 got.bits < bounds.least ? "at least" : "at most", bound.value);
    return JITGEMM_OK;
}

jitgemm_status jg_check_compare(const jg_check *check, jg_verdict *verdict, jg_error *error) {
    const jg_key *key = &check->problem.key;
    const jg_operand amax = jg_program_amax(&key->program);
    *verdict = (jg_verdict){.is_bit_for_bit = is_bit_for_bit(check), .samples = sample_count(key)};
    JG_FOR_OPERANDS (output, jg_key_written_matrices(key))
        if (!verdict->reason[0]) JG_TRY(compare_matrix(check, output, verdict, error));
    if (amax && !verdict->reason[0]) JG_TRY(compare_amax(check, amax, verdict, error));
    verdict->passed = !verdict->reason[0];
    return JITGEMM_OK;
}
