#include "race.h"

#include "capture.h"
#include "verify/contents.h"

#include <math.h>
#include <stdio.h>

#define FINAL_ROTATION_BYTES (1024 * JG_MIB)
#define HEAT_ROTATION_BYTES (128 * JG_MIB)
enum {
    MAX_SETS = 8192, /* binds only below 128 KiB a set, where a call's time is its launch's */
    FINAL_TURN_US = 1500,
    HEAT_ROUNDS = 5,
    HEAT_TURN_US = 200,
};

jg_rotation race_lay_out(const jg_key *key) {
    return jg_rotation_lay_out(key, FINAL_ROTATION_BYTES, MAX_SETS);
}

jg_rotation race_lay_out_for_heats(const jg_key *key) {
    return jg_rotation_lay_out(key, HEAT_ROTATION_BYTES, MAX_SETS);
}

jitgemm_status race_fill(const jg_rotation *operands, jg_kernels *kernels, const jg_stream *stream, jg_error *error) {
    const jg_contents contents = jg_contents_for_timing(&operands->key);
    JG_TRY(jg_contents_fill(&contents, operands, kernels, stream, error));
    return jg_stream_wait(stream, error);
}

/* ---- Turns ---- */

static jitgemm_status queue_call(const void *closure, int set, jg_error *error) {
    const contender *entry = closure;
    return entry->queue(entry, set, error);
}

/* Gives the contender a new turn, of whole passes through its first `sets` that last at least turn_us if a call takes
 * call_us. Other libraries' calls reach a graph only by capture. */
static jitgemm_status prepare_turn(contender *entry, int sets, double turn_us, double call_us, jg_error *error) {
    jg_turn_release(&entry->turn);
    entry->walked = *entry->operands;
    entry->walked.sets = sets;
    entry->turn =
        (jg_turn){queue_call, entry, &entry->walked,
                  .calls = jg_turn_whole_rotations(&entry->walked, turn_us / call_us), .spacer = entry->spacer};
    if (entry->is_eager) return JITGEMM_OK;
    CUgraph graph = NULL;
    JG_TRY(capture_graph(entry->stream, jg_turn_queue, &entry->turn, &graph, error));
    const jitgemm_status status = jg_recording_of_graph(graph, entry->stream, &entry->turn.recording, error);
    (void)jg_driver.cuGraphDestroy(graph);
    return status;
}

static jitgemm_status prepare_heat_turn(contender *entry, double floor_us, jg_error *error) {
    return prepare_turn(entry, race_lay_out_for_heats(&entry->operands->key).sets, HEAT_TURN_US, floor_us, error);
}

void race_release(contender *entries, int count) {
    for (contender *entry = entries; entry < entries + count; ++entry) jg_turn_release(&entry->turn);
}

jitgemm_status race_replay(const contender *entry, jg_error *error) {
    jg_turn turn = entry->turn; /* a copy, so that the replay adds no sample to the result */
    if (!entry->is_eager) return jg_turn_time_once(&turn, entry->stream, error);
    JG_TRY(jg_turn_queue(&turn, entry->stream, error));
    return jg_stream_wait(entry->stream, error);
}

/* The turn is taken twice. The first time lets the host get ahead of the GPU, and does not count. */
static jitgemm_status take_turn_between(contender *entry, CUevent events[2], jg_error *error) {
    for (int index = 0; index < 2; ++index)
        JG_TRY(jg_driver_check(jg_driver.cuEventCreate(&events[index], CU_EVENT_DEFAULT), "create an event", error));
    for (int index = 0; index < 2; ++index) {
        JG_TRY(jg_turn_queue(&entry->turn, entry->stream, error));
        JG_TRY(
            jg_driver_check(jg_driver.cuEventRecord(events[index], entry->stream->handle), "record an event", error));
    }
    JG_TRY(jg_stream_wait(entry->stream, error));
    float elapsed_ms = 0;
    JG_TRY(jg_driver_check(jg_driver.cuEventElapsedTime(&elapsed_ms, events[0], events[1]), "read a time", error));
    jg_turn_add_sample(&entry->turn, 1e3 * elapsed_ms);
    return JITGEMM_OK;
}

static jitgemm_status take_eager_turn(contender *entry, jg_error *error) {
    CUevent events[2] = {0};
    const jitgemm_status status = take_turn_between(entry, events, error);
    for (int index = 0; index < 2 && events[index]; ++index) (void)jg_driver.cuEventDestroy(events[index]);
    return status;
}

/* A turn's time depends on the power that those before it drew. So each round starts one contender further on, and
 * every other round goes backwards. */
static void order_turns(int count, int rounds, int *order) {
    for (int round = 0; round < rounds; ++round)
        for (int place = 0; place < count; ++place) *order++ = (round + (round % 2 ? count - place : place)) % count;
}

/* Eager contenders take their turns after each round of the others. */
static jitgemm_status run_rounds(contender *const *entries, int count, int rounds, jg_error *error) {
    if (count == 0) return JITGEMM_OK;
    jg_turn *recorded[RACE_MAX_CONTENDERS];
    int order[RACE_MAX_CONTENDERS * RACE_FINAL_ROUNDS];
    jg_race race = {.turns = recorded, .rounds = rounds, .order = order};
    for (int index = 0; index < count; ++index)
        if (!entries[index]->is_eager) recorded[race.count++] = &entries[index]->turn;
    order_turns(race.count, rounds, order);
    if (race.count == count) return jg_race_run(&race, entries[0]->stream, error);

    race.rounds = 1;
    for (int round = 0; round < rounds; ++round, race.order += race.count) {
        JG_TRY(jg_race_run(&race, entries[0]->stream, error));
        for (int index = 0; index < count; ++index)
            if (entries[index]->is_eager) JG_TRY(take_eager_turn(entries[index], error));
    }
    return JITGEMM_OK;
}

/* ---- Races ---- */

jitgemm_status race_alone(contender *entry, double floor_us, jg_error *error) {
    JG_TRY(prepare_heat_turn(entry, floor_us, error));
    return run_rounds(&entry, 1, 1, error);
}

/* A call outside any graph loads the contender's kernels, or shows that it does not run after all. */
static bool qualifies(contender *entry, double floor_us) {
    jg_error cause;
    if (entry->queue(entry, 0, &cause) == JITGEMM_OK && prepare_heat_turn(entry, floor_us, &cause) == JITGEMM_OK)
        return true;
    fprintf(stderr, "jitgemm-bench: %s: algorithm %d of %s does not run: %s\n",
            jg_key_describe(&entry->operands->key).text, entry->algorithm, entry->name, cause.message);
    return false;
}

static double shortest_time_us(contender *const *entries, int count) {
    double time_us = INFINITY;
    for (int index = 0; index < count; ++index) time_us = fmin(time_us, entries[index]->turn.call_us);
    return time_us;
}

/* Each round is short, and drops those that are clearly slower. */
jitgemm_status race_heats(contender *entries, int count, double floor_us, heat_winners *winners, jg_error *error) {
    static const double tolerated[HEAT_ROUNDS] = {1.5, 1.25, 1.15, 1.1, 1};
    contender *field[RACE_MAX_CONTENDERS] = {0};
    int running = 0;
    for (contender *entry = entries; entry < entries + count; ++entry)
        if (qualifies(entry, floor_us)) field[running++] = entry;
    winners->first = field[0];

    for (int round = 0; round < HEAT_ROUNDS && (round == 0 || running > 1); ++round) {
        JG_TRY(run_rounds(field, running, 1, error));
        const double limit_us = tolerated[round] * shortest_time_us(field, running);
        int kept = 0;
        for (int index = 0; index < running; ++index)
            if (field[index]->turn.call_us <= limit_us) field[kept++] = field[index];
        running = kept;
    }
    winners->fastest = field[0];
    return JITGEMM_OK;
}

/* A rough time that proves too high gives too short a turn, and a rerun. */
jitgemm_status race_final(contender *const *finalists, int count, jg_error *error) {
    for (bool long_enough = false; !long_enough;) {
        for (int index = 0; index < count; ++index)
            JG_TRY(prepare_turn(finalists[index], finalists[index]->operands->sets, 1.15 * FINAL_TURN_US,
                                finalists[index]->turn.call_us, error));
        JG_TRY(run_rounds(finalists, count, RACE_FINAL_ROUNDS, error));
        long_enough = true;
        for (int index = 0; index < count; ++index)
            long_enough &= finalists[index]->turn.call_us * finalists[index]->turn.calls >= FINAL_TURN_US;
    }
    return JITGEMM_OK;
}
