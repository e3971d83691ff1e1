#include "shapes/export.h"

#include "shapes/cells.h"
#include "shapes/escape.h"
#include "shapes/table.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define START_MARK "# jitgemm choices format "
#define END_MARK "# end of choices"

/* The columns after the key's. */
enum { DEVICE, ARCH, STATE, EFFORT, SEARCH, TIME_US, KERNEL, FALLBACK, CELLS };
static const char *const names[CELLS] = {"device",         "arch",    "state",  "effort",
                                         "search_version", "time_us", "kernel", "fallback"};

static const jg_column_set key_columns[] = {[1] = JG_ORIGINAL_KEY_COLUMN_SET, [2] = JG_ALL_KEY_COLUMNS};

/* ---- Writing ---- */

int jg_export_format_for(const jg_key *key) {
    const jg_column_set used = jg_key_columns_in_use(key);
    int format = JG_OLDEST_EXPORT_FORMAT;
    while (format < JG_NEWEST_EXPORT_FORMAT && used & ~key_columns[format]) ++format;
    return format;
}

void jg_export_write_start(FILE *file, int format) {
    fprintf(file, START_MARK "%d\n", format);
    jg_key_write_header(file, key_columns[format]);
    for (int column = 0; column < CELLS; ++column) fprintf(file, ",%s", names[column]);
    fputc('\n', file);
}

static void write_cell(FILE *file, const char *text) {
    const jg_printable_text escaped = jg_escape_cell(text);
    const char *cell = escaped.text;
    fputc(',', file);
    if (strpbrk(cell, ",\""))
        csv_fwrite(file, cell, strlen(cell));
    else
        fputs(cell, file);
}

/* Spaces part the knobs, so that the cell needs no quotes. */
static void write_settings(FILE *file, const jg_settings *settings) {
    jg_settings_text described = jg_settings_describe(settings);
    for (char *comma = described.text; (comma = strchr(comma, ','));) *comma = ' ';
    write_cell(file, described.text);
}

void jg_export_write_row(FILE *file, int format, const jg_export_row *row) {
    const jg_choice *choice = &row->choice;
    jg_key_write_cells(file, &row->key, key_columns[format]);
    write_cell(file, row->device);
    write_cell(file, row->arch);
    fprintf(file, ",%s,%s,%d,", jg_state_name(choice->state), choice->effort ? jg_effort_name(choice->effort) : "",
            choice->search);
    if (choice->time_us > 0) fprintf(file, "%.6g", choice->time_us);
    write_settings(file, &choice->winner);
    write_settings(file, &choice->fallback);
    fputc('\n', file);
}

void jg_export_write_end(FILE *file) {
    fputs(END_MARK "\n", file);
}

/* ---- A row ---- */

static jitgemm_status refuse(const char *const *cells, int column, const char *wanted, jg_error *error) {
    return jg_cell_refuse(names[column], cells[column], wanted, error);
}

/* A cell that is a spreadsheet's error would otherwise pass for a name. */
static jitgemm_status read_text(const char *const *cells, int column, char *copy, size_t bytes, jg_error *error) {
    if (jg_cell_hash(cells[column]) > JG_HASH_WORD)
        return refuse(cells, column, "a name, not a spreadsheet's error", error);
    if (!*cells[column]) return JG_INVALID(error, "%s is missing", names[column]);
    if (jg_escape_undo(cells[column], copy, bytes)) return JITGEMM_OK;
    return JG_INVALID(error, "%s is \"%.60s\", but must have at most %zu bytes", names[column], cells[column],
                      bytes - 1);
}

static jitgemm_status read_settings(const char *const *cells, int column, jg_settings *settings, jg_error *error) {
    jg_settings_text described;
    JG_TRY(read_text(cells, column, described.text, sizeof described.text, error));
    jg_error cause;
    if (jg_settings_parse(described.text, settings, &cause) != JITGEMM_OK)
        return JG_INVALID(error, "in %s, %s", names[column], cause.message);
    return settings->family[0] ? JITGEMM_OK : refuse(cells, column, "a family and its knobs", error);
}

static jitgemm_status read_rank(const char *const *cells, jg_choice *choice, jg_error *error) {
    choice->state = JG_PINNED;
    while (!jg_cell_is_among(cells[STATE], jg_state_name(choice->state)))
        if (choice->state-- == JG_ESTIMATED)
            return refuse(cells, STATE, "pinned, measured, provisional or estimated", error);
    if (*cells[EFFORT] && !(choice->effort = jg_effort_named(cells[EFFORT])))
        return refuse(cells, EFFORT, "quick, default or exhaustive", error);
    int64_t search;
    if (!jg_cell_whole_number(cells[SEARCH], false, &search) || search > INT_MAX)
        return refuse(cells, SEARCH, "a whole number", error);
    choice->search = (int)search;
    return JITGEMM_OK;
}

static jitgemm_status read_time(const char *const *cells, bool comma_groups, double *time_us, jg_error *error) {
    if (!*cells[TIME_US] || (jg_cell_real_number(cells[TIME_US], comma_groups, time_us) && *time_us > 0))
        return JITGEMM_OK;
    return refuse(cells, TIME_US, "a positive number, or empty", error);
}

static jitgemm_status read_row(const jg_table *table, jg_export_row *row, jg_error *error) {
    const char *cells[CELLS];
    for (int column = 0; column < CELLS; ++column)
        cells[column] = table->further_cells[column] ? table->further_cells[column] : "";
    *row = (jg_export_row){0};
    jg_row shape = table->row;
    for (jg_column column = JG_ORIGINAL_KEY_COLUMNS; column < JG_KEY_COLUMNS; ++column)
        if (jg_column_is_off(column, "0") && !shape.cells[column] && !(table->fixed_columns >> column & 1))
            shape.cells[column] = "0";
    JG_TRY(jg_row_stored_key(&shape, &row->key, error));
    JG_TRY(read_text(cells, DEVICE, row->device, sizeof row->device, error));
    JG_TRY(read_text(cells, ARCH, row->arch, sizeof row->arch, error));
    JG_TRY(read_rank(cells, &row->choice, error));
    JG_TRY(read_time(cells, table->row.comma_groups, &row->choice.time_us, error));
    JG_TRY(read_settings(cells, KERNEL, &row->choice.winner, error));
    return *cells[FALLBACK] ? read_settings(cells, FALLBACK, &row->choice.fallback, error) : JITGEMM_OK;
}

/* ---- A file ---- */

typedef struct reader {
    jg_export_visitor visit;
    void *closure;
    jg_table table;
    enum { BEFORE_START, BEFORE_HEADER, IN_ROWS, AFTER_END } place;
    int row_count, title_count;
    int64_t first_title_line_number;
} reader;

#define NO_START "not an export, which starts with the line " START_MARK "1 or 2"
#define NO_HEADER "no header: the choices need one that names their columns, between commas, semicolons or tabs"
#define CELL_ENDS ",;\t\"\n"

/* The rest of the cell that starts with `mark`, or NULL. It may be in any column, since a spreadsheet moves it with the
 * column m, and its line may come before the header that tells the delimiter. */
static const char *find_mark(const char *line, const char *mark) {
    for (const char *cell = line; *cell; cell += strcspn(cell, CELL_ENDS)) {
        cell += strspn(cell, CELL_ENDS " ");
        if (*cell == '#' && jg_cell_skip_prefix(&cell, mark)) return cell;
    }
    return NULL;
}

static bool ends_cell(const char *rest) {
    return strchr(CELL_ENDS, rest[strspn(rest, " ")]) != NULL;
}

static jitgemm_status read_start(reader *self, const char *format, jg_error *error) {
    if (self->place == IN_ROWS)
        return JG_INVALID(error, "the choices above are cut short: they lack the line " END_MARK);
    self->place = BEFORE_HEADER;
    const int number = format[0] - '0';
    if (number >= JG_OLDEST_EXPORT_FORMAT && number <= JG_NEWEST_EXPORT_FORMAT && ends_cell(format + 1)) {
        self->table.fixed_columns = key_columns[number];
        return JITGEMM_OK;
    }
    return JG_INVALID(error, "the format is \"%.*s\", and this version of jitgemm reads formats up to %d",
                      (int)jg_min((int64_t)strcspn(format, CELL_ENDS), 20), format, JG_NEWEST_EXPORT_FORMAT);
}

static jitgemm_status read_choice(reader *self, jg_error *error) {
    bool has_row;
    JG_TRY(jg_table_read_row(&self->table, &has_row, error));
    if (!has_row) return JITGEMM_OK;
    if (++self->row_count > JG_SHAPES_MAX_COUNT) return JG_INVALID(error, "more than %d choices", JG_SHAPES_MAX_COUNT);
    jg_export_row row;
    JG_TRY(read_row(&self->table, &row, error));
    return self->visit(self->closure, &row, error);
}

/* Titles may stand above the first mark, and above a header. */
static jitgemm_status read_outside_rows(reader *self, jg_records *records, jg_error *error) {
    const jg_stray_line stray = jg_table_classify_stray(records);
    if (self->place == BEFORE_HEADER) {
        bool is_header;
        JG_TRY(jg_table_try_header(&self->table, &is_header, error));
        if (is_header) self->place = IN_ROWS;
        if (is_header) return JITGEMM_OK;
    }
    if (stray == JG_STRAY_NOTHING) return JITGEMM_OK;
    if (self->place == AFTER_END) return JG_INVALID(error, "a row follows the line " END_MARK);
    if (self->title_count++ == 0) self->first_title_line_number = records->line_number;
    if (stray == JG_STRAY_TEXT && self->title_count <= JG_TABLE_MAX_TITLE_LINES) return JITGEMM_OK;
    if (self->place == BEFORE_HEADER) return JG_INVALID(error, NO_HEADER);
    records->first_line_number = self->first_title_line_number;
    return JG_INVALID(error, NO_START);
}

static jitgemm_status read_line(reader *self, jg_records *records, jg_error *error) {
    if (strchr(records->line, '#')) {
        const char *format = find_mark(records->line, START_MARK), *end = find_mark(records->line, END_MARK);
        if (format) return read_start(self, format, error);
        if (end && ends_cell(end) && self->place != BEFORE_START) {
            if (self->place == BEFORE_HEADER) return JG_INVALID(error, NO_HEADER);
            self->place = AFTER_END;
            return JITGEMM_OK;
        }
    }
    return self->place == IN_ROWS ? read_choice(self, error) : read_outside_rows(self, records, error);
}

static jitgemm_status read_lines(void *closure, jg_records *records, jg_error *error) {
    reader *self = closure;
    self->table.records = records;
    for (;;) {
        JG_TRY(jg_records_read_line(records, error));
        if (!records->line[0]) break;
        JG_TRY(read_line(self, records, error));
    }
    if (self->place == BEFORE_START) {
        records->first_line_number = 1;
        return JG_INVALID(error, "%s" NO_START, self->title_count ? "" : "empty, so ");
    }
    if (self->place != AFTER_END) return JG_INVALID(error, "the file is cut short: it lacks the line " END_MARK);
    if (self->title_count)
        jg_records_warn(records, self->first_title_line_number, "skipping the text above the header");
    return JITGEMM_OK;
}

jitgemm_status jg_export_read(const char *path, jg_export_visitor visit, void *closure, jg_error *error) {
    static const jg_logger logger = {.level = JITGEMM_LOG_WARN};
    reader self = {.visit = visit, .closure = closure, .table = {.further_names = names, .further_count = CELLS}};
    return jg_records_read_file(path, &logger, read_lines, &self, error);
}
