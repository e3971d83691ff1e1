#include "serve.h"

#include "runtime/runtime.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_US = 2000, PATIENCE_MS = 300000 };

jitgemm_runtime *open_with(const jitgemm_options *options) {
    jitgemm_runtime *runtime = NULL;
    if (jitgemm_open(options, &runtime) != JITGEMM_OK) fprintf(stderr, "%s\n", jitgemm_last_error());
    MUST(!runtime);
    return runtime;
}

jitgemm_runtime *open_in(jitgemm_tune tune) {
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.tune = tune;
    return open_with(&options);
}

product_plan plan_with(int64_t m) {
    product_plan plan = usual_plan();
    plan.m = m;
    return plan;
}

product_plan repacked_plan(void) {
    product_plan plan = usual_plan();
    plan.a.offset = 1;
    return plan;
}

jitgemm_status prepare(jitgemm_runtime *runtime, const product_plan *plan) {
    const jitgemm_problem problem = product_plan_problem(plan);
    return jitgemm_prepare(runtime, &problem, device.stream);
}

jitgemm_choice choice_for(jitgemm_runtime *runtime, const product_plan *plan) {
    const jitgemm_problem problem = product_plan_problem(plan);
    jitgemm_choice choice;
    MUST(jitgemm_query(runtime, &problem, device.stream, &choice));
    return choice;
}

jitgemm_choice final_choice_for(jitgemm_runtime *runtime, const product_plan *plan) {
    for (const double start_ms = jg_now_ms(); !choice_for(runtime, plan).is_final; usleep(POLL_US))
        MUST(jg_now_ms() - start_ms > PATIENCE_MS);
    return choice_for(runtime, plan);
}

void pin(const product_plan *plan, const char *force) {
    const jitgemm_problem problem = product_plan_problem(plan);
    const jg_key key = checked_problem(&problem).key;
    jitgemm_runtime *runtime =
        open_with(&(jitgemm_options){sizeof(jitgemm_options), .force = force, .tune = JITGEMM_TUNE_FIRST_CALL});
    jg_outcome outcome;
    jg_error error;
    MUST(jg_runtime_tune(runtime, &key, &device.facts, &outcome, &error));
    jitgemm_close(runtime);
}

void store_estimate(const product_plan *plan) {
    pin(plan, NULL);
}

uint64_t digest_in(jitgemm_runtime *runtime, const product_plan *plan) {
    product operands = product_create_inexact(plan);
    if (jitgemm_gemm(runtime, &operands.problem, device.stream) != JITGEMM_OK) {
        fprintf(stderr, "%s\n", jitgemm_last_error());
        abort();
    }
    const uint64_t digest = product_digest(&operands, device.stream);
    product_destroy(&operands);
    return digest;
}

void *shared_memory(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(memory == MAP_FAILED);
    return memory;
}

pid_t child_start(void (*body)(int argument), int argument) {
    const pid_t child = fork();
    MUST(child < 0);
    if (child > 0) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    body(argument);
    _exit(0);
}

int child_status(pid_t child) {
    int status = 0;
    MUST(waitpid(child, &status, 0) != child);
    return status;
}

double thread_queued_ms(void) {
    char text[96] = "";
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && !fgets(text, sizeof text, file)) text[0] = '\0';
    if (file) fclose(file);
    return strtod(text + strcspn(text, " "), NULL) * 1e-6;
}

int64_t count_from(const char *variable, int64_t otherwise) {
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : otherwise;
}
