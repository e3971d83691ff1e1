#include "measure.h"

#include "core/median.h"
#include "families/families.h"
#include "tune/contents.h"

#include <math.h>
#include <stdio.h>

#define ROTATION_BYTES (128 * JG_MIB)
enum {
    MAX_SETS = 8192, /* binds only below 16 KiB a set, where a call's time is its launch's */
    FINAL_ROUNDS = 7,
    FINAL_GRAPH_US = 1500,
    HEAT_ROUNDS = 5,
    HEAT_GRAPH_US = 200,
    JITGEMM = -1, /* in place of one of the peer's algorithms */
    MAX_FINALISTS = 3,
};

/* ---- Operands ---- */

static jg_rotation lay_out(const jg_key *key, uint64_t arena) {
    jg_rotation operands = jg_rotation_lay_out(key, ROTATION_BYTES, MAX_SETS);
    operands.memory = arena;
    return operands;
}

int64_t measure_arena_bytes(const jg_key *key) {
    return lay_out(key, 0).bytes;
}

static jitgemm_status fill(const bench *self, const jg_rotation *operands, jg_error *error) {
    const jg_contents contents = jg_contents_for_timing(&operands->key);
    JG_TRY(jg_contents_fill(&contents, operands, jg_runtime_kernels(self->runtime), &self->stream, error));
    return jg_stream_wait(&self->stream, error);
}

/* ---- Contenders ---- */

typedef struct contender {
    const bench *bench;
    const jg_rotation *operands;
    int algorithm; /* the peer's, or JITGEMM */
    int calls;
    jg_recording *recording;
    double samples_us[FINAL_ROUNDS]; /* of one call */
    int sample_count;
    double time_us; /* their median */
} contender;

static jitgemm_status queue_call(const contender *entry, int call, const jg_stream *stream, jg_error *error) {
    const jg_problem problem = jg_rotation_problem(entry->operands, call);
    if (entry->algorithm != JITGEMM) return peer_gemm(&entry->bench->peer, entry->algorithm, &problem, stream, error);
    const jitgemm_problem given = jg_problem_public(&problem);
    const jitgemm_status status = jitgemm_gemm(entry->bench->runtime, &given, stream->handle);
    return status == JITGEMM_OK ? status : JG_FAIL(error, status, "%s", jitgemm_last_error());
}

static jitgemm_status queue_calls(void *closure, const jg_stream *stream, jg_error *error) {
    const contender *entry = closure;
    for (int call = 0; call < entry->calls; ++call) JG_TRY(queue_call(entry, call, stream, error));
    return JITGEMM_OK;
}

/* Records whole rotations that last at least graph_us if a call takes call_us, and forgets earlier samples. */
static jitgemm_status record(contender *entry, double graph_us, double call_us, jg_error *error) {
    jg_recording_destroy(entry->recording);
    entry->recording = NULL;
    entry->sample_count = 0;
    entry->calls = (int)jg_round_up((int64_t)ceil(graph_us / call_us), entry->operands->sets);
    return jg_recording_create(&entry->bench->stream, queue_calls, entry, &entry->recording, error);
}

/* The contenders take turns with no pause, since heat and power move a kernel's time from one moment to the next. */
static jitgemm_status run_rounds(contender *const *entries, int count, int rounds, jg_error *error) {
    enum { MAX_REPLAYS = 1 + (PEER_MAX_ALGORITHMS + 1) * FINAL_ROUNDS };
    jg_recording *order[MAX_REPLAYS];
    double times_us[MAX_REPLAYS];
    order[0] = entries[count - 1]->recording; /* not counted: it lets the host get ahead of the GPU */
    for (int turn = 0; turn < rounds * count; ++turn) order[1 + turn] = entries[turn % count]->recording;
    JG_TRY(jg_recordings_time(&entries[0]->bench->stream, order, 1 + rounds * count, times_us, error));

    for (int turn = 0; turn < rounds * count; ++turn) {
        contender *entry = entries[turn % count];
        entry->samples_us[entry->sample_count++] = times_us[1 + turn] / entry->calls;
        entry->time_us = jg_median(entry->samples_us, entry->sample_count);
    }
    return JITGEMM_OK;
}

static contender *fastest_of(contender *const *entries, int count) {
    contender *fastest = entries[0];
    for (int index = 1; index < count; ++index)
        if (entries[index]->time_us < fastest->time_us) fastest = entries[index];
    return fastest;
}

/* Finds the peer's fastest algorithm in short rounds, each of which drops those that are clearly slower. */
static jitgemm_status run_heats(contender **entries, int count, contender **best, jg_error *error) {
    static const double tolerated[HEAT_ROUNDS] = {1.5, 1.25, 1.15, 1.1, 1};
    for (int round = 0; round < HEAT_ROUNDS && (round == 0 || count > 1); ++round) {
        JG_TRY(run_rounds(entries, count, 1, error));
        const double limit_us = tolerated[round] * fastest_of(entries, count)->time_us;
        int kept = 0;
        for (int index = 0; index < count; ++index)
            if (entries[index]->time_us <= limit_us) entries[kept++] = entries[index];
        count = kept;
    }
    *best = entries[0];
    return JITGEMM_OK;
}

/* Each finalist's time_us is a guess beforehand. One that proves too high gives too short a graph, and a rerun. */
static jitgemm_status run_final(contender *const *finalists, int count, jg_error *error) {
    for (bool long_enough = false; !long_enough;) {
        for (int index = 0; index < count; ++index)
            JG_TRY(record(finalists[index], 1.15 * FINAL_GRAPH_US, finalists[index]->time_us, error));
        JG_TRY(run_rounds(finalists, count, FINAL_ROUNDS, error));
        long_enough = true;
        for (int index = 0; index < count; ++index)
            long_enough &= finalists[index]->time_us * finalists[index]->calls >= FINAL_GRAPH_US;
    }
    return JITGEMM_OK;
}

/* Checks what the timed graph itself writes. */
static jitgemm_status check_result(const contender *entry, measurement *result, jg_error *error) {
    jg_check check =
        jg_rotation_check(entry->operands, jg_runtime_kernels(entry->bench->runtime), &entry->bench->stream);
    check.foreign = entry->algorithm != JITGEMM;
    double time_us = 0;
    jg_verdict verdict;
    JG_TRY(jg_check_poison(&check, error));
    JG_TRY(jg_check_expect(&check, error));
    JG_TRY(jg_recordings_time(check.stream, &entry->recording, 1, &time_us, error));
    JG_TRY(jg_check_compare(&check, &verdict, error));
    if (!verdict.passed && !result->fault[0])
        snprintf(result->fault, sizeof result->fault, "%s: %s", entry->algorithm == JITGEMM ? "jitgemm" : "cuBLASLt",
                 verdict.reason);
    return JITGEMM_OK;
}

/* ---- One shape ---- */

static jitgemm_status make_first_call(const contender *ours, measurement *result, jg_error *error) {
    const bench *self = ours->bench;
    const double start_ms = jg_now_ms();
    JG_TRY(queue_call(ours, 0, &self->stream, error));
    result->first_call_ms = jg_now_ms() - start_ms;
    const jg_key key = jg_key_canonical(&ours->operands->key);
    (void)jg_runtime_outcome(self->runtime, self->stream.context, &key, &result->outcome);
    return JITGEMM_OK;
}

static jitgemm_status race(contender *ours, contender *peers, int peer_count, measurement *result, jg_error *error) {
    JG_TRY(make_first_call(ours, result, error));
    JG_TRY(record(ours, HEAT_GRAPH_US, result->floor_us, error));
    JG_TRY(run_rounds(&ours, 1, 1, error));

    contender *entries[PEER_MAX_ALGORITHMS];
    int count = 0;
    for (contender *entry = peers; entry < peers + peer_count; ++entry) {
        /* An eager call loads the algorithm's kernel, or shows that it does not run after all. */
        if (queue_call(entry, 0, &ours->bench->stream, error) != JITGEMM_OK) continue;
        JG_TRY(record(entry, HEAT_GRAPH_US, result->floor_us, error));
        entries[count++] = entry;
    }

    contender *first = count > 0 ? entries[0] : NULL;
    contender *best = NULL;
    if (first) JG_TRY(run_heats(entries, count, &best, error));

    contender *const finalists[MAX_FINALISTS] = {ours, best, first};
    const int finalist_count = !first ? 1 : best == first ? 2 : 3;
    JG_TRY(run_final(finalists, finalist_count, error));
    for (int index = 0; index < finalist_count; ++index) JG_TRY(check_result(finalists[index], result, error));
    result->time_us = ours->time_us;
    if (!first) return JITGEMM_OK;
    result->peer_first_us = first->time_us;
    result->peer_best_us = fmin(best->time_us, first->time_us);
    return JITGEMM_OK;
}

jitgemm_status measure(bench *self, const jg_key *key, measurement *result, jg_error *error) {
    *result = (measurement){.floor_us = jg_floor_us(key, jg_context_device(self->stream.context))};
    const jg_rotation operands = lay_out(key, self->arena);
    const jg_problem first = jg_rotation_problem(&operands, 0);
    JG_TRY(peer_prepare(&self->peer, &first, error));
    JG_TRY(fill(self, &operands, error));

    contender entries[1 + PEER_MAX_ALGORITHMS];
    for (int index = 0; index < JG_COUNT(entries); ++index)
        entries[index] = (contender){.bench = self, .operands = &operands, .algorithm = JITGEMM + index};
    const jitgemm_status status = race(&entries[0], &entries[1], self->peer.algorithm_count, result, error);
    for (int index = 0; index < JG_COUNT(entries); ++index) jg_recording_destroy(entries[index].recording);
    return status;
}
