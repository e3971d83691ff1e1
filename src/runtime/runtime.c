/* The public API: check, look in memory, launch. */
#include "runtime/runtime.h"

#include "core/validate.h"
#include "runtime/options.h"
#include "runtime/prepared.h"

#include <stdlib.h>

struct jitgemm_runtime {
    jg_logger logger;
    int64_t workspace_limit_bytes;
    jg_gpu *gpu;
    jg_chooser chooser; /* owns the store and the kernels */
    jg_prepared_table prepared;
};

static _Thread_local jg_error last_error;

/* Work that goes wrong and then recovers also writes messages, so only a failure's is published. */
static jitgemm_status report(jitgemm_status status, const jg_error *error) {
    if (status != JITGEMM_OK) last_error = *error;
    return status;
}

const char *jitgemm_last_error(void) {
    return last_error.message;
}

const char *jitgemm_status_name(jitgemm_status status) {
    static const char *const names[] = {"ok",        "invalid argument", "unsupported",   "not tuned",
                                        "no device", "no compiler",      "out of memory", "device error"};
    return (unsigned)status < (unsigned)JG_COUNT(names) ? names[status] : "unknown status";
}

#define VERSION_TEXT(major, minor, patch) #major "." #minor "." #patch
#define EXPANDED_VERSION_TEXT(...) VERSION_TEXT(__VA_ARGS__)

const char *jitgemm_version(void) {
    return EXPANDED_VERSION_TEXT(JITGEMM_VERSION_MAJOR, JITGEMM_VERSION_MINOR, JITGEMM_VERSION_PATCH);
}

/* ---- Opening and closing ---- */

static jitgemm_status open_parts(jitgemm_runtime *runtime, const jitgemm_options *given, jg_error *error) {
    jg_options options;
    JG_TRY(jg_options_resolve(given, &options, error));
    runtime->logger.level = options.log;
    runtime->workspace_limit_bytes = options.workspace_limit_bytes;
    jg_chooser *chooser = &runtime->chooser;
    chooser->search = (jg_search){
        .logger = &runtime->logger, .forced = options.forced, .effort = options.effort, .budget_ms = options.budget_ms};
    JG_TRY(jg_gpu_open(&runtime->gpu, error));
    JG_TRY(jg_store_open(options.db, &runtime->logger, &chooser->store, error));
    return jg_kernels_open(chooser->store, &chooser->search.kernels, error);
}

jitgemm_status jitgemm_open(const jitgemm_options *options, jitgemm_runtime **runtime) {
    jg_error error;
    if (!runtime) return report(JG_FAIL(&error, JITGEMM_INVALID_ARGUMENT, "runtime is NULL"), &error);
    *runtime = calloc(1, sizeof **runtime);
    const jitgemm_status status = *runtime ? open_parts(*runtime, options, &error) : JG_FAIL_HOST_MEMORY(&error);
    if (status != JITGEMM_OK) {
        jitgemm_close(*runtime);
        *runtime = NULL;
    }
    return report(status, &error);
}

void jitgemm_close(jitgemm_runtime *runtime) {
    if (!runtime) return;
    jg_prepared_destroy_all(&runtime->prepared);
    jg_kernels_close(runtime->chooser.search.kernels);
    jg_store_close(runtime->chooser.store);
    jg_gpu_close(runtime->gpu);
    free(runtime);
}

/* ---- A call ---- */

static jitgemm_status prepare(jitgemm_runtime *runtime, const jg_stream *stream, const jg_key *given,
                              const jg_key *canonical, jg_prepared **prepared, jg_error *error) {
    *prepared = jg_prepared_find(&runtime->prepared, stream->context, canonical);
    if (*prepared && !((*prepared)->chosen.is_stopgap && jg_chooser_can_tune(&runtime->chooser, stream)))
        return JITGEMM_OK;

    jg_prepared *entry = calloc(1, sizeof *entry);
    const jitgemm_status status = entry ? jg_choose_for_call(&runtime->chooser, stream, given, &entry->chosen, error)
                                        : JG_FAIL_HOST_MEMORY(error);
    if (status != JITGEMM_OK) {
        free(entry);
        return status;
    }
    entry->context = stream->context;
    entry->key = *canonical;
    jg_prepared_add(&runtime->prepared, entry);
    *prepared = entry;
    return JITGEMM_OK;
}

static jitgemm_status launch_fallback(jitgemm_runtime *runtime, jg_prepared *prepared, const jg_problem *problem,
                                      const jg_stream *stream, jg_error *error) {
    jg_plan *plan = atomic_load(&prepared->fallback);
    if (!plan) {
        jg_plan *loaded = calloc(1, sizeof *loaded);
        const jitgemm_status status = loaded ? jg_choose_fallback(&runtime->chooser, stream->context, &problem->key,
                                                                  &prepared->chosen.outcome.choice, loaded, error)
                                             : JG_FAIL_HOST_MEMORY(error);
        if (status == JITGEMM_OK && atomic_compare_exchange_strong(&prepared->fallback, &plan, loaded)) {
            plan = loaded;
        } else {
            if (loaded) jg_plan_release(loaded);
            free(loaded);
            JG_TRY(status);
        }
    }
    jg_fit fit;
    jg_plan_fit(plan, problem, 0, &fit);
    return jg_plan_launch(plan, problem, &fit, 0, stream, error);
}

static jitgemm_status launch(jitgemm_runtime *runtime, jg_prepared *prepared, const jg_problem *problem,
                             const jg_stream *stream, jg_error *error) {
    const jg_plan *plan = &prepared->chosen.plan;
    const int64_t skipped_bytes = (int64_t)(-problem->workspace_address % JG_WORKSPACE_ALIGN_BYTES);
    const int64_t available_bytes = problem->workspace_address ? jg_max(0, problem->workspace_bytes - skipped_bytes)
                                                               : runtime->workspace_limit_bytes;
    jg_fit fit;
    if (!jg_plan_fit(plan, problem, available_bytes, &fit))
        return launch_fallback(runtime, prepared, problem, stream, error);
    if (fit.workspace_bytes == 0 || problem->workspace_address)
        return jg_plan_launch(plan, problem, &fit, problem->workspace_address + (uint64_t)skipped_bytes, stream, error);

    jg_workspace *workspace;
    uint64_t address;
    jitgemm_status status =
        jg_workspace_acquire(stream, fit.workspace_bytes, available_bytes, &workspace, &address, error);
    if (status == JITGEMM_OUT_OF_MEMORY) return launch_fallback(runtime, prepared, problem, stream, error);
    JG_TRY(status);
    status = jg_plan_launch(plan, problem, &fit, address, stream, error);
    jg_workspace_release(stream, workspace);
    return status;
}

static jitgemm_status gemm(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream_handle,
                           jg_error *error) {
    if (!runtime) return JG_FAIL(error, JITGEMM_INVALID_ARGUMENT, "runtime is NULL");
    jg_problem problem;
    JG_TRY(jg_validate_problem(given, &problem, error));
    if (jg_key_is_empty(&problem.key)) return JITGEMM_OK;
    const jg_key given_key = problem.key;
    if (given_key.formats[JG_D].order != JITGEMM_ROW_MAJOR) problem = jg_problem_transposed(&problem);

    jg_stream stream;
    jg_prepared *prepared;
    JG_TRY(jg_gpu_enter(runtime->gpu, stream_handle, problem.storage[JG_D].address, &stream, error));
    jitgemm_status status = prepare(runtime, &stream, &given_key, &problem.key, &prepared, error);
    if (status == JITGEMM_OK) status = launch(runtime, prepared, &problem, &stream, error);
    jg_gpu_leave(&stream);
    return status;
}

jitgemm_status jitgemm_gemm(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream) {
    jg_error error;
    return report(gemm(runtime, problem, stream, &error), &error);
}

/* ---- For the command and the benchmark ---- */

jg_gpu *jg_runtime_gpu(jitgemm_runtime *runtime) {
    return runtime->gpu;
}
jg_kernels *jg_runtime_kernels(jitgemm_runtime *runtime) {
    return runtime->chooser.search.kernels;
}
const char *jg_runtime_database_path(const jitgemm_runtime *runtime) {
    return jg_store_path(runtime->chooser.store);
}

jitgemm_status jg_runtime_tune(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device,
                               jg_outcome *outcome, jg_error *error) {
    if (device) return jg_choose_for_database(&runtime->chooser, NULL, device, key, outcome, error);
    jg_stream stream;
    JG_TRY(jg_gpu_enter(runtime->gpu, NULL, 0, &stream, error));
    const jitgemm_status status =
        jg_choose_for_database(&runtime->chooser, &stream, jg_context_device(stream.context), key, outcome, error);
    jg_gpu_leave(&stream);
    return status;
}

bool jg_runtime_outcome(jitgemm_runtime *runtime, const jg_context *context, const jg_key *key, jg_outcome *outcome) {
    const jg_key canonical = jg_key_canonical(key);
    const jg_prepared *prepared = jg_prepared_find(&runtime->prepared, context, &canonical);
    if (prepared) *outcome = prepared->chosen.outcome;
    return prepared != NULL;
}
