#include "tune/harness.h"

#include "verify/contents.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const double shortest_turn_us = 100, longest_chain_us = 1000;
enum { MAX_CALLS_PER_TURN = 256, GPU_WAIT_MS = 1200, SPACER_CALLS = 32, SPACER_TURNS = 3 };

/* Under dependent launch a kernel's blocks take whichever SMs the call before has left room on. A chain can take many
 * calls to settle into a placement, and a bad one then lasts, so a short turn may show a speed that no program gets. */
enum { CHAIN_CALLS = 64 };

void jg_contender_drop(jg_contender *contender, jg_drop kind, const char *format, ...) {
    contender->dropped = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(contender->why_dropped, sizeof contender->why_dropped, format, arguments);
    va_end(arguments);
}

jitgemm_status jg_harness_open(jg_harness *harness, jg_kernels *kernels, jg_context *context, const jg_key *key,
                               double estimate_us, int64_t limit_bytes, const atomic_bool *cancelled, jg_error *error) {
    *harness = (jg_harness){.kernels = kernels, .cancelled = cancelled};
    JG_TRY(jg_scratch_allocate(&harness->scratch, key, estimate_us, limit_bytes, jg_context_device(context), error));
    return jg_stream_create(context, &harness->stream, error);
}

void jg_harness_close(jg_harness *harness) {
    jg_stream_destroy(&harness->stream);
    jg_harness_yield(harness);
    jg_recording_destroy(harness->flush);
    jg_spacer_release(&harness->scratch.spacer);
    jg_scratch_free(&harness->scratch);
}

/* ---- Sharing the GPU ---- */

static void lock_gpu(jg_harness *harness) {
    /* The last wait for the lock ran out. Its owner may be a stopped process, so nobody waits again until the lock has
     * been found free. */
    static atomic_bool is_stuck;
    if (harness->has_gpu) return;
    const bool is_taken = jg_lock_take(&harness->gpu_lock, jg_context_uuid(harness->stream.context),
                                       is_stuck ? 0 : GPU_WAIT_MS, harness->cancelled);
    is_stuck = !is_taken;
    harness->met_other_work |= !is_taken;
    harness->has_gpu = true;
    harness->locked_at_ms = jg_now_ms();
}

void jg_harness_yield(jg_harness *harness) {
    jg_lock_release(&harness->gpu_lock);
    if (harness->has_gpu) harness->gpu_ms += jg_now_ms() - harness->locked_at_ms;
    harness->has_gpu = false;
}

bool jg_harness_was_disturbed(const jg_harness *harness) {
    return harness->met_other_work || jg_steadiness_is_poor(&harness->steadiness);
}

/* ---- Launching ---- */

static jitgemm_status launch(const jg_harness *harness, const jg_contender *contender, const jg_problem *problem,
                             jg_error *error) {
    jg_problem spent = *problem;
    return jg_plan_launch(&contender->plan, &spent, &contender->placement, jg_scratch_workspace(&harness->scratch),
                          &harness->stream, error);
}

/* ---- Timing ---- */

typedef struct timed_contender {
    const jg_harness *harness;
    const jg_contender *contender;
    jg_turn turn;
} timed_contender;

static jitgemm_status queue_call(const void *closure, int set, jg_error *error) {
    const timed_contender *timed = closure;
    const jg_problem problem = jg_rotation_problem(timed->turn.operands, set);
    return launch(timed->harness, timed->contender, &problem, error);
}

/* `spacer` is NULL for calls back to back. */
static jitgemm_status record(timed_contender *timed, const jg_harness *harness, const jg_contender *contender,
                             int calls, const jg_spacer *spacer, jg_error *error) {
    *timed =
        (timed_contender){harness, contender, {queue_call, timed, &harness->scratch.timing, calls, .spacer = spacer}};
    return jg_turn_record(&timed->turn, &harness->stream, error);
}

static jitgemm_status queue_flush(void *spacer, const jg_stream *stream, jg_error *error) {
    (void)stream;
    return jg_spacer_queue_flush(spacer, error);
}

/* The flush also gives the host a head start, so that the turn does not wait for its launch. */
static jitgemm_status time_after_flush(const jg_harness *harness, jg_turn *turn, jg_error *error) {
    JG_TRY(jg_spacer_queue_flush(&harness->scratch.spacer, error));
    return jg_turn_time_once(turn, &harness->stream, error);
}

static jitgemm_status queue_spacer(const void *spacer, int set, jg_error *error) {
    (void)set;
    return jg_spacer_queue(spacer, error);
}

static jitgemm_status prepare_spacer(jg_harness *harness, jg_error *error) {
    jg_spacer *spacer = &harness->scratch.spacer;
    JG_TRY(jg_spacer_load(spacer, harness->kernels, &harness->stream, error));
    JG_TRY(jg_recording_create(&harness->stream, queue_flush, spacer, &harness->flush, error));
    jg_turn turn = {queue_spacer, spacer, &harness->scratch.timing, .calls = SPACER_CALLS};
    jitgemm_status status = jg_turn_record(&turn, &harness->stream, error);
    if (status == JITGEMM_OK)
        status = jg_race_run(&(jg_race){&(jg_turn *){&turn}, 1, .rounds = SPACER_TURNS}, &harness->stream, error);
    jg_turn_release(&turn);
    harness->spacer_us = turn.call_us;
    return status;
}

/* Other work on the GPU can make the spacer seem slower than it is, and a time must stay positive. */
static double without_spacer_us(const jg_harness *harness, double spaced_us) {
    return fmax(spaced_us - harness->spacer_us, spaced_us / 8);
}

static int calls_lasting(double turn_us, double call_us) {
    return (int)fmin(ceil(turn_us / call_us), MAX_CALLS_PER_TURN);
}

/* A turn takes no set twice, lest it find some in the L2, unless it would then be too short to time. */
static int spaced_calls(const jg_harness *harness, double turn_us, double call_us) {
    const double spaced_us = call_us + harness->spacer_us;
    return (int)jg_max(jg_min(calls_lasting(turn_us, spaced_us), harness->scratch.timing.sets),
                       calls_lasting(shortest_turn_us, spaced_us));
}

static jitgemm_status time_alone(const jg_harness *harness, jg_contender *contender, jg_error *error) {
    timed_contender timed;
    const int calls = spaced_calls(harness, shortest_turn_us, contender->estimate_us);
    JG_TRY(record(&timed, harness, contender, calls, &harness->scratch.spacer, error));
    const jitgemm_status status = time_after_flush(harness, &timed.turn, error);
    jg_turn_release(&timed.turn);
    contender->time_us = without_spacer_us(harness, timed.turn.call_us);
    contender->rounds = 1;
    return status;
}

/* Gives each contender's time for one call, with any spacer. */
static jitgemm_status race(jg_harness *harness, jg_contender *const *contenders, int count, int rounds, int calls,
                           const jg_spacer *spacer, double *times_us, jg_error *error) {
    lock_gpu(harness);
    if (!harness->has_raced) /* forgets the calls made before the first race, which disturbed no time that counts */
        (void)jg_context_had_work(harness->stream.context);
    harness->has_raced = true;

    timed_contender timed[JG_MAX_RACE_SIZE];
    jg_turn *turns[JG_MAX_RACE_SIZE];
    jitgemm_status status = JITGEMM_OK;
    int recorded = 0;
    for (; recorded < count && status == JITGEMM_OK; ++recorded) {
        turns[recorded] = &timed[recorded].turn;
        status = record(&timed[recorded], harness, contenders[recorded], calls, spacer, error);
    }

    int order[JG_MAX_RACE_TURNS];
    double turns_us[JG_MAX_RACE_TURNS];
    jg_standings_order(count, rounds, order);
    if (status == JITGEMM_OK)
        status =
            jg_race_run(&(jg_race){turns, count, rounds, order, turns_us, harness->flush}, &harness->stream, error);
    for (int index = 0; index < recorded; ++index) jg_turn_release(turns[index]);
    JG_TRY(status);

    jg_standings_judge(count, rounds, order, turns_us, times_us);
    if (spacer) /* chains can vary by themselves */
        jg_steadiness_add(&harness->steadiness, count, rounds, order, turns_us);
    harness->met_other_work |= jg_context_had_work(harness->stream.context);
    for (int index = 0; index < count; ++index) times_us[index] /= calls;
    return JITGEMM_OK;
}

jitgemm_status jg_harness_race(jg_harness *harness, jg_contender *const *contenders, int count, int rounds,
                               double turn_us, jg_error *error) {
    double times_us[JG_MAX_RACE_SIZE];
    const int calls = spaced_calls(harness, turn_us, contenders[0]->time_us);
    JG_TRY(race(harness, contenders, count, rounds, calls, &harness->scratch.spacer, times_us, error));
    for (int index = 0; index < count; ++index) {
        contenders[index]->time_us = without_spacer_us(harness, times_us[index]);
        contenders[index]->rounds += rounds;
    }
    return JITGEMM_OK;
}

jitgemm_status jg_harness_race_back_to_back(jg_harness *harness, jg_contender *const *contenders, int count, int rounds,
                                            double *times_us, jg_error *error) {
    const int calls = (int)jg_min(calls_lasting(longest_chain_us, contenders[0]->time_us), CHAIN_CALLS);
    return race(harness, contenders, count, rounds, calls, NULL, times_us, error);
}

/* ---- Checking ---- */

/* Drops a contender that the driver refuses. After a sticky error the stream fails too, and the search cannot go on. */
static jitgemm_status drop_if_refused(const jg_harness *harness, jg_contender *contender, jitgemm_status status,
                                      jg_error *error) {
    jg_error ignored;
    if (status == JITGEMM_DEVICE_ERROR ? jg_stream_wait(&harness->stream, &ignored) != JITGEMM_OK
                                       : status != JITGEMM_UNSUPPORTED)
        return status;
    jg_contender_drop(contender, JG_DROPPED_UNFIT, "%s", error->message);
    return JITGEMM_OK;
}

static jitgemm_status run_and_compare(const jg_harness *harness, jg_contender *contender, const jg_check *check,
                                      jg_error *error) {
    jg_verdict verdict;
    if (contender->placement.workspace_bytes) /* what the last contender left there could hide a missing write */
        JG_TRY(jg_memory_set(&harness->stream, jg_scratch_workspace(&harness->scratch), 0xff,
                             contender->placement.workspace_bytes, error));
    const jitgemm_status status = launch(harness, contender, &check->problem, error);
    if (status != JITGEMM_OK) return drop_if_refused(harness, contender, status, error);
    JG_TRY(jg_check_compare(check, &verdict, error));
    if (!verdict.passed)
        jg_contender_drop(contender, JG_DROPPED_WRONG, "wrong on %s data: %s", check->exact ? "exact" : "full-mantissa",
                          verdict.reason);
    return JITGEMM_OK;
}

static jitgemm_status load(jg_harness *harness, jg_contender *contender, const jg_problem *problem, jg_error *error) {
    const char *reason =
        jg_candidate_reject_reason(&contender->candidate, &problem->key, jg_context_device(harness->stream.context));
    if (reason) return JG_UNSUPPORTED(error, "cannot run the slice that is timed: %s", reason);
    JG_TRY(jg_plan_load(harness->kernels, harness->stream.context, &contender->candidate, &problem->key,
                        &contender->plan, error));
    if (!jg_plan_place(&contender->plan, problem, jg_scratch_workspace_limit_bytes(&harness->scratch),
                       &contender->placement))
        return JG_UNSUPPORTED(error, "needs too much workspace");
    return JITGEMM_OK;
}

jitgemm_status jg_harness_qualify(jg_harness *harness, jg_contender *contender, jg_error *error) {
    jg_check check = jg_rotation_check(&harness->scratch.exact, harness->kernels, &harness->stream);
    check.exact = true;
    lock_gpu(harness);
    if (!harness->is_prepared) { /* only now, so that the tools' kernels compile beside the contenders' */
        JG_TRY(jg_scratch_fill(&harness->scratch, harness->kernels, &harness->stream, error));
        JG_TRY(jg_check_expect(&check, error));
        JG_TRY(prepare_spacer(harness, error));
        harness->is_prepared = true;
    }

    const jitgemm_status status = load(harness, contender, &check.problem, error);
    if (status != JITGEMM_OK) return drop_if_refused(harness, contender, status, error);

    JG_TRY(jg_scratch_reserve_workspace(&harness->scratch, contender->placement.workspace_bytes, error));
    JG_TRY(jg_check_poison(&check, error));
    const jg_contents contents = jg_contents_for_timing(&check.problem.key); /* as the sets share them */
    JG_TRY(jg_contents_refill(&contents, &harness->scratch.exact, harness->kernels, &harness->stream, error));
    JG_TRY(run_and_compare(harness, contender, &check, error));
    return contender->dropped ? JITGEMM_OK : time_alone(harness, contender, error);
}

jitgemm_status jg_harness_confirm(jg_harness *harness, jg_contender *contender, jg_error *error) {
    jg_rotation operands = harness->scratch.timing;
    operands.alpha *= -1; /* a larger alpha could push a result out of f16's range */
    operands.beta = 3;
    const jg_contents contents = jg_contents_for_timing(&operands.key);
    const jg_check check = jg_rotation_check(&operands, harness->kernels, &harness->stream);
    lock_gpu(harness);
    JG_TRY(jg_contents_write_factors(&operands, harness->kernels, &harness->stream, error));
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(jg_contents_refill(&contents, &operands, harness->kernels, &harness->stream, error));
    JG_TRY(jg_check_expect(&check, error));
    return run_and_compare(harness, contender, &check, error);
}
