/* What a runtime holds. Private to src/runtime. */
#pragma once

#include "runtime/background.h"
#include "runtime/prepared.h"

struct jitgemm_runtime {
    jg_logger logger;
    int64_t workspace_limit_bytes;
    bool is_reproducible, is_native_only;
    jg_gpu *gpu;
    _Atomic(int64_t) hits, misses, miss_us;
    jg_background background;
    jg_prepared_table prepared;
    jg_chooser chooser; /* owns the store and the kernels */
};

/* Publishes a failure's message as the thread's last error, and yields the status. */
jitgemm_status jg_runtime_report(jitgemm_status status, const jg_error *error);

/* ---- plans.c ---- */

/* Gives a reference to the entry that serves a key, choosing and loading one if need be. `is_ahead` is for
 * jitgemm_prepare, after which no call has to load anything. */
jitgemm_status jg_plans_get(jitgemm_runtime *runtime, const jg_stream *stream, const jg_key *canonical,
                            bool is_transposed, bool is_ahead, jg_prepared **entry, jg_error *error);

/* The entry's plan that needs no workspace. */
jitgemm_status jg_plans_fallback(jitgemm_runtime *runtime, jg_prepared *entry, const jg_plan **plan, jg_error *error);

/* The background's work: replaces stopgaps with tuned plans. */
bool jg_plans_tune_stopgaps(void *runtime);
