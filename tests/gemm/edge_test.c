/* edge-cases.csv: problems that other GEMM libraries have got wrong, in order and on one runtime.
 *
 * `pad` is added to each leading dimension and `offset` to each pointer, in elements. `how` is one of:
 *   plain
 *   same-sign     A is all 1/32 and B all 3, so that a narrow partial sum loses bits
 *   broadcast-a   one A serves the whole batch
 *   capture       the first call is captured, and its graph replayed three times
 *   new-thread    the call is repeated by a thread that has never used CUDA */
#include "calls.h"
#include "support/numbers.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

DEVICE_SUITE(edge);

typedef struct edge_case {
    const char *name, *how;
    product_plan plan;
} edge_case;

static edge_case parse_case(char *line) {
    enum { NAME, M, N, K, BATCH, LAYOUT, TYPE, OUT, PAD, OFFSET, ALPHA, BETA, HOW, COLUMNS };
    const char *cells[COLUMNS];
    int64_t numbers[COLUMNS];
    for (int column = 0; column < COLUMNS; ++column) {
        cells[column] = strsep(&line, ",\n");
        if (!cells[column]) abort();
        numbers[column] = strtoll(cells[column], NULL, 10);
    }

    product_plan plan = product_plan_of(numbers[M], numbers[N], numbers[K], cells[LAYOUT], number_named(cells[TYPE]),
                                        number_named(cells[OUT]));
    plan.batch = numbers[BATCH];
    plan.alpha = strtod(cells[ALPHA], NULL);
    plan.beta = strtod(cells[BETA], NULL);
    plan.a.ld = numbers[PAD] + (plan.a.order == JITGEMM_ROW_MAJOR ? plan.k : plan.m);
    plan.b.ld = numbers[PAD] + (plan.b.order == JITGEMM_ROW_MAJOR ? plan.n : plan.k);
    plan.d.ld = numbers[PAD] + (plan.d.order == JITGEMM_ROW_MAJOR ? plan.n : plan.m);
    plan.a.offset = plan.b.offset = plan.d.offset = numbers[OFFSET];
    if (strcmp(cells[HOW], "broadcast-a") == 0) plan.a.batch_stride = JITGEMM_BROADCAST;
    return (edge_case){cells[NAME], cells[HOW], plan};
}

/* The simulator has little time, and a small GPU too little memory for the largest. An old one has no fp8. */
static bool is_within_reach(const product_plan *plan) {
    const int64_t results = plan->batch * plan->m * plan->n;
    if (!device_has(plan->a.type)) return false;
    if (device.simulated) return results <= 1 << 21 && results * plan->k <= 1 << 30;
    size_t free_bytes = 0, total_bytes = 0;
    MUST(jg_driver.cuMemGetInfo(&free_bytes, &total_bytes));
    return number_bytes(plan->d.type, results + plan->batch * (plan->m + plan->n) * plan->k) < (int64_t)free_bytes / 2;
}

static bool replays_are_right(jitgemm_runtime *runtime, product *operands) {
    capture_begin(device.stream);
    bool right = call_succeeds(runtime, &operands->problem, device.stream);
    CUgraphExec graph = capture_end(device.stream);
    right = right && matrix_matches(&operands->d); /* capturing runs nothing */

    for (int replay = 0; replay < 3 && right; ++replay) {
        matrix_set_constant(&operands->d, 7);
        matrix_upload(&operands->d);
        MUST(jg_driver.cuGraphLaunch(graph, device.stream));
        right = product_is_right(operands, device.stream);
    }
    MUST(jg_driver.cuGraphExecDestroy(graph));
    return right;
}

typedef struct repeat {
    jitgemm_runtime *runtime;
    const jitgemm_problem *problem;
    bool succeeded;
} repeat;

static void *repeat_call(void *closure) {
    repeat *call = closure;
    call->succeeded = call_succeeds(call->runtime, call->problem, device.stream);
    return NULL;
}

static bool new_thread_is_right(jitgemm_runtime *runtime, product *operands) {
    matrix_set_constant(&operands->d, 7);
    matrix_upload(&operands->d);
    repeat call = {runtime, &operands->problem, false};
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, repeat_call, &call));
    MUST(pthread_join(thread, NULL));
    return call.succeeded && product_is_right(operands, device.stream);
}

static bool case_is_right(jitgemm_runtime *runtime, const edge_case *edge, product *operands) {
    if (strcmp(edge->how, "same-sign") == 0) {
        matrix_set_constant(&operands->a, 1.0 / 32);
        matrix_set_constant(&operands->b, 3);
        matrix_upload(&operands->a);
        matrix_upload(&operands->b);
    }
    if (strcmp(edge->how, "capture") == 0) return replays_are_right(runtime, operands);
    return call_is_right(runtime, operands, device.stream) &&
           (strcmp(edge->how, "new-thread") != 0 || new_thread_is_right(runtime, operands));
}

Test(edge, every_case_is_exact) {
    FILE *file = fopen("data/edge-cases.csv", "r");
    cr_assert_not_null(file, "run this from the folder that has data/edge-cases.csv");
    jitgemm_runtime *runtime = runtime_open(NULL);
    char line[256];
    int cases_run = 0;
    cr_assert_not_null(fgets(line, sizeof line, file));
    while (fgets(line, sizeof line, file)) {
        const edge_case edge = parse_case(line);
        if (!is_within_reach(&edge.plan)) {
            if (!device.simulated) cr_log_warn("%s is beyond this GPU", edge.name);
            continue;
        }
        const double start_ms = jg_now_ms();
        product operands = product_create(&edge.plan);
        cr_expect(case_is_right(runtime, &edge, &operands), "%s failed", edge.name);
        product_destroy(&operands);
        cr_log_info("%s took %.0f ms", edge.name, jg_now_ms() - start_ms);
        ++cases_run;
    }
    cr_expect_gt(cases_run, 0);
    jitgemm_close(runtime);
    fclose(file);
}
