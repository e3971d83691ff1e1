/* Keys as the database spells them. The texts are part of the file's format: respelling one would lose stored rows. */
#pragma once

#include "core/problem.h"
#include "store/sql.h"

typedef struct jg_stored_key {
    char text[224]; /* problems.key */
    char kind[128]; /* winners.kind */
    char cell[96];  /* winners.cell */
    jg_key canonical;
} jg_stored_key;

jg_stored_key jg_stored_key_of(const jg_key *key);

/* Finds or adds the row of `problems`. A new one shows the key as it is given. */
int64_t jg_problems_save(jg_sql *sql, const jg_key *key);
