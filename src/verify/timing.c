#include "verify/timing.h"

#include "core/median.h"

#include <assert.h>
#include <math.h>

int jg_turn_whole_rotations(const jg_rotation *operands, double least) {
    return (int)jg_round_up((int64_t)ceil(least), operands->sets);
}

jitgemm_status jg_turn_queue(void *turn, const jg_stream *stream, jg_error *error) {
    const jg_turn *self = turn;
    (void)stream;
    for (int call = 0; call < self->calls; ++call) {
        if (self->spacer) JG_TRY(jg_spacer_queue(self->spacer, error));
        JG_TRY(self->queue_call(self->closure, call % self->operands->sets, error));
    }
    return JITGEMM_OK;
}

jitgemm_status jg_turn_record(jg_turn *turn, const jg_stream *stream, jg_error *error) {
    return jg_recording_create(stream, jg_turn_queue, turn, &turn->recording, error);
}

void jg_turn_release(jg_turn *turn) {
    jg_recording_destroy(turn->recording);
    turn->recording = NULL;
}

void jg_turn_add_sample(jg_turn *turn, double turn_us) {
    assert(turn->sample_count < JG_MAX_RACE_ROUNDS);
    turn->samples_us[turn->sample_count++] = turn_us / turn->calls;
    turn->call_us = jg_median(turn->samples_us, turn->sample_count);
}

jitgemm_status jg_turn_time_once(jg_turn *turn, const jg_stream *stream, jg_error *error) {
    double turn_us;
    JG_TRY(jg_recordings_time(stream, &turn->recording, 1, &turn_us, error));
    jg_turn_add_sample(turn, turn_us);
    return JITGEMM_OK;
}

static jg_turn *turn_at(const jg_race *race, int place) {
    return race->turns[race->order ? race->order[place] : place % race->count];
}

jitgemm_status jg_race_run(const jg_race *race, const jg_stream *stream, jg_error *error) {
    const int places = race->count * race->rounds;
    if (places == 0) return JITGEMM_OK;

    /* A first turn that does not count gives the host a head start, so that no later one waits for it. */
    jg_recording *recordings[1 + 2 * JG_MAX_RACE_TURNS] = {race->turns[race->count - 1]->recording};
    double times_us[1 + 2 * JG_MAX_RACE_TURNS];
    const int step = race->prelude ? 2 : 1;
    for (int place = 0, next = 1; place < places; ++place) {
        if (race->prelude) recordings[next++] = race->prelude;
        recordings[next++] = turn_at(race, place)->recording;
    }
    JG_TRY(jg_recordings_time(stream, recordings, 1 + step * places, times_us, error));

    for (int place = 0, timed = step; place < places; ++place, timed += step) {
        jg_turn_add_sample(turn_at(race, place), times_us[timed]);
        if (race->turns_us) race->turns_us[place] = times_us[timed];
    }
    return JITGEMM_OK;
}
