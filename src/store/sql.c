#include "store/sql.h"

#include <string.h>

enum { PRIMARY_CODE_MASK = 0xff };

bool jg_sql_check(jg_sql *sql, int result) {
    if (result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE) {
        const bool has_message = sqlite3_errcode(sql->connection) == result;
        JG_SQL_FAIL(sql, result & PRIMARY_CODE_MASK, "%s",
                    has_message ? sqlite3_errmsg(sql->connection) : sqlite3_errstr(result));
    }
    return !sql->cause;
}

static int bind(sqlite3_stmt *query, int place, const jg_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER: return sqlite3_bind_int64(query, place, value->integer);
    case SQLITE_FLOAT: return sqlite3_bind_double(query, place, value->real);
    case SQLITE_TEXT: return sqlite3_bind_text(query, place, value->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB: return sqlite3_bind_blob64(query, place, value->data, value->bytes, SQLITE_STATIC);
    default: return SQLITE_OK; /* what is not bound is NULL */
    }
}

static sqlite3_stmt *find_kept(sqlite3 *connection, const char *text) {
    sqlite3_stmt *query = sqlite3_next_stmt(connection, NULL);
    while (query && (sqlite3_stmt_busy(query) || strcmp(sqlite3_sql(query), text) != 0))
        query = sqlite3_next_stmt(connection, query);
    return query;
}

sqlite3_stmt *jg_sql_query(jg_sql *sql, const char *text, const jg_value *values, int count) {
    if (sql->cause) return NULL;
    sqlite3_stmt *query = find_kept(sql->connection, text);
    if (!query) jg_sql_check(sql, sqlite3_prepare_v2(sql->connection, text, -1, &query, NULL));
    for (int index = 0; index < count && !sql->cause; ++index)
        jg_sql_check(sql, bind(query, index + 1, &values[index]));
    return query;
}

void jg_sql_keep(sqlite3_stmt *query) {
    if (!query) return;
    sqlite3_reset(query);
    sqlite3_clear_bindings(query);
}

void jg_sql_close(sqlite3 *connection) {
    for (sqlite3_stmt *query; connection && (query = sqlite3_next_stmt(connection, NULL));) sqlite3_finalize(query);
    sqlite3_close(connection);
}

bool jg_sql_next_row(jg_sql *sql, sqlite3_stmt *query) {
    if (sql->cause) return false;
    const int result = sqlite3_step(query);
    return jg_sql_check(sql, result) && result == SQLITE_ROW;
}

int64_t jg_sql_run(jg_sql *sql, const char *text, const jg_value *values, int count) {
    sqlite3_stmt *query = jg_sql_query(sql, text, values, count);
    const int64_t result = jg_sql_next_row(sql, query) ? sqlite3_column_int64(query, 0) : 0;
    jg_sql_keep(query);
    return result;
}

void jg_sql_run_script(jg_sql *sql, const char *text) {
    if (!sql->cause) jg_sql_check(sql, sqlite3_exec(sql->connection, text, NULL, NULL, NULL));
}

const char *jg_sql_text(jg_sql *sql, sqlite3_stmt *query, int column) {
    if (sqlite3_column_type(query, column) == SQLITE_NULL) return "";
    const char *text = (const char *)sqlite3_column_text(query, column);
    if (!text) jg_sql_check(sql, SQLITE_NOMEM);
    return text ? text : "";
}

bool jg_sql_copy_text(jg_sql *sql, sqlite3_stmt *query, int column, char *copy, size_t bytes) {
    const bool fits = memccpy(copy, jg_sql_text(sql, query, column), '\0', bytes) != NULL;
    copy[bytes - 1] = '\0';
    return fits;
}
