/* In background mode a problem's bits are the same in every call and every process. */
#include "ready.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

READY_SUITE(bits);

/* The rule cuts K for the first, and on a GPU gives the second to the skinny family. */
static product_plan deep_plan(int which) {
    product_plan plan = which == 0         ? product_plan_of(8, 16, 2624, "rrr", JITGEMM_BF16, JITGEMM_F32)
                        : device.simulated ? product_plan_of(8, 64, 1024, "rcr", JITGEMM_BF16, JITGEMM_F32)
                                           : product_plan_of(8, 4096, 4096, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.has_no_period = true;
    return plan;
}

static uint64_t captured_digest(jitgemm_runtime *runtime, const product_plan *plan) {
    product operands = product_create_inexact(plan);
    capture_begin(device.stream);
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    CUgraphExec graph = capture_end(device.stream);
    MUST(jg_driver.cuGraphLaunch(graph, device.stream));
    const uint64_t digest = product_digest(&operands, device.stream);
    MUST(jg_driver.cuGraphExecDestroy(graph));
    product_destroy(&operands);
    return digest;
}

Test(bits, stay_through_capture_tuning_misalignment_and_a_warm_run) {
    for (int which = 0; which < 2; ++which) {
        product_plan plan = deep_plan(which);
        jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_BACKGROUND);
        const uint64_t first = digest_in(runtime, &plan);
        cr_expect_eq(captured_digest(runtime, &plan), first);
        cr_expect_eq(final_choice_for(runtime, &plan).origin, JITGEMM_FROM_TUNER);
        cr_expect_eq(digest_in(runtime, &plan), first, "%s", choice_for(runtime, &plan).kernel);
        jitgemm_close(runtime);

        runtime = open_in(JITGEMM_TUNE_BACKGROUND);
        cr_expect_eq(digest_in(runtime, &plan), first);
        cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_DATABASE);
        plan.b.offset = 1;
        cr_expect_eq(digest_in(runtime, &plan), first);
        jitgemm_close(runtime);
    }
}

enum { PROCESSES = 8 };
static uint64_t (*digests)[2]; /* of each process, before and after the winner takes over */

static void serve_until_final(int number) {
    if (device_open() || device.facts.sm != 90 || (!device.simulated && !HAS_REAL_CUBINS)) _exit(NO_GPU);
    const product_plan plan = deep_plan(0);
    jitgemm_runtime *runtime = open_with(&(jitgemm_options){
        sizeof(jitgemm_options), .db = database, .effort = JITGEMM_EFFORT_QUICK, .tune = JITGEMM_TUNE_BACKGROUND});
    digests[number][0] = digest_in(runtime, &plan);
    MUST(final_choice_for(runtime, &plan).state == JITGEMM_ESTIMATED);
    digests[number][1] = digest_in(runtime, &plan);
    jitgemm_close(runtime);
    device_close();
}

Test(processes, that_start_together_have_the_same_bits) {
    char folder[] = "tests/bits-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    snprintf(database, sizeof database, "%s/tuning.db", folder);
    digests = shared_memory(PROCESSES * sizeof *digests);
    pid_t children[PROCESSES];
    for (int number = 0; number < PROCESSES; ++number) children[number] = child_start(serve_until_final, number);
    int statuses[PROCESSES];
    for (int number = 0; number < PROCESSES; ++number) statuses[number] = child_status(children[number]);
    unlink(database);
    MUST(rmdir(folder));
    if (WIFEXITED(statuses[0]) && WEXITSTATUS(statuses[0]) == NO_GPU) cr_skip_test("no GPU with ready kernels");
    for (int number = 0; number < PROCESSES; ++number)
        cr_expect(statuses[number] == 0 && digests[number][0] == digests[0][0] && digests[number][1] == digests[0][0]);
}
