/* The tables `problems`, `winners` and `candidates`. */
#include "core/columns.h"
#include "store/params.h"
#include "store/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The text in problems.key. It is part of the file's format: respelling it would lose every stored choice. */
typedef struct stored_key {
    char text[192];
} stored_key;

static stored_key stored_key_of(const jg_key *given) {
    const jg_key key = jg_key_canonical(given);
    const jg_key_columns columns = jg_key_spell(&key);
    stored_key stored;
    const int length =
        snprintf(stored.text, sizeof stored.text, "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " %s %s %s %d,%d,%d",
                 key.m, key.n, key.k, key.batch, columns.layout, columns.type, columns.out,
                 key.formats[JG_A].align_bytes, key.formats[JG_B].align_bytes, key.formats[JG_D].align_bytes);
    if (columns.bias_type)
        snprintf(stored.text + length, sizeof stored.text - (size_t)length, " bias=%s,%s", columns.bias,
                 columns.bias_type);
    return stored;
}

static bool outranks(const jg_choice *choice, const jg_choice *other) {
    if (choice->state != other->state) return choice->state > other->state;
    if (choice->search != other->search) return choice->search > other->search;
    return choice->effort > other->effort;
}

/* ---- Reading ---- */

#define SELECT_WINNERS                                                                                                 \
    "SELECT family, params, fallback_family, fallback_params, state, search, effort, time_us FROM winners"             \
    " WHERE problem_id = (SELECT id FROM problems WHERE key = ?) AND arch = ?"
enum { FAMILY, PARAMS, FALLBACK_FAMILY, FALLBACK_PARAMS, STATE, SEARCH, EFFORT, TIME_US };

static bool read_state(const char *name, jg_state *state) {
    for (*state = JG_ESTIMATED; *state <= JG_PINNED; ++*state)
        if (strcmp(name, jg_state_name(*state)) == 0) return true;
    return false;
}

static bool read_choice(jg_sql *sql, sqlite3_stmt *row, jg_choice *choice) {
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

static presence read_own_choice(jg_sql *sql, const jg_device *device, const stored_key *key, jg_choice *choice) {
    sqlite3_stmt *query = jg_sql_query(sql, SELECT_WINNERS " AND device = ?",
                                       JG_VALUES(jg_text(key->text), jg_text(device->arch), jg_text(device->name)));
    presence found = ABSENT;
    if (jg_sql_next_row(sql, query)) found = read_choice(sql, query, choice) ? READ : UNREADABLE;
    sqlite3_finalize(query);
    return found;
}

static bool read_best_choice(jg_sql *sql, const char *arch, const stored_key *key, jg_choice *best) {
    sqlite3_stmt *query =
        jg_sql_query(sql, SELECT_WINNERS " ORDER BY id", JG_VALUES(jg_text(key->text), jg_text(arch)));
    bool found = false;
    for (jg_choice choice; jg_sql_next_row(sql, query);) {
        if (!read_choice(sql, query, &choice) || (found && !outranks(&choice, best))) continue;
        *best = choice;
        found = true;
    }
    sqlite3_finalize(query);
    return found && !sql->cause;
}

bool jg_choices_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_choice *choice, bool *borrowed) {
    const stored_key stored = stored_key_of(key);
    jg_choice found;
    const presence own = read_own_choice(sql, device, &stored, &found);
    if (own == UNREADABLE) {
        JG_SQL_FAIL(sql, JG_SQL_UNREADABLE_CHOICE, "this version does not understand its choice for %s",
                    jg_key_describe(key).text);
        return false;
    }
    if (own == ABSENT) {
        if (!read_best_choice(sql, device->arch, &stored, &found)) return false;
        found.state = JG_ESTIMATED;
        found.time_us = 0;
    }
    *choice = found;
    *borrowed = own == ABSENT;
    return true;
}

/* ---- Writing ---- */

static int64_t save_problem(jg_sql *sql, const stored_key *stored, const jg_key *key) {
    const jg_key_columns columns = jg_key_spell(key);
    jg_sql_run(sql,
               "INSERT INTO problems (key, m, n, k, batch, layout, type, out, align_a, align_b, align_d, bias,"
               " bias_type) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO NOTHING",
               JG_VALUES(jg_text(stored->text), jg_integer(key->m), jg_integer(key->n), jg_integer(key->k),
                         jg_integer(key->batch), jg_text(columns.layout), jg_text(columns.type), jg_text(columns.out),
                         jg_integer(key->formats[JG_A].align_bytes), jg_integer(key->formats[JG_B].align_bytes),
                         jg_integer(key->formats[JG_D].align_bytes), jg_text(columns.bias),
                         jg_text(columns.bias_type)));
    return jg_sql_run(sql, "SELECT id FROM problems WHERE key = ?", JG_VALUES(jg_text(stored->text)));
}

static int64_t replace_winner(jg_sql *sql, int64_t problem_id, const jg_device *device, const jg_choice *choice) {
    jg_sql_run(sql, "DELETE FROM winners WHERE problem_id = ? AND arch = ? AND device = ?",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name)));
    const jg_params params = jg_params_write(sql, &choice->winner);
    const jg_params fallback_params = jg_params_write(sql, &choice->fallback);
    jg_sql_run(sql,
               "INSERT INTO winners (problem_id, arch, device, family, params, fallback_family, fallback_params, state,"
               " search, effort, time_us) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               JG_VALUES(jg_integer(problem_id), jg_text(device->arch), jg_text(device->name),
                         jg_text(choice->winner.family), jg_text(params.text), jg_text(choice->fallback.family),
                         jg_text(fallback_params.text), jg_text(jg_state_name(choice->state)),
                         jg_integer(choice->search), jg_text(choice->effort ? jg_effort_name(choice->effort) : NULL),
                         jg_time(choice->time_us)));
    return sql->cause ? 0 : sqlite3_last_insert_rowid(sql->connection);
}

static void save_trial(jg_sql *sql, int64_t winner_id, int position, const jg_trial *trial) {
    const jg_params params = jg_params_write(sql, &trial->settings);
    jg_sql_run(sql,
               "INSERT INTO candidates (winner_id, position, family, params, estimate_us, time_us, rounds, dropped)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
               JG_VALUES(jg_integer(winner_id), jg_integer(position), jg_text(trial->settings.family),
                         jg_text(params.text), jg_time(trial->estimate_us), jg_time(trial->time_us),
                         jg_integer(trial->rounds), jg_text(trial->dropped)));
}

bool jg_choices_save(jg_sql *sql, const jg_record *record) {
    const stored_key stored = stored_key_of(record->key);
    jg_choice incumbent;
    const presence own = read_own_choice(sql, record->device, &stored, &incumbent);
    if (own == UNREADABLE) return false;
    if (own == READ && !record->replaces_any && !outranks(record->choice, &incumbent)) return true;

    const int64_t problem_id = save_problem(sql, &stored, record->key);
    const int64_t winner_id = replace_winner(sql, problem_id, record->device, record->choice);
    for (int trial = 0; trial < record->trial_count; ++trial) save_trial(sql, winner_id, trial, &record->trials[trial]);
    return true;
}
