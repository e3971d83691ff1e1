/* How much of the GPU's memory the library takes from the host program. */
#include "serve/serve.h"
#include "support/suite.h"

#include <unistd.h>

static void set_up(void) {
    open_device_or_skip();
    fixture_set_defaults();
}

TestSuite(memory, .init = set_up, .fini = device_close);

static jitgemm_runtime *open_repacking(int64_t limit_bytes) {
    return open_with(&(jitgemm_options){sizeof(jitgemm_options), .force = "repack_a=1", .tune = JITGEMM_TUNE_NEVER,
                                        .workspace_limit_bytes = limit_bytes});
}

Test(memory, graphs_past_the_bound_get_a_kernel_without_workspace) {
    enum { GRAPHS = 40 };
    const int64_t page_bytes = device.simulated ? 64 << 10 : 2 * JG_MIB;
    const product_plan plan = repacked_plan();
    jitgemm_runtime *runtime = open_repacking(4 * page_bytes);
    product operands[GRAPHS];
    CUgraphExec graphs[GRAPHS];
    for (int index = 0; index < GRAPHS; ++index) operands[index] = product_create(&plan);
    MUST(prepare(runtime, &plan));

    const int64_t before_bytes = free_bytes();
    for (int index = 0; index < GRAPHS; ++index) {
        capture_begin(device.stream);
        cr_assert_eq(jitgemm_gemm(runtime, &operands[index].problem, device.stream), JITGEMM_OK);
        graphs[index] = capture_end(device.stream);
    }
    const int64_t held_bytes = before_bytes - free_bytes(); /* on a GPU, the graphs' own memory too */
    cr_expect(held_bytes >= 4 * page_bytes && held_bytes <= (device.simulated ? 4 : 12) * page_bytes, "%ld",
              held_bytes);

    for (int index = 0; index < GRAPHS; ++index) {
        MUST(jg_driver.cuGraphLaunch(graphs[index], device.stream) || jg_driver.cuGraphExecDestroy(graphs[index]));
        cr_expect(product_is_right(&operands[index], device.stream), "graph %d", index);
        product_destroy(&operands[index]);
    }
    jitgemm_close(runtime);
}

Test(memory, a_graph_gets_the_room_of_one_that_was_just_destroyed) {
    const product_plan plan = repacked_plan();
    jitgemm_runtime *runtime = open_repacking(2 * JG_MIB);
    product operands = product_create(&plan);
    for (int round = 0; round < 100; ++round) {
        capture_begin(device.stream);
        MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
        CUgraphExec graph = capture_end(device.stream);
        if (round % 2)
            MUST(jg_driver.cuGraphLaunch(graph, device.stream) || jg_driver.cuStreamSynchronize(device.stream));
        MUST(jg_driver.cuGraphExecDestroy(graph));
    }
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), 2, "no fallback was loaded");
    cr_expect(product_is_right(&operands, device.stream));
    product_destroy(&operands);
    jitgemm_close(runtime);
}

Test(memory, an_optional_workspace_is_used_where_it_suffices) {
    const product_plan plan = repacked_plan();
    jitgemm_runtime *runtime = open_repacking(0);
    for (int64_t bytes = JG_MIB; bytes > 0; bytes /= JG_MIB) {
        product operands = product_create(&plan);
        matrix workspace = matrix_create((matrix_layout){.type = JITGEMM_I8, .order = JITGEMM_ROW_MAJOR},
                                         (matrix_shape){1, 1, bytes}, ROLE_OTHER);
        operands.problem.workspace = matrix_data(&workspace);
        operands.problem.workspace_bytes = bytes;
        operands.problem.workspace_is_optional = 1;
        const int64_t before_bytes = free_bytes();
        MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
        cr_expect(!device.simulated || (free_bytes() < before_bytes) == (bytes == 1), "with %ld bytes", bytes);
        cr_expect(product_is_right(&operands, device.stream));
        matrix_destroy(&workspace);
        product_destroy(&operands);
    }
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), 2, "no fallback was loaded");
    jitgemm_close(runtime);
}

Test(memory, the_background_takes_at_most_512_mib_whatever_the_problem) {
    jg_stand_in *driver = jg_stand_in_find();
    if (driver) cr_skip_test("the simulator is too slow for such a problem");
    const product_plan plan = product_plan_of(16384, 16384, 4096, "rcr", JITGEMM_BF16, JITGEMM_F32);
    const jitgemm_problem problem = product_plan_problem(&plan);
    const int64_t before_bytes = free_bytes();
    int64_t least_bytes = before_bytes;
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
    jitgemm_choice choice = {0};
    MUST(jitgemm_prepare(runtime, &problem, device.stream));
    for (; !choice.is_final; usleep(1000)) {
        least_bytes = jg_min(least_bytes, free_bytes());
        MUST(jitgemm_query(runtime, &problem, device.stream, &choice));
    }
    jitgemm_close(runtime);
    cr_log_info("it took %ld MiB", (before_bytes - least_bytes) / JG_MIB);
    cr_expect_eq(choice.origin, JITGEMM_FROM_TUNER);
    cr_expect_leq(before_bytes - least_bytes, 512 * JG_MIB);
}
