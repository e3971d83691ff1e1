#include "store/params.h"

#include <limits.h>
#include <string.h>

jg_params jg_params_write(jg_sql *sql, const jg_settings *settings) {
    jg_params params = {0};
    if (!settings->family[0]) return params;

    char text[sizeof "SELECT json_object()" + sizeof "?,?," * JG_MAX_SETTINGS];
    jg_value values[2 * JG_MAX_SETTINGS];
    int count = 0;
    char *end = stpcpy(text, "SELECT json_object(");
    for (int knob = 0; knob < settings->count; ++knob) {
        end = stpcpy(end, knob ? ",?,?" : "?,?");
        values[count++] = jg_text(settings->knobs[knob].name);
        values[count++] = jg_integer(settings->knobs[knob].value);
    }
    stpcpy(end, ")");

    sqlite3_stmt *query = jg_sql_query(sql, text, count ? values : NULL, count);
    if (jg_sql_next_row(sql, query) && !jg_sql_copy_text(sql, query, 0, params.text, sizeof params.text))
        jg_sql_check(sql, SQLITE_TOOBIG);
    jg_sql_keep(query);
    return params;
}

enum { NAME, VALUE, IS_WHOLE_NUMBER };

static bool read_knob(jg_sql *sql, sqlite3_stmt *member, jg_settings *settings) {
    if (settings->count == JG_MAX_SETTINGS || sqlite3_column_type(member, NAME) != SQLITE_TEXT) return false;
    const int64_t value = sqlite3_column_int64(member, VALUE);
    if (!sqlite3_column_int(member, IS_WHOLE_NUMBER) || value < INT_MIN || value > INT_MAX) return false;
    jg_setting *knob = &settings->knobs[settings->count++];
    knob->value = (int)value;
    return jg_sql_copy_text(sql, member, NAME, knob->name, sizeof knob->name);
}

bool jg_params_read(jg_sql *sql, sqlite3_stmt *row, int family_column, jg_settings *settings) {
    *settings = (jg_settings){0};
    if (!jg_sql_copy_text(sql, row, family_column, settings->family, sizeof settings->family)) return false;
    if (!settings->family[0]) return true;

    /* Malformed JSON would fail the statement. As a bare null it is a member without a name. */
    sqlite3_stmt *query = jg_sql_query(
        sql, "SELECT key, atom, type = 'integer' FROM json_each(CASE WHEN json_valid(?1) THEN ?1 ELSE 'null' END)",
        JG_VALUES(jg_text(jg_sql_text(sql, row, family_column + 1))));
    bool readable = true;
    while (readable && jg_sql_next_row(sql, query)) readable = read_knob(sql, query, settings);
    jg_sql_keep(query);
    return readable && !sql->cause;
}
