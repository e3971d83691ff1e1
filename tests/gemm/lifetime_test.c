/* Kernels and workspace last as long as the work that needs them, and no longer. */
#include "calls.h"
#include "simulator/driver/stand_in.h"
#include "support/suite.h"

DEVICE_SUITE(lifetime);

static product create_accumulating(uint64_t seed) {
    product_plan plan = repacked_plan(device.simulated ? 100 : 1500, seed);
    plan.beta = 1;
    return product_create(&plan);
}

/* D has had the product added this many times. */
static bool has_accumulated(product *operands, int times, CUstream stream) {
    operands->problem.alpha = times;
    const bool right = product_is_right(operands, stream);
    operands->problem.alpha = 1;
    return right;
}

static CUgraphExec capture_calls(jitgemm_runtime *runtime, const product *operands, int calls) {
    capture_begin(device.stream);
    for (int call = 0; call < calls; ++call) cr_expect(call_succeeds(runtime, &operands->problem, device.stream));
    return capture_end(device.stream);
}

static int many(void) {
    return device.simulated ? 2 : 100;
}

Test(lifetime, a_graph_outlives_its_runtime) {
    product operands = create_accumulating(1), other = create_accumulating(2);
    jitgemm_runtime *runtime = repacking_runtime_open();
    CUgraphExec graph = capture_calls(runtime, &operands, 2);
    jitgemm_close(runtime);

    /* Another runtime would free or reuse whatever the graph did not hold. */
    runtime = repacking_runtime_open();
    cr_expect(call_is_right(runtime, &other, device.stream));
    jitgemm_close(runtime);

    for (int replay = 0; replay < 3; ++replay) MUST(jg_driver.cuGraphLaunch(graph, device.stream));
    MUST(jg_driver.cuGraphExecDestroy(graph));
    cr_expect(has_accumulated(&operands, 6, device.stream));
    product_destroy(&operands);
    product_destroy(&other);
}

Test(lifetime, nothing_is_left_once_graphs_and_runtimes_are_gone) {
    const jg_stand_in *driver = jg_stand_in_find();
    if (!driver) cr_skip_test("only the stand-in driver counts its objects");
    product operands = create_accumulating(1);
    const int64_t objects_before = driver->live_objects;

    jitgemm_runtime *runtime = repacking_runtime_open();
    CUgraphExec graph = capture_calls(runtime, &operands, 2);
    jitgemm_close(runtime);
    MUST(jg_driver.cuGraphExecDestroy(graph));
    runtime = repacking_runtime_open();
    cr_expect(call_is_right(runtime, &operands, device.stream));
    jitgemm_close(runtime);

    cr_expect_eq(driver->live_objects, objects_before);
    product_destroy(&operands);
}

Test(lifetime, graphs_and_eager_calls_run_side_by_side) {
    enum { GRAPHS = 2, LANES = GRAPHS + 2 };
    jitgemm_runtime *runtime = repacking_runtime_open();
    product operands[LANES];
    CUstream streams[LANES];
    CUgraphExec graphs[GRAPHS];
    for (int lane = 0; lane < LANES; ++lane) {
        operands[lane] = create_accumulating((uint64_t)lane);
        streams[lane] = stream_create();
        if (lane < GRAPHS) graphs[lane] = capture_calls(runtime, &operands[lane], 1);
    }

    for (int round = 0; round < many(); ++round)
        for (int lane = 0; lane < LANES; ++lane)
            if (lane < GRAPHS)
                MUST(jg_driver.cuGraphLaunch(graphs[lane], streams[lane]));
            else
                cr_assert(call_succeeds(runtime, &operands[lane].problem, streams[lane]));

    for (int lane = 0; lane < LANES; ++lane) {
        cr_expect(has_accumulated(&operands[lane], many(), streams[lane]), "lane %d", lane);
        if (lane < GRAPHS) MUST(jg_driver.cuGraphExecDestroy(graphs[lane]));
        MUST(jg_driver.cuStreamDestroy(streams[lane]));
        product_destroy(&operands[lane]);
    }
    jitgemm_close(runtime);
}

static void close_with_work_in_flight(jitgemm_runtime *runtime, product *operands) {
    for (int call = 0; call < many(); ++call) cr_assert(call_succeeds(runtime, &operands->problem, device.stream));
    jitgemm_close(runtime);
    cr_expect(has_accumulated(operands, many(), device.stream));
    product_destroy(operands);
}

Test(lifetime, closing_lets_work_in_workspace_finish) {
    product operands = create_accumulating(1);
    close_with_work_in_flight(repacking_runtime_open(), &operands);
}

/* Here no workspace makes the closing wait: only the kernel is at stake. */
Test(lifetime, closing_lets_queued_kernels_finish) {
    if (device.simulated) cr_skip_test("the simulator queues nothing");
    product_plan plan = product_plan_of(4096, 4096, 2048, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.beta = 1;
    product operands = product_create(&plan);
    operands.problem.workspace = operands.problem.d.data; /* of no bytes */
    close_with_work_in_flight(runtime_open(NULL), &operands);
}
