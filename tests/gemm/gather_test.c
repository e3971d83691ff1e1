/* Each way in which the rows of a gathered A reach the tensor cores. */
#include "forced.h"

DEVICE_SUITE(gather);

/* K ends within a tile, and takes the ring round more than once. */
static product_plan gathered_plan(int64_t m) {
    product_plan plan = product_plan_of(m, 72, 712, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.batch = 5;
    plan.groups = GROUPS_OF_SOME_ROWS;
    plan.source_rows = 37;
    plan.a.unguarded = true;
    return plan;
}

static product_plan with_packed_weights(product_plan plan) {
    plan.b = (matrix_layout){.type = JITGEMM_U4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X128;
    return plan;
}

Test(gather, by_hoppers_producer_on_either_side) {
    product_plan plan = gathered_plan(900);
    plan.is_gated = true;
    expect_right_forced("hopper", "repack_a=0,swap=0,consumers=2,ping_pong=0,tile_m=128,reduce=0,stages=2", plan);
    expect_right_forced("hopper", "repack_a=0,swap=1,ping_pong=1,tile_n=24,tile_k_bytes=256,reduce=0", plan);
}

Test(gather, beside_scales_that_tma_loads_and_that_it_cannot) {
    product_plan plan = with_packed_weights(gathered_plan(200));
    for (plan.n = 72; plan.n <= 73; ++plan.n) {
        plan.d.ld = 80;
        expect_right_forced("hopper", "repack_a=0,consumers=1,tile_m=64,tile_n=40,tile_k_bytes=256,reduce=0,stages=2",
                            plan);
    }
}

Test(gather, by_the_skinny_familys_warps) {
    expect_right_forced("skinny", "repack_a=0", with_packed_weights(gathered_plan(40)));
}

Test(gather, of_misaligned_rows) {
    product_plan plan = gathered_plan(200);
    plan.a.ld = 713;
    plan.a.offset = 1;
    expect_right_forced("hopper", "repack_a=0,reduce=0", plan);
    expect_right_forced("hopper", "repack_a=1,reduce=0", plan);
    plan.a.ld = 714;
    plan.a.offset = 2;
    expect_right_forced("portable", "repack_a=0", plan);
}

Test(gather, of_one_row_counts_the_stride_of_its_source) {
    product_plan plan = gathered_plan(1);
    plan.groups = GROUPS_OF_ALL_ROWS;
    plan.a.ld = 713;
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.tune = affordable_tune()});
    product operands = product_create(&plan);
    cr_expect(call_is_right(runtime, &operands, device.stream));
    product_destroy(&operands);
    jitgemm_close(runtime);
}

static void expect_refused(jitgemm_runtime *runtime, const jitgemm_problem *problem, const char *cause) {
    cr_expect_neq(jitgemm_gemm(runtime, problem, device.stream), JITGEMM_OK);
    cr_expect(strstr(jitgemm_last_error(), cause), "%s", jitgemm_last_error());
}

Test(gather, mistakes_are_named) {
    const product_plan plan = gathered_plan(20);
    const jitgemm_problem right = product_plan_problem(&plan);
    jitgemm_problem wrong[] = {right, right, right, right, right};
    wrong[0].group_offsets = NULL;
    wrong[1].a.type = wrong[1].b.type = JITGEMM_F32;
    wrong[2].a_rows = 0;
    wrong[3].a_row_indices = NULL;
    wrong[4].d.data = (char *)right.a.data + 30 * plan.k * 2; /* past m rows, and within the source */
    const char *causes[] = {"needs groups", "f16 or bf16", "a_rows is 0", "a_row_indices is NULL", "shares elements"};
    jitgemm_runtime *runtime = runtime_open(NULL);
    for (int index = 0; index < JG_COUNT(wrong); ++index) expect_refused(runtime, &wrong[index], causes[index]);
    jitgemm_close(runtime);
}
