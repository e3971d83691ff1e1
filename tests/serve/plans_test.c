/* Prepared calls, and memory. */
#include "serve.h"
#include "support/suite.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

DEVICE_SUITE(plans);

static jitgemm_runtime *open_repacking(void) {
    return open_with(&(jitgemm_options){sizeof(jitgemm_options), .db = ":memory:", .force = "repack_a=1",
                                        .tune = JITGEMM_TUNE_NEVER});
}

/* ---- A kernel that spins until the host releases it ---- */

#define SPIN_FUNCTIONS(X)                                                                                              \
    X(cuMemHostAlloc, 2020)                                                                                            \
    X(cuLaunchKernel, 4000)

static struct { SPIN_FUNCTIONS(JG_DRIVER_MEMBER) } driver;
static atomic_int *is_released; /* in memory that the GPU sees */

static const char spin_ptx[] = ".version 7.0\n.target sm_80\n.address_size 64\n"
                               ".visible .entry spin(.param .u64 flag) {\n"
                               "  .reg .u64 address;\n  .reg .u32 value;\n  .reg .pred waits;\n"
                               "  ld.param.u64 address, [flag];\n"
                               "again:\n"
                               "  ld.volatile.u32 value, [address];\n"
                               "  setp.eq.u32 waits, value, 0;\n"
                               "  @waits bra again;\n"
                               "  ret;\n}\n";

static void *release_in_the_end(void *unused) {
    for (int waited_ms = 0; waited_ms < 3000 && !*is_released; ++waited_ms) usleep(1000);
    *is_released = 1;
    return unused;
}

static pthread_t start_spinning(void) {
#define SYMBOL(name, version) {#name, version, &driver.name},
    const jg_driver_symbol symbols[] = {SPIN_FUNCTIONS(SYMBOL)};
    jg_error error;
    CUmodule module;
    CUfunction spin;
    pthread_t watchdog;
    MUST(jg_driver_resolve(symbols, JG_COUNT(symbols), &error));
    MUST(driver.cuMemHostAlloc((void **)&is_released, sizeof *is_released, CU_MEMHOSTALLOC_DEVICEMAP));
    *is_released = 0;
    MUST(jg_driver.cuModuleLoadData(&module, spin_ptx));
    MUST(jg_driver.cuModuleGetFunction(&spin, module, "spin"));
    MUST(pthread_create(&watchdog, NULL, release_in_the_end, NULL));
    MUST(driver.cuLaunchKernel(spin, 1, 1, 1, 1, 1, 1, 0, stream_create(), (void *[]){&is_released}, NULL));
    return watchdog;
}

/* ---- Tests ---- */

Test(plans, a_prepared_call_loads_frees_and_waits_for_nothing) {
    const product_plan plan = repacked_plan();
    product operands = product_create(&plan), other = product_create(&plan);
    jitgemm_runtime *runtime = open_repacking();
    jitgemm_problem ahead = operands.problem;
    ahead.a.data = (void *)2;
    ahead.b.data = ahead.d.data = NULL;
    jitgemm_choice choice;
    cr_expect_eq(jitgemm_query(runtime, &ahead, device.stream, &choice), JITGEMM_NOT_TUNED);
    cr_assert_eq(jitgemm_prepare(runtime, &ahead, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    other.problem.workspace = (void *)256; /* too little, so the fallback runs */

    const jg_stand_in *simulator = jg_stand_in_find();
    const int64_t waits = simulator ? simulator->waits : 0;
    const pthread_t watchdog = simulator ? 0 : start_spinning();
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    MUST(jitgemm_gemm(runtime, &other.problem, device.stream));
    cr_expect(simulator ? simulator->waits == waits : !atomic_exchange(is_released, 1));
    if (!simulator) MUST(pthread_join(watchdog, NULL));

    cr_expect(product_is_right(&operands, device.stream) && product_is_right(&other, device.stream));
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), 1);
    jitgemm_close(runtime);
}

Test(plans, the_workspace_that_the_query_names_is_enough_and_needed) {
    const product_plan plan = repacked_plan();
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = open_repacking();
    MUST(prepare(runtime, &plan));
    const jitgemm_choice choice = choice_for(runtime, &plan);
    cr_expect(choice.workspace_bytes >= plan.m * plan.k * 2 && strstr(choice.kernel, "repack_a=1"));

    const matrix_layout bytes = {JITGEMM_U8, JITGEMM_ROW_MAJOR, .unguarded = true};
    matrix workspace = matrix_create(bytes, (matrix_shape){1, 1, choice.workspace_bytes}, ROLE_OTHER);
    matrix_upload(&workspace);
    operands.problem.workspace = matrix_data(&workspace);
    operands.problem.workspace_bytes = choice.workspace_bytes;
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    cr_expect(product_is_right(&operands, device.stream));
    uint8_t first[2];
    MUST(jg_driver.cuMemcpyDtoHAsync(first, (CUdeviceptr)operands.problem.workspace, sizeof first, device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    cr_expect(first[0] != 0xff || first[1] != 0xff, "the workspace was not used");
    jitgemm_close(runtime);
}

Test(plans, a_first_call_succeeds_with_64_mib_free) {
    const product_plan plan =
        device.simulated ? usual_plan() : product_plan_of(2048, 4096, 4099, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    product operands = product_create(&plan);
    jg_stand_in *simulator = jg_stand_in_find();
    if (simulator) simulator->memory_bytes = simulator->allocated_bytes + 64 * JG_MIB;
    CUdeviceptr taken;
    for (int64_t spare; (spare = free_bytes() - 64 * JG_MIB) >= 2 * JG_MIB;)
        MUST(jg_driver.cuMemAlloc(&taken, (size_t)jg_min(spare & -(2 * JG_MIB), 1024 * JG_MIB)));

    jitgemm_runtime *runtime =
        open_with(&(jitgemm_options){sizeof(jitgemm_options), .db = ":memory:", .effort = JITGEMM_EFFORT_QUICK});
    cr_assert_eq(jitgemm_gemm(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    cr_expect(product_is_right(&operands, device.stream));
    jitgemm_close(runtime);
}

static void churn(jitgemm_runtime *runtime, const product *operands, int64_t hits, int graphs) {
    for (int64_t hit = 0; hit < hits; ++hit) MUST(jitgemm_gemm(runtime, &operands->problem, device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    for (int round = 0; round < graphs; ++round) {
        CUstream stream = stream_create();
        MUST(jitgemm_gemm(runtime, &operands->problem, stream));
        capture_begin(stream);
        MUST(jitgemm_gemm(runtime, &operands->problem, stream));
        CUgraphExec graph = capture_end(stream);
        MUST(jg_driver.cuGraphLaunch(graph, stream) || jg_driver.cuStreamSynchronize(stream));
        MUST(jg_driver.cuGraphExecDestroy(graph) || jg_driver.cuStreamDestroy(stream));
    }
}

Test(plans, memory_does_not_grow_with_hits_graphs_or_streams) {
    const product_plan plan = repacked_plan();
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = open_repacking();
    jg_stand_in *simulator = jg_stand_in_find();
    if (simulator) simulator->idle = "";
    churn(runtime, &operands, 10000, 500);
    const jitgemm_choice before = choice_for(runtime, &plan);
    const int64_t gpu_free = free_bytes(), heap = (int64_t)mallinfo2().uordblks;

    churn(runtime, &operands, count_from("JITGEMM_TEST_HITS", 200000), 10000);
    /* A real driver has pools of its own. A dead graph's buffer is freed a little late, by a thread that may get an
     * arena of its own. */
    const int64_t tolerated_bytes = simulator ? 0 : 4 * JG_MIB;
    for (int waited_ms = 0; waited_ms < 5000 && gpu_free - free_bytes() > tolerated_bytes; ++waited_ms) usleep(1000);
    cr_expect_leq(gpu_free - free_bytes(), tolerated_bytes);
    const int64_t grown_bytes = (int64_t)mallinfo2().uordblks - heap;
    cr_expect_leq(grown_bytes, simulator ? JG_MIB / 32 : 8 * JG_MIB, "the heap grew by %ld bytes", grown_bytes);
    cr_expect_str_eq(choice_for(runtime, &plan).kernel, before.kernel);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), 1);
    if (simulator) simulator->idle = NULL;
    churn(runtime, &operands, 1, 1);
    cr_expect(product_is_right(&operands, device.stream));
    jitgemm_close(runtime);
}
