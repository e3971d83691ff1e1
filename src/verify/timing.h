/* Times calls on the GPU, for the tuner, the command and the benchmark.
 *
 * A contender's turn is a run of calls, each on the next set of a rotation from the first on. It is recorded as a
 * graph, so that the host's speed does not count. Heat and power move a kernel's time from one moment to the next, so
 * the contenders of a race take turns with no pause between them, round after round. */
#pragma once

#include "verify/rotation.h"
#include "verify/spacer.h"

enum { JG_MAX_RACE_SIZE = 64, JG_MAX_RACE_ROUNDS = 9, JG_MAX_RACE_TURNS = JG_MAX_RACE_SIZE * JG_MAX_RACE_ROUNDS };

typedef struct jg_turn {
    /* Queues one call on `set` of the operands, which is less than their number of sets. */
    jitgemm_status (*queue_call)(const void *closure, int set, jg_error *error);
    const void *closure;
    const jg_rotation *operands;
    int calls;
    const jg_spacer *spacer; /* optional: its small kernel precedes each call, and counts in the times */

    jg_recording *recording; /* the turn owns it */

    double call_us; /* the median of the samples */
    double samples_us[JG_MAX_RACE_ROUNDS];
    int sample_count;
} jg_turn;

/* The calls of a turn that goes through all sets equally often, and makes at least `least` calls. */
int jg_turn_whole_rotations(const jg_rotation *operands, double least);

/* Queues the calls of the jg_turn that `turn` points to. It is a jg_queue_function, for callers that make the graph
 * themselves. */
jitgemm_status jg_turn_queue(void *turn, const jg_stream *stream, jg_error *error);

/* Records the kernels that the calls launch through src/gpu. It begins no stream capture. */
jitgemm_status jg_turn_record(jg_turn *turn, const jg_stream *stream, jg_error *error);

/* Frees the recording, if there is one. The times stay. */
void jg_turn_release(jg_turn *turn);

/* Counts one time of the whole turn. A turn takes up to JG_MAX_RACE_ROUNDS. */
void jg_turn_add_sample(jg_turn *turn, double turn_us);

/* Replays a recorded turn once, with no warm-up, waits, and adds the sample. */
jitgemm_status jg_turn_time_once(jg_turn *turn, const jg_stream *stream, jg_error *error);

typedef struct jg_race {
    jg_turn *const *turns; /* recorded */
    int count, rounds;
    const int *order; /* optional: count * rounds indices into `turns`; else each round takes them as they are listed */
    double *turns_us; /* optional: gets the count * rounds times, in the order in which they were taken */
    jg_recording *prelude; /* optional: replayed before each turn, and not timed */
} jg_race;

/* Runs all rounds, waits, and adds a sample to a turn each time that it was taken. */
jitgemm_status jg_race_run(const jg_race *race, const jg_stream *stream, jg_error *error);
