#include "shapes/export.h"

#include "shapes/cells.h"
#include "shapes/records.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each format has one header. A further column makes a new format, since a reader that passed over a field of the key
 * would store the choice for another problem. */
#define START_MARK "# jitgemm choices format "
#define FORMAT "1"
#define END_MARK "# end of choices"
#define NAME_AND_COMMA(id, name, off) name ","
#define HEADER JG_FOR_KEY_COLUMNS(NAME_AND_COMMA) "device,arch,state,effort,search_version,time_us,kernel,fallback"

enum { DEVICE = JG_KEY_COLUMNS, ARCH, STATE, EFFORT, SEARCH, TIME_US, KERNEL, FALLBACK, CELLS };

/* ---- Writing ---- */

void jg_export_write_start(FILE *file) {
    fputs(START_MARK FORMAT "\n" HEADER "\n", file);
}

static void write_cell(FILE *file, const char *text) {
    fputc(',', file);
    if (strpbrk(text, ",\"\r\n"))
        csv_fwrite(file, text, strlen(text));
    else
        fputs(text, file);
}

/* Spaces part the knobs, so that the cell needs no quotes. */
static void write_settings(FILE *file, const jg_settings *settings) {
    jg_settings_text described = jg_settings_describe(settings);
    for (char *comma = described.text; (comma = strchr(comma, ','));) *comma = ' ';
    write_cell(file, described.text);
}

void jg_export_write_row(FILE *file, const jg_export_row *row) {
    const jg_choice *choice = &row->choice;
    jg_key_write_cells(file, &row->key, JG_ALL_KEY_COLUMNS);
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

static jitgemm_status refuse(const char *name, const char *cell, const char *wanted, jg_error *error) {
    return JG_INVALID(error, "%s is \"%.60s\", but must be %s", name, cell, wanted);
}

static jitgemm_status read_name(const char *name, const char *cell, char *copy, size_t bytes, jg_error *error) {
    if (*cell && (size_t)snprintf(copy, bytes, "%s", cell) < bytes) return JITGEMM_OK;
    return JG_INVALID(error, "%s is \"%.60s\", but must have 1 to %zu bytes", name, cell, bytes - 1);
}

static jitgemm_status read_settings(const char *name, const char *cell, jg_settings *settings, jg_error *error) {
    jg_error cause;
    if (jg_settings_parse(cell, settings, &cause) != JITGEMM_OK)
        return JG_INVALID(error, "in %s, %s", name, cause.message);
    return settings->family[0] ? JITGEMM_OK : refuse(name, cell, "a family and its knobs", error);
}

static jitgemm_status read_rank(const char *const *cells, jg_choice *choice, jg_error *error) {
    choice->state = JG_PINNED;
    while (!jg_cell_is_among(cells[STATE], jg_state_name(choice->state)))
        if (choice->state-- == JG_ESTIMATED)
            return refuse("state", cells[STATE], "pinned, measured, provisional or estimated", error);
    if (*cells[EFFORT] && !(choice->effort = jg_effort_named(cells[EFFORT])))
        return refuse("effort", cells[EFFORT], "quick, default or exhaustive", error);
    int64_t search;
    if (!jg_cell_whole_number(cells[SEARCH], false, &search) || search > INT_MAX)
        return refuse("search_version", cells[SEARCH], "a whole number", error);
    choice->search = (int)search;
    return JITGEMM_OK;
}

static jitgemm_status read_time(const char *cell, double *time_us, jg_error *error) {
    char *end = NULL;
    *time_us = strtod(cell, &end);
    if (!*cell || (!*end && isfinite(*time_us) && *time_us > 0)) return JITGEMM_OK;
    return refuse("time_us", cell, "a positive number, or empty", error);
}

static jitgemm_status read_row(const char *const *cells, jg_export_row *row, jg_error *error) {
    *row = (jg_export_row){0};
    JG_TRY(jg_shapes_read_key(cells, &row->key, error));
    JG_TRY(read_name("device", cells[DEVICE], row->device, sizeof row->device, error));
    JG_TRY(read_name("arch", cells[ARCH], row->arch, sizeof row->arch, error));
    JG_TRY(read_rank(cells, &row->choice, error));
    JG_TRY(read_time(cells[TIME_US], &row->choice.time_us, error));
    JG_TRY(read_settings("kernel", cells[KERNEL], &row->choice.winner, error));
    return *cells[FALLBACK] ? read_settings("fallback", cells[FALLBACK], &row->choice.fallback, error) : JITGEMM_OK;
}

/* ---- A file ---- */

typedef struct reader {
    jg_export_visitor visit;
    void *closure;
    enum { BEFORE_START, BEFORE_HEADER, IN_ROWS, AFTER_END } place;
    int row_count;
} reader;

static jitgemm_status read_start(reader *self, const char *format, jg_error *error) {
    if (self->place == IN_ROWS)
        return JG_INVALID(error, "the choices above are cut short: they lack the line " END_MARK);
    self->place = BEFORE_HEADER;
    if (strcmp(format, FORMAT) == 0) return JITGEMM_OK;
    return JG_INVALID(error, "the format is \"%.20s\", and this version of jitgemm reads format " FORMAT, format);
}

static jitgemm_status read_header(reader *self, const char *const *cells, int count, jg_error *error) {
    char joined[sizeof HEADER + 1] = "";
    for (int place = 0; place < CELLS; ++place)
        snprintf(joined + strlen(joined), sizeof joined - strlen(joined), "%s%s", place ? "," : "", cells[place]);
    self->place = IN_ROWS;
    return count == CELLS && jg_cell_is_among(joined, HEADER) ? JITGEMM_OK
                                                              : JG_INVALID(error, "the header must be " HEADER);
}

static jitgemm_status read_record(reader *self, jg_records *records, jg_error *error) {
    if (jg_cell_is_comment(records->line) && strchr(records->line, '"'))
        return JITGEMM_OK; /* its quotes may be stray */
    JG_TRY(jg_records_split(records, ',', error));
    const char *cells[CELLS];
    bool is_blank = true;
    const char *cell = records->cells;
    for (int place = 0; place < CELLS; ++place) {
        cells[place] = place < records->cell_count ? cell : "";
        if (place < records->cell_count) cell = jg_records_next_cell(cell);
        is_blank &= !*cells[place];
    }

    const char *first = cells[0];
    if (jg_cell_skip_prefix(&first, START_MARK)) return read_start(self, first, error);
    if (self->place == IN_ROWS && strcmp(first, END_MARK) == 0) self->place = AFTER_END;
    if (is_blank || jg_cell_is_comment(first)) return JITGEMM_OK;
    if (self->place == BEFORE_HEADER) return read_header(self, cells, records->cell_count, error);
    if (self->place == AFTER_END) return JG_INVALID(error, "a row follows the line " END_MARK);
    if (self->place == BEFORE_START)
        return JG_INVALID(error, "not an export, which starts with the line " START_MARK FORMAT);

    if (records->cell_count != CELLS)
        return JG_INVALID(error, "the row has %d cells, but the header has %d", records->cell_count, CELLS);
    if (++self->row_count > JG_SHAPES_MAX_COUNT) return JG_INVALID(error, "more than %d choices", JG_SHAPES_MAX_COUNT);
    jg_export_row row;
    JG_TRY(read_row(cells, &row, error));
    return self->visit(self->closure, &row, error);
}

static jitgemm_status read_records(void *closure, jg_records *records, jg_error *error) {
    reader *self = closure;
    for (;;) {
        JG_TRY(jg_records_read_line(records, error));
        if (!records->line[0]) break;
        JG_TRY(read_record(self, records, error));
    }
    if (self->place == BEFORE_START)
        return JG_INVALID(error, "empty: an export starts with the line " START_MARK FORMAT);
    return self->place == AFTER_END ? JITGEMM_OK
                                    : JG_INVALID(error, "the file is cut short: it lacks the line " END_MARK);
}

jitgemm_status jg_export_read(const char *path, jg_export_visitor visit, void *closure, jg_error *error) {
    return jg_records_read_file(path, read_records, &(reader){.visit = visit, .closure = closure}, error);
}
