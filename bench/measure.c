#include "measure.h"

#include "families/families.h"
#include "peer.h"
#include "verify/contents.h"

#include <stdio.h>

enum { LAUNCH_FLOOR_US = 1, LONG_CALL_US = 500 };

static jitgemm_status make_first_call(const bench *self, const contender *ours, measurement *result, jg_error *error) {
    const double start_ms = jg_now_ms();
    JG_TRY(ours->queue(ours, 0, error));
    result->first_call_ms = jg_now_ms() - start_ms;
    const jg_key key = jg_key_canonical(&ours->operands->key);
    (void)jg_runtime_outcome(self->ours.runtime, self->stream.context, &key, &result->outcome);
    return JITGEMM_OK;
}

/* Whether set 0 holds the results of one call after a whole turn. It does not where a matrix is updated in place, or
 * where the calls on later sets overwrite the amax that all sets share. */
static bool survives_turn(const jg_key *key) {
    return !(jg_key_read_matrices(key) & jg_key_written_matrices(key)) && !jg_program_amax(&key->program);
}

/* Checks what the timed calls themselves write, or else a call like them. */
static jitgemm_status check_result(const bench *self, const contender *entry, measurement *result, jg_error *error) {
    const jg_rotation *operands = entry->operands;
    const jg_contents contents = jg_contents_for_timing(&operands->key);
    jg_check check = jg_rotation_check(operands, jg_runtime_kernels(self->ours.runtime), &self->stream);
    check.foreign = !entry->is_jitgemm;
    jg_verdict verdict;
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(jg_contents_refill(&contents, operands, check.kernels, check.stream, error));
    JG_TRY(jg_check_expect(&check, error));
    JG_TRY(survives_turn(&operands->key) ? race_replay(entry, error) : entry->queue(entry, 0, error));
    JG_TRY(jg_check_compare(&check, &verdict, error));
    if (!verdict.passed && !result->fault[0])
        snprintf(result->fault, sizeof result->fault, "%s: %s", entry->name, verdict.reason);
    return JITGEMM_OK;
}

static double own_time_us(const contender *entry, const measurement *result) {
    return entry->turn.call_us - result->spacer_us;
}

static void record_peer(const heat_winners *winners, double extra_bytes_us, measurement *result) {
    const contender *first = winners->first;
    const contender *best = winners->fastest->turn.call_us < first->turn.call_us ? winners->fastest : first;
    result->rivals_us[PEER_FIRST] = own_time_us(first, result) + extra_bytes_us;
    result->rivals_us[PEER_BEST] = own_time_us(best, result) + extra_bytes_us;
    result->extra_bytes_us = extra_bytes_us;
    result->peer_name = best->name;
}

static jitgemm_status queue_spacer(const contender *entry, int set, jg_error *error) {
    (void)set;
    return jg_spacer_queue(entry->context, error);
}

/* `other` runs only if it has a function to queue, and `spacer` only if calls are spaced. */
static jitgemm_status race(const bench *self, contender *ours, contender *other, peer *theirs, contender *spacer,
                           measurement *result, jg_error *error) {
    ours->spacer = other->spacer = result->way == SPACED ? &self->spacer : NULL;
    ours->is_eager = other->is_eager = result->way == EAGER;
    for (contender *entry = theirs->entries; entry < theirs->entries + theirs->count; ++entry) {
        entry->spacer = ours->spacer;
        entry->is_eager |= ours->is_eager; /* some peers always are, and that way comes last */
    }

    heat_winners others, peers;
    if (result->way == SPACED) JG_TRY(race_alone(spacer, LAUNCH_FLOOR_US, error));
    JG_TRY(race_alone(ours, result->floor_us, error));
    JG_TRY(race_heats(other, other->queue ? 1 : 0, result->floor_us, &others, error));
    JG_TRY(race_heats(theirs->entries, theirs->count, result->floor_us, &peers, error));

    contender *finalists[2 + RIVALS] = {ours};
    int count = 1;
    if (others.first) finalists[count++] = others.first;
    if (peers.first) finalists[count++] = peers.fastest;
    if (peers.first != peers.fastest) finalists[count++] = peers.first;
    finalists[count] = spacer;
    JG_TRY(race_final(finalists, count + (result->way == SPACED), error));
    for (int index = 0; index < count; ++index) JG_TRY(check_result(self, finalists[index], result, error));

    if (result->way == SPACED) result->spacer_us = spacer->turn.call_us;
    result->time_us = own_time_us(ours, result);
    if (others.first) result->rivals_us[OTHER_BUILD] = own_time_us(others.first, result);
    if (peers.first) record_peer(&peers, theirs->extra_bytes_us, result);
    return JITGEMM_OK;
}

jitgemm_status measure(bench *self, const jg_key *key, measurement results[WAYS], jg_error *error) {
    measurement common = {.floor_us = jg_floor_us(key, jg_context_device(self->stream.context)), .peer_name = ""};
    jg_rotation operands = race_lay_out(key);
    operands.memory = self->arena;
    contender ours = build_enter(&self->ours, &operands, &self->stream);
    contender other = self->other.open ? build_enter(&self->other, &operands, &self->stream) : (contender){0};
    if (self->preloaded.classic.handle) (void)preloaded_enter(&self->preloaded, &operands, &self->stream, &other);
    contender spacer = {"the spacer", &operands, &self->stream, queue_spacer, .context = &self->spacer};
    JG_TRY(race_fill(&operands, jg_runtime_kernels(self->ours.runtime), &self->stream, error));
    JG_TRY(make_first_call(self, &ours, &common, error));

    /* A runtime that has seen many sizes tunes further ones with less effort, so each shape gets a new one. */
    if (self->other.open) JG_TRY(build_open(&self->other, error));
    peer theirs;
    peer_prepare(&theirs, &self->lt, &self->ours, &operands, &self->stream);
    jitgemm_status status = JITGEMM_OK;
    bool is_done = false;
    for (way timed = 0; timed < WAYS && status == JITGEMM_OK; ++timed) {
        results[timed] = common;
        results[timed].way = timed;
        results[timed].is_timed = self->is_timed[timed] && !is_done;
        if (results[timed].is_timed) status = race(self, &ours, &other, &theirs, &spacer, &results[timed], error);
        is_done |= self->times_long_calls_once && results[timed].time_us > LONG_CALL_US;
    }
    race_release(&spacer, 1);
    race_release(&ours, 1);
    race_release(&other, 1);
    peer_release(&theirs);
    build_close(&self->other);
    return status;
}
