#include "tune/track.h"

#include "tune/contents.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const double qualifying_turn_us = 100;
enum { MAX_CALLS_PER_TURN = 256, GPU_WAIT_MS = 1200 };

void jg_contender_drop(jg_contender *contender, jg_drop kind, const char *format, ...) {
    contender->dropped = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(contender->why_dropped, sizeof contender->why_dropped, format, arguments);
    va_end(arguments);
}

jitgemm_status jg_track_open(jg_track *track, jg_kernels *kernels, jg_context *context, const jg_key *key,
                             double estimate_us, int64_t limit_bytes, const atomic_bool *cancelled, jg_error *error) {
    *track = (jg_track){.kernels = kernels, .cancelled = cancelled};
    JG_TRY(jg_scratch_allocate(&track->scratch, key, estimate_us, limit_bytes, jg_context_device(context), error));
    return jg_stream_create(context, &track->stream, error);
}

void jg_track_close(jg_track *track) {
    jg_stream_destroy(&track->stream);
    jg_track_yield(track);
    jg_scratch_free(&track->scratch);
}

/* ---- Sharing the GPU ---- */

static void take_turn(jg_track *track) {
    static atomic_bool is_stuck; /* the last wait ran out, as it does on a stopped process, which costs no second one */
    if (track->has_turn) return;
    const bool is_taken = jg_lock_take(&track->gpu_lock, jg_context_uuid(track->stream.context),
                                       is_stuck ? 0 : GPU_WAIT_MS, track->cancelled);
    is_stuck = !is_taken;
    track->met_other_work |= !is_taken;
    track->has_turn = true;
}

void jg_track_yield(jg_track *track) {
    jg_lock_release(&track->gpu_lock);
    track->has_turn = false;
}

bool jg_track_was_disturbed(const jg_track *track) {
    return track->met_other_work || jg_steadiness_is_poor(&track->steadiness);
}

/* ---- Launching ---- */

static jitgemm_status launch(const jg_track *track, const jg_contender *contender, const jg_problem *problem,
                             jg_error *error) {
    return jg_plan_launch(&contender->plan, problem, &contender->fit, jg_scratch_workspace(&track->scratch),
                          &track->stream, error);
}

/* ---- Timing ---- */

typedef struct turn {
    jg_track *track;
    const jg_contender *contender;
    int calls;
} turn;

/* Each call takes the next set of operands, so the turns of a race share one rotation through them. */
static jitgemm_status queue_turn(void *closure, const jg_stream *stream, jg_error *error) {
    const turn *t = closure;
    (void)stream;
    for (int call = 0; call < t->calls; ++call) {
        const jg_problem problem = jg_rotation_problem(&t->track->scratch.timing, t->track->next_set++);
        JG_TRY(launch(t->track, t->contender, &problem, error));
    }
    return JITGEMM_OK;
}

static int calls_lasting(double turn_us, double call_us, int64_t least) {
    return (int)fmin(fmax(ceil(turn_us / call_us), (double)least), MAX_CALLS_PER_TURN);
}

static jitgemm_status time_alone(jg_track *track, jg_contender *contender, jg_error *error) {
    turn t = {track, contender, calls_lasting(qualifying_turn_us, contender->estimate_us, 1)};
    jg_recording *recording;
    double turn_us = 0;
    JG_TRY(jg_recording_create(&track->stream, queue_turn, &t, &recording, error));
    const jitgemm_status status = jg_recordings_time(&track->stream, &recording, 1, &turn_us, error);
    jg_recording_destroy(recording);
    contender->time_us = turn_us / t.calls;
    contender->rounds = 1;
    return status;
}

jitgemm_status jg_track_race(jg_track *track, jg_contender *const *contenders, int count, int rounds, double turn_us,
                             jg_error *error) {
    take_turn(track);
    if (!track->has_raced) (void)jg_context_had_work(track->stream.context); /* it was before any time that counts */
    track->has_raced = true;

    jg_recording *recordings[JG_MAX_RACE_SIZE] = {0};
    const int calls = calls_lasting(turn_us, contenders[0]->time_us, jg_divide_up(track->scratch.timing.sets, count));
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < count && status == JITGEMM_OK; ++index)
        status = jg_recording_create(&track->stream, queue_turn, &(turn){track, contenders[index], calls},
                                     &recordings[index], error);

    /* A first turn that does not count gives the host a head start, so that no later one waits for it. */
    int order[JG_MAX_RACE_TURNS];
    jg_recording *turns[1 + JG_MAX_RACE_TURNS] = {recordings[count - 1]};
    double turns_us[1 + JG_MAX_RACE_TURNS], times_us[JG_MAX_RACE_SIZE];
    jg_standings_order(count, rounds, order);
    for (int index = 0; index < count * rounds; ++index) turns[1 + index] = recordings[order[index]];
    if (status == JITGEMM_OK) status = jg_recordings_time(&track->stream, turns, 1 + count * rounds, turns_us, error);
    for (int index = 0; index < count; ++index) jg_recording_destroy(recordings[index]);
    JG_TRY(status);

    jg_standings_judge(count, rounds, order, turns_us + 1, times_us);
    jg_steadiness_add(&track->steadiness, count, rounds, order, turns_us + 1);
    track->met_other_work |= jg_context_had_work(track->stream.context);
    for (int index = 0; index < count; ++index) {
        contenders[index]->time_us = times_us[index] / calls;
        contenders[index]->rounds += rounds;
    }
    return JITGEMM_OK;
}

/* ---- Checking ---- */

/* Drops a contender that the driver refuses. After a sticky error the stream fails too, and the search cannot go on. */
static jitgemm_status drop_if_refused(const jg_track *track, jg_contender *contender, jitgemm_status status,
                                      jg_error *error) {
    jg_error ignored;
    if (status == JITGEMM_DEVICE_ERROR ? jg_stream_wait(&track->stream, &ignored) != JITGEMM_OK
                                       : status != JITGEMM_UNSUPPORTED)
        return status;
    jg_contender_drop(contender, JG_DROPPED_UNFIT, "%s", error->message);
    return JITGEMM_OK;
}

static jitgemm_status run_and_compare(const jg_track *track, jg_contender *contender, const jg_check *check,
                                      jg_error *error) {
    jg_verdict verdict;
    if (contender->fit.workspace_bytes) /* what the last contender left there could hide a missing write */
        JG_TRY(jg_memory_set(&track->stream, jg_scratch_workspace(&track->scratch), 0xff,
                             contender->fit.workspace_bytes, error));
    const jitgemm_status status = launch(track, contender, &check->problem, error);
    if (status != JITGEMM_OK) return drop_if_refused(track, contender, status, error);
    JG_TRY(jg_check_compare(check, &verdict, error));
    if (!verdict.passed)
        jg_contender_drop(contender, JG_DROPPED_WRONG, "wrong on %s data: %s", check->exact ? "exact" : "full-mantissa",
                          verdict.reason);
    return JITGEMM_OK;
}

static jitgemm_status load(jg_track *track, jg_contender *contender, const jg_problem *problem, jg_error *error) {
    const char *reason =
        jg_candidate_reject_reason(&contender->candidate, &problem->key, jg_context_device(track->stream.context));
    if (reason) return JG_UNSUPPORTED(error, "cannot run the slice that is timed: %s", reason);
    JG_TRY(jg_plan_load(track->kernels, track->stream.context, &contender->candidate, &problem->key, &contender->plan,
                        error));
    if (!jg_plan_fit(&contender->plan, problem, jg_scratch_workspace_limit_bytes(&track->scratch), &contender->fit))
        return JG_UNSUPPORTED(error, "needs too much workspace");
    return JITGEMM_OK;
}

jitgemm_status jg_track_qualify(jg_track *track, jg_contender *contender, jg_error *error) {
    jg_check check = jg_rotation_check(&track->scratch.exact, track->kernels, &track->stream);
    check.exact = true;
    take_turn(track);
    if (!track->filled) { /* not at opening, so that the kernels for it compile beside the contenders' */
        JG_TRY(jg_scratch_fill(&track->scratch, track->kernels, &track->stream, error));
        JG_TRY(jg_check_expect(&check, error));
        track->filled = true;
    }

    const jitgemm_status status = load(track, contender, &check.problem, error);
    if (status != JITGEMM_OK) return drop_if_refused(track, contender, status, error);

    JG_TRY(jg_scratch_reserve_workspace(&track->scratch, contender->fit.workspace_bytes, error));
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(run_and_compare(track, contender, &check, error));
    return contender->dropped ? JITGEMM_OK : time_alone(track, contender, error);
}

jitgemm_status jg_track_confirm(jg_track *track, jg_contender *contender, jg_error *error) {
    jg_rotation operands = track->scratch.timing;
    operands.alpha *= -1; /* which cannot push a sum out of f16's range */
    operands.beta = 3;
    const jg_contents contents = jg_contents_for_timing(&operands.key);
    const jg_check check = jg_rotation_check(&operands, track->kernels, &track->stream);
    take_turn(track);
    JG_TRY(jg_contents_write_factors(&operands, track->kernels, &track->stream, error));
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(jg_contents_fill_c(&contents, &operands, track->kernels, &track->stream, error));
    JG_TRY(jg_check_expect(&check, error));
    return run_and_compare(track, contender, &check, error);
}
