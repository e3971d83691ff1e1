/* One key on one device, from the first look in the database to the save. Private to src/choose. */
#pragma once

#include "choose/choose.h"
#include "tune/lock.h"

typedef struct jg_lookup {
    jg_chooser *chooser;
    const jg_device *device;
    jg_key given, key; /* The key as the caller gave it, and its canonical twin. */
    double start_ms;
    int compiled_before;

    const jg_sum_order *order; /* that a guess or a search keeps to; NULL for any */
    jg_outcome outcome;
    bool has_choice;
    bool uses_stored; /* Stored choices are looked up. False where knobs are forced. */
    bool is_recent;   /* This and is_blocked are those of the last jg_found. */
    bool is_blocked;
    jg_tuned tuned;
} jg_lookup;

jg_lookup jg_lookup_start(jg_chooser *chooser, const jg_device *device, const jg_key *key);

/* Completes the outcome, and logs it if `is_news`. */
void jg_lookup_finish(jg_lookup *r, bool is_news);

static inline bool jg_chooser_is_forced(const jg_chooser *chooser) {
    return !jg_settings_are_empty(&chooser->search.forced);
}

/* The chooser's search, and what it wants, with the lookup's order. */
jg_search jg_lookup_search(const jg_lookup *r);
jg_wanted jg_lookup_wants(const jg_lookup *r);

/* The winner of the lookup's choice, whose k is not 0. */
jg_candidate jg_lookup_winner(const jg_lookup *r);

int jg_lookup_compiled(const jg_lookup *r);

void jg_lookup_settle(jg_lookup *r, const jg_choice *choice, jg_origin origin);

/* Finds the choice that is stored for exactly this key. */
bool jg_lookup_find(jg_lookup *r, jg_found *found);

void jg_lookup_adopt(jg_lookup *r, const jg_found *found, jg_origin origin);

/* Adopts the stored choice that serves the key, if there is one. For a key with an addend and no choice of its own,
 * that is the choice for the key without the addend. */
void jg_lookup_look(jg_lookup *r);

/* Settles for a neighbour's kernel, if there is one of that order, which may be NULL for any. The neighbours of the key
 * without its addend come second. */
bool jg_lookup_ask_neighbours(jg_lookup *r, const jg_sum_order *order, jg_lending lending);

/* Takes the lock that makes this process the one to tune the key for this database. False if another process has it. */
bool jg_lookup_claim(const jg_lookup *r, int wait_ms, jg_lock *lock);

/* Runs jg_tune, and makes its result the lookup's choice. `target` is NULL for a full search. `incumbent` is as in
 * jg_search. */
jitgemm_status jg_lookup_tune(jg_lookup *r, jg_context *context, const jg_stream *caller, const jg_target *target,
                              const jg_candidate *incumbent, jg_error *error);

/* Saves the choice's cubins, and the choice too if `with_choice`. A call saves only the cubins that are in memory, up
 * to the database's size limit. Any other writer compiles the missing ones, and fails if the database would not last.
 * If nothing is new the database is not written, so it may be read-only. */
jitgemm_status jg_lookup_save(const jg_lookup *r, bool with_choice, jg_writer writer, jg_error *error);
