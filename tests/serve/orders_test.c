/* A key keeps the order of summation of its first plan, and the background's effort follows use. */
#include "serve.h"
#include "tune/expect.h"

#include "runtime/state.h"

#include <string.h>
#include <unistd.h>

STAND_IN_SUITE(orders);

static const char *const in_three_parts = "hopper,swap=0,tile_m=64,tile_n=48,reduce=3,split_k=3";

static product_plan deep_plan(int64_t m) {
    product_plan plan = product_plan_of(m, 48, 576, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.has_no_period = true;
    return plan;
}

static uint64_t digest_in_new_runtime(jitgemm_tune tune, const product_plan *plan) {
    jitgemm_runtime *runtime = open_in(tune);
    const uint64_t digest = digest_in(runtime, plan);
    jitgemm_close(runtime);
    return digest;
}

static void prepare_under_capture(jitgemm_runtime *runtime, const product_plan *plan) {
    capture_begin(device.stream);
    MUST(prepare(runtime, plan));
    MUST(jg_driver.cuGraphExecDestroy(capture_end(device.stream)));
}

/* Fills the table of plans with entries that hold nothing, until it has dropped every other. */
static void evict_plans(jitgemm_runtime *runtime) {
    for (int64_t m = 1; m <= (int64_t)3 * JG_MAX_PLANS; ++m)
        jg_prepared_release(jg_prepared_add(&runtime->prepared, &(jg_prepared){.key.m = m}));
}

Test(orders, a_stored_choice_serves_a_new_runtime_and_not_one_that_began_with_another_order) {
    const product_plan plan = deep_plan(40);
    for (jitgemm_tune tune = JITGEMM_TUNE_FIRST_CALL; tune <= JITGEMM_TUNE_NEVER; ++tune) {
        unlink(database);
        jitgemm_runtime *runtime = open_in(tune);
        const uint64_t first = digest_in(runtime, &plan);
        pin(&plan, in_three_parts);
        cr_expect_neq(digest_in_new_runtime(tune, &plan), first);

        (void)final_choice_for(runtime, &plan);
        cr_expect_eq(digest_in(runtime, &plan), first);
        evict_plans(runtime);
        cr_expect_eq(digest_in(runtime, &plan), first);
        cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), 2);
        jitgemm_close(runtime);
        EXPECT_QUERY("SELECT state = 'pinned' FROM choices", true);
    }
}

Test(orders, a_first_call_after_a_capture_searches_within_the_captured_order) {
    const product_plan plan = deep_plan(40);
    const uint64_t by_rule = digest_in_new_runtime(JITGEMM_TUNE_NEVER, &plan);
    setenv("JITGEMM_EFFORT", "default", 1);
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_FIRST_CALL);
    prepare_under_capture(runtime, &plan);
    MUST(prepare(runtime, &plan));
    cr_expect_eq(digest_in(runtime, &plan), by_rule);
    cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_TUNER);
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT count(*) FROM trials WHERE time_us > 0 AND json_extract(params, '$.reduce') > 0", 0);
    EXPECT_QUERY("SELECT effort = 'quick' FROM choices", true);
}

Test(orders, a_provisional_choice_is_measured_again_within_its_order) {
    const product_plan plan = deep_plan(40);
    pin(&plan, in_three_parts);
    const uint64_t stored = digest_in_new_runtime(JITGEMM_TUNE_STRICT, &plan);
    query("UPDATE winners SET state = 'provisional'");
    cr_expect_eq(digest_in_new_runtime(JITGEMM_TUNE_FIRST_CALL, &plan), stored);
    EXPECT_QUERY(MEASURED_CHOICES, 1);
}

Test(orders, a_neighbour_lends_the_background_no_cuts) {
    const product_plan plan = deep_plan(40), near = deep_plan(48);
    const uint64_t alone = digest_in_new_runtime(JITGEMM_TUNE_BACKGROUND, &plan);
    pin(&near, in_three_parts);
    cr_expect_eq(digest_in_new_runtime(JITGEMM_TUNE_BACKGROUND, &plan), alone);
    cr_expect_neq(digest_in_new_runtime(JITGEMM_TUNE_STRICT, &plan), alone);
}

Test(orders, a_call_without_workspace_keeps_the_order_where_a_kernel_can) {
    const product_plan plan = deep_plan(40);
    pin(&plan, in_three_parts);
    const uint64_t with_workspace = digest_in_new_runtime(JITGEMM_TUNE_NEVER, &plan);
    setenv("JITGEMM_WORKSPACE_LIMIT_BYTES", "0", 1);
    cr_expect_eq(digest_in_new_runtime(JITGEMM_TUNE_NEVER, &plan), with_workspace);
}

/* ---- Effort ---- */

STAND_IN_SUITE(effort);

static jg_prepared *entry_of(jitgemm_runtime *runtime) {
    for (int index = 0; index < runtime->prepared.count; ++index)
        if (runtime->prepared.entries[index]->is_listed) return runtime->prepared.entries[index];
    return NULL;
}

static void await_tunes(jitgemm_runtime *runtime, int64_t count) {
    for (const double start_ms = jg_now_ms(); jitgemm_count(runtime, JITGEMM_COUNT_TUNES) < count; usleep(1000))
        cr_assert_lt(jg_now_ms() - start_ms, 300000);
}

Test(effort, a_problem_is_tuned_once_its_calls_have_repaid_that_and_the_share_allows) {
    const product_plan plan = usual_plan();
    for (int is_allowed = 0; is_allowed < 2; ++is_allowed) {
        jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
        const double allowed_ms = runtime->next_search_ms = jg_now_ms() + (is_allowed ? 0 : 3600000);
        EXPECT_RIGHT(call_in(runtime, &plan));
        cr_expect_gt(entry_of(runtime)->calls_to_repay, 1000);
        entry_of(runtime)->calls_to_repay = 2;
        EXPECT_RIGHT(call_in(runtime, &plan));
        cr_expect_not(runtime->background.is_started);
        EXPECT_RIGHT(call_in(runtime, &plan));
        cr_expect(runtime->background.is_started);
        if (is_allowed) await_tunes(runtime, 1);
        usleep(2 * JG_RETRY_MS * 1000);
        jg_background_stop(&runtime->background);
        cr_expect_eq(runtime->chooser.search_us > 0, is_allowed);
        cr_expect_eq(runtime->next_search_ms > allowed_ms, is_allowed, "the search puts off the next");
        jitgemm_close(runtime);
    }
}

Test(effort, a_captured_problem_is_tuned_at_once) {
    const product_plan plan = usual_plan();
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    product operands = product_create(&plan);
    capture_begin(device.stream);
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    MUST(jg_driver.cuGraphExecDestroy(capture_end(device.stream)));
    await_tunes(runtime, 1);
    jitgemm_close(runtime);
    product_destroy(&operands);
}

Test(policy, slow_kernels_repay_sooner_and_searches_keep_to_their_share) {
    cr_expect_lt(jg_policy_calls_to_repay(1000, 800), jg_policy_calls_to_repay(10, 8));
    cr_expect_lt(jg_policy_calls_to_repay(1000, 10), jg_policy_calls_to_repay(1000, 800) / 10);
    double busy_ms = 0, next_ms = jg_policy_first_search_ms(0);
    for (int now_ms = 0; now_ms < 3600000; now_ms += 100) {
        if (now_ms < next_ms) continue;
        busy_ms += 150;
        cr_assert_leq(busy_ms, 0.02 * now_ms + 1e-6);
        next_ms = jg_policy_next_search_ms(next_ms, now_ms, 150);
    }
    cr_expect_gt(busy_ms, 0.019 * 3600000);
}

/* Without PDL a call here saves 1%, which counts only on a quiet GPU. */
Test(effort, beside_other_work_the_serving_kernel_stays_unless_it_is_clearly_beaten) {
    const product_plan plan = usual_plan();
    stand_in->launch_us = 100;
    stand_in->chained_pdl_us = stand_in->spaced_pdl_us = 1;
    for (int is_busy = 0; is_busy < 2; ++is_busy) {
        unlink(database);
        jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_FIRST_CALL);
        prepare_under_capture(runtime, &plan);
        const jitgemm_choice serving = choice_for(runtime, &plan);
        stand_in->busy = is_busy;
        MUST(prepare(runtime, &plan));
        stand_in->busy = false;
        const jitgemm_choice winner = choice_for(runtime, &plan);
        cr_expect_eq(winner.origin, JITGEMM_FROM_TUNER);
        cr_expect_eq(strcmp(winner.kernel, serving.kernel) == 0, is_busy, "%s", winner.kernel);
        jitgemm_close(runtime);
    }
}
