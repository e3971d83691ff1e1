/* One database as a whole, for the commands that list and maintain it. Unlike a store it has no layers, and hides no
 * failure. The database's own failures are UNSUPPORTED.
 *
 * Others go on using the file meanwhile. A visitor runs without a lock, so it may wait on a pipe. Edits are made in
 * turns of a fraction of a second, each a transaction. The last turn holds its lock until jg_catalog_commit, so nothing
 * is to be printed between an edit and that. */
#pragma once

#include "store/paths.h"
#include "store/record.h"

typedef struct jg_catalog jg_catalog;

/* A row of choices or of misses. Its texts are the file's, so they are shown through jg_printable. */
typedef struct jg_entry {
    int64_t id;
    char problem[JG_STORED_KEY_BYTES]; /* as the database spells it */
    char device[sizeof((jg_device){0}).name], arch[sizeof((jg_device){0}).arch];
    bool has_key; /* else the row is damaged, or its key has a newer version's field */
    jg_key key;   /* The twin that the views show. */
    /* Zero for a miss. Its usability is not set, and its winner has no family if the row cannot be read. */
    jg_ranked ranked;
} jg_entry;

typedef enum jg_catalog_mode {
    JG_CATALOG_READ,
    JG_CATALOG_SNAPSHOT, /* reads a private copy, for work on all of the file */
    JG_CATALOG_EDIT,
    JG_CATALOG_CREATE, /* the only one in which the file need not exist */
} jg_catalog_mode;

/* What a catalog needs from the modules above it. */
typedef struct jg_catalog_options {
    /* Makes a key from the JG_KEY_COLUMNS cells of a shape list's row. False if they are not a key. */
    bool (*read_key)(const char *const *cells, jg_key *key);
    jg_usability (*judge)(const jg_entry *entry, jg_error *why); /* as a jg_judge, on the entry's own GPU */

    const char *seed_list;   /* as for jg_seeds_parse; a file among these is not written */
    const jg_logger *logger; /* for jg_rank_report. It is called with the lock held, and so must not wait. */
} jg_catalog_options;

/* A NULL path means the default one. On failure *catalog is NULL. */
jitgemm_status jg_catalog_open(const char *path, jg_catalog_mode mode, const jg_catalog_options *options,
                               jg_catalog **catalog, jg_error *error);

/* Commits if `status` is OK, and returns it or the commit's failure. NULL is allowed. */
jitgemm_status jg_catalog_close(jg_catalog *catalog, jitgemm_status status, jg_error *error);

/* Ends the turn, and reports any failure of the edits so far. */
jitgemm_status jg_catalog_commit(jg_catalog *catalog, jg_error *error);

const char *jg_catalog_path(const jg_catalog *catalog);

/* Who else can write the file, so that its cubins are not run; NULL if it is trusted. */
const char *jg_catalog_exposure(const jg_catalog *catalog);

/* ---- Choices and misses ---- */

/* Its failure ends the visit. */
typedef jitgemm_status (*jg_entry_visitor)(void *closure, const jg_entry *entry, jg_error *error);

/* Visits the choices for a key, or for NULL all those of a snapshot or of a database in memory. The order does not
 * depend on when they were stored. */
jitgemm_status jg_catalog_visit_choices(jg_catalog *catalog, const jg_key *key, jg_entry_visitor visit, void *closure,
                                        jg_error *error);

/* Visits, in no order, the choices whose keys have an addend, a gathered input, pointer arrays or an epilogue program.
 */
jitgemm_status jg_catalog_visit_later_choices(jg_catalog *catalog, jg_entry_visitor visit, void *closure,
                                              jg_error *error);

/* Visits one choice of each GPU. */
jitgemm_status jg_catalog_visit_gpus(jg_catalog *catalog, jg_entry_visitor visit, void *closure, jg_error *error);

/* Starts a turn, and within it visits the choices from this id on. Given the greatest id in a snapshot, those include
 * every choice that was stored since. */
jitgemm_status jg_catalog_visit_choices_from(jg_catalog *catalog, int64_t id, jg_entry_visitor visit, void *closure,
                                             jg_error *error);

jitgemm_status jg_catalog_visit_misses(jg_catalog *catalog, jg_entry_visitor visit, void *closure, jg_error *error);

jitgemm_status jg_catalog_count(jg_catalog *catalog, int *choices, int *misses, jg_error *error);

/* The winner first, then the rest by time, the dropped last. The caller frees *trials, even after a failure. */
jitgemm_status jg_catalog_trials(jg_catalog *catalog, const jg_entry *entry, jg_trial **trials, int *count,
                                 jg_error *error);

/* Offers a usable entry's choice, as JG_BY_IMPORT. */
jitgemm_status jg_catalog_import(jg_catalog *catalog, const jg_entry *entry, jg_ruling *ruling, jg_error *error);

/* These edit a key's choices on the GPU of that name in any letter case, or on all if it is empty. All three return how
 * many rows there were. */
int64_t jg_catalog_pin(jg_catalog *catalog, const jg_key *key, const char *device);
int64_t jg_catalog_forget(jg_catalog *catalog, const jg_key *key, const char *device);
int64_t jg_catalog_forget_misses(jg_catalog *catalog);

/* ---- Cubins ---- */

/* For a snapshot or a database in memory. The image is NULL if it is damaged, and lasts until the visitor returns. */
typedef void (*jg_cubin_visitor)(void *closure, const jg_cubin *cubin);
jitgemm_status jg_catalog_visit_cubins(jg_catalog *catalog, jg_cubin_visitor visit, void *closure, jg_error *error);

/* As jg_store_find_cubin. */
bool jg_catalog_find_cubin(jg_catalog *catalog, const jg_cubin_id *id, jg_cubin *cubin);

void jg_catalog_add_cubin(jg_catalog *catalog, const jg_cubin *cubin);
void jg_catalog_remove_cubin(jg_catalog *catalog, const jg_cubin_id *id);

/* ---- The file ---- */

/* For a snapshot. Fails with the first fault in the file's pages, indexes or references. */
jitgemm_status jg_catalog_check_file(jg_catalog *catalog, jg_error *error);

/* Shrinks the file to what it holds, and commits. */
jitgemm_status jg_catalog_compact(jg_catalog *catalog, jg_error *error);

typedef struct jg_merged {
    int64_t choices[JG_RULINGS]; /* of the source */
    int64_t unusable_choices;    /* How many of the outranked choices are unusable. */
    int64_t damaged_cubins;      /* The source's cubins that fail their checksum, and are left out. */
} jg_merged;

/* Takes in the choices, trials and misses of another database, and its cubins unless it is exposed; then commits. The
 * rows that result do not depend on the order of the sources, and merging again changes nothing. */
jitgemm_status jg_catalog_merge(jg_catalog *catalog, jg_catalog *source, jg_merged *merged, jg_error *error);
