/* The tables `winners` and `candidates`. */
#include "store/params.h"
#include "store/tables.h"

#include <string.h>

static bool outranks(const jg_choice *choice, const jg_choice *other) {
    if (choice->state != other->state) return choice->state > other->state;
    if (choice->search != other->search) return choice->search > other->search;
    return choice->effort > other->effort;
}

bool jg_choices_precedes(const jg_stored_choice *first, const jg_stored_choice *second) {
    if (first->borrowed != second->borrowed) return second->borrowed;
    if (outranks(&second->choice, &first->choice)) return false;
    return outranks(&first->choice, &second->choice) || strcmp(first->stored_at, second->stored_at) < 0;
}

/* ---- Reading ---- */

enum { FAMILY, PARAMS, FALLBACK_FAMILY, FALLBACK_PARAMS, STATE, SEARCH, EFFORT, TIME_US, STORED_AT, BORROWED };

static bool read_state(const char *name, jg_state *state) {
    for (*state = JG_ESTIMATED; *state <= JG_PINNED; ++*state)
        if (strcmp(name, jg_state_name(*state)) == 0) return true;
    return false;
}

bool jg_choices_read(jg_sql *sql, sqlite3_stmt *row, jg_choice *choice) {
    const char *effort = jg_sql_text(sql, row, EFFORT);
    *choice = (jg_choice){
        .search = sqlite3_column_int(row, SEARCH),
        .effort = jg_effort_named(effort),
        .time_us = sqlite3_column_double(row, TIME_US),
    };
    return (choice->effort || !*effort) && read_state(jg_sql_text(sql, row, STATE), &choice->state) &&
           jg_params_read(sql, row, FAMILY, &choice->winner) && choice->winner.family[0] &&
           jg_params_read(sql, row, FALLBACK_FAMILY, &choice->fallback) && !sql->cause;
}

typedef enum presence { ABSENT, UNREADABLE, READ } presence;

/* UNREADABLE only for this device's own row. */
static presence read_first(jg_sql *sql, const jg_device *device, const jg_key *key, jg_stored_choice *first) {
    const jg_stored_key stored = jg_stored_key_of(key);
    sqlite3_stmt *query =
        jg_sql_query(sql,
                     "SELECT " JG_CHOICE_COLUMNS ", stored_at, device <> ? FROM winners"
                     " WHERE problem_id = (SELECT id FROM problems WHERE key = ?) AND arch = ? ORDER BY id",
                     JG_VALUES(jg_text(device->name), jg_text(stored.text), jg_text(device->arch)));
    presence found = ABSENT;
    while (found != UNREADABLE && jg_sql_next_row(sql, query)) {
        jg_stored_choice row = {.borrowed = sqlite3_column_int(query, BORROWED)};
        (void)jg_sql_copy_text(sql, query, STORED_AT, row.stored_at, sizeof row.stored_at);
        if (!jg_choices_read(sql, query, &row.choice)) {
            if (!row.borrowed) found = UNREADABLE;
        } else if (found == ABSENT || jg_choices_precedes(&row, first)) {
            *first = row;
            found = READ;
        }
    }
    jg_sql_keep(query);
    return found;
}

bool jg_choices_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_stored_choice *found) {
    const presence first = read_first(sql, device, key, found);
    if (first == UNREADABLE)
        JG_SQL_FAIL(sql, JG_SQL_UNREADABLE_CHOICE, "this version does not understand its choice for %s",
                    jg_key_describe(key).text);
    return first == READ && !sql->cause;
}

/* ---- Writing ---- */

static int64_t replace_winner(jg_sql *sql, const jg_key *key, const jg_device *device, const jg_choice *choice) {
    const jg_stored_key stored = jg_stored_key_of(key);
    const int64_t problem_id = jg_problems_save(sql, key);
    jg_sql_run(sql, "DELETE FROM winners WHERE problem_id = ? AND arch = ? AND device = ?",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name)));
    const jg_params params = jg_params_write(sql, &choice->winner);
    const jg_params fallback_params = jg_params_write(sql, &choice->fallback);
    jg_sql_run(sql,
               "INSERT INTO winners (problem_id, arch, device, family, params, fallback_family, fallback_params, state,"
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

bool jg_choices_save(jg_sql *sql, const jg_record *record) {
    jg_stored_choice incumbent;
    const presence first = read_first(sql, record->device, record->key, &incumbent);
    if (first == UNREADABLE) return false;
    if (first == READ && !incumbent.borrowed && !record->replaces_any && !outranks(record->choice, &incumbent.choice))
        return true;

    const int64_t winner_id = replace_winner(sql, record->key, record->device, record->choice);
    for (int trial = 0; trial < record->trial_count; ++trial) save_trial(sql, winner_id, trial, &record->trials[trial]);
    return true;
}
