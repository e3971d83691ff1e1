#include "shapes/table.h"

#include "core/words.h"
#include "shapes/cells.h"

#define DELIMITERS ",;\t"

enum { IGNORED = JG_COLUMNS + JG_TABLE_MAX_FURTHER_COLUMNS, MAX_NAME_BYTES = 40, SIZES = 3 };

static bool has_cell(const jg_records *records, const char *name) {
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell))
        if (jg_is_word(cell, name)) return true;
    return false;
}

/* ---- The header ---- */

static bool names_sizes(const jg_records *records) {
    return has_cell(records, "m") && has_cell(records, "n") && has_cell(records, "k");
}

/* Every header has the word k. Looking for it spares splitting most of what a program prints into its log. */
static bool has_word_k(const char *text) {
    for (const char *k = text; (k = strpbrk(k, "kK")); ++k)
        if (!jg_is_letter_or_digit(k[1]) && (k == text || !jg_is_letter_or_digit(k[-1]))) return true;
    return false;
}

/* Leaves the cells of `text` in `records`. Gives 0 if it is no header. */
static char split_header(jg_records *records, const char *text) {
    if (!has_word_k(text)) return 0;
    for (const char *delimiter = DELIMITERS; *delimiter; ++delimiter)
        if (jg_records_try_line(records, text, *delimiter) && names_sizes(records)) return *delimiter;
    return 0;
}

/* Further columns are numbered from JG_COLUMNS on. */
static int column_named(const jg_table *table, const char *name) {
    for (int index = 0; index < table->further_count; ++index)
        if (jg_cell_names(name, table->further_names[index])) return JG_COLUMNS + index;
    const jg_column column = jg_column_named(name);
    return column < (table->fixed_columns ? JG_KEY_COLUMNS : JG_COLUMNS) ? column : IGNORED;
}

static jitgemm_status require_columns(const jg_table *table, const char *const *names, jg_error *error) {
    const char *missing = NULL;
    for (int index = table->further_count - 1; index >= 0; --index)
        if (!names[JG_COLUMNS + index]) missing = table->further_names[index];
    for (jg_column column = JG_KEY_COLUMNS - 1; column >= 0; --column)
        if (!names[column] && table->fixed_columns >> column & 1) missing = jg_column_name(column);
    return missing ? JG_INVALID(error, "the header lacks the column %s", missing) : JITGEMM_OK;
}

static jitgemm_status read_header(jg_table *table, char delimiter, bool is_comment, jg_error *error) {
    const jg_records *records = table->records;
    if (records->cell_count > JG_TABLE_MAX_COLUMNS)
        return JG_INVALID(error, "more than %d columns", JG_TABLE_MAX_COLUMNS);
    table->delimiter = delimiter;
    table->has_comment_as_header = is_comment;
    table->column_count = records->cell_count;

    const char *names[IGNORED] = {0};
    char ignored[sizeof table->ignored_names] = "";
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell)) {
        const int column = column_named(table, cell);
        table->columns[place] = (uint8_t)column;
        if (column == IGNORED) {
            const size_t length = strlen(ignored);
            if (*cell)
                snprintf(ignored + length, sizeof ignored - length, "%s%.*s", length ? ", " : "", MAX_NAME_BYTES, cell);
        } else if (names[column]) {
            return JG_INVALID(error, "the columns %s and %s mean the same: keep one", names[column], cell);
        } else {
            names[column] = cell;
        }
    }
    if (table->fixed_columns) JG_TRY(require_columns(table, names, error));
    if (ignored[0] && strcmp(ignored, table->ignored_names) != 0) {
        jg_records_warn(records, 0, "ignoring the columns %s", ignored);
        memcpy(table->ignored_names, ignored, sizeof ignored);
    }
    return JITGEMM_OK;
}

/* NumPy writes the header as a comment. A # that is a whole cell names a column of row numbers. */
jitgemm_status jg_table_try_header(jg_table *table, bool *is_header, jg_error *error) {
    const char *line = table->records->line;
    const bool is_comment = line[0] == '#' && !strchr(DELIMITERS, line[1]);
    char delimiter = 0;
    if (!is_comment || !table->fixed_columns) delimiter = split_header(table->records, line + (line[0] == '#'));
    *is_header = delimiter != 0;
    return *is_header ? read_header(table, delimiter, is_comment, error) : JITGEMM_OK;
}

static bool repeats_header(const jg_table *table) {
    const jg_records *records = table->records;
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell))
        if (*cell && (place >= table->column_count || column_named(table, cell) != table->columns[place])) return false;
    return true;
}

/* ---- Rows that start with # ---- */

/* A comment that names the sizes is the header of a further list where NumPy wrote the last one too. Elsewhere it may
 * as well be a header that is out of use. */
static jitgemm_status read_comment(jg_table *table, const char *comment, jg_error *error) {
    const char delimiter = split_header(table->records, comment + 1);
    if (!delimiter) return JITGEMM_OK;
    if (table->has_comment_as_header || strchr(DELIMITERS, comment[1]))
        return read_header(table, delimiter, table->has_comment_as_header, error);
    if (!repeats_header(table))
        jg_records_warn(table->records, table->records->line_number,
                        "skipping a comment that names other columns: remove its # if it is a header");
    return JITGEMM_OK;
}

/* Whether the cells after the first are those of a shape, or of a row of failed formulas. */
static bool has_data(const jg_table *table) {
    const jg_records *records = table->records;
    int count = 0;
    const char *cell = records->cells;
    for (int place = 1; place < records->cell_count; ++place) {
        cell = jg_records_next_cell(cell);
        count += jg_cell_whole_number(cell, true, &(int64_t){0}) || jg_cell_hash(cell) > JG_HASH_COMMENT;
    }
    return count >= SIZES - 1;
}

/* Whether a row that starts with # is data whose first formula failed, and not a comment. Spreadsheets translate their
 * errors, so there is no list of them, and two signs are used: the cell looks like an error (capitals, or a final ! or
 * ?), and it is a word in a column of sizes. With both, the row is data. With one, or with a label such as #1, it is
 * skipped with a warning. */
static bool starts_with_failed_formula(const jg_table *table) {
    const jg_records *records = table->records;
    const jg_hash hash = jg_cell_hash(records->cells);
    if (hash == JG_HASH_ERROR) return true;
    if (!has_data(table)) return false;
    const int signs = hash == JG_HASH_COMMENT ? table->columns[0] == IGNORED && jg_is_digit(records->cells[1])
                                              : (hash == JG_HASH_SUSPECT) + (table->columns[0] <= JG_COLUMN_BATCH);
    if (signs == 1)
        jg_records_warn(records, records->first_line_number,
                        "skipping the row that starts with \"%.*s\" as a comment: put a space after the # if it is one",
                        MAX_NAME_BYTES, records->cells);
    return signs == 2;
}

/* ---- Rows ---- */

/* Whether the row is labelled as a total. Its sums of m, n and k would otherwise pass for a shape. */
static bool is_total(const jg_records *records) {
    static const char *const labels[] = {
        "total", "total:", "totals", "totals:", "subtotal", "subtotal:", "grand total", "grand total:"};
    for (int index = 0; index < JG_COUNT(labels); ++index)
        if (has_cell(records, labels[index])) return true;
    return false;
}

/* Sorts the record's cells into their columns. A row whose only cell is a comment is no row: a spreadsheet has moved
 * that comment with its column. */
static jitgemm_status place_cells(jg_table *table, bool *has_row, jg_error *error) {
    const jg_records *records = table->records;
    memset(table->further_cells, 0, sizeof table->further_cells);
    int filled_count = 0;
    const char *cell = records->cells, *filled = NULL;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell)) {
        if (!*cell) continue;
        ++filled_count;
        filled = cell;
        if (place >= table->column_count)
            return JG_INVALID(error, "the row has %d cells, but the header has %d%s", records->cell_count,
                              table->column_count,
                              table->row.cells[JG_COLUMN_EPILOGUE] ? "; is the epilogue in quotes?" : "");
        const int column = table->columns[place];
        if (column < JG_COLUMNS)
            table->row.cells[column] = cell;
        else if (column != IGNORED)
            table->further_cells[column - JG_COLUMNS] = cell;
    }
    *has_row = filled_count > 1;
    if (filled_count != 1 || jg_cell_hash(filled) == JG_HASH_COMMENT) return JITGEMM_OK;
    return JG_INVALID(error, "the row has no cell but \"%.60s\"", filled);
}

jitgemm_status jg_table_read_row(jg_table *table, bool *has_row, jg_error *error) {
    jg_records *records = table->records;
    *has_row = false;
    table->row = (jg_row){.comma_groups = table->delimiter == ','};
    const char *start = records->line + strspn(records->line, " ");
    if (*start == '#') {
        (void)jg_records_try_line(records, start, table->delimiter); /* a comment's quotes may be stray */
        if (records->cell_count == 0 || !starts_with_failed_formula(table)) return read_comment(table, start, error);
    }
    JG_TRY(jg_records_split(records, table->delimiter, error));
    if (*start != '#' && records->cell_count > 0 && records->cells[0] == '#' && !starts_with_failed_formula(table))
        return JITGEMM_OK; /* a spreadsheet has quoted the comment */
    if (names_sizes(records)) return read_header(table, table->delimiter, false, error);
    if (table->fixed_columns || !is_total(records)) return place_cells(table, has_row, error);
    jg_records_warn(records, records->first_line_number, "skipping a row of totals");
    return JITGEMM_OK;
}

/* ---- Lines outside a table ---- */

jg_stray_line jg_table_classify_stray(const jg_records *records) {
    static const char gaps[] = DELIMITERS " \"\n";
    const char *start = records->line + strspn(records->line, gaps);
    if (!*start || jg_starts_with_word(start, "sep=")) return JG_STRAY_NOTHING;
    int number_count = 0;
    for (const char *place = start; *place; place += strspn(place, gaps)) {
        const size_t length = strcspn(place, DELIMITERS "\"\n");
        if (place == start && *place == '#') {
            char cell[MAX_NAME_BYTES];
            snprintf(cell, sizeof cell, "%.*s", (int)length, place);
            const bool is_alone = !place[length + strspn(place + length, gaps)];
            return jg_cell_hash(cell) >= (is_alone ? JG_HASH_ERROR : JG_HASH_SUSPECT) ? JG_STRAY_ROW : JG_STRAY_NOTHING;
        }
        number_count += jg_is_digit(*place) && strspn(place, "0123456789. ") >= length;
        place += length;
    }
    return number_count >= SIZES ? JG_STRAY_ROW : JG_STRAY_TEXT;
}
