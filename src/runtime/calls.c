/* The public calls that take a problem: check it, look in memory, launch. */
#include "core/validate.h"
#include "runtime/state.h"

#include <math.h>
#include <stdio.h>

typedef struct call {
    jg_problem problem; /* canonical */
    bool is_transposed;
    jg_stream stream;
} call;

typedef jitgemm_status validator(const jitgemm_problem *given, jg_problem *problem, jg_error *error);

static jitgemm_status check(const jitgemm_runtime *runtime, validator *validate, const jitgemm_problem *given, call *c,
                            jg_error *error) {
    if (!runtime) return JG_INVALID(error, "runtime is NULL");
    JG_TRY(validate(given, &c->problem, error));
    c->problem.key.reproducible = runtime->is_reproducible;
    c->is_transposed = !jg_key_is_canonical(&c->problem.key);
    if (c->is_transposed) jg_problem_transpose(&c->problem);
    return JITGEMM_OK;
}

/* What lies before the first aligned byte of the caller's workspace. */
static int64_t skipped_bytes(const jg_problem *problem) {
    return (int64_t)(-problem->workspace_address % JG_WORKSPACE_ALIGN_BYTES);
}

static bool may_take_own_workspace(const jg_problem *problem) {
    return !problem->workspace_address || problem->workspace_is_optional;
}

/* ---- Multiplying ---- */

static jitgemm_status launch_fallback(jitgemm_runtime *runtime, jg_prepared *entry, call *c, jg_error *error) {
    const jg_plan *plan;
    JG_TRY(jg_plans_fallback(runtime, entry, &plan, error));
    jg_placement placement;
    jg_plan_place(plan, &c->problem, 0, &placement);
    return jg_plan_launch(plan, &c->problem, &placement, 0, &c->stream, error);
}

static jitgemm_status launch(jitgemm_runtime *runtime, jg_prepared *entry, call *c, jg_error *error) {
    const jg_plan *plan = &entry->chosen.plan;
    jg_problem *problem = &c->problem;
    const int64_t given_bytes = jg_max(0, problem->workspace_bytes - skipped_bytes(problem));
    const uint64_t given_address = problem->workspace_address + (uint64_t)skipped_bytes(problem);
    const int64_t limit_bytes = may_take_own_workspace(problem) ? runtime->workspace_limit_bytes : 0;
    jg_placement placement;
    bool fits = jg_plan_place(plan, problem, jg_max(given_bytes, limit_bytes), &placement);
    if (fits && placement.workspace_bytes > given_bytes) {
        jg_workspace own;
        jitgemm_status status = jg_workspace_acquire(&c->stream, placement.workspace_bytes, limit_bytes, &own, error);
        if (status == JITGEMM_OK) {
            status = jg_plan_launch(plan, problem, &placement, own.address, &c->stream, error);
            jg_workspace_release(&c->stream, &own);
            return status;
        }
        if (status != JITGEMM_OUT_OF_MEMORY) return status;
        fits = jg_plan_place(plan, problem, given_bytes, &placement);
    }
    return fits ? jg_plan_launch(plan, problem, &placement, given_address, &c->stream, error)
                : launch_fallback(runtime, entry, c, error);
}

/* An empty D needs no plan, and the amax of no elements is 0. */
static jitgemm_status serve_empty(jitgemm_runtime *runtime, call *c, void *stream, jg_error *error) {
    const jg_operand amax = jg_program_amax(&c->problem.key.program);
    if (!amax) return JITGEMM_OK;
    const uint64_t address = c->problem.storage[amax].address;
    JG_TRY(jg_gpu_enter(runtime->gpu, stream, address, &c->stream, error));
    const jitgemm_status status = jg_memory_set(&c->stream, address, 0, sizeof(float), error);
    jg_gpu_leave(&c->stream);
    return status;
}

jitgemm_status jg_calls_gemm(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream, jg_error *error) {
    call c;
    JG_TRY(check(runtime, jg_validate_problem, given, &c, error));
    if (jg_key_is_empty(&c.problem.key)) return serve_empty(runtime, &c, stream, error);
    JG_TRY(jg_gpu_enter(runtime->gpu, stream, c.problem.storage[JG_D].address, &c.stream, error));
    jg_prepared *entry;
    jitgemm_status status = jg_plans_get(runtime, &c.stream, &c.problem.key, c.is_transposed, false, &entry, error);
    if (status == JITGEMM_OK) {
        if (!c.stream.capturing) jg_context_note_work(c.stream.context);
        status = launch(runtime, entry, &c, error);
        jg_prepared_release(entry);
    }
    jg_gpu_leave(&c.stream);
    return status;
}

jitgemm_status jitgemm_gemm(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream) {
    jg_error error;
    return jg_runtime_report(jg_calls_gemm(runtime, problem, stream, &error), &error);
}

/* ---- Without operands ---- */

/* Enters the stream's context unless the problem is empty. */
static jitgemm_status enter_without_operands(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream,
                                             call *c, jg_error *error) {
    JG_TRY(check(runtime, jg_validate_outline, given, c, error));
    const uint64_t d_address = (uintptr_t)given->d.data;
    c->stream = (jg_stream){0};
    if (jg_key_is_empty(&c->problem.key)) return JITGEMM_OK;
    return jg_gpu_enter(runtime->gpu, stream, d_address < JG_WORKSPACE_ALIGN_BYTES ? 0 : d_address, &c->stream, error);
}

/* So that the first call on this stream need not allocate. One that finds no memory has its fallback. */
static void reserve_workspace(const jitgemm_runtime *runtime, const jg_prepared *entry, const call *c) {
    const int64_t limit_bytes = runtime->workspace_limit_bytes;
    jg_placement placement;
    jg_workspace workspace;
    jg_error ignored;
    if (may_take_own_workspace(&c->problem) && !c->stream.capturing &&
        jg_plan_place(&entry->chosen.plan, &c->problem, limit_bytes, &placement) &&
        placement.workspace_bytes > c->problem.workspace_bytes &&
        jg_workspace_acquire(&c->stream, placement.workspace_bytes, limit_bytes, &workspace, &ignored) == JITGEMM_OK)
        jg_workspace_release(&c->stream, &workspace);
}

jitgemm_status jg_calls_prepare(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream, jg_error *error) {
    call c;
    JG_TRY(enter_without_operands(runtime, given, stream, &c, error));
    if (!c.stream.context) return JITGEMM_OK;
    jg_prepared *entry;
    const jitgemm_status status =
        jg_plans_get(runtime, &c.stream, &c.problem.key, c.is_transposed, true, &entry, error);
    if (status == JITGEMM_OK) {
        reserve_workspace(runtime, entry, &c);
        jg_prepared_release(entry);
    }
    jg_gpu_leave(&c.stream);
    return status;
}

jitgemm_status jitgemm_prepare(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream) {
    jg_error error;
    return jg_runtime_report(jg_calls_prepare(runtime, problem, stream, &error), &error);
}

static void describe(const jg_prepared *entry, const jg_problem *problem, jitgemm_choice *choice) {
    static const jitgemm_origin origins[] = {
        [JG_FROM_DATABASE] = JITGEMM_FROM_DATABASE,   [JG_FROM_TUNER] = JITGEMM_FROM_TUNER,
        [JG_FROM_MODEL] = JITGEMM_FROM_MODEL,         [JG_FROM_RULES] = JITGEMM_FROM_RULES,
        [JG_FROM_NEIGHBOUR] = JITGEMM_FROM_NEIGHBOUR,
    };
    const jg_chosen *chosen = &entry->chosen;
    jg_placement placement;
    jg_plan_place(&chosen->plan, problem, INT64_MAX, &placement);
    choice->origin = origins[chosen->origin];
    choice->state = (jitgemm_state)(JITGEMM_ESTIMATED + chosen->state);
    choice->time_us = chosen->time_us;
    choice->workspace_bytes = placement.workspace_bytes;
    choice->is_final = !chosen->is_temporary || entry->retry_ms == INFINITY;
    if (!chosen->plan.candidate.family) return;
    const jg_settings settings = jg_candidate_settings(&chosen->plan.candidate);
    snprintf(choice->kernel, sizeof choice->kernel, "%s", jg_settings_describe(&settings).text);
}

static jitgemm_status query(jitgemm_runtime *runtime, const jitgemm_problem *given, void *stream,
                            jitgemm_choice *choice, jg_error *error) {
    if (!choice) return JG_INVALID(error, "choice is NULL");
    *choice = (jitgemm_choice){.origin = JITGEMM_FROM_RULES, .state = JITGEMM_ESTIMATED, .is_final = 1};
    call c;
    JG_TRY(enter_without_operands(runtime, given, stream, &c, error));
    if (!c.stream.context) return JITGEMM_OK;
    jg_prepared *entry = jg_prepared_find(&runtime->prepared, c.stream.context, &c.problem.key);
    const bool has_plan = entry && jg_chosen_has_plan(&entry->chosen);
    if (has_plan) describe(entry, &c.problem, choice);
    if (has_plan) jg_plans_ask_for_final(runtime, entry);
    jg_prepared_release(entry);
    jg_gpu_leave(&c.stream);
    if (has_plan) return JITGEMM_OK;
    const jg_key key = c.is_transposed ? jg_key_transposed(&c.problem.key) : c.problem.key;
    return JG_FAIL(error, JITGEMM_NOT_TUNED, "%s has no plan in this context: call jitgemm_prepare first",
                   jg_key_describe(&key).text);
}

jitgemm_status jitgemm_query(jitgemm_runtime *runtime, const jitgemm_problem *problem, void *stream,
                             jitgemm_choice *choice) {
    jg_error error;
    return jg_runtime_report(query(runtime, problem, stream, choice, &error), &error);
}
