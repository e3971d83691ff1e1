/* When a plan in memory will do, and how a better one takes its place. */
#include "core/exit.h"
#include "families/families.h"
#include "runtime/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A failure is not tried again until it has been remembered for this many times as long as it took. */
enum { FAILURE_PAUSE_FACTOR = 100 };

jitgemm_status jg_plans_fallback(jitgemm_runtime *runtime, jg_prepared *entry, const jg_plan **plan, jg_error *error) {
    jg_plan *present = entry->fallback;
    *plan = present;
    if (present) return JITGEMM_OK;
    jg_plan *loaded = calloc(1, sizeof *loaded);
    if (!loaded) return JG_FAIL_HOST_MEMORY(error);
    const jitgemm_status status =
        jg_choose_fallback(&runtime->chooser, entry->context, &entry->key, &entry->chosen, loaded, error);
    if (status == JITGEMM_OK && atomic_compare_exchange_strong(&entry->fallback, &present, loaded)) {
        *plan = loaded;
        return JITGEMM_OK;
    }
    jg_plan_release(loaded);
    free(loaded);
    *plan = present;
    return status;
}

/* Where no fallback can be compiled, the winner still serves every call that has its workspace. */
static jitgemm_status load_fallback_ahead(jitgemm_runtime *runtime, jg_prepared *entry, jg_error *error) {
    const jg_plan *plan = &entry->chosen.plan;
    if (!plan->candidate.family || !jg_candidate_needs_workspace(&plan->candidate, &entry->key, &plan->device))
        return JITGEMM_OK;
    const jitgemm_status status = jg_plans_fallback(runtime, entry, &plan, error);
    return status == JITGEMM_NOT_TUNED || status == JITGEMM_NO_COMPILER ? JITGEMM_OK : status;
}

/* Chooses for the draft's key, and gives the entry that serves it from then on. That may still be `old`. */
static jitgemm_status renew(jitgemm_runtime *runtime, jg_prepared *draft, jg_ask ask, jg_prepared *old, bool is_ahead,
                            jg_prepared **entry, jg_error *error) {
    const jg_key given = draft->is_transposed ? jg_key_transposed(&draft->key) : draft->key;
    ask.context = draft->context;
    ask.key = &given;
    ask.is_repeated = old != NULL;
    ask.serving = old && old->chosen.is_temporary ? &old->chosen : NULL;
    jitgemm_status status = jg_choose_for_call(&runtime->chooser, &ask, &draft->chosen, error);
    const bool is_refused = status == JITGEMM_NOT_TUNED && runtime->chooser.mode == JITGEMM_TUNE_STRICT;
    if (status != JITGEMM_OK && !is_refused) return status;

    draft->failure = status;
    draft->retry_ms = draft->chosen.is_temporary ? 0 : INFINITY;
    if (is_refused || draft->chosen.is_tuned_elsewhere) draft->retry_ms = jg_now_ms() + JG_RETRY_MS;
    if (old && !jg_chosen_has_plan(&draft->chosen)) {
        old->retry_ms = draft->retry_ms;
        ++old->references;
        *entry = old;
        return JITGEMM_OK;
    }
    const jg_plan *plan = &draft->chosen.plan;
    if (draft->chosen.is_temporary)
        draft->calls_to_repay =
            jg_policy_calls_to_repay(jg_candidate_estimate_us(&plan->candidate, &draft->key, &plan->device),
                                     jg_floor_us(&draft->key, &plan->device));
    if (is_ahead && (status = load_fallback_ahead(runtime, draft, error)) != JITGEMM_OK) {
        jg_prepared_release_plans(draft);
        return status;
    }
    *entry = jg_prepared_add(&runtime->prepared, draft);
    return *entry ? JITGEMM_OK : JG_FAIL_HOST_MEMORY(error);
}

/* ---- In the background ---- */

static void replace(jitgemm_runtime *runtime, jg_prepared *old) {
    jg_prepared draft = {.context = old->context, .key = old->key, .is_transposed = old->is_transposed}, *entry = NULL;
    jg_error error;
    int capture_mode;
    jitgemm_status status = JG_FAIL(&error, JITGEMM_DEVICE_ERROR, "its context is gone");
    if (jg_context_enter(old->context, &capture_mode)) {
        const jg_ask ask = {.policy = jg_policy_for(runtime->chooser.mode, JG_BACKGROUND_WORK)};
        status = renew(runtime, &draft, ask, old, old->is_kept, &entry, &error);
        jg_context_leave(capture_mode);
    }
    jg_prepared_release(entry);
    if (status == JITGEMM_OK || jg_is_cancelled(&runtime->chooser.cancelled)) return;
    old->retry_ms = INFINITY;
    jg_log(&runtime->logger, JITGEMM_LOG_WARN, "not tuning %s: %s", jg_key_describe(&old->key).text, error.message);
}

bool jg_plans_replace_temporary(void *closure) {
    jitgemm_runtime *runtime = closure;
    /* The process's runtimes take turns, so that the bound on scratch holds for them all. */
    static atomic_bool is_taken;
    if (atomic_exchange(&is_taken, true)) return !jg_is_cancelled(&runtime->chooser.cancelled);
    bool are_more = false;
    jg_exit_hold();
    while (!jg_is_cancelled(&runtime->chooser.cancelled)) {
        const jg_demand least = jg_now_ms() < runtime->next_search_ms ? JG_ASKED_FOR : JG_REPAID;
        jg_prepared *entry = jg_prepared_next_due(&runtime->prepared, least, &are_more);
        if (!entry) break;
        const bool is_asked_for = entry->demand == JG_ASKED_FOR;
        const int64_t gpu_us = runtime->chooser.search_gpu_us;
        replace(runtime, entry);
        jg_prepared_release(entry);
        if (!is_asked_for)
            runtime->next_search_ms = jg_policy_next_search_ms(
                runtime->next_search_ms, jg_now_ms(), 1e-3 * (double)(runtime->chooser.search_gpu_us - gpu_us));
    }
    jg_exit_release();
    is_taken = false;
    return are_more && !jg_is_cancelled(&runtime->chooser.cancelled);
}

static void raise_demand(jitgemm_runtime *runtime, jg_prepared *entry, jg_demand demand) {
    jg_demand before = entry->demand;
    while (before < demand && !atomic_compare_exchange_weak(&entry->demand, &before, demand)) {
    }
    if (before < demand && !jg_background_wake(&runtime->background))
        jg_log(&runtime->logger, JITGEMM_LOG_WARN, "cannot start the thread that tunes in the background");
}

/* For a temporary plan. */
static void note_use(jitgemm_runtime *runtime, jg_prepared *entry, const jg_policy *policy) {
    if (policy->search == JG_SEARCH_SOON)
        raise_demand(runtime, entry, JG_ASKED_FOR);
    else if (policy->search == JG_SEARCH_ONCE_REPAID && entry->demand == JG_NO_DEMAND &&
             atomic_fetch_sub_explicit(&entry->calls_to_repay, 1, memory_order_relaxed) <= 1)
        raise_demand(runtime, entry, JG_REPAID);
}

void jg_plans_ask_for_final(jitgemm_runtime *runtime, jg_prepared *entry) {
    if (entry->chosen.is_temporary) note_use(runtime, entry, jg_policy_for(runtime->chooser.mode, JG_PREPARATION));
}

/* ---- For a call ---- */

static const jg_policy *policy_of(const jitgemm_runtime *runtime, const jg_stream *stream, bool is_ahead) {
    return jg_policy_for(runtime->chooser.mode, stream->capturing ? JG_CAPTURED_CALL
                                                : is_ahead        ? JG_PREPARATION
                                                                  : JG_EAGER_CALL);
}

static bool will_do(const jitgemm_runtime *runtime, const jg_prepared *entry, const jg_stream *stream, bool is_ahead) {
    if (entry->failure) return (!is_ahead || entry->failure_message) && jg_now_ms() < entry->retry_ms;
    if (!entry->chosen.is_temporary || policy_of(runtime, stream, is_ahead)->search != JG_SEARCH_NOW) return true;
    return runtime->chooser.tuning || (!is_ahead && (entry->is_kept || jg_now_ms() < entry->retry_ms));
}

/* What the driver or the allocator refused may pass a moment later, and so gets one more try without a pause. */
static void remember_failure(jitgemm_runtime *runtime, const jg_prepared *draft, double retry_ms, jitgemm_status status,
                             const jg_error *error) {
    const bool may_pass = status == JITGEMM_DEVICE_ERROR || status == JITGEMM_OUT_OF_MEMORY;
    jg_prepared failed = {.context = draft->context, .key = draft->key, .is_transposed = draft->is_transposed};
    failed.failure = status;
    failed.failure_message = strdup(error->message);
    failed.retry_ms = may_pass ? 0 : retry_ms;
    if (failed.failure_message) jg_prepared_release(jg_prepared_add(&runtime->prepared, &failed));
}

static jitgemm_status serve_miss(jitgemm_runtime *runtime, const jg_stream *stream, jg_prepared *draft, bool is_ahead,
                                 jg_prepared **entry, jg_error *error) {
    const double start_ms = jg_now_ms();
    jg_prepared *old = *entry;
    const jg_ask ask = {.caller = stream, .policy = policy_of(runtime, stream, is_ahead)};
    *entry = NULL;
    jg_exit_hold();
    jitgemm_status status = renew(runtime, draft, ask, old, is_ahead, entry, error);
    jg_exit_release();
    jg_exit_linger();

    /* After a failure the next calls fail at once. A temporary plan goes on serving instead, unless the tuner found
     * that kernels cannot be relied on. */
    const double now_ms = jg_now_ms(), retry_ms = now_ms + FAILURE_PAUSE_FACTOR * (now_ms - start_ms);
    if (status != JITGEMM_OK && !old) {
        remember_failure(runtime, draft, retry_ms, status, error);
    } else if (status != JITGEMM_OK && old->failure) {
        old->retry_ms = retry_ms;
    } else if (status != JITGEMM_OK && status != JITGEMM_UNSUPPORTED) {
        old->retry_ms = retry_ms;
        *entry = old;
        old = NULL;
        status = JITGEMM_OK;
    }
    jg_prepared_release(old);
    if (status == JITGEMM_OK && is_ahead && jg_chosen_has_plan(&(*entry)->chosen))
        jg_prepared_keep(&runtime->prepared, *entry);
    ++runtime->misses;
    runtime->miss_us += (int64_t)(1e3 * (jg_now_ms() - start_ms));
    return status;
}

/* Refuses a GPU that has only portable kernels, if the options say so. Such a GPU never gets an entry, so hits skip
 * this check. */
static jitgemm_status check_native(const jitgemm_runtime *runtime, const jg_device *device, jg_error *error) {
    if (!runtime->is_native_only || jg_families_are_native(device)) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "the %s has only portable kernels; JITGEMM_NATIVE_ONLY=0 uses them", device->name);
}

jitgemm_status jg_plans_get(jitgemm_runtime *runtime, const jg_stream *stream, const jg_key *canonical,
                            bool is_transposed, bool is_ahead, jg_prepared **entry, jg_error *error) {
    *entry = jg_prepared_find(&runtime->prepared, stream->context, canonical);
    jitgemm_status status = JITGEMM_OK;
    if (!*entry) JG_TRY(check_native(runtime, jg_context_device(stream->context), error));
    if (!*entry || !will_do(runtime, *entry, stream, is_ahead)) {
        jg_prepared draft = {.context = stream->context, .key = *canonical, .is_transposed = is_transposed};
        JG_TRY(serve_miss(runtime, stream, &draft, is_ahead, entry, error));
    } else {
        atomic_fetch_add_explicit((*entry)->failure ? &runtime->misses : &runtime->hits, 1, memory_order_relaxed);
        if (is_ahead && !(*entry)->failure) {
            status = load_fallback_ahead(runtime, *entry, error);
            jg_prepared_keep(&runtime->prepared, *entry);
        }
    }
    if ((*entry)->chosen.is_temporary) note_use(runtime, *entry, policy_of(runtime, stream, is_ahead));
    if ((*entry)->failure_message) {
        status = JG_FAIL(error, (*entry)->failure, "%s", (*entry)->failure_message);
    } else if ((*entry)->failure) {
        const jg_key given = is_transposed ? jg_key_transposed(canonical) : *canonical;
        status = JG_FAIL(error, JITGEMM_NOT_TUNED,
                         "%s is not tuned: in strict mode it needs a stored choice or neighbour for the %s, with its "
                         "compiled kernels; run jitgemm tune",
                         jg_key_describe(&given).text, jg_context_device(stream->context)->name);
    }
    if (status != JITGEMM_OK) jg_prepared_release(*entry);
    return status;
}
