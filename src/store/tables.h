/* Choices, misses and cubins as rows. Everything here runs inside a transaction. */
#pragma once

#include "store/keys.h"
#include "store/store.h"

/* ---- Choices ---- */

/* Reads a row of `winners` that starts with these columns. False if this version does not understand it. */
#define JG_CHOICE_COLUMNS "family, params, fallback_family, fallback_params, state, search_version, effort, time_us"
enum { JG_CHOICE_COLUMN_COUNT = 8 };
bool jg_choices_read(jg_sql *sql, sqlite3_stmt *row, jg_choice *choice);

/* A choice as it is stored, with what ranks it among those of other files. */
typedef struct jg_stored_choice {
    jg_choice choice;
    bool borrowed; /* it is another GPU's */
    char stored_at[32];
} jg_stored_choice;

/* This GPU's own first, then by state, search_version and effort, then the first stored. */
bool jg_choices_precedes(const jg_stored_choice *first, const jg_stored_choice *second);

/* The first in that order for the device's architecture. Sets sql->cause if this device's own row cannot be read. */
bool jg_choices_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_stored_choice *found);

/* Writes the record's choice and trials if they outrank what is stored. False if an unreadable row is in the way. */
bool jg_choices_save(jg_sql *sql, const jg_record *record);

/* Adds this file's neighbours of the key to the list. */
void jg_neighbours_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_neighbours *neighbours);

/* ---- Misses ---- */

/* False if the table is full. */
bool jg_misses_save(jg_sql *sql, const jg_device *device, const jg_key *key);

/* ---- Cubins ---- */

/* SQLite returns a damaged blob as it is, and the driver takes an image without a length. */
typedef struct jg_checksum {
    char text[17];
} jg_checksum;
jg_checksum jg_cubins_checksum(const void *image, size_t bytes);

/* As jg_store_find_cubin. Sets sql->cause if the checksum is wrong. */
bool jg_cubins_find(jg_sql *sql, const jg_cubin_id *id, jg_cubin *cubin);

void jg_cubins_save(jg_sql *sql, const jg_cubin *cubin);
