/* A JSON document, read by SQLite. Failures are INVALID_ARGUMENT or OUT_OF_MEMORY. */
#pragma once

#include "shapes/records.h"

typedef struct jg_json {
    char *text;
    struct sqlite3 *database;
    struct sqlite3_stmt *lookup;
} jg_json;

/* Reads from the current line to the end of the file, up to 1 MiB. Python's Infinity and NaN become strings. The caller
 * closes `json`, even after a failure. */
jitgemm_status jg_json_open(jg_json *json, jg_records *records, jg_error *error);
void jg_json_close(jg_json *json);

/* A value as text, trimmed and cut to fit: 1 or 0 for a Boolean, and empty if it is absent or null. */
typedef struct jg_json_value {
    char text[64];
} jg_json_value;

/* The member `name` of the object at `path`, such as "$" or "$.text_config". */
jitgemm_status jg_json_member(const jg_json *json, const char *path, const char *name, jg_json_value *value,
                              jg_error *error);

typedef jitgemm_status (*jg_json_visitor)(void *closure, const char *text, jg_error *error);

/* Visits every string and number in that member, at any depth. */
jitgemm_status jg_json_visit_values(const jg_json *json, const char *path, const char *name, jg_json_visitor visit,
                                    void *closure, jg_error *error);

/* Visits the names of that member's own members. */
jitgemm_status jg_json_visit_names(const jg_json *json, const char *path, const char *name, jg_json_visitor visit,
                                   void *closure, jg_error *error);
