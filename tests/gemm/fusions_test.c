/* Fusions where the sweep seldom or never takes them. */
#include "forced.h"
#include "problems.h"

#include <stdio.h>

DEVICE_SUITE(fusions);

/* Each of its steps changes the result if it is taken twice, or on a part of the sum. */
static product_plan plan_with_epilogue(jitgemm_type in, jitgemm_type out, int64_t k) {
    product_plan plan = product_plan_of(75, 88, k, "rcr", in, out);
    plan.alpha = 0.125;
    plan.beta = -2;
    plan.bias = (matrix_layout){.type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR, .batch_stride = 200};
    plan.bias_axis = JITGEMM_PER_COLUMN;
    plan.activation = JITGEMM_RELU;
    return plan;
}

/* ---- A product of zero ---- */

/* A, B and their scales hold NaN. */
static void expect_right_without_a_product(jitgemm_runtime *runtime, product_plan plan) {
    const double alpha = plan.alpha;
    const bool alpha_on_device = plan.alpha_on_device;
    plan.alpha = 0;
    plan.alpha_on_device = false;
    expect_right(runtime, &plan, "");
    plan.alpha = alpha;
    plan.alpha_on_device = alpha_on_device;
    plan.k = 0;
    expect_right(runtime, &plan, "");
}

Test(fusions, a_zero_product_is_gated_and_grouped_without_its_packed_weights) {
    product_plan plan = plan_with_epilogue(JITGEMM_BF16, JITGEMM_BF16, 40);
    plan.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X32;
    plan.activation = JITGEMM_SILU;
    plan.is_gated = true;
    plan.batch = 6;
    jitgemm_runtime *runtime = runtime_open(NULL);
    for (plan.groups = GROUPS_OF_ALL_ROWS; plan.groups <= GROUPS_WITH_BAD_OFFSETS; ++plan.groups)
        expect_right_without_a_product(runtime, plan);
    jitgemm_close(runtime);
}

Test(fusions, a_zero_product_has_its_epilogue_without_its_scales) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    product_plan plan = plan_with_epilogue(JITGEMM_E4M3, JITGEMM_E5M2, 40);
    plan.c = (matrix_layout){JITGEMM_F16, JITGEMM_ROW_MAJOR, .ld = 91, .batch_stride = JITGEMM_BROADCAST};
    plan.alpha_on_device = plan.beta_on_device = true;
    plan.d_scale = 0.75;
    plan.batch = 2;
    jitgemm_runtime *runtime = runtime_open(NULL);
    plan.a_scales = plan.b_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_ROW_MAJOR}};
    expect_right_without_a_product(runtime, plan);
    plan.a_scales.scaling = plan.b_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.beta = 0;
    expect_right_without_a_product(runtime, plan);
    jitgemm_close(runtime);
}

Test(fusions, a_zero_product_takes_any_mix_of_them) {
    if (device.simulated || !device_has(JITGEMM_E4M3)) cr_skip_test("it needs a real GPU with fp8");
    generator random = {1};
    jitgemm_runtime *runtime = runtime_open(NULL);
    for (int round = 0; round < 6 * FEATURES; ++round) {
        const problem_kind kind = random_fused_kind(round % FEATURES, &random);
        const matrix_shape d = {random_between(&random, 1, 7), random_between(&random, 1, 300),
                                random_between(&random, 1, 300)};
        expect_right_without_a_product(runtime, random_plan(&kind, d, 64, &random));
    }
    jitgemm_close(runtime);
}

/* ---- Split K ---- */

/* On each family that can, or on the simulator the first. Returns how many ran. */
static int expect_right_when_split(const product_plan *plan, int reduce) {
    char knobs[32];
    snprintf(knobs, sizeof knobs, "reduce=%d,split_k=2", reduce);
    int families_run = 0;
    for (int family = 0; family < jg_family_count && !(device.simulated && families_run); ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, knobs, plan, affordable_tune());
        if (!runtime) continue;
        expect_right(runtime, plan, "");
        jitgemm_close(runtime);
        ++families_run;
    }
    return families_run;
}

Test(fusions, the_epilogue_comes_once_after_each_kind_of_split) {
    product_plan plan = plan_with_epilogue(JITGEMM_I8, JITGEMM_F32, 4096);
    plan.a_scales.scaling = plan.b_scales.scaling = JITGEMM_SCALE_CHANNEL;
    for (int reduce = 1; reduce <= 3; ++reduce) {
        const int families_run = expect_right_when_split(&plan, reduce);
        cr_expect(families_run > 0 || device.facts.sm != 90, "reduce=%d", reduce);
    }
}

Test(fusions, a_gate_comes_after_the_split_and_groups_are_split_only_in_a_cluster) {
    product_plan gated = plan_with_epilogue(JITGEMM_F16, JITGEMM_F32, 2048), grouped = gated;
    gated.is_gated = true;
    grouped.groups = GROUPS_OF_ALL_ROWS;
    for (int reduce = 1; reduce <= 3; ++reduce) {
        cr_expect_eq(expect_right_when_split(&gated, reduce) > 0, reduce == 2, "reduce=%d", reduce);
        cr_expect_eq(expect_right_when_split(&grouped, reduce) > 0, reduce == 1 && device.facts.sm == 90, "reduce=%d",
                     reduce);
    }
}

/* ---- What TMA does for scales, groups and slabs ---- */

/* Its scales suit TMA, end with their allocations, and start anywhere in a run where there are groups. */
static product_plan plan_with_block_scales(int64_t groups) {
    product_plan plan = product_plan_of(300, 200, 768, "rcr", JITGEMM_E4M3, JITGEMM_F32);
    plan.a_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_COL_MAJOR, .unguarded = true}};
    plan.b_scales = (scales_plan){JITGEMM_SCALE_128X128, {.order = JITGEMM_COL_MAJOR, .unguarded = true}};
    plan.batch = jg_max(groups, 1);
    plan.groups = groups ? GROUPS_OF_SOME_ROWS : NO_GROUPS;
    return plan;
}

static void expect_right_gate(int64_t n, const char *family, const char *knobs) {
    product_plan plan = plan_with_block_scales(n % 2 ? 3 : 0);
    plan.m = strcmp(family, "skinny") == 0 ? 9 : 70;
    plan.n = n;
    plan.k = 384;
    plan.is_gated = true;
    plan.activation = JITGEMM_RELU;
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU lacks fp8");
    expect_right_forced(family, knobs, plan);
}

Test(fusions, an_up_projection_starts_in_the_middle_of_a_block_of_scales) {
    expect_right_gate(320, "hopper", "swap=0,tile_n=192");
    expect_right_gate(192, "hopper", "swap=1");
}

Test(fusions, an_up_projection_starts_anywhere_in_a_block_of_scales) {
    expect_right_gate(203, "hopper", "swap=0");
    expect_right_gate(200, "portable", "swap=1");
    expect_right_gate(203, "skinny", "swap=1");
}

Test(fusions, block_scales_come_with_the_boxes) {
    product_plan plan = plan_with_block_scales(0);
    plan.beta = 2;
    expect_right_forced("hopper",
                        "swap=0,consumers=2,ping_pong=0,tile_m=128,tile_n=104,stage_operands=1,reduce=0,skip_padding=1",
                        plan);
    expect_right_forced("hopper", "swap=1,tile_k_bytes=256", plan);
}

Test(fusions, the_scales_of_a_group_may_start_at_any_row) {
    product_plan plan = plan_with_block_scales(5);
    for (plan.seed = 0; plan.seed < 2; ++plan.seed) {
        expect_right_forced("hopper", "swap=0,consumers=2,ping_pong=0,tile_m=128,reduce=0,skip_padding=1", plan);
        expect_right_forced("hopper", "swap=1,tile_k_bytes=256", plan);
    }
}

/* More groups than a warp holds, most of them shorter than a slab. */
Test(fusions, stores_stop_at_the_end_of_each_of_many_groups) {
    product_plan plan = product_plan_of(400, 72, 64, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.batch = 70;
    for (plan.groups = GROUPS_OF_SOME_ROWS; plan.groups <= GROUPS_WITH_BAD_OFFSETS; ++plan.groups) {
        expect_right_forced("hopper", "swap=0,consumers=2,ping_pong=0,tile_m=128,reduce=0,defer_stores=1", plan);
        expect_right_forced("hopper", "swap=1,tile_n=24,reduce=0", plan);
    }
}

Test(fusions, groups_that_are_given_by_their_ends_start_at_row_0) {
    product_plan plan = product_plan_of(200, 72, 64, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.batch = 5;
    plan.groups = GROUPS_OF_SOME_ROWS;
    plan.has_group_ends = true;
    expect_right_forced("portable", "", plan);
    expect_right_forced("hopper", "reduce=0", plan);
    jitgemm_runtime *runtime = runtime_open(NULL);
    expect_right_without_a_product(runtime, plan);
    jitgemm_close(runtime);
}

Test(fusions, promoted_weights_multiply_each_half_of_a_wide_tile) {
    product_plan plan = product_plan_of(300, 72, 600, "rcr", JITGEMM_E4M3, JITGEMM_F32);
    plan.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V2};
    plan.b_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.magnitude = 1;
    expect_right_forced("hopper", "consumers=2,ping_pong=0,tile_m=128,tile_n=256,reduce=0", plan);
}

/* Slabs of 56 columns, of which the last overlaps, hold an odd number of 16-column squares. */
Test(fusions, a_column_major_tile_leaves_in_even_slabs) {
    product_plan plan = plan_with_epilogue(JITGEMM_BF16, JITGEMM_BF16, 64);
    plan.m = 330;
    expect_right_forced("hopper", "swap=1,tile_n=160,reduce=0,stage_operands=1", plan);
}

/* ---- Preparing, and graphs ---- */

static int64_t preparations(const jitgemm_runtime *runtime) {
    return jitgemm_count(runtime, JITGEMM_COUNT_MISSES) + jitgemm_count(runtime, JITGEMM_COUNT_TUNES) +
           jitgemm_count(runtime, JITGEMM_COUNT_COMPILES);
}

static void expect_prepared_without_operands(const product_plan *plan) {
    product operands = product_create(plan);
    jitgemm_problem ahead = operands.problem;
    ahead.a.data = ahead.b.data = ahead.c.data = ahead.bias.data = ahead.d.data = NULL;
    ahead.a_scales.data = ahead.b_scales.data = ahead.d_scale = NULL;
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.tune = affordable_tune()});
    cr_assert_eq(jitgemm_prepare(runtime, &ahead, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    const int64_t prepared = preparations(runtime);
    cr_expect(call_is_right(runtime, &operands, device.stream));
    cr_expect_eq(preparations(runtime), prepared);
    jitgemm_close(runtime);
    product_destroy(&operands);
}

Test(fusions, scales_and_c_are_prepared_without_their_pointers) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    product_plan plan = plan_with_epilogue(JITGEMM_E4M3, JITGEMM_E4M3, 64);
    plan.c = (matrix_layout){.type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    plan.a_scales.scaling = plan.b_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.d_scale = 0.75;
    expect_prepared_without_operands(&plan);
}

Test(fusions, packed_weights_are_prepared_without_their_pointer) {
    product_plan plan = plan_with_epilogue(JITGEMM_BF16, JITGEMM_BF16, 64);
    plan.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X32;
    expect_prepared_without_operands(&plan);
}

/* D accumulates, so that a row shows if it is written in no group or in two. */
Test(fusions, new_offsets_need_no_new_graph_and_no_new_plan) {
    const int64_t scale = device.simulated ? 1 : 8;
    product_plan plan = product_plan_of(200 * scale, 72 * scale, 64 * scale, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.batch = 7 * scale;
    plan.groups = GROUPS_OF_ALL_ROWS;
    plan.beta = 1;
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.tune = affordable_tune()});
    cr_assert_eq(jitgemm_prepare(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    const int64_t prepared = preparations(runtime);
    capture_begin(device.stream);
    cr_expect(call_succeeds(runtime, &operands.problem, device.stream));
    CUgraphExec graph = capture_end(device.stream);

    generator random = {2};
    for (int replay = 0; replay < 3 * scale; ++replay) {
        product_regroup(&operands, (grouping)(GROUPS_OF_ALL_ROWS + replay % 3), &random);
        MUST(jg_driver.cuGraphLaunch(graph, device.stream));
        cr_assert(product_is_right(&operands, device.stream), "replay %d", replay);
        cr_assert(call_is_right(runtime, &operands, device.stream), "call %d", replay);
    }
    cr_expect_eq(preparations(runtime), prepared);
    MUST(jg_driver.cuGraphExecDestroy(graph));
    jitgemm_close(runtime);
    product_destroy(&operands);
}
