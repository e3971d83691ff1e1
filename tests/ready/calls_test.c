/* What ready kernels spare a call, in each mode. */
#include "ready.h"

#include "runtime/state.h"

#include <unistd.h>

READY_SUITE(calls);

static void expect_right_without_compiling(jitgemm_runtime *runtime, const product_plan *plan) {
    EXPECT_RIGHT(call_in(runtime, plan));
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), 0, "%s", choice_for(runtime, plan).kernel);
}

/* A plain product, one with misaligned operands, and one whose epilogue no ready kernel has compiled in. */
static void expect_all_served(jitgemm_runtime *runtime) {
    product_plan plan = usual_plan();
    expect_right_without_compiling(runtime, &plan);
    plan.a.offset = plan.d.offset = 2;
    expect_right_without_compiling(runtime, &plan);
    product_plan_set_program(&plan, "relu(acc + bias:column) * gate:matrix");
    expect_right_without_compiling(runtime, &plan);
}

Test(calls, the_background_serves_at_once_and_leaves_rare_problems_alone) {
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    expect_all_served(runtime);
    cr_expect_not(runtime->background.is_started);
    jitgemm_close(runtime);
    cr_expect_neq(access(database, F_OK), 0);
}

Test(calls, a_first_call_races_them_and_stores_a_winner_that_needs_none) {
    const product_plan plan = usual_plan();
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_STRICT);
    cr_expect_eq(call_in(runtime, &plan).status, JITGEMM_NOT_TUNED);
    cr_expect_eq(jitgemm_load_ready(runtime, device.stream), JITGEMM_INVALID_ARGUMENT);
    jitgemm_close(runtime);

    runtime = open_in(JITGEMM_TUNE_FIRST_CALL);
    EXPECT_RIGHT(call_in(runtime, &plan));
    cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_TUNER);
    cr_expect_leq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), 3);
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT count(DISTINCT params) > 3 FROM trials WHERE time_us > 0", true);
    EXPECT_RIGHT(first_call(&(jitgemm_options){sizeof(jitgemm_options), .tune = JITGEMM_TUNE_STRICT}, &plan));
}

Test(calls, a_first_call_races_them_without_a_compiler) {
    setenv("JITGEMM_NVRTC", "/absent/libnvrtc.so", 1);
    const product_plan plans[] = {usual_plan(), repacked_plan()};
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_FIRST_CALL);
    for (int index = 0; index < JG_COUNT(plans); ++index) {
        expect_right_without_compiling(runtime, &plans[index]);
        cr_expect_eq(choice_for(runtime, &plans[index]).origin, JITGEMM_FROM_TUNER);
    }
    jitgemm_close(runtime);
}

Test(calls, one_stands_in_for_a_stored_choice_until_the_background_has_compiled_that) {
    const product_plan plan = usual_plan();
    const char *unready = "portable,swap=0,reduce=0,k_in_order=1,tile_m=16,tile_n=16";
    pin(&plan, unready);
    query("DELETE FROM kernels");
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    EXPECT_RIGHT(call_in(runtime, &plan));
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), 0);
    cr_expect_eq(final_choice_for(runtime, &plan).state, JITGEMM_PINNED);
    cr_expect(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES) == 1 && jitgemm_count(runtime, JITGEMM_COUNT_TUNES) == 0);
    jitgemm_close(runtime);
}

Test(calls, once_they_are_loaded_nothing_loads_or_waits) {
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_STRICT);
    cr_expect_eq(jitgemm_load_ready(runtime, device.stream), JITGEMM_UNSUPPORTED);
    jitgemm_close(runtime);

    runtime = open_in(JITGEMM_TUNE_FIRST_CALL);
    MUST(jg_driver.cuCtxSetCurrent(NULL));
    cr_expect_eq(jitgemm_load_ready(runtime, NULL), JITGEMM_INVALID_ARGUMENT);
    MUST(jg_driver.cuCtxSetCurrent(device.context));
    cr_assert_eq(jitgemm_load_ready(runtime, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    cr_assert_eq(jitgemm_load_ready(runtime, device.stream), JITGEMM_OK);
    const int64_t modules = jitgemm_count(runtime, JITGEMM_COUNT_MODULES);
    product_plan plan = repacked_plan();
    product operands = product_create(&plan);
    const int64_t waits = stand_in ? stand_in->waits : 0;
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    cr_expect(!stand_in || stand_in->waits == waits);
    cr_expect(product_is_right(&operands, device.stream) && choice_for(runtime, &plan).is_final);
    product_destroy(&operands);
    expect_all_served(runtime);

    plan.is_gated = true;
    const call_cost refused = call_in(runtime, &plan);
    cr_expect(refused.status == JITGEMM_NOT_TUNED && refused.right);
    cr_expect(jitgemm_count(runtime, JITGEMM_COUNT_MODULES) == modules && modules > 500);
    jitgemm_close(runtime);
    cr_expect_neq(access(database, F_OK), 0);
}
