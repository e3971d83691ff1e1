/* Choices without timing: a neighbour's, or the cost model's. Each keeps to the search's
 * order of summation, if it has one. Keys are canonical and have k > 0. Thread-safe. */
#pragma once

#include "tune/tuner.h"

#include <pthread.h>

/* A legal winner, and a legal fallback that needs no workspace; either may be without a family. */
typedef struct jg_picks {
    jg_candidate winner, fallback;
} jg_picks;

/* The picks as a choice in the state "estimated". */
jg_choice jg_picks_choice(const jg_picks *picks);

/* Whether the candidate's cubins are in memory or in the database, or else ready if that counts. */
bool jg_guess_is_compiled(jg_kernels *kernels, const jg_candidate *candidate, const jg_key *key,
                          const jg_device *device, bool ready_counts);

/* Makes a candidate of another key's a legal one that is as wanted, by cutting K anew if need be. It keeps its kernel.
 * False if that kernel cannot. */
bool jg_guess_adapt(const jg_wanted *wanted, jg_candidate *candidate);

/* Which of their kernels neighbours may lend. Each takes in those before it. */
typedef enum jg_lending { JG_LEND_STORED, JG_LEND_READY, JG_LEND_UNCOMPILED } jg_lending;

/* Picks the neighbours' kernel with the best estimate for this key, preferring those that are compiled. Returns the
 * neighbour that it came from, or NULL if none has one to lend. */
const jg_neighbour *jg_guess_from_neighbours(jg_kernels *kernels, const jg_neighbours *neighbours,
                                             const jg_wanted *wanted, jg_lending lending, jg_picks *picks);

/* The cost model's pick. With `reuses_cubins`, a kernel in memory is taken if its estimate is nearly as good. */
jitgemm_status jg_guess_from_model(const jg_search *search, const jg_key *key, const jg_device *device,
                                   bool reuses_cubins, jg_picks *picks, jg_error *error);

/* The model takes milliseconds, so its picks for rungs are kept. All zeros but the mutex is an empty memo. */
enum { JG_MEMO_SETS = 1024, JG_MEMO_WAYS = 4 };
typedef struct jg_memo {
    pthread_mutex_t mutex;
    struct jg_memo_entry {
        uint64_t name;
        jg_picks picks;
    } sets[JG_MEMO_SETS][JG_MEMO_WAYS];
} jg_memo;

/* The model's pick among cubins in memory for the rung, if that can be adapted to the key; else its pick for the key.
 */
jitgemm_status jg_guess_from_rung(const jg_search *search, jg_memo *memo, const jg_key *rung, const jg_key *key,
                                  const jg_device *device, jg_picks *picks, jg_error *error);
