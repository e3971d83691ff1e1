#include "store/keys.h"

#include "core/sizes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SIZES "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64

/* A column that can be off is spelled only where it is on: as NAME=CELL, or for a switch as its name. The epilogue has
 * spaces of its own, so it must stay last. */
static void spell_kind(const jg_key *key, char *kind, size_t bytes) {
    const jg_key_cells cells = jg_key_spell(key);
    snprintf(kind, bytes, "%s %s %s %s,%s,%s", cells.text[JG_COLUMN_LAYOUT], cells.text[JG_COLUMN_TYPE],
             cells.text[JG_COLUMN_OUT], cells.text[JG_COLUMN_ALIGN_A], cells.text[JG_COLUMN_ALIGN_B],
             cells.text[JG_COLUMN_ALIGN_D]);
    for (jg_column column = JG_COLUMN_ALIGN_D + 1; column < JG_KEY_COLUMNS; ++column) {
        const char *cell = jg_key_cell(&cells, column);
        if (jg_column_is_off(column, cell)) continue;
        const bool is_switch = jg_column_is_off(column, "0");
        const size_t length = strlen(kind);
        snprintf(kind + length, bytes - length, " %s%s%s", jg_column_name(column), is_switch ? "" : "=",
                 is_switch ? "" : cell);
    }
}

jg_stored_key jg_stored_key_of(const jg_key *key) {
    jg_stored_key stored = {.canonical = jg_key_canonical(key)};
    key = &stored.canonical;
    spell_kind(key, stored.kind, sizeof stored.kind);
    snprintf(stored.text, sizeof stored.text, SIZES " %s", key->m, key->n, key->k, key->batch, stored.kind);
    snprintf(stored.cell, sizeof stored.cell, SIZES, jg_power_of_two_from(key->m), jg_power_of_two_from(key->n),
             jg_power_of_two_from(key->k), jg_power_of_two_from(key->batch));
    return stored;
}

void jg_stored_key_find_later_cells(const char *text, const char *cells[JG_KEY_COLUMNS]) {
    static const char mark[] = " epilogue=";
    const char *epilogue = strstr(text, mark);
    cells[JG_COLUMN_ADDEND] = strstr(text, " addend") ? "1" : "0";
    cells[JG_COLUMN_GATHERED] = strstr(text, " gathered") ? "1" : "0";
    cells[JG_COLUMN_POINTERS] = strstr(text, " pointers") ? "1" : "0";
    cells[JG_COLUMN_EPILOGUE] = epilogue ? epilogue + strlen(mark) : "";
}

#define PLACEHOLDER(id, name, off) ", ?"

/* Numbers go in as text too, which their columns' affinity converts. */
int64_t jg_problems_save(jg_sql *sql, const jg_key *key) {
    const jg_stored_key stored = jg_stored_key_of(key);
    const jg_key_cells cells = jg_key_spell(key);
    jg_value values[1 + JG_ORIGINAL_KEY_COLUMNS] = {jg_text(stored.text)};
    for (jg_column column = 0; column < JG_ORIGINAL_KEY_COLUMNS; ++column)
        values[1 + column] = jg_text(cells.text[column]);
    jg_sql_run(sql,
               "INSERT INTO problems (" JG_PROBLEM_COLUMNS
               ") VALUES (?" JG_FOR_ORIGINAL_KEY_COLUMNS(PLACEHOLDER) ")"
                                                                      " ON CONFLICT (key) DO NOTHING",
               values, JG_COUNT(values));
    return jg_sql_run(sql, "SELECT id FROM problems WHERE key = ?", JG_VALUES(jg_text(stored.text)));
}
