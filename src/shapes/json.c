#include "shapes/json.h"

#include <sqlite3.h>

static jitgemm_status read_text(jg_records *records, sqlite3_str *text, jg_error *error) {
    while (records->line[0]) {
        sqlite3_str_appendall(text, records->line);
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
    return JG_INVALID(error, "%s", sqlite3_errmsg(json->database));
}

jitgemm_status jg_json_open(jg_json *json, jg_records *records, jg_error *error) {
    *json = (jg_json){0};
    if (sqlite3_open(":memory:", &json->database) != SQLITE_OK ||
        sqlite3_prepare_v2(json->database, "SELECT json_extract(?1, ?2 || '.' || ?3)", -1, &json->lookup, NULL) !=
            SQLITE_OK)
        return fail(json, error);
    sqlite3_str *text = sqlite3_str_new(json->database);
    const jitgemm_status status = read_text(records, text, error);
    const int bound = sqlite3_bind_text(json->lookup, 1, sqlite3_str_finish(text), -1, sqlite3_free);
    return status == JITGEMM_OK && bound != SQLITE_OK ? fail(json, error) : status;
}

void jg_json_close(jg_json *json) {
    sqlite3_finalize(json->lookup);
    sqlite3_close(json->database);
}

jitgemm_status jg_json_member(const jg_json *json, const char *path, const char *name, jg_json_value *value,
                              jg_error *error) {
    sqlite3_reset(json->lookup);
    if (sqlite3_bind_text(json->lookup, 2, path, -1, SQLITE_STATIC) != SQLITE_OK ||
        sqlite3_bind_text(json->lookup, 3, name, -1, SQLITE_STATIC) != SQLITE_OK ||
        sqlite3_step(json->lookup) != SQLITE_ROW)
        return fail(json, error);
    const char *text = (const char *)sqlite3_column_text(json->lookup, 0);
    snprintf(value->text, sizeof value->text, "%s", text ? text : "");
    return JITGEMM_OK;
}
