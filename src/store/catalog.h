/* One database as a whole, for the commands that list and maintain it. Unlike a store it has no seeds, hides no
 * failure, and is one transaction from opening to closing. The database's own failures are UNSUPPORTED. */
#pragma once

#include "store/store.h"

typedef struct jg_catalog jg_catalog;

typedef enum jg_catalog_mode {
    JG_CATALOG_READ,
    JG_CATALOG_EDIT,
    JG_CATALOG_CREATE, /* the only one in which the file need not exist */
} jg_catalog_mode;

/* Makes a key from the cells of a shape list's columns, m to reproducible. False if they are not one. */
typedef bool (*jg_key_reader)(const char *const *cells, jg_key *key);

/* A NULL path means the default one. On failure *catalog is NULL. */
jitgemm_status jg_catalog_open(const char *path, jg_catalog_mode mode, jg_key_reader read_key, jg_catalog **catalog,
                               jg_error *error);

/* Commits if `status` is OK, and returns it or the commit's failure. NULL is allowed. */
jitgemm_status jg_catalog_close(jg_catalog *catalog, jitgemm_status status, jg_error *error);

/* Commits now. Only jg_catalog_path and jg_catalog_close may follow. */
jitgemm_status jg_catalog_commit(jg_catalog *catalog, jg_error *error);

const char *jg_catalog_path(const jg_catalog *catalog);

/* ---- Choices and misses ---- */

/* A row. Its texts last until the visitor returns. */
typedef struct jg_entry {
    int64_t id;
    const char *problem; /* as the database spells it */
    const char *device, *arch, *stored_at;
    bool is_readable; /* else the key or the choice is not set: the row is damaged, or a newer version's */
    jg_key key;       /* as it is shown */
    jg_choice choice; /* not for a miss */
} jg_entry;

/* A visitor may edit the row that it is given. Its failure ends the visit. */
typedef jitgemm_status (*jg_entry_visitor)(void *closure, const jg_entry *entry, jg_error *error);

/* Visits the choices for a key, or all for NULL, in an order that does not depend on when they were stored. */
jitgemm_status jg_catalog_visit_choices(jg_catalog *catalog, const jg_key *key, jg_entry_visitor visit, void *closure,
                                        jg_error *error);
jitgemm_status jg_catalog_visit_misses(jg_catalog *catalog, jg_entry_visitor visit, void *closure, jg_error *error);

jitgemm_status jg_catalog_count(jg_catalog *catalog, int *choices, int *misses, jg_error *error);

/* The winner first, then the rest by time, the dropped last. The caller frees *trials, even after a failure. */
jitgemm_status jg_catalog_trials(jg_catalog *catalog, const jg_entry *entry, jg_trial **trials, int *count,
                                 jg_error *error);

/* Stores a readable entry's choice, unless one of the same rank or higher is there. */
jitgemm_status jg_catalog_add_choice(jg_catalog *catalog, const jg_entry *entry, bool *is_taken, jg_error *error);

/* A failure of these is reported by the next call, or at closing. */
void jg_catalog_pin(jg_catalog *catalog, const jg_entry *entry);
void jg_catalog_forget(jg_catalog *catalog, const jg_entry *entry);
int64_t jg_catalog_forget_misses(jg_catalog *catalog); /* returns how many */

/* ---- Cubins ---- */

/* The image is NULL if it is damaged, and lasts until the visitor returns. */
typedef void (*jg_cubin_visitor)(void *closure, const jg_cubin *cubin);
jitgemm_status jg_catalog_visit_cubins(jg_catalog *catalog, jg_cubin_visitor visit, void *closure, jg_error *error);

/* As jg_store_find_cubin. */
bool jg_catalog_find_cubin(jg_catalog *catalog, const jg_cubin_id *id, jg_cubin *cubin);

/* A failure of these is reported by the next call, or at closing. */
void jg_catalog_add_cubin(jg_catalog *catalog, const jg_cubin *cubin);
void jg_catalog_remove_cubin(jg_catalog *catalog, const jg_cubin_id *id);

/* ---- The file ---- */

/* Fails with the first fault in the file's pages, indexes or references. */
jitgemm_status jg_catalog_check_file(jg_catalog *catalog, jg_error *error);

/* As jg_catalog_commit, and then shrinks the file to what it holds. */
jitgemm_status jg_catalog_compact(jg_catalog *catalog, jg_error *error);

typedef struct jg_merged {
    int64_t choices, taken_choices; /* of the source */
    int64_t damaged_cubins;         /* which are left out */
} jg_merged;

/* Fails unless every choice of the catalog has a state and an effort that this version can rank. */
jitgemm_status jg_catalog_check_ranks(jg_catalog *catalog, jg_error *error);

/* Takes in the choices, trials, misses and cubins of another database that has passed that check, once for each
 * opening. The rows that result do not depend on the order of merging, and merging again changes nothing. */
jitgemm_status jg_catalog_merge(jg_catalog *catalog, const char *source_path, jg_merged *merged, jg_error *error);
