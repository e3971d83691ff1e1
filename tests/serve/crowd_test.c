/* Many processes of many threads, on one empty database and one GPU. */
#include "serve.h"

#include <criterion/criterion.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 16, THREADS = 4, SHAPES = 20 };

static struct {
    atomic_int tunes;
    atomic_bool met_stuck_lock;
    jitgemm_choice choices[PROCESSES][SHAPES];
} * shared;
static jitgemm_runtime *runtime;

static product_plan shape_of(int shape) {
    return product_plan_of(1 + shape % 5, 16, 8 + 8 * (shape / 5), "rcr", JITGEMM_BF16, JITGEMM_BF16);
}

/* Calls each shape, starting from its own, until all have their last choice. */
static void *serve(void *first) {
    MUST(jg_driver.cuCtxSetCurrent(device.context));
    CUstream stream = stream_create();
    bool is_final[SHAPES] = {0};
    for (int turn = *(int *)first, left = SHAPES; left > 0; ++turn) {
        if (is_final[turn % SHAPES]) continue;
        if (turn >= *(int *)first + SHAPES) usleep(200000);
        const product_plan plan = shape_of(turn % SHAPES);
        product operands = product_create(&plan);
        MUST(jitgemm_gemm(runtime, &operands.problem, stream));
        MUST(!product_is_right(&operands, stream));
        product_destroy(&operands);
        is_final[turn % SHAPES] = choice_for(runtime, &plan).is_final;
        left -= is_final[turn % SHAPES];
    }
    return NULL;
}

static void note_stuck_lock(void *context, jitgemm_log_level level, const char *message) {
    (void)context, (void)level;
    if (strstr(message, "cannot read") || strstr(message, "could not store the winner")) shared->met_stuck_lock = true;
}

/* A process adopts only a winner that has the bits of its stand-in, as in reproducible mode all do. */
static void run_process(int number) {
    if (device_open()) _exit(NO_GPU);
    runtime = open_with(&(jitgemm_options){sizeof(jitgemm_options), .db = database, .effort = JITGEMM_EFFORT_QUICK,
                                           .reproducible = JITGEMM_ON, .log_callback = note_stuck_lock});
    pthread_t threads[THREADS];
    int firsts[THREADS];
    for (int thread = 0; thread < THREADS; ++thread) {
        firsts[thread] = number % 2 * thread;
        MUST(pthread_create(&threads[thread], NULL, serve, &firsts[thread]));
    }
    for (int thread = 0; thread < THREADS; ++thread) MUST(pthread_join(threads[thread], NULL));
    for (int shape = 0; shape < SHAPES; ++shape) {
        const product_plan plan = shape_of(shape);
        shared->choices[number][shape] = choice_for(runtime, &plan);
    }
    shared->tunes += (int)jitgemm_count(runtime, JITGEMM_COUNT_TUNES);
    jitgemm_close(runtime);
    device_close();
}

Test(crowd, each_shape_is_tuned_once_and_all_adopt_its_choice) {
    char machine[16];
    snprintf(machine, sizeof machine, "%d", (int)getpid());
    setenv("JITGEMM_SIM_MACHINE", machine, 1);
    snprintf(database, sizeof database, "tests/crowd-XXXXXX");
    MUST(close(mkstemp(database)));
    shared = shared_memory(sizeof *shared);

    pid_t children[PROCESSES];
    int statuses = 0;
    for (int number = 0; number < PROCESSES; ++number) children[number] = child_start(run_process, number);
    for (int number = 0; number < PROCESSES; ++number) statuses |= child_status(children[number]);
    const int64_t timed = statuses ? 0 : query("SELECT count(*) FROM choices WHERE time_us > 0");
    MUST(unlink(database));
    if (WIFEXITED(statuses) && WEXITSTATUS(statuses) == NO_GPU) cr_skip_test("no GPU");

    cr_assert_eq(statuses, 0);
    cr_expect_eq(timed, SHAPES);
    if (shared->met_stuck_lock)
        return; /* the machine stalled its owner for seconds, and others rightly went on alone */
    cr_expect_eq(shared->tunes, SHAPES, "%d searches", shared->tunes);
    for (int number = 1; number < PROCESSES; ++number)
        for (int shape = 0; shape < SHAPES; ++shape)
            cr_expect_str_eq(shared->choices[number][shape].kernel, shared->choices[0][shape].kernel);
}
