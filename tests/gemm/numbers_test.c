/* What is particular to each number type: rounding, saturation, wrapping and short sums, on every family. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/numbers.h"
#include "support/suite.h"

#include <float.h>
#include <math.h>

DEVICE_SUITE(numbers);

typedef void preparation(product *operands);

/* On each family's likeliest candidate that has these knobs. `prepare` may change the inputs' tables, or be NULL. */
static void expect_exact(const product_plan *plan, const char *knobs, preparation *prepare) {
    const jg_key key = key_of(plan);
    int families_run = 0;
    for (int family = 0; family < jg_family_count; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, knobs, plan, JITGEMM_TUNE_FIRST_CALL);
        if (!runtime) continue;
        product operands = product_create(plan);
        if (prepare) prepare(&operands);
        matrix_upload(&operands.a);
        matrix_upload(&operands.b);
        cr_expect(call_is_right(runtime, &operands, device.stream), "%s on %s", jg_key_describe(&key).text,
                  jg_families[family]->name);
        product_destroy(&operands);
        jitgemm_close(runtime);
        ++families_run;
    }
    cr_expect_gt(families_run, 0);
}

/* Every odd number from 2049 to 4095 lies midway between two of tf32's. On a GPU, in each way that an input is loaded.
 */
Test(numbers, tf32_rounds_ties_to_even) {
    static const char *const orders[] = {"rrr", "rcr", "crr", "ccr"};
    for (int variant = 0; variant < (device.simulated ? 1 : 2 * JG_COUNT(orders)); ++variant)
        for (int wide_operand = JG_A; wide_operand <= JG_B; ++wide_operand) {
            const int odd = variant / JG_COUNT(orders);
            product_plan plan = product_plan_of(72 + odd, 40 + odd, 100 + odd, orders[variant % JG_COUNT(orders)],
                                                JITGEMM_F32, JITGEMM_F32);
            plan.math = JITGEMM_MATH_TF32;
            *(wide_operand == JG_A ? &plan.a_magnitude : &plan.b_magnitude) = 4095;
            expect_exact(&plan, "split_k=1", NULL);
        }
}

/* Each sum is one of A's numbers. */
static void make_extremes(product *operands) {
    static const float extremes[] = {FLT_MAX, -FLT_MAX, INFINITY, 0x1.ffdp127F, FLT_MIN, 0x1.8p-136F, -1e-40F};
    matrix_set_constant(&operands->a, 0);
    matrix_set_constant(&operands->b, 1);
    for (int64_t row = 0; row < operands->a.period.rows; ++row)
        matrix_row(&operands->a, 0, row)[0] = extremes[row % JG_COUNT(extremes)];
}

Test(numbers, tf32_rounds_to_infinity_and_keeps_subnormals_at_any_alignment) {
    for (int odd = 0; odd <= 1; ++odd) {
        product_plan plan = product_plan_of(72, 40, 100 + odd, "rcr", JITGEMM_F32, JITGEMM_F32);
        plan.math = JITGEMM_MATH_TF32;
        expect_exact(&plan, "repack_a=0,repack_b=0,split_k=1", make_extremes);
    }
}

/* Each sum is one product: a row's number, less 64, times a column's. */
static void make_ramp(product *operands) {
    matrix_set_constant(&operands->a, 0);
    for (int64_t row = 0; row < operands->a.period.rows; ++row) matrix_row(&operands->a, 0, row)[0] = (double)row - 64;
    for (int64_t column = 0; column < operands->b.period.columns; ++column)
        matrix_row(&operands->b, 0, 0)[column] = (double)column;
}

Test(numbers, an_i8_result_rounds_to_even_and_saturates) {
    product_plan plan = product_plan_of(128, 48, 32, "rcr", JITGEMM_I8, JITGEMM_I8);
    plan.b.type = JITGEMM_U8;
    plan.alpha = 0.5;
    expect_exact(&plan, "split_k=1", make_ramp);
    plan.alpha = 1e30;
    expect_exact(&plan, "split_k=1", make_ramp);
}

static void make_largest(product *operands) {
    matrix_set_constant(&operands->a, number_highest(operands->a.layout.type));
    matrix_set_constant(&operands->b, number_highest(operands->b.layout.type));
}

Test(numbers, integer_sums_wrap) {
    const product_plan plan = product_plan_of(8, 16, 34000, "rcr", JITGEMM_U8, JITGEMM_I32);
    expect_exact(&plan, "split_k=1", make_largest);
}

static void make_same_sign(product *operands) {
    matrix_set_constant(&operands->a, 1.0 / 32);
    matrix_set_constant(&operands->b, 3);
}

/* Once a sum of 14 bits reaches 512, it cuts each further 3/32 to 2/32. */
Test(numbers, a_long_sum_of_fp8_products_keeps_every_bit) {
    if (!device_has(JITGEMM_E5M2)) cr_skip_test("this GPU has no fp8");
    const product_plan plan = product_plan_of(8, 16, 8192, "rcr", JITGEMM_E5M2, JITGEMM_F32);
    expect_exact(&plan, "split_k=1", make_same_sign);
}

/* Each sum passes 2^25 with odd terms, and comes back. */
static void make_cancelling(product *operands) {
    matrix_set_constant(&operands->a, 4099);
    matrix_set_constant(&operands->b, 0);
    for (int64_t column = 0; column < operands->b.period.columns; ++column) {
        matrix_row(&operands->b, 0, 0)[column] = 16385;
        matrix_row(&operands->b, 0, 1)[column] = (double)column;
        matrix_row(&operands->b, 0, 2)[column] = -16385;
    }
}

Test(numbers, f32_in_f64_rounds_each_sum_once) {
    if (device.facts.sm != 90) cr_skip_test("only Hopper widens f32");
    const product_plan plan = product_plan_of(40, 24, 20, "crr", JITGEMM_F32, JITGEMM_F32);
    expect_exact(&plan, "split_k=1,in_f64=1", make_cancelling);
}
