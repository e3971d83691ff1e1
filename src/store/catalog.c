#include "store/catalog_parts.h"
#include "store/params.h"
#include "store/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- The transaction ---- */

const char *jg_catalog_path(const jg_catalog *catalog) {
    return catalog->database.path;
}

jitgemm_status jg_catalog_status(const jg_catalog *catalog, jg_error *error) {
    if (!catalog->sql.cause) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "cannot %s the database %s: %s", catalog->access == JG_READ ? "read" : "write",
                          jg_catalog_path(catalog), catalog->sql.error.message);
}

static jitgemm_status begin(jg_catalog *catalog, jg_catalog_mode mode, jg_error *error) {
    jg_database *database = &catalog->database;
    database->wait_ms = JG_PATIENT_WAIT_MS;
    const bool is_missing = mode != JG_CATALOG_CREATE && (database->in_memory || access(database->path, F_OK) != 0);
    catalog->access = mode == JG_CATALOG_READ || is_missing ? JG_READ : JG_WRITE;
    jg_database_begin(database, catalog->access, &catalog->sql);
    if (catalog->sql.cause == JG_SQL_ABSENT && !is_missing && jg_database_init(&catalog->blank, ":memory:")) {
        jg_database_end(database, catalog->access, &catalog->sql);
        catalog->is_blank = true;
        jg_database_begin(&catalog->blank, JG_WRITE, &catalog->sql);
    }
    return jg_catalog_status(catalog, error);
}

jitgemm_status jg_catalog_open(const char *path, jg_catalog_mode mode, jg_key_reader read_key, jg_catalog **catalog,
                               jg_error *error) {
    *catalog = NULL;
    jg_catalog *opened = calloc(1, sizeof *opened);
    if (!opened || !jg_database_init(&opened->database, path)) {
        free(opened);
        return JG_FAIL_HOST_MEMORY(error);
    }
    opened->read_key = read_key;
    const jitgemm_status status = begin(opened, mode, error);
    if (status != JITGEMM_OK) return jg_catalog_close(opened, status, error);
    *catalog = opened;
    return JITGEMM_OK;
}

jitgemm_status jg_catalog_close(jg_catalog *catalog, jitgemm_status status, jg_error *error) {
    if (!catalog) return status;
    if (status != JITGEMM_OK) jg_sql_check(&catalog->sql, SQLITE_ABORT);
    jg_database_end(catalog->is_blank ? &catalog->blank : &catalog->database, catalog->access, &catalog->sql);
    if (status == JITGEMM_OK) status = jg_catalog_status(catalog, error);
    if (catalog->is_blank) jg_database_destroy(&catalog->blank);
    jg_database_destroy(&catalog->database);
    free(catalog);
    return status;
}

/* The empty transaction is for jg_database_end. */
jitgemm_status jg_catalog_commit(jg_catalog *catalog, jg_error *error) {
    jg_sql_run(&catalog->sql, "COMMIT", JG_NO_VALUES);
    jg_sql_run(&catalog->sql, "BEGIN", JG_NO_VALUES);
    return jg_catalog_status(catalog, error);
}

/* ---- Choices and misses ---- */

#define ENTRY_COLUMNS "device, arch, " JG_PROBLEM_COLUMNS
enum { ID, STORED_AT, DEVICE, ARCH, PROBLEM, FIRST_KEY_CELL };

#define SELECT_CHOICES                                                                                                 \
    "SELECT " JG_CHOICE_COLUMNS ", winners.id, stored_at, " ENTRY_COLUMNS                                              \
    " FROM winners JOIN problems ON problems.id = problem_id"

/* A key that is spelled back otherwise has a field that this version lacks. */
static jg_entry read_entry(jg_catalog *catalog, sqlite3_stmt *row, int first) {
    jg_sql *sql = &catalog->sql;
    jg_entry entry = {
        .id = sqlite3_column_int64(row, first + ID),
        .problem = jg_sql_text(sql, row, first + PROBLEM),
        .device = jg_sql_text(sql, row, first + DEVICE),
        .arch = jg_sql_text(sql, row, first + ARCH),
        .stored_at = jg_sql_text(sql, row, first + STORED_AT),
    };
    const char *cells[JG_KEY_COLUMNS];
    for (int cell = 0; cell < JG_KEY_COLUMNS; ++cell)
        cells[cell] = jg_sql_text(sql, row, first + FIRST_KEY_CELL + cell);
    entry.is_readable =
        catalog->read_key(cells, &entry.key) && strcmp(jg_stored_key_of(&entry.key).text, entry.problem) == 0;
    return entry;
}

static jitgemm_status visit_rows(jg_catalog *catalog, sqlite3_stmt *query, bool has_choices, jg_entry_visitor visit,
                                 void *closure, jg_error *error) {
    jitgemm_status status = JITGEMM_OK;
    while (status == JITGEMM_OK && jg_sql_next_row(&catalog->sql, query)) {
        jg_entry entry = read_entry(catalog, query, has_choices ? JG_CHOICE_COLUMN_COUNT : 0);
        if (has_choices) entry.is_readable &= jg_choices_read(&catalog->sql, query, &entry.choice);
        if (!catalog->sql.cause) status = visit(closure, &entry, error);
    }
    sqlite3_finalize(query);
    return status == JITGEMM_OK ? jg_catalog_status(catalog, error) : status;
}

jitgemm_status jg_catalog_visit_choices(jg_catalog *catalog, const jg_key *key, jg_entry_visitor visit, void *closure,
                                        jg_error *error) {
    const jg_stored_key stored = key ? jg_stored_key_of(key) : (jg_stored_key){0};
    sqlite3_stmt *query =
        key ? jg_sql_query(&catalog->sql, SELECT_CHOICES " WHERE key = ? ORDER BY device, arch",
                           JG_VALUES(jg_text(stored.text)))
            : jg_sql_query(&catalog->sql, SELECT_CHOICES " ORDER BY device, arch, kind, key_batch, key_k, key_n, key_m",
                           JG_NO_VALUES);
    return visit_rows(catalog, query, true, visit, closure, error);
}

jitgemm_status jg_catalog_visit_misses(jg_catalog *catalog, jg_entry_visitor visit, void *closure, jg_error *error) {
    sqlite3_stmt *query = jg_sql_query(&catalog->sql,
                                       "SELECT id, missed_at, " ENTRY_COLUMNS
                                       " FROM missed JOIN problems ON id = problem_id ORDER BY missed_at, id",
                                       JG_NO_VALUES);
    return visit_rows(catalog, query, false, visit, closure, error);
}

jitgemm_status jg_catalog_count(jg_catalog *catalog, int *choices, int *misses, jg_error *error) {
    *choices = (int)jg_sql_run(&catalog->sql, "SELECT count(*) FROM winners", JG_NO_VALUES);
    *misses = (int)jg_sql_run(&catalog->sql, "SELECT count(*) FROM missed", JG_NO_VALUES);
    return jg_catalog_status(catalog, error);
}

static jg_trial read_trial(jg_sql *sql, sqlite3_stmt *row) {
    enum { FAMILY, PARAMS, ESTIMATE_US, TIME_US, ROUNDS, REGISTERS, DROPPED };
    jg_trial trial = {
        .estimate_us = sqlite3_column_double(row, ESTIMATE_US),
        .time_us = sqlite3_column_double(row, TIME_US),
        .rounds = sqlite3_column_int(row, ROUNDS),
        .registers = sqlite3_column_int(row, REGISTERS),
    };
    if (!jg_params_read(sql, row, FAMILY, &trial.settings)) trial.settings = (jg_settings){.family = "unreadable"};
    (void)jg_sql_copy_text(sql, row, DROPPED, trial.dropped, sizeof trial.dropped); /* only ever shown */
    return trial;
}

jitgemm_status jg_catalog_trials(jg_catalog *catalog, const jg_entry *entry, jg_trial **trials, int *count,
                                 jg_error *error) {
    jg_sql *sql = &catalog->sql;
    const int64_t most =
        jg_sql_run(sql, "SELECT count(*) FROM candidates WHERE winner_id = ?", JG_VALUES(jg_integer(entry->id)));
    *count = 0;
    *trials = calloc((size_t)most + 1, sizeof **trials);
    if (!*trials) return JG_FAIL_HOST_MEMORY(error);
    sqlite3_stmt *query =
        jg_sql_query(sql,
                     "SELECT c.family, c.params, estimate_us, c.time_us, rounds, registers, dropped"
                     " FROM candidates c JOIN winners w ON w.id = winner_id WHERE w.id = ?"
                     " ORDER BY (c.family, c.params) <> (w.family, w.params), dropped NOT NULL, c.time_us, position",
                     JG_VALUES(jg_integer(entry->id)));
    while (*count < most && jg_sql_next_row(sql, query)) (*trials)[(*count)++] = read_trial(sql, query);
    sqlite3_finalize(query);
    return jg_catalog_status(catalog, error);
}

jitgemm_status jg_catalog_add_choice(jg_catalog *catalog, const jg_entry *entry, bool *is_taken, jg_error *error) {
    jg_device device = {0};
    snprintf(device.name, sizeof device.name, "%s", entry->device);
    snprintf(device.arch, sizeof device.arch, "%s", entry->arch);
    const int changes = sqlite3_total_changes(catalog->sql.connection);
    (void)jg_choices_save(&catalog->sql, &(jg_record){.device = &device, .key = &entry->key, .choice = &entry->choice});
    *is_taken = sqlite3_total_changes(catalog->sql.connection) != changes;
    return jg_catalog_status(catalog, error);
}

void jg_catalog_pin(jg_catalog *catalog, const jg_entry *entry) {
    jg_sql_run(&catalog->sql, "UPDATE winners SET state = ? WHERE id = ?",
               JG_VALUES(jg_text(jg_state_name(JG_PINNED)), jg_integer(entry->id)));
}

#define DELETE_UNUSED_PROBLEMS                                                                                         \
    "DELETE FROM problems WHERE NOT EXISTS (SELECT 1 FROM winners WHERE problem_id = problems.id)"                     \
    " AND NOT EXISTS (SELECT 1 FROM missed WHERE problem_id = problems.id)"

void jg_catalog_forget(jg_catalog *catalog, const jg_entry *entry) {
    const jg_stored_key stored = jg_stored_key_of(&entry->key);
    jg_sql_run(&catalog->sql, "DELETE FROM winners WHERE id = ?", JG_VALUES(jg_integer(entry->id)));
    jg_sql_run(&catalog->sql, DELETE_UNUSED_PROBLEMS " AND key = ?", JG_VALUES(jg_text(stored.text)));
}

int64_t jg_catalog_forget_misses(jg_catalog *catalog) {
    const int64_t count = jg_sql_run(&catalog->sql, "SELECT count(*) FROM missed", JG_NO_VALUES);
    jg_sql_run(&catalog->sql, "DELETE FROM missed", JG_NO_VALUES);
    jg_sql_run(&catalog->sql, DELETE_UNUSED_PROBLEMS, JG_NO_VALUES);
    return count;
}

/* ---- Cubins ---- */

bool jg_catalog_find_cubin(jg_catalog *catalog, const jg_cubin_id *id, jg_cubin *cubin) {
    const bool found = jg_cubins_find(&catalog->sql, id, cubin);
    if (catalog->sql.cause == JG_SQL_DAMAGED_CUBIN) catalog->sql.cause = 0;
    return found;
}

jitgemm_status jg_catalog_visit_cubins(jg_catalog *catalog, jg_cubin_visitor visit, void *closure, jg_error *error) {
    jg_sql *sql = &catalog->sql;
    sqlite3_stmt *query = jg_sql_query(sql, "SELECT recipe, arch, source_hash FROM kernels ORDER BY id", JG_NO_VALUES);
    while (jg_sql_next_row(sql, query)) {
        jg_cubin_id id = {0};
        if (!jg_sql_copy_text(sql, query, 0, id.recipe.text, sizeof id.recipe.text) ||
            !jg_sql_copy_text(sql, query, 1, id.arch, sizeof id.arch) ||
            !jg_sql_copy_text(sql, query, 2, id.source_hash, sizeof id.source_hash))
            continue; /* a newer version's */
        jg_cubin cubin = {.id = id};
        if (jg_catalog_find_cubin(catalog, &id, &cubin) || !sql->cause) visit(closure, &cubin);
        free(cubin.image);
    }
    sqlite3_finalize(query);
    return jg_catalog_status(catalog, error);
}

void jg_catalog_add_cubin(jg_catalog *catalog, const jg_cubin *cubin) {
    jg_cubins_save(&catalog->sql, cubin);
}

void jg_catalog_remove_cubin(jg_catalog *catalog, const jg_cubin_id *id) {
    jg_sql_run(&catalog->sql, "DELETE FROM kernels WHERE recipe = ? AND arch = ? AND source_hash = ?",
               JG_VALUES(jg_text(id->recipe.text), jg_text(id->arch), jg_text(id->source_hash)));
}

/* ---- The file ---- */

jitgemm_status jg_catalog_check_file(jg_catalog *catalog, jg_error *error) {
    jg_sql *sql = &catalog->sql;
    sqlite3_stmt *query =
        jg_sql_query(sql,
                     "SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok' UNION ALL"
                     " SELECT 'a row of ' || \"table\" || ' lacks its row of ' || parent FROM pragma_foreign_key_check",
                     JG_NO_VALUES);
    if (jg_sql_next_row(sql, query)) {
        const char *fault = jg_sql_text(sql, query, 0);
        JG_SQL_FAIL(sql, SQLITE_CORRUPT, "it is damaged: %s", fault);
    }
    sqlite3_finalize(query);
    return jg_catalog_status(catalog, error);
}

jitgemm_status jg_catalog_compact(jg_catalog *catalog, jg_error *error) {
    static const char *const steps[] = {DELETE_UNUSED_PROBLEMS, "COMMIT", "VACUUM", "BEGIN"};
    for (int step = 0; step < JG_COUNT(steps); ++step) jg_sql_run(&catalog->sql, steps[step], JG_NO_VALUES);
    return jg_catalog_status(catalog, error);
}
