/* A store on a new file in the scratch folder, and something to put in it. */
#pragma once

#include "scratch/scratch.h"
#include "store/store.h"

#include <criterion/criterion.h>
#include <string.h>

#define DATABASE "tuning.db"

extern jg_store *store;
extern jg_error error;
extern jg_device h100, h200, a100;

void set_up(void);
void tear_down(void);

/* The family "hopper" is usable, "stale" is stale, and any other is a newer version's. */
jg_usability judge(const jg_choice *choice, const jg_key *key, const jg_device *device, jg_error *why);

/* Closes the store, and opens one at `path`. */
void reopen(const char *path);

/* m x 256 x 64, a linear layer in bf16. */
jg_key key_with(int64_t m);

/* Its first knob is `mark`. */
jg_choice choice_with(jg_state state, int mark);

jitgemm_status save(const jg_device *device, jg_key key, jg_choice choice);

/* The mark of the choice that is found, or 0. */
int found_mark(const jg_device *device, jg_key key);

/* The text is its image. */
jg_cubin cubin_with(const char *text);
bool has_cubin(const char *text);

/* What the store has logged so far. */
const char *warnings(void);

static inline const char *query(const char *sql) {
    return scratch_query(DATABASE, sql);
}
