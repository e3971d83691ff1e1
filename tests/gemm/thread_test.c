/* One runtime serves all threads, contexts and devices, and leaves each thread's context as it was. */
#include "calls.h"
#include "support/suite.h"

#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

DEVICE_SUITE(threads);

typedef struct job {
    jitgemm_runtime *runtime;
    product operands;
    CUstream stream;
    int calls;
    pthread_t thread;
    bool succeeded;
    CUcontext context_after;
} job;

static CUcontext current_context(void) {
    CUcontext context = NULL;
    MUST(jg_driver.cuCtxGetCurrent(&context));
    return context;
}

static job job_create(jitgemm_runtime *runtime, int64_t rows, uint64_t seed, CUstream stream) {
    product_plan plan = repacked_plan(rows, seed);
    plan.beta = 1;
    return (job){.runtime = runtime, .operands = product_create(&plan), .stream = stream, .calls = 1};
}

static void *run_job(void *closure) {
    job *self = closure;
    self->succeeded = true;
    for (int call = 0; call < self->calls && self->succeeded; ++call)
        self->succeeded = call_succeeds(self->runtime, &self->operands.problem, self->stream);
    self->context_after = current_context();
    return NULL;
}

static void job_start(job *self) {
    MUST(pthread_create(&self->thread, NULL, run_job, self));
}
static void job_join(job *self) {
    MUST(pthread_join(self->thread, NULL));
}

/* With the job's context current. */
static void job_finish(job *self) {
    self->operands.problem.alpha = self->calls;
    cr_expect(self->succeeded && product_is_right(&self->operands, self->stream));
    product_destroy(&self->operands);
}

Test(threads, a_thread_without_a_context_is_left_without_one) {
    jitgemm_runtime *runtime = repacking_runtime_open();
    const CUstream streams[] = {NULL, CU_STREAM_LEGACY, device.stream};
    for (int index = 0; index < JG_COUNT(streams); ++index) {
        job call = job_create(runtime, 100, 1, streams[index]);
        job_start(&call);
        job_join(&call);
        cr_expect_null(call.context_after);
        job_finish(&call);
    }
    jitgemm_close(runtime);
}

/* Calls on the streams of `other` and of the first context by turns, each while the other one is current. */
static void check_two_contexts(CUcontext other) {
    const CUcontext contexts[] = {other, device.context};
    jitgemm_runtime *runtime = repacking_runtime_open();
    for (int turn = 0; turn < 4; ++turn) {
        CUcontext own = contexts[turn % 2], foreign = contexts[1 - turn % 2];
        MUST(jg_driver.cuCtxSetCurrent(own));
        job call = job_create(runtime, 100, (uint64_t)turn, stream_create());
        MUST(jg_driver.cuCtxSetCurrent(foreign));
        run_job(&call);
        cr_expect_eq(call.context_after, foreign);
        MUST(jg_driver.cuCtxSetCurrent(own));
        job_finish(&call);
        MUST(jg_driver.cuStreamDestroy(call.stream));
    }
    jitgemm_close(runtime);
    cr_expect_eq(current_context(), device.context);
}

static void check_new_context(int ordinal) {
    CUdevice handle = 0;
    CUcontext other = NULL;
    MUST(jg_driver.cuDeviceGet(&handle, ordinal));
    MUST(device.cuCtxCreate(&other, 0, handle));
    MUST(jg_driver.cuCtxPopCurrent(&other));
    check_two_contexts(other);
    MUST(device.cuCtxDestroy(other));
}

Test(threads, a_call_runs_in_its_streams_context) {
    check_new_context(0);
}

Test(threads, one_runtime_serves_two_devices) {
    if (device.count < 2) cr_skip_test("there is one device");
    check_new_context(1);
}

/* Pairs of threads share a stream, and threads of different pairs share a problem that none has tuned. */
Test(threads, many_share_a_runtime) {
    enum { THREADS = 8 };
    jitgemm_runtime *runtime = repacking_runtime_open();
    job jobs[THREADS];
    for (int index = 0; index < THREADS; ++index) {
        CUstream stream = index % 2 ? jobs[index - 1].stream : stream_create();
        jobs[index] = job_create(runtime, 100 + 50 * (index % 3), (uint64_t)index, stream);
        jobs[index].calls = device.simulated ? 3 : 200;
    }
    for (int index = 0; index < THREADS; ++index) job_start(&jobs[index]);
    for (int index = 0; index < THREADS; ++index) job_join(&jobs[index]);
    for (int index = 0; index < THREADS; ++index) {
        job_finish(&jobs[index]);
        if (index % 2) MUST(jg_driver.cuStreamDestroy(jobs[index].stream));
    }
    jitgemm_close(runtime);
}

Test(threads, tuning_leaves_another_threads_capture_intact) {
    jitgemm_runtime *runtime = repacking_runtime_open();
    job captured = job_create(runtime, 100, 1, device.stream), eager = job_create(runtime, 150, 2, stream_create());
    capture_begin(device.stream);
    run_job(&captured);
    job_start(&eager);
    job_join(&eager);
    CUgraphExec graph = capture_end(device.stream);

    MUST(jg_driver.cuGraphLaunch(graph, device.stream));
    job_finish(&captured);
    job_finish(&eager);
    MUST(jg_driver.cuGraphExecDestroy(graph));
    MUST(jg_driver.cuStreamDestroy(eager.stream));
    jitgemm_close(runtime);
}

Test(threads, a_forked_child_is_told_why_it_has_no_gpu) {
    jitgemm_runtime *runtime = repacking_runtime_open();
    job call = job_create(runtime, 100, 1, device.stream);
    run_job(&call);

    const pid_t child = fork();
    if (child == 0) {
        const bool told = jitgemm_gemm(runtime, &call.operands.problem, device.stream) == JITGEMM_NO_DEVICE &&
                          strstr(jitgemm_last_error(), "forked");
        jitgemm_close(runtime);
        _exit(told ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status = -1;
    cr_expect_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
    job_finish(&call);
    jitgemm_close(runtime);
}
