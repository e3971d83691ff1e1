/* What the host program does with CUDA while the library tunes. */
#include "serve/serve.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static void set_up(void) {
    open_device_or_skip();
    fixture_set_defaults();
}

TestSuite(host, .init = set_up, .fini = device_close);

static atomic_bool is_done;
static atomic_int attempts, refusals;

static void *synchronise_often(void *unused) {
    MUST(jg_driver.cuCtxSetCurrent(device.context));
    for (; !is_done; usleep(50)) {
        refusals += device.cuCtxSynchronize() != CUDA_SUCCESS;
        ++attempts;
    }
    return unused;
}

static void *capture_often(void *unused) {
    MUST(jg_driver.cuCtxSetCurrent(device.context));
    CUstream stream = stream_create();
    for (CUgraph graph = NULL; !is_done; ++attempts) {
        capture_begin(stream);
        usleep(200);
        refusals += device.cuStreamEndCapture(stream, &graph) || jg_driver.cuGraphDestroy(graph);
    }
    MUST(jg_driver.cuStreamDestroy(stream));
    return unused;
}

static void expect_tuning_beside(void *(*host_work)(void *)) {
    const product_plan plan = usual_plan();
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = open_with(NULL);
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, host_work, NULL));
    while (attempts == 0) usleep(100);
    cr_expect_eq(jitgemm_gemm(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    is_done = true;
    MUST(pthread_join(thread, NULL));
    cr_expect_eq(refusals, 0, "%d of %d", refusals, attempts);
    cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_TUNER);
    cr_expect(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    jitgemm_close(runtime);
}

Test(host, may_synchronise_the_device) {
    expect_tuning_beside(synchronise_often);
}

Test(host, may_capture) {
    expect_tuning_beside(capture_often);
}

static jitgemm_choice call_on(jitgemm_runtime *runtime, const product_plan *plan, CUstream stream) {
    product operands = product_create(plan);
    jitgemm_choice choice;
    cr_assert_eq(jitgemm_gemm(runtime, &operands.problem, stream), JITGEMM_OK, "%s", jitgemm_last_error());
    MUST(jitgemm_query(runtime, &operands.problem, stream, &choice));
    cr_expect(product_is_right(&operands, stream));
    product_destroy(&operands);
    return choice;
}

Test(host, a_green_contexts_times_are_its_own) {
    const product_plan plan =
        device.simulated ? usual_plan() : product_plan_of(2048, 2048, 2048, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    jitgemm_runtime *runtime = open_with(NULL);
    const jitgemm_choice part = call_on(runtime, &plan, green_stream_create(device.simulated ? 2 : 16));
    const jitgemm_choice whole = call_on(runtime, &plan, device.stream);
    jitgemm_close(runtime);
    cr_expect(part.origin == JITGEMM_FROM_TUNER && whole.origin == JITGEMM_FROM_TUNER);
    cr_expect(device.simulated || part.time_us > 3 * whole.time_us, "%.1f us and %.1f us", part.time_us, whole.time_us);
    cr_expect_eq(query("SELECT count(*) FROM choices WHERE device LIKE '% SMs)'"), 1);
    cr_expect_eq(query("SELECT count(*) FROM choices"), 2);
}

Test(host, a_green_context_gets_a_grid_of_its_size) {
    const jg_stand_in *driver = jg_stand_in_find();
    if (!driver) cr_skip_test("only the stand-in driver tells a launch's grid");
    const product_plan plan = product_plan_of(256, 256, 64, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    jitgemm_runtime *runtime = open_with(&(jitgemm_options){
        sizeof(jitgemm_options), .tune = JITGEMM_TUNE_NEVER,
        .force = "hopper,tile_m=64,tile_n=64,persistent=1,blocks_per_sm=1,reduce=0,cluster_m=1,cluster_n=1"});
    (void)call_on(runtime, &plan, green_stream_create(2));
    cr_expect_eq(driver->last_blocks, 2);
    (void)call_on(runtime, &plan, device.stream);
    cr_expect_eq(driver->last_blocks, device.facts.sm_count);
    jitgemm_close(runtime);
}
