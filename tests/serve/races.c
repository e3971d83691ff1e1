/* Threads that call, prepare, capture and ask at once, for ThreadSanitizer to watch. */
#include "serve.h"

#include "runtime/prepared.h"

#include <stdio.h>

enum { THREADS = 4, SHAPES = 3, ROUNDS = 4 };

static jitgemm_runtime *runtime;

/* NVRTC orders its own work by means that the sanitizer cannot see. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's name */
const char *__tsan_default_options(void) {
    return "halt_on_error=1 ignore_noninstrumented_modules=1";
}

static void run_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int thread = 0; thread < THREADS; ++thread) {
        numbers[thread] = thread;
        MUST(pthread_create(&threads[thread], NULL, body, &numbers[thread]));
    }
    for (int thread = 0; thread < THREADS; ++thread) MUST(pthread_join(threads[thread], NULL));
}

static void *serve(void *number) {
    MUST(jg_driver.cuCtxSetCurrent(device.context));
    CUstream stream = stream_create();
    for (int round = *(int *)number; round < *(int *)number + ROUNDS; ++round) {
        product_plan plan = plan_with(40 - round % SHAPES);
        plan.a.offset = round % SHAPES == 0;
        product operands = product_create(&plan);
        if (round % 4 == 0) MUST(jitgemm_prepare(runtime, &operands.problem, stream));
        MUST(jitgemm_gemm(runtime, &operands.problem, stream));
        MUST(!product_is_right(&operands, stream));

        CUgraph graph;
        MUST(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        MUST(jitgemm_gemm(runtime, &operands.problem, stream));
        MUST(device.cuStreamEndCapture(stream, &graph) || jg_driver.cuGraphDestroy(graph));
        MUST(!choice_for(runtime, &plan).kernel[0] || jitgemm_count(runtime, JITGEMM_COUNT_PLANS) < 1);
        product_destroy(&operands);
    }
    return NULL;
}

/* The stand-in driver's one lock orders much that a real one would not, so the table is also tried by itself, with
 * more keys than it holds. */
static jg_prepared_table table = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void *churn_table(void *number) {
    generator random = {(uint64_t) * (int *)number};
    for (int round = 0; round < JG_MAX_PLANS; ++round) {
        const int64_t m = random_between(&random, 1, one_in(&random, 2) ? 64 : 8 * JG_MAX_PLANS);
        jg_prepared draft = {.key.m = m, .chosen.time_us = (double)m};
        jg_prepared *entry = jg_prepared_find(&table, NULL, &draft.key);
        if (!entry) entry = jg_prepared_add(&table, &draft);
        MUST(entry->key.m != m || entry->chosen.time_us != (double)m);
        if (m < 8) jg_prepared_keep(&table, entry);
        jg_prepared_release(entry);
    }
    return NULL;
}

int main(void) {
    fixture_open();
    setenv("JITGEMM_BUDGET_MS", "1", 1);
    for (jitgemm_tune tune = JITGEMM_TUNE_FIRST_CALL; tune <= JITGEMM_TUNE_NEVER; ++tune) {
        remove(database);
        runtime = open_with(&(jitgemm_options){sizeof(jitgemm_options), .tune = tune, .record_misses = JITGEMM_ON});
        run_threads(serve);
        const product_plan plan = plan_with(39);
        if (tune == JITGEMM_TUNE_BACKGROUND) MUST(final_choice_for(runtime, &plan).origin != JITGEMM_FROM_TUNER);
        jitgemm_close(runtime);
    }
    device_close();

    run_threads(churn_table);
    /* An entry that was evicted while in use leaves its place empty for a while, so not all need be listed. */
    int listed = 0;
    for (int index = 0; index < table.count; ++index) {
        MUST(table.entries[index]->references != table.entries[index]->is_listed);
        listed += table.entries[index]->is_listed;
    }
    MUST(table.count != JG_MAX_PLANS || table.listed != listed || listed < JG_MAX_PLANS * 9 / 10);
    jg_prepared_destroy_all(&table);
    puts("no races");
    return 0;
}
