/* A runtime from opening to closing. */
#include "runtime/runtime.h"

#include "core/exit.h"
#include "runtime/options.h"
#include "runtime/state.h"

#include <limits.h>
#include <stdlib.h>

/* The background compiles on this many threads. More would gain little, take the server's CPUs, and be slower to
 * stop. */
enum { BACKGROUND_COMPILERS = 4 };

/* The limit on a background search's scratch. With its modules and graphs, the search then stays within 512 MiB. */
#define BACKGROUND_SCRATCH_BYTES (448 * JG_MIB)

static _Thread_local jg_error last_error;

/* Work that goes wrong and then recovers also writes messages, so only a failure's is published. */
jitgemm_status jg_runtime_report(jitgemm_status status, const jg_error *error) {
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
    jg_chooser *chooser = &runtime->chooser;
    pthread_mutex_init(&runtime->prepared.mutex, NULL);
    pthread_mutex_init(&chooser->ranges.mutex, NULL);
    pthread_mutex_init(&chooser->memo.mutex, NULL);
    pthread_mutex_init(&chooser->at_hand.mutex, NULL);
    pthread_mutex_init(&chooser->firsts.mutex, NULL);

    jg_options options;
    JG_TRY(jg_options_resolve(given, &options, error));
    runtime->logger = options.logger;
    runtime->workspace_limit_bytes = options.workspace_limit_bytes;
    runtime->is_reproducible = options.is_reproducible;
    runtime->is_native_only = options.is_native_only;
    runtime->background =
        (jg_background){.work = jg_plans_replace_temporary, .closure = runtime, .cancelled = &chooser->cancelled};
    runtime->next_search_ms = jg_policy_first_search_ms(jg_now_ms());
    chooser->mode = options.tune;
    chooser->records_misses = options.records_misses;
    chooser->replaces_pins = options.is_forced_by_field;
    chooser->search = (jg_search){.at_hand = &chooser->at_hand,
                                  .logger = &runtime->logger,
                                  .forced = options.forced,
                                  .effort = options.effort,
                                  .budget_ms = options.budget_ms,
                                  .cancelled = &chooser->cancelled};

    const bool is_strict = options.tune == JITGEMM_TUNE_STRICT;
    JG_TRY(jg_gpu_open(&runtime->gpu, error));
    JG_TRY(jg_store_open(options.db, jg_judge_choice, &runtime->logger, &chooser->store, error));
    JG_TRY(jg_store_add_seeds(chooser->store, options.seed_db, error));
    if (is_strict) JG_TRY(jg_store_check_seeds(chooser->store, error));
    JG_TRY(jg_kernels_open(chooser->store, &chooser->search.kernels, error));
    chooser->at_hand.kernels = chooser->search.kernels;
    const bool in_background = options.tune == JITGEMM_TUNE_BACKGROUND;
    jg_kernels_restrict(chooser->search.kernels,
                        is_strict       ? 0
                        : in_background ? BACKGROUND_COMPILERS
                                        : INT_MAX,
                        &chooser->cancelled);
    if (in_background) chooser->search.scratch_limit_bytes = BACKGROUND_SCRATCH_BYTES;
    return JITGEMM_OK;
}

jitgemm_status jitgemm_open(const jitgemm_options *options, jitgemm_runtime **runtime) {
    jg_error error;
    if (!runtime) return jg_runtime_report(JG_INVALID(&error, "runtime is NULL"), &error);
    *runtime = calloc(1, sizeof **runtime);
    const jitgemm_status status = *runtime ? open_parts(*runtime, options, &error) : JG_FAIL_HOST_MEMORY(&error);
    if (status != JITGEMM_OK) {
        jitgemm_close(*runtime);
        *runtime = NULL;
    }
    return jg_runtime_report(status, &error);
}

void jitgemm_close(jitgemm_runtime *runtime) {
    /* In a forked child, locks may be held by threads that stayed behind, and unsaved results are the parent's. */
    if (!runtime || (runtime->gpu && jg_gpu_is_inherited(runtime->gpu))) return;
    jg_background_stop(&runtime->background);
    jg_prepared_destroy_all(&runtime->prepared);
    jg_helpers_release(runtime);
    jg_kernels_close(runtime->chooser.search.kernels);
    jg_store_close(runtime->chooser.store);
    jg_gpu_close(runtime->gpu);
    pthread_mutex_destroy(&runtime->chooser.ranges.mutex);
    pthread_mutex_destroy(&runtime->chooser.memo.mutex);
    pthread_mutex_destroy(&runtime->chooser.firsts.mutex);
    jg_at_hand_destroy(&runtime->chooser.at_hand);
    free(runtime);
}

static jitgemm_status load_ready(jitgemm_runtime *runtime, void *handle, jg_error *error) {
    if (!runtime) return JG_INVALID(error, "runtime is NULL");
    jg_chooser *chooser = &runtime->chooser;
    if (!jg_settings_are_empty(&chooser->search.forced))
        return JG_UNSUPPORTED(error, "ready kernels do not have the forced knobs");
    if (chooser->mode != JG_TUNE_SEALED && runtime->misses > 0)
        return JG_INVALID(error, "the runtime has served problems already: load the ready kernels first");
    jg_stream stream;
    JG_TRY(jg_gpu_check_context(handle, error));
    JG_TRY(jg_gpu_enter(runtime->gpu, handle, 0, &stream, error));
    jg_exit_hold();
    const jitgemm_status status = jg_kernels_seal(chooser->search.kernels, stream.context, error);
    jg_exit_release();
    jg_gpu_leave(&stream);
    if (jg_kernels_are_sealed(chooser->search.kernels)) chooser->mode = JG_TUNE_SEALED;
    return status;
}

jitgemm_status jitgemm_load_ready(jitgemm_runtime *runtime, void *stream) {
    jg_error error;
    return jg_runtime_report(load_ready(runtime, stream, &error), &error);
}

int64_t jitgemm_count(const jitgemm_runtime *runtime, jitgemm_counter counter) {
    if (!runtime) return -1;
    switch (counter) {
    case JITGEMM_COUNT_HITS: return runtime->hits;
    case JITGEMM_COUNT_MISSES: return runtime->misses;
    case JITGEMM_COUNT_MISS_US: return runtime->miss_us;
    case JITGEMM_COUNT_COMPILES: return jg_kernels_compiled(runtime->chooser.search.kernels);
    case JITGEMM_COUNT_TUNES: return runtime->chooser.searches;
    case JITGEMM_COUNT_TUNE_US: return runtime->chooser.search_us;
    case JITGEMM_COUNT_PLANS: return runtime->prepared.listed;
    case JITGEMM_COUNT_MODULES: return jg_kernels_loaded(runtime->chooser.search.kernels);
    default: return -1;
    }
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

jitgemm_status jg_runtime_use_first_gpu(jitgemm_runtime *runtime, jg_device *device, jg_error *error) {
    jg_stream stream;
    JG_TRY(jg_gpu_use_first_device(error));
    JG_TRY(jg_gpu_enter(runtime->gpu, NULL, 0, &stream, error));
    *device = *jg_context_device(stream.context);
    jg_gpu_leave(&stream);
    return JITGEMM_OK;
}

static jg_key in_mode(const jitgemm_runtime *runtime, const jg_key *key) {
    jg_key own = *key;
    own.reproducible |= runtime->is_reproducible;
    return own;
}

jitgemm_status jg_runtime_tune(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device,
                               jg_outcome *outcome, jg_error *error) {
    const jg_key own = in_mode(runtime, key);
    if (device) return jg_choose_for_database(&runtime->chooser, NULL, device, &own, outcome, error);
    jg_stream stream;
    JG_TRY(jg_gpu_enter(runtime->gpu, NULL, 0, &stream, error));
    const jitgemm_status status =
        jg_choose_for_database(&runtime->chooser, &stream, jg_context_device(stream.context), &own, outcome, error);
    jg_gpu_leave(&stream);
    return status;
}

int jg_runtime_recipes_to_tune(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device, bool is_present,
                               jg_recipe recipes[JG_MAX_FIRST_RECIPES]) {
    const jg_key own = in_mode(runtime, key);
    return jg_choose_first_recipes(&runtime->chooser, device, is_present, &own, recipes);
}

void jg_runtime_retune(jitgemm_runtime *runtime) {
    runtime->chooser.retunes = true;
}

void jg_runtime_tune_every_size(jitgemm_runtime *runtime) {
    runtime->chooser.tunes_every_size = true;
}

void jg_runtime_cancel(jitgemm_runtime *runtime) {
    runtime->chooser.cancelled = true;
}

jg_coverage jg_runtime_coverage(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device) {
    const jg_key own = in_mode(runtime, key);
    return jg_choose_coverage(&runtime->chooser, device, &own);
}

jitgemm_status jg_runtime_untuned(jitgemm_runtime *runtime, const jg_key *key, const jg_device *device,
                                  jg_outcome *outcome, jg_error *error) {
    const jg_key own = in_mode(runtime, key);
    return jg_choose_untuned(&runtime->chooser, device, &own, outcome, error);
}

bool jg_runtime_outcome(jitgemm_runtime *runtime, const jg_context *context, const jg_key *key, jg_outcome *outcome) {
    const jg_key own = in_mode(runtime, key), canonical = jg_key_canonical(&own);
    jg_prepared *entry = jg_prepared_find(&runtime->prepared, context, &canonical);
    const bool has_plan = entry && jg_chosen_has_plan(&entry->chosen);
    if (has_plan) {
        const jg_chosen *chosen = &entry->chosen;
        *outcome = (jg_outcome){.choice = jg_picks_choice(&(jg_picks){chosen->plan.candidate, chosen->fallback}),
                                .origin = chosen->origin,
                                .path = chosen->path,
                                .compiled_kernels = chosen->compiled_kernels,
                                .timed_candidates = chosen->timed_candidates};
        outcome->choice.state = chosen->state;
        outcome->choice.time_us = chosen->time_us;
    }
    jg_prepared_release(entry);
    return has_plan;
}
