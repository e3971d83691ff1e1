/* Miss, tune, store and hit. */
#include "expect.h"

#include "runtime/runtime.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

STAND_IN_SUITE(lifecycle);

Test(lifecycle, a_miss_races_candidates_and_stores_the_fastest) {
    const product_plan plan = usual_plan();
    const int64_t objects = stand_in->live_objects;
    EXPECT_CALL(first_call(NULL, &plan), cost.compiles > 1 && cost.timings > 1);
    cr_expect_eq(stand_in->live_objects, objects);

    EXPECT_QUERY("SELECT count(*) FROM choices WHERE state = 'measured' AND device = 'Simulator 0' AND arch = 'sm_90a' "
                 "AND (m, n, k, batch, layout, type, out) = (40, 48, 72, 1, 'rcr', 'bf16', 'bf16')",
                 1);
    EXPECT_QUERY("SELECT count(*) > 1 FROM trials WHERE time_us > 0", true);
    EXPECT_QUERY("SELECT count(*) FROM trials WHERE dropped IS NOT NULL", 0);
    EXPECT_QUERY("SELECT count(*) FROM trials WHERE won", 1);
    EXPECT_QUERY("SELECT (SELECT time_us FROM choices) < 1.02 * min(time_us) FROM trials", true);
    EXPECT_HIT(first_call(NULL, &plan));
}

Test(lifecycle, chains_decide_on_dependent_launch_which_spaced_calls_never_pay_for) {
    static const struct {
        double spaced_pdl_us, chained_pdl_us;
        bool uses_pdl;
    } cases[] = {{1, -20, true}, {-1, 20, false}, {8, -50, true}, {-8, 50, false}};
    const product_plan plan = usual_plan();
    stand_in->launch_us = 150;
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        stand_in->spaced_pdl_us = cases[index].spaced_pdl_us;
        stand_in->chained_pdl_us = cases[index].chained_pdl_us;
        EXPECT_TUNED(first_call(NULL, &plan));
        EXPECT_QUERY("SELECT json_extract(params, '$.dependent_launch') > 0 FROM winners", cases[index].uses_pdl);
        EXPECT_QUERY("SELECT round(time_us) FROM winners", 150);
        query("DELETE FROM winners");
    }
}

Test(lifecycle, a_hit_in_memory_only_launches) {
    product_plan plan = usual_plan();
    jitgemm_runtime *runtime = NULL;
    MUST(jitgemm_open(NULL, &runtime));
    EXPECT_TUNED(call_in(runtime, &plan));
    MUST(unlink(database));

    const int64_t loads = stand_in->loads;
    plan.alpha = 2, plan.a.ld = 88; /* neither of which is in the key */
    EXPECT_HIT(call_in(runtime, &plan));
    cr_expect_eq(stand_in->loads, loads);
    jitgemm_close(runtime);
    cr_expect_neq(access(database, F_OK), 0);
}

Test(lifecycle, the_transposed_twin_hits_the_same_row) {
    const product_plan plan = usual_plan();
    const product_plan twin = product_plan_of(plan.n, plan.m, plan.k, "rcc", JITGEMM_BF16, JITGEMM_BF16);
    EXPECT_TUNED(first_call(NULL, &twin));
    EXPECT_HIT(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(*) = 1 AND m = 48 AND layout = 'rcc' FROM choices", true);
}

Test(lifecycle, each_operands_alignment_is_in_the_key) {
    const product_plan aligned = usual_plan();
    product_plan odd[] = {aligned, aligned, aligned};
    odd[0].a.offset = 1;
    odd[1].b.ld = aligned.k + 2;
    odd[2].d.offset = 4;

    jitgemm_runtime *runtime = NULL;
    MUST(jitgemm_open(NULL, &runtime));
    EXPECT_TUNED(call_in(runtime, &aligned));
    for (int index = 0; index < JG_COUNT(odd); ++index) EXPECT_TUNED(call_in(runtime, &odd[index]));
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT count(*) FROM choices WHERE (align_a, align_b, align_d) IN "
                 "(VALUES (16, 16, 16), (2, 16, 16), (16, 4, 16), (16, 16, 8))",
                 4);
}

Test(lifecycle, an_estimated_choice_gets_measured) {
    const product_plan plan = usual_plan();
    const jg_key key = usual_key();
    jitgemm_runtime *runtime = NULL;
    jg_outcome outcome;
    jg_error error;
    MUST(jitgemm_open(NULL, &runtime));
    cr_assert_eq(jg_runtime_tune(runtime, &key, &device.facts, &outcome, &error), JITGEMM_OK, "%s", error.message);
    jitgemm_close(runtime);
    cr_expect(stand_in->launches == 0 && stand_in->timings == 0);
    EXPECT_QUERY("SELECT count(*) FROM choices WHERE state = 'estimated' AND time_us IS NULL", 1);

    EXPECT_TUNED(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(*) = 1 AND state = 'measured' FROM choices", true);
}

Test(lifecycle, a_pin_is_trusted_and_on_a_busy_gpu_so_is_a_provisional_choice) {
    const product_plan plan = usual_plan();
    stand_in->busy = true;
    EXPECT_TUNED(first_call(NULL, &plan));
    EXPECT_HIT(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(*) FROM choices WHERE state = 'provisional'", 1);

    stand_in->busy = false;
    query("UPDATE winners SET state = 'pinned', time_us = NULL");
    EXPECT_HIT(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(*) FROM choices WHERE state = 'pinned'", 1);
}

Test(lifecycle, another_gpus_choice_is_only_an_estimate) {
    const product_plan plan = usual_plan();
    EXPECT_TUNED(first_call(NULL, &plan));
    query("UPDATE winners SET device = 'Simulator 7'");
    EXPECT_TUNED(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(DISTINCT device) FROM choices WHERE state = 'measured'", 2);
}

Test(lifecycle, a_capture_does_not_tune_and_a_later_call_does) {
    const product_plan plan = usual_plan();
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = NULL;
    MUST(jitgemm_open(NULL, &runtime));
    capture_begin(device.stream);
    cr_assert_eq(jitgemm_gemm(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    CUgraphExec graph = capture_end(device.stream);
    cr_expect(stand_in->launches == 0 && stand_in->timings == 0);
    EXPECT_QUERY(MEASURED_CHOICES, 0);

    EXPECT_TUNED(call_in(runtime, &plan));
    jitgemm_close(runtime);
    EXPECT_QUERY(MEASURED_CHOICES, 1);
    MUST(jg_driver.cuGraphLaunch(graph, device.stream));
    cr_expect(product_is_right(&operands, device.stream));
    MUST(jg_driver.cuGraphExecDestroy(graph));
    product_destroy(&operands);
}

Test(older_gpu, tunes_for_its_own_architecture) {
    setenv("JITGEMM_SIM_SM", "80", 1);
    fixture_open();
    const product_plan plan = usual_plan();
    EXPECT_TUNED(first_call(NULL, &plan));
    EXPECT_HIT(first_call(NULL, &plan));
    EXPECT_QUERY("SELECT count(*) FROM trials WHERE arch <> 'sm_80' OR dropped IS NOT NULL", 0);
    device_close();
}

/* ---- Separate processes, which are forked before this one has touched the driver ---- */

static char shared_database[] = "tests/processes-XXXXXX";

static void create_database(void) {
    MUST(close(mkstemp(shared_database)));
}

static void remove_database(void) {
    MUST(unlink(shared_database));
}

static call_cost call_in_new_process(product_plan plan, bool has_nvrtc) {
    call_cost *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = fork();
    if (child == 0) {
        if (!has_nvrtc) setenv("JITGEMM_NVRTC", "/nonexistent", 1);
        fixture_open();
        setenv("JITGEMM_DB", shared_database, 1);
        *shared = first_call(NULL, &plan);
        device_close();
        _exit(0);
    }
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
    return *shared;
}

TestSuite(processes, .init = create_database, .fini = remove_database);

Test(processes, the_second_compiles_and_times_nothing) {
    EXPECT_TUNED(call_in_new_process(usual_plan(), true));
    EXPECT_HIT(call_in_new_process(usual_plan(), true));
    EXPECT_HIT(call_in_new_process(usual_plan(), false));
}

Test(processes, a_miss_without_nvrtc_says_so_and_leaves_d_alone) {
    const call_cost cost = call_in_new_process(usual_plan(), false);
    cr_expect_eq(cost.status, JITGEMM_NO_COMPILER);
    cr_expect(cost.right);
}

Test(processes, an_estimated_choice_runs_without_nvrtc) {
    EXPECT_TUNED(call_in_new_process(usual_plan(), true));
    snprintf(database, sizeof database, "%s", shared_database);
    query("UPDATE winners SET state = 'estimated', time_us = NULL");
    EXPECT_RIGHT(call_in_new_process(usual_plan(), false));
    EXPECT_QUERY(MEASURED_CHOICES, 0);
}
