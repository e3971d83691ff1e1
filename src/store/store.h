/* The tuning database. The only user of SQLite. Thread-safe.
 *
 * A bad database never fails a GEMM and is never destroyed: a lookup that cannot be answered is a miss, with one
 * warning for each cause. */
#pragma once

#include "core/choice.h"
#include "core/device.h"
#include "core/log.h"
#include "core/problem.h"
#include "core/recipe.h"

typedef struct jg_store jg_store;

/* A NULL path means the default one, which is private to its user. The file is not touched before its first use.
 * `logger` must outlive the store. Fails only for lack of memory. */
jitgemm_status jg_store_open(const char *path, const jg_logger *logger, jg_store **store, jg_error *error);

/* Tries once more to write what could not be saved. NULL is allowed. */
void jg_store_close(jg_store *store);

const char *jg_store_path(const jg_store *store);

/* Finds the choice for `key` or its transposed twin on this device. Failing that, it gives the best-ranked one from
 * another GPU of the same architecture, as estimated and with `borrowed` set. A row that this version cannot read is
 * a miss. */
bool jg_store_find_choice(jg_store *store, const jg_device *device, const jg_key *key, jg_choice *choice,
                          bool *borrowed);

/* On a hit the caller owns cubin->image. A cubin that fails its checksum is a miss. */
bool jg_store_find_cubin(jg_store *store, const jg_cubin_id *id, jg_cubin *cubin);

typedef struct jg_record {
    const jg_device *device;
    const jg_key *key;       /* as the caller gave it, which is how it is shown if it is new */
    const jg_choice *choice; /* NULL to save only cubins; then `device` and `key` are not read */
    const jg_trial *trials;
    int trial_count;
    const jg_cubin *cubins; /* each replaces a stored one of the same identity only if that differs */
    int cubin_count;
    bool replaces_any; /* the stored choice was found to be illegal, or the user pins anew: rank does not count */
} jg_record;

/* Saves a record in one transaction. The choice and its trials replace stored ones only if they outrank them: by
 * state, then search, then effort. A row that this version cannot read is left alone.
 *
 * A failure is reported as UNSUPPORTED, with its cause. If the cause may pass, a copy of the record is kept, up to a
 * bound, and written with the next save or at close. */
jitgemm_status jg_store_save(jg_store *store, const jg_record *record, jg_error *error);
