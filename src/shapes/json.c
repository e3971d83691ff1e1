#include "shapes/json.h"

#include <sqlite3.h>

#define MEMBER "?1, ?2 || '.' || ?3"

static size_t nonfinite_length(const char *text) {
    static const char *const words[] = {"Infinity", "-Infinity", "NaN"};
    for (int index = 0; index < JG_COUNT(words); ++index)
        if (strncmp(text, words[index], strlen(words[index])) == 0) return strlen(words[index]);
    return 0;
}

/* A string of JSON ends on the line on which it starts. */
static void append_line(sqlite3_str *text, const char *line) {
    for (bool is_in_string = false; *line;) {
        const size_t nonfinite = is_in_string ? 0 : nonfinite_length(line);
        const size_t length = nonfinite ? nonfinite : 1 + (size_t)(*line == '\\' && line[1]);
        sqlite3_str_appendchar(text, nonfinite != 0, '"');
        sqlite3_str_append(text, line, (int)length);
        sqlite3_str_appendchar(text, nonfinite != 0, '"');
        is_in_string ^= *line == '"';
        line += length;
    }
}

static jitgemm_status read_text(jg_records *records, sqlite3_str *text, jg_error *error) {
    while (records->line[0]) {
        append_line(text, records->line);
        if (sqlite3_str_errcode(text) != SQLITE_OK) return JG_FAIL_HOST_MEMORY(error);
        if (sqlite3_str_length(text) > JG_SHAPES_MAX_LINE_BYTES)
            return JG_INVALID(error, "the JSON is longer than 1 MiB");
        JG_TRY(jg_records_read_line(records, error));
    }
    records->first_line_number = 1;
    return JITGEMM_OK;
}

static jitgemm_status fail(const jg_json *json, jg_error *error) {
    if (sqlite3_errcode(json->database) == SQLITE_NOMEM) return JG_FAIL_HOST_MEMORY(error);
    const char *message = sqlite3_errmsg(json->database);
    return JG_INVALID(error, "%s%s", message,
                      strstr(message, "malformed JSON")
                          ? ": the file must be one whole object, with no comment, no last comma and nothing after it"
                          : "");
}

/* The statement's first parameter is the document. */
static bool prepare(const jg_json *json, const char *sql, sqlite3_stmt **statement) {
    return sqlite3_prepare_v2(json->database, sql, -1, statement, NULL) == SQLITE_OK &&
           sqlite3_bind_text(*statement, 1, json->text ? json->text : "", -1, SQLITE_STATIC) == SQLITE_OK;
}

static bool bind_member(sqlite3_stmt *statement, const char *path, const char *name) {
    return sqlite3_bind_text(statement, 2, path, -1, SQLITE_STATIC) == SQLITE_OK &&
           sqlite3_bind_text(statement, 3, name, -1, SQLITE_STATIC) == SQLITE_OK;
}

jitgemm_status jg_json_open(jg_json *json, jg_records *records, jg_error *error) {
    *json = (jg_json){0};
    if (sqlite3_open(":memory:", &json->database) != SQLITE_OK) return fail(json, error);
    sqlite3_str *text = sqlite3_str_new(json->database);
    const jitgemm_status status = read_text(records, text, error);
    json->text = sqlite3_str_finish(text);
    if (status != JITGEMM_OK) return status;
    return prepare(json, "SELECT trim(json_extract(" MEMBER "))", &json->lookup) ? JITGEMM_OK : fail(json, error);
}

void jg_json_close(jg_json *json) {
    sqlite3_finalize(json->lookup);
    sqlite3_close(json->database);
    sqlite3_free(json->text);
}

jitgemm_status jg_json_member(const jg_json *json, const char *path, const char *name, jg_json_value *value,
                              jg_error *error) {
    sqlite3_reset(json->lookup);
    if (!bind_member(json->lookup, path, name) || sqlite3_step(json->lookup) != SQLITE_ROW) return fail(json, error);
    const char *text = (const char *)sqlite3_column_text(json->lookup, 0);
    snprintf(value->text, sizeof value->text, "%s", text ? text : "");
    return JITGEMM_OK;
}

static jitgemm_status visit_rows(const jg_json *json, const char *sql, const char *path, const char *name,
                                 jg_json_visitor visit, void *closure, jg_error *error) {
    sqlite3_stmt *rows = NULL;
    jitgemm_status status = prepare(json, sql, &rows) && bind_member(rows, path, name) ? JITGEMM_OK : fail(json, error);
    for (int step; status == JITGEMM_OK && (step = sqlite3_step(rows)) != SQLITE_DONE;) {
        const char *text = step == SQLITE_ROW ? (const char *)sqlite3_column_text(rows, 0) : NULL;
        status = text ? visit(closure, text, error) : fail(json, error);
    }
    sqlite3_finalize(rows);
    return status;
}

jitgemm_status jg_json_visit_values(const jg_json *json, const char *path, const char *name, jg_json_visitor visit,
                                    void *closure, jg_error *error) {
    return visit_rows(json, "SELECT atom FROM json_tree(" MEMBER ") WHERE atom NOT NULL", path, name, visit, closure,
                      error);
}

jitgemm_status jg_json_visit_names(const jg_json *json, const char *path, const char *name, jg_json_visitor visit,
                                   void *closure, jg_error *error) {
    return visit_rows(json, "SELECT key FROM json_each(" MEMBER ") WHERE typeof(key) = 'text'", path, name, visit,
                      closure, error);
}
