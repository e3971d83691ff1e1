/* Under the reproducible option, every candidate gives the same bits on data whose sums are not exact. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/suite.h"

DEVICE_SUITE(reproducible);

/* The same values whatever the strides. */
static product inexact_product(const product_plan *plan) {
    generator random = {1};
    product operands = product_create(plan);
    matrix_set_fractions(&operands.a, &random, -1);
    matrix_set_fractions(&operands.b, &random, -1);
    matrix_upload(&operands.a);
    matrix_upload(&operands.b);
    return operands;
}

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
static void expect_same_bits(jitgemm_type type, jitgemm_math math, const char *orders) {
    if (!device_has(type)) cr_skip_test("this GPU has no such type");
    generator random = {(uint64_t)(type * 8 + math)};
    product_plan plan = product_plan_of(112, 80, 1008, orders, type, jg_type_of_sums(type));
    plan.math = math;
    plan.alpha = 0.7;
    product first = inexact_product(&plan);
    jg_settings_text first_force, force;
    cr_assert(multiply_on(jg_families[0], &plan, &random, &first, &first_force));
    matrix_download(&first.d);

    const int turns = device.simulated ? 1 : 5 * jg_family_count;
    for (int turn = 1, compared = 0; compared < turns; ++turn) {
        plan.a.offset = turn / jg_family_count % 3 == 1;
        plan.b.offset = turn / jg_family_count % 3 == 2;
        product other = inexact_product(&plan);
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
