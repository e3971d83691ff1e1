/* Products whose tiles go in several launches. */
#include "forced.h"
#include "simulator/driver/stand_in.h"

DEVICE_SUITE(laps);

#define IN_LAPS                                                                                                        \
    "swap=0,consumers=1,tile_m=64,tile_n=32,cluster_m=1,cluster_n=1,blocks_per_sm=1,persistent=1,lap_waves=1"

/* Three waves and two tiles. It adds to D in place, so that a tile that comes twice shows too. */
static product_plan plan_of_waves(int64_t k) {
    product_plan plan =
        product_plan_of(32 * (3 * (int64_t)device.facts.sm_count + 2) - 5, 64, k, "rcr", JITGEMM_F16, JITGEMM_F32);
    plan.beta = 2;
    return plan;
}

Test(laps, every_tile_comes_once) {
    expect_right_forced("hopper", IN_LAPS ",reduce=0", plan_of_waves(192));
}

Test(laps, only_the_last_has_stream_k_tiles) {
    expect_right_forced("hopper", IN_LAPS ",reduce=2,split_k=2,stream_waves=0", plan_of_waves(1024));
}

Test(laps, groups_run_on_from_one_to_the_next) {
    product_plan plan = plan_of_waves(128);
    plan.batch = 5;
    plan.b.batch_stride = plan.n * plan.k;
    plan.groups = GROUPS_OF_SOME_ROWS;
    expect_right_forced("hopper", IN_LAPS ",reduce=0", plan);
}

Test(laps, the_last_also_takes_the_partial_wave) {
    if (!device.simulated) cr_skip_test("only the simulator counts launches");
    const product_plan plan = plan_of_waves(64);
    jitgemm_runtime *runtime = runtime_open_forced("hopper", IN_LAPS ",reduce=0", &plan, JITGEMM_TUNE_NEVER);
    product operands = product_create(&plan);
    const int64_t launches = jg_stand_in_find()->launches;
    cr_expect(call_succeeds(runtime, &operands.problem, device.stream));
    cr_expect_eq(jg_stand_in_find()->launches - launches, 3);
    product_destroy(&operands);
    jitgemm_close(runtime);
}
