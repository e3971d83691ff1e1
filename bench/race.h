/* Times ways of computing a problem against each other. */
#pragma once

#include "verify/timing.h"

enum { RACE_MAX_CONTENDERS = 16, RACE_FINAL_ROUNDS = 7 };

typedef struct contender {
    const char *name;
    const jg_rotation *operands;
    const jg_stream *stream;

    /* Queues one call on a set of the operands. */
    jitgemm_status (*queue)(const struct contender *self, int set, jg_error *error);
    const void *context;
    int algorithm;
    bool is_eager;   /* its calls are made anew for each turn, where those of others are one graph */
    bool is_jitgemm; /* its results are held to jitgemm's own error bounds */

    const jg_spacer *spacer; /* optional: its kernel precedes each call, and counts in the call's time */

    jg_turn turn;       /* its latest, which has the time of one call */
    jg_rotation walked; /* the sets of the operands that the turn goes through */
} contender;

/* Sets that together pass 1 GiB, without their memory. Loads that ask to be evicted first leave the rest of the L2 as
 * it is, so that they would find part of a smaller rotation there in every pass. */
jg_rotation race_lay_out(const jg_key *key);

/* Sets that pass 128 MiB. Heats only pick finalists, and go through no more than these. */
jg_rotation race_lay_out_for_heats(const jg_key *key);

/* Fills the operands with values for timing, and waits. */
jitgemm_status race_fill(const jg_rotation *operands, jg_kernels *kernels, const jg_stream *stream, jg_error *error);

/* The first contender that runs at all, and the fastest; both NULL if none does. Why one does not run goes to stderr.
 */
typedef struct heat_winners {
    contender *first, *fastest;
} heat_winners;
jitgemm_status race_heats(contender *entries, int count, double floor_us, heat_winners *winners, jg_error *error);

/* Times a contender roughly, which the heats also do. The final starts from that. */
jitgemm_status race_alone(contender *entry, double floor_us, jg_error *error);
jitgemm_status race_final(contender *const *finalists, int count, jg_error *error);

/* Runs the calls of the contender's last turn once more, and waits. */
jitgemm_status race_replay(const contender *entry, jg_error *error);

/* Frees their graphs. */
void race_release(contender *entries, int count);
