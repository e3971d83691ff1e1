/* Under the reproducible option, every candidate gives the same bits on data whose sums are not exact. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/suite.h"

DEVICE_SUITE(reproducible);

/* False if the family has no candidate. */
static bool multiply_on(const jg_family *family, const product_plan *plan, generator *random, product *operands,
                        jg_settings_text *force) {
    jg_key key = key_of(plan);
    key.reproducible = 1;
    jg_candidate candidate;
    if (!pick_at_random(&key, family->name, random, &candidate)) return false;
    *force = force_text(&candidate);
    jitgemm_runtime *runtime = runtime_open_with(
        (jitgemm_options){.force = force->text, .tune = JITGEMM_TUNE_NEVER, .reproducible = JITGEMM_ON});
    cr_assert(call_succeeds(runtime, &operands->problem, device.stream), "%s", force->text);
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    jitgemm_close(runtime);
    return true;
}

/* Families take turns. Later candidates also get misaligned inputs. */
static void expect_same_bits_of(product_plan plan) {
    if (!device_has(plan.a.type)) cr_skip_test("this GPU has no such type");
    generator random = {(uint64_t)(plan.a.type * 8 + plan.math)};
    plan.alpha = 0.7;
    product first = product_create_inexact(&plan);
    jg_settings_text first_force, force;
    cr_assert(multiply_on(jg_families[0], &plan, &random, &first, &first_force));
    matrix_download(&first.d);

    const int turns = device.simulated ? 1 : 5 * jg_family_count;
    for (int turn = 1, compared = 0; compared < turns; ++turn) {
        plan.a.offset = turn / jg_family_count % 3 == 1;
        plan.b.offset = turn / jg_family_count % 3 == 2 && !jg_order_is_packed(plan.b.order);
        product other = product_create_inexact(&plan);
        if (multiply_on(jg_families[turn % jg_family_count], &plan, &random, &other, &force)) {
            matrix expected = other.d;
            expected.values = first.d.values;
            cr_expect(matrix_matches(&expected), "%s differs from %s", force.text, first_force.text);
            ++compared;
        }
        product_destroy(&other);
    }
    product_destroy(&first);
}

static product_plan deep_plan(jitgemm_type type, const char *orders) {
    return product_plan_of(112, 80, 1008, orders, type, jg_type_of_accumulators(type));
}

static void expect_same_bits(jitgemm_type type, jitgemm_math math, const char *orders) {
    product_plan plan = deep_plan(type, orders);
    plan.math = math;
    expect_same_bits_of(plan);
}

Test(reproducible, bf16) {
    expect_same_bits(JITGEMM_BF16, JITGEMM_MATH_DEFAULT, "rcr");
}
Test(reproducible, f32) {
    expect_same_bits(JITGEMM_F32, JITGEMM_MATH_DEFAULT, "rrr");
}
Test(reproducible, tf32) {
    expect_same_bits(JITGEMM_F32, JITGEMM_MATH_TF32, "ccc");
}
Test(reproducible, split_f32) {
    expect_same_bits(JITGEMM_F32, JITGEMM_MATH_SPLIT, "rcr");
}
Test(reproducible, f64) {
    expect_same_bits(JITGEMM_F64, JITGEMM_MATH_DEFAULT, "ccr");
}
Test(reproducible, fp8) {
    expect_same_bits(JITGEMM_E4M3, JITGEMM_MATH_DEFAULT, "rrr");
}
Test(reproducible, fast_fp8) {
    expect_same_bits(JITGEMM_E5M2, JITGEMM_MATH_FAST, "rcr");
}

/* ---- With fusions ---- */

static product_plan plan_with_epilogue(jitgemm_type type, jitgemm_activation activation) {
    product_plan plan = deep_plan(type, "rcr");
    plan.c = plan.bias = plan.d;
    plan.bias_axis = JITGEMM_PER_COLUMN;
    plan.beta = 0.3;
    plan.activation = activation;
    return plan;
}

Test(reproducible, gated_groups_of_packed_weights) {
    product_plan plan = plan_with_epilogue(JITGEMM_BF16, JITGEMM_SILU);
    plan.b = (matrix_layout){.type = JITGEMM_U4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X64;
    plan.has_zero_points = plan.is_gated = true;
    plan.groups = GROUPS_OF_ALL_ROWS;
    plan.batch = 3;
    expect_same_bits_of(plan);
}

Test(reproducible, each_activation_and_kind_of_scale) {
    if (device.simulated) cr_skip_test("the simulator would compile for too long");
    for (jitgemm_activation activation = JITGEMM_RELU; activation <= JITGEMM_SILU; ++activation)
        expect_same_bits_of(plan_with_epilogue(JITGEMM_F16, activation));

    product_plan plan = plan_with_epilogue(JITGEMM_I8, JITGEMM_GELU_ERF);
    plan.d.type = plan.c.type = plan.bias.type = JITGEMM_F32;
    plan.a_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.b_scales.scaling = JITGEMM_SCALE_TENSOR;
    expect_same_bits_of(plan);

    plan = plan_with_epilogue(JITGEMM_E4M3, JITGEMM_GELU_TANH);
    plan.a_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_COL_MAJOR}};
    plan.b_scales = (scales_plan){JITGEMM_SCALE_128X128, {.order = JITGEMM_COL_MAJOR}};
    expect_same_bits_of(plan);
}
