/* The tiny family on packed matrices, whose runs the sweep's padded layouts seldom give. */
#include "calls.h"
#include "candidates.h"
#include "plan/rule.h"
#include "support/suite.h"

DEVICE_SUITE(tiny);

static product_plan batch_of(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type type) {
    product_plan plan = product_plan_of(m, n, k, orders, type, type);
    plan.batch = 37 * device.facts.sm_count + 5;
    return plan;
}

/* One kernel takes every offset from a vector's start. */
static void expect_exact_at_each_offset(product_plan plan, const char *forced) {
    jitgemm_runtime *runtime =
        runtime_open_likeliest(&plan, (jitgemm_options){.force = forced, .tune = affordable_tune()});
    cr_assert(runtime, "%s", forced);
    plan.a.unguarded = plan.b.unguarded = true;
    for (int offset = 0; offset * jg_type_bytes(plan.a.type) <= 16; ++offset) {
        plan.a.offset = offset;
        plan.b.offset = 3 * (int64_t)offset;
        product operands = product_create(&plan);
        cr_expect(call_is_right(runtime, &operands, device.stream), "%s at %d", forced, offset);
        product_destroy(&operands);
    }
    jitgemm_close(runtime);
}

Test(tiny, odd_entries_are_one_run) {
    expect_exact_at_each_offset(batch_of(3, 3, 3, "ccc", JITGEMM_F64), "tiny");
    expect_exact_at_each_offset(batch_of(5, 7, 3, "rcr", JITGEMM_BF16), "tiny,tensor_cores=0");
}

Test(tiny, vectors_are_read_whatever_the_offset) {
    expect_exact_at_each_offset(batch_of(4, 12, 4, "crr", JITGEMM_F32), "tiny,vector_lanes=4");
    expect_exact_at_each_offset(batch_of(6, 6, 6, "rrr", JITGEMM_F16), "tiny,tensor_cores=0,vector_lanes=2");
}

Test(tiny, padded_lines_and_entries) {
    expect_exact_at_each_offset(batch_of(16, 8, 16, "rcr", JITGEMM_BF16), "tiny,tensor_cores=0");
}

Test(tiny, tensor_cores_see_zeros_past_k_in_either_layout) {
    expect_exact_at_each_offset(batch_of(19, 9, 17, "rrr", JITGEMM_BF16), "tiny,tensor_cores=1,tile_m=2,tile_n=1");
    expect_exact_at_each_offset(batch_of(18, 20, 10, "ccr", JITGEMM_F16), "tiny,tensor_cores=1,tile_m=1,tile_n=3");
}

Test(tiny, a_broadcast_input_is_copied_once) {
    product_plan plan = batch_of(9, 4, 9, "ccc", JITGEMM_F64);
    plan.a.batch_stride = JITGEMM_BROADCAST;
    plan.beta = 2;
    expect_exact_at_each_offset(plan, "tiny");
}

Test(tiny, tf32_is_rounded_as_by_the_tensor_cores) {
    product_plan plan = batch_of(5, 4, 6, "rrr", JITGEMM_F32);
    plan.math = JITGEMM_MATH_TF32;
    plan.a_magnitude = 8191;
    expect_exact_at_each_offset(plan, "tiny");
}

Test(tiny, all_tiles_give_the_same_bits) {
    static const char *const kernels[] = {"tiny,vector_lanes=4,tile_m=4,tile_n=4",
                                          "tiny,vector_lanes=1,tile_m=3,tile_n=2"};
    product_plan plan = batch_of(8, 8, 12, "rcr", JITGEMM_F32);
    uint64_t digests[JG_COUNT(kernels)];
    for (int index = 0; index < JG_COUNT(kernels); ++index) {
        jitgemm_runtime *runtime =
            runtime_open_with((jitgemm_options){.force = kernels[index], .tune = JITGEMM_TUNE_NEVER});
        product operands = product_create_inexact(&plan);
        cr_assert(call_succeeds(runtime, &operands.problem, device.stream));
        digests[index] = product_digest(&operands, device.stream);
        product_destroy(&operands);
        jitgemm_close(runtime);
    }
    cr_expect_eq(digests[0], digests[1]);
}

Test(tiny, the_rule_gives_it_large_batches_that_would_not_fill_tensor_cores) {
    static const struct {
        int64_t side, sm_entries;
        jitgemm_type type;
        bool is_tiny;
    } cases[] = {{3, 100, JITGEMM_F64, true},   {3, 2, JITGEMM_F64, false},    {32, 100, JITGEMM_F32, true},
                 {33, 100, JITGEMM_F32, false}, {11, 100, JITGEMM_BF16, true}, {32, 100, JITGEMM_BF16, false},
                 {12, 100, JITGEMM_BF16, false}};
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        product_plan plan = batch_of(cases[index].side, cases[index].side, cases[index].side, "ccc", cases[index].type);
        plan.batch = cases[index].sm_entries * device.facts.sm_count;
        const jg_key key = key_of(&plan);
        cr_expect_eq(jg_rule_order(&key, &device.facts).arithmetic == JG_SUM_BY_THREADS, cases[index].is_tiny, "%s",
                     jg_key_describe(&key).text);
    }
}
