/* Keys as the database spells them. The texts are part of the file's format: respelling one would lose stored rows. */
#pragma once

#include "core/columns.h"
#include "store/record.h"
#include "store/sql.h"

/* The columns of the table `problems`, for SQL: "key, m, n" and so on. Later parts of a key are only in its text, which
 * every release copies whole when it merges. */
#define JG_COLUMN_IN_LIST(id, name, off) ", " name
#define JG_PROBLEM_COLUMNS "key" JG_FOR_ORIGINAL_KEY_COLUMNS(JG_COLUMN_IN_LIST)

/* For SQL: whether a row of `problems` has one of those later parts. */
#define JG_HAS_LATER_PARTS                                                                                             \
    "(instr(key, ' addend') OR instr(key, ' gathered') OR instr(key, ' pointers') OR instr(key, ' epilogue='))"

typedef struct jg_stored_key {
    char text[JG_STORED_KEY_BYTES]; /* problems.key */
    char kind[JG_STORED_KEY_BYTES]; /* winners.kind */
    char cell[96];                  /* winners.cell */
    jg_key canonical;
} jg_stored_key;

jg_stored_key jg_stored_key_of(const jg_key *key);

/* Sets the cells after the original ones from a key's text, into which they then point. They describe the canonical
 * twin, as that text does. */
void jg_stored_key_find_later_cells(const char *text, const char *cells[JG_KEY_COLUMNS]);

/* Finds or adds the row of `problems`. A new one shows the key as it is given. */
int64_t jg_problems_save(jg_sql *sql, const jg_key *key);
