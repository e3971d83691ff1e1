/* Choices and cubins as rows. Everything here runs inside a transaction. */
#pragma once

#include "store/sql.h"
#include "store/store.h"

/* As jg_store_find_choice. Sets sql->cause if this device's own row cannot be read. */
bool jg_choices_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_choice *choice, bool *borrowed);

/* Writes the record's choice and trials if they outrank what is stored. False if an unreadable row is in the way. */
bool jg_choices_save(jg_sql *sql, const jg_record *record);

/* As jg_store_find_cubin. Sets sql->cause if the checksum is wrong. */
bool jg_cubins_find(jg_sql *sql, const jg_cubin_id *id, jg_cubin *cubin);

void jg_cubins_save(jg_sql *sql, const jg_cubin *cubin);
