/* Keys as the database spells them. The texts are part of the file's format: respelling one would lose stored rows. */
#pragma once

#include "core/columns.h"
#include "store/sql.h"

/* For SQL: "key, m, n" and so on. */
#define JG_COLUMN_IN_LIST(id, name, off) ", " name
#define JG_PROBLEM_COLUMNS "key" JG_FOR_KEY_COLUMNS(JG_COLUMN_IN_LIST)

typedef struct jg_stored_key {
    char text[320]; /* problems.key */
    char kind[224]; /* winners.kind */
    char cell[96];  /* winners.cell */
    jg_key canonical;
} jg_stored_key;

jg_stored_key jg_stored_key_of(const jg_key *key);

/* Finds or adds the row of `problems`. A new one shows the key as it is given. */
int64_t jg_problems_save(jg_sql *sql, const jg_key *key);
