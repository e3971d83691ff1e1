/* The tables `winners`, `candidates` and `retunes`. */
#include "store/params.h"
#include "store/tables.h"

#include <string.h>

/* ---- Reading ---- */

enum { FAMILY, PARAMS, FALLBACK_FAMILY, FALLBACK_PARAMS, STATE, SEARCH, EFFORT, TIME_US, STORED_AT, BORROWED, ID };

static bool read_state(const char *name, jg_state *state) {
    for (*state = JG_PINNED; strcmp(name, jg_state_name(*state)) != 0; --*state)
        if (*state == JG_ESTIMATED) return false;
    return true;
}

void jg_choices_read(jg_sql *sql, sqlite3_stmt *row, jg_ranked *ranked) {
    const char *effort = jg_sql_text(sql, row, EFFORT);
    *ranked = (jg_ranked){.choice = {.search = sqlite3_column_int(row, SEARCH),
                                     .effort = jg_effort_named(effort),
                                     .time_us = sqlite3_column_double(row, TIME_US)}};
    (void)jg_sql_copy_text(sql, row, STORED_AT, ranked->stored_at, sizeof ranked->stored_at);
    jg_choice *choice = &ranked->choice;
    if (!read_state(jg_sql_text(sql, row, STATE), &choice->state) || (*effort && !choice->effort) ||
        !jg_params_read(sql, row, FAMILY, &choice->winner) ||
        !jg_params_read(sql, row, FALLBACK_FAMILY, &choice->fallback))
        choice->winner = choice->fallback = (jg_settings){0};
}

void jg_choices_find(jg_sql *sql, jg_judge judge, const jg_device *device, const jg_key *key, jg_holding *holding) {
    const jg_stored_key stored = jg_stored_key_of(key);
    sqlite3_stmt *query =
        jg_sql_query(sql,
                     "SELECT " JG_CHOICE_COLUMNS ", device <> ?, id FROM winners"
                     " WHERE problem_id = (SELECT id FROM problems WHERE key = ?) AND arch = ? ORDER BY id",
                     JG_VALUES(jg_text(device->name), jg_text(stored.text), jg_text(device->arch)));
    holding->has_usable = holding->has_own = false;
    while (jg_sql_next_row(sql, query)) {
        jg_ranked row;
        jg_error ignored;
        jg_choices_read(sql, query, &row);
        row.is_borrowed = sqlite3_column_int(query, BORROWED);
        row.usability = judge(&row.choice, &stored.canonical, device, row.is_borrowed ? &ignored : &holding->why);
        if (!row.is_borrowed) {
            holding->own = row;
            holding->has_own = true;
        }
        if (row.usability != JG_USABLE || (holding->has_usable && !jg_rank_serves_before(&row, &holding->usable)))
            continue;
        holding->usable = row;
        holding->usable_id = sqlite3_column_int64(query, ID);
        holding->has_usable = true;
    }
    jg_sql_keep(query);
    if (sql->cause) holding->has_usable = holding->has_own = false;
}

/* ---- Retunes ---- */

/* The first retune adds its table to the file. That needs no new format: a library that does not know the table passes
 * over it, and the trigger keeps it true whoever writes. */
static void mark_retuned(jg_sql *sql, int64_t winner_id) {
    jg_sql_run(sql, "CREATE TABLE IF NOT EXISTS retunes (winner_id INTEGER PRIMARY KEY REFERENCES winners)",
               JG_NO_VALUES);
    jg_sql_run(sql,
               "CREATE TRIGGER IF NOT EXISTS forget_retunes AFTER DELETE ON winners BEGIN"
               " DELETE FROM retunes WHERE winner_id = old.id; END",
               JG_NO_VALUES);
    jg_sql_run(sql, "INSERT OR IGNORE INTO retunes VALUES (?)", JG_VALUES(jg_integer(winner_id)));
}

bool jg_choices_is_retuned(jg_sql *sql, int64_t winner_id) {
    return jg_sql_run(sql, "SELECT 1 FROM sqlite_master WHERE name = 'retunes'", JG_NO_VALUES) &&
           jg_sql_run(sql, "SELECT 1 FROM retunes WHERE winner_id = ?", JG_VALUES(jg_integer(winner_id)));
}

/* ---- Writing ---- */

/* OR FAIL spares SQLite a journal for the statement: a failure rolls the whole transaction back anyway. */
static int64_t replace_winner(jg_sql *sql, const jg_key *key, const jg_device *device, const jg_choice *choice) {
    const jg_stored_key stored = jg_stored_key_of(key);
    const int64_t problem_id = jg_problems_save(sql, key);
    jg_sql_run(sql, "DELETE FROM winners WHERE problem_id = ? AND arch = ? AND device = ?",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name)));
    const jg_params params = jg_params_write(sql, &choice->winner);
    const jg_params fallback_params = jg_params_write(sql, &choice->fallback);
    jg_sql_run(sql,
               "INSERT OR FAIL INTO winners (problem_id, arch, device, family, params, fallback_family, "
               "fallback_params, state,"
               " search_version, effort, time_us, kind, cell, key_m, key_n, key_k, key_batch)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name),
                         jg_text(choice->winner.family), jg_text(params.text), jg_text(choice->fallback.family),
                         jg_text(fallback_params.text), jg_text(jg_state_name(choice->state)),
                         jg_integer(choice->search), jg_text(choice->effort ? jg_effort_name(choice->effort) : NULL),
                         jg_time(choice->time_us), jg_text(stored.kind), jg_text(stored.cell),
                         jg_integer(stored.canonical.m), jg_integer(stored.canonical.n), jg_integer(key->k),
                         jg_integer(key->batch)));
    return sql->cause ? 0 : sqlite3_last_insert_rowid(sql->connection);
}

static void save_trial(jg_sql *sql, int64_t winner_id, int position, const jg_trial *trial) {
    const jg_params params = jg_params_write(sql, &trial->settings);
    jg_sql_run(sql,
               "INSERT INTO candidates (winner_id, position, family, params, estimate_us, time_us, rounds, dropped,"
               " registers) VALUES (?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0))",
               JG_VALUES(jg_integer(winner_id), jg_integer(position), jg_text(trial->settings.family),
                         jg_text(params.text), jg_time(trial->estimate_us), jg_time(trial->time_us),
                         jg_integer(trial->rounds), jg_text(trial->dropped), jg_integer(trial->registers)));
}

void jg_choices_write(jg_sql *sql, const jg_record *record) {
    const int64_t winner_id = replace_winner(sql, record->key, record->device, record->choice);
    for (int trial = 0; trial < record->trial_count; ++trial) save_trial(sql, winner_id, trial, &record->trials[trial]);
    if (record->writer == JG_BY_RETUNE) mark_retuned(sql, winner_id);
}
