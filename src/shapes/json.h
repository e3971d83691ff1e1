/* A JSON document, read by SQLite. Failures are INVALID_ARGUMENT or OUT_OF_MEMORY. */
#pragma once

#include "shapes/records.h"

typedef struct jg_json {
    struct sqlite3 *database;
    struct sqlite3_stmt *lookup;
} jg_json;

/* Reads from the current line to the end of the file, up to 1 MiB. The caller closes `json`, even after a failure. */
jitgemm_status jg_json_open(jg_json *json, jg_records *records, jg_error *error);
void jg_json_close(jg_json *json);

/* A value as text, cut to fit: 1 or 0 for a Boolean, and empty if it is absent or null. */
typedef struct jg_json_value {
    char text[64];
} jg_json_value;

/* The member `name` of the object at `path`, such as "$" or "$.text_config". */
jitgemm_status jg_json_member(const jg_json *json, const char *path, const char *name, jg_json_value *value,
                              jg_error *error);
