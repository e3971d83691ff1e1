/* What a runtime holds. Private to src/runtime. */
#pragma once

#include "plan/helpers.h"
#include "runtime/background.h"
#include "runtime/prepared.h"

typedef struct jg_loaded_helper jg_loaded_helper;

struct jitgemm_runtime {
    jg_logger logger;
    int64_t workspace_limit_bytes;
    bool is_reproducible, is_native_only;
    jg_gpu *gpu;
    _Atomic(int64_t) hits, misses, miss_us;
    jg_background background;
    double next_search_ms; /* the background's own, as in jg_policy_next_search_ms */
    jg_prepared_table prepared;
    _Atomic(jg_loaded_helper *) helpers;
    jg_chooser chooser; /* owns the store and the kernels */
};

/* Publishes a failure's message as the thread's last error, and yields the status. */
jitgemm_status jg_runtime_report(jitgemm_status status, const jg_error *error);

/* ---- calls.c: jitgemm_gemm and jitgemm_prepare ---- */

jitgemm_status jg_calls_gemm(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream, jg_error *error);
jitgemm_status jg_calls_prepare(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream, jg_error *error);

/* ---- helpers.c ---- */

/* Gives a kernel that the runtime holds, compiling and loading it if need be, even under capture. */
jitgemm_status jg_helpers_get(jitgemm_runtime *runtime, const jg_stream *stream, jg_helper helper, jg_kernel **kernel,
                              jg_error *error);
void jg_helpers_release(jitgemm_runtime *runtime);

/* ---- plans.c ---- */

/* Gives a reference to the entry that serves a key, choosing and loading one if need be. `is_ahead` is for
 * jitgemm_prepare, after which no call has to load anything. */
jitgemm_status jg_plans_get(jitgemm_runtime *runtime, const jg_stream *stream, const jg_key *canonical,
                            bool is_transposed, bool is_ahead, jg_prepared **entry, jg_error *error);

/* The entry's plan that needs no workspace. */
jitgemm_status jg_plans_fallback(jitgemm_runtime *runtime, jg_prepared *entry, const jg_plan **plan, jg_error *error);

/* Has the background replace the entry's plan soon, if that is temporary and the runtime tunes there. */
void jg_plans_ask_for_final(jitgemm_runtime *runtime, jg_prepared *entry);

/* The background's work: replaces the temporary plans that are due. */
bool jg_plans_replace_temporary(void *runtime);
