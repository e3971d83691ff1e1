/* A shape list: whatever stands above its header, the header, and its rows. A line above any header may instead show
 * that the file is an importer's, or a model's config. */
#include "shapes/cells.h"
#include "shapes/import.h"
#include "shapes/model.h"
#include "shapes/records.h"
#include "shapes/row.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

enum { MAX_LINES_ABOVE_HEADER = 1000, MAX_COLUMNS = 16384, MAX_NAME_BYTES = 40 };

typedef struct reader {
    jg_records *records;
    jg_shapes *shapes;
    const jg_shape_defaults *defaults;
    const jg_importer *importer; /* NULL for a shape list */
    char delimiter;
    bool is_config, has_warned;
    int64_t title_line_number; /* of the last text above the header, or 0 */
    int column_count;
    uint8_t columns[MAX_COLUMNS]; /* the jg_column at each place of a row */
} reader;

static bool has_cell(const jg_records *records, const char *name) {
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell))
        if (strcasecmp(cell, name) == 0) return true;
    return false;
}

static bool is_header(const jg_records *records) {
    return has_cell(records, "m") && has_cell(records, "n") && has_cell(records, "k");
}

static jitgemm_status read_header(reader *list, jg_error *error) {
    const jg_records *records = list->records;
    if (records->cell_count > MAX_COLUMNS) return JG_INVALID(error, "more than %d columns", MAX_COLUMNS);
    list->column_count = records->cell_count;

    const char *label = list->shapes->label_column;
    const char *names[JG_COLUMNS] = {0};
    char ignored[1024] = "";
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell)) {
        const jg_column column = label && strcasecmp(cell, label) == 0 ? JG_COLUMN_LABEL : jg_column_named(cell);
        list->columns[place] = (uint8_t)column;
        if (column == JG_COLUMNS) {
            const size_t length = strlen(ignored);
            if (*cell)
                snprintf(ignored + length, sizeof ignored - length, "%s%.*s", length ? ", " : "", MAX_NAME_BYTES, cell);
        } else if (names[column]) {
            return JG_INVALID(error, "the columns %s and %s mean the same: keep one", names[column], cell);
        } else {
            names[column] = cell;
        }
    }
    if (ignored[0] && !list->has_warned) {
        jg_log(list->shapes->logger, JITGEMM_LOG_WARN, "%s: ignoring the columns %s", records->name, ignored);
        list->has_warned = true;
    }
    return JITGEMM_OK;
}

/* As JSON does, and not a title in braces or a Python dictionary that a program printed above its log. */
static bool starts_object(const char *line) {
    line += strspn(line, " \t");
    return *line == '{' && strchr("\"}\n", line[1 + strspn(line + 1, " \t")]);
}

/* The delimiter is the one under which a line has the cells m, n and k. NumPy writes that line as a comment. */
static jitgemm_status find_format(reader *list, jg_error *error) {
    jg_records *records = list->records;
    do {
        JG_TRY(jg_records_read_line(records, error));
        if ((list->is_config = records->line_number == 1 && starts_object(records->line))) return JITGEMM_OK;
        for (const char *delimiter = ",;\t"; *delimiter; ++delimiter) {
            list->delimiter = *delimiter;
            if (jg_records_try_line(records, records->line + (records->line[0] == '#'), *delimiter) &&
                is_header(records))
                return read_header(list, error);
        }
        if (records->line[0] == '#') continue;
        if ((list->importer = jg_import_recognise(records->line))) return JITGEMM_OK;
        if (records->line[0] != '\n') list->title_line_number = records->line_number;
    } while (records->line[0] && records->line_number <= MAX_LINES_ABOVE_HEADER);

    const bool is_empty = records->line_number == 1;
    records->first_line_number = 1;
    return JG_INVALID(
        error,
        "%s: a shape list starts with a header that names the columns m,n,k, between commas, semicolons or tabs; "
        "TunableOp files, cuBLASLt logs and a model's config.json are read too",
        is_empty ? "empty" : "no header");
}

/* A spreadsheet's sums of m, n and k would pass for a shape. */
static bool is_total(const jg_records *records) {
    static const char *const labels[] = {
        "total", "total:", "totals", "totals:", "subtotal", "subtotal:", "grand total", "grand total:"};
    for (int index = 0; index < JG_COUNT(labels); ++index)
        if (has_cell(records, labels[index])) return true;
    return false;
}

static jitgemm_status read_row(reader *list, jg_error *error) {
    const jg_records *records = list->records;
    if (is_total(records)) {
        jg_log(list->shapes->logger, JITGEMM_LOG_WARN, "%s:%" PRId64 ": skipping a row of totals", records->name,
               records->first_line_number);
        return JITGEMM_OK;
    }
    jg_row row = {.comma_groups = list->delimiter == ','};
    bool is_blank = true;
    const char *cell = records->cells;
    for (int place = 0; place < records->cell_count; ++place, cell = jg_records_next_cell(cell)) {
        if (!*cell) continue;
        is_blank = false;
        if (place >= list->column_count)
            return JG_INVALID(error, "the row has %d cells, but the header has %d", records->cell_count,
                              list->column_count);
        if (list->columns[place] != JG_COLUMNS) row.cells[list->columns[place]] = cell;
    }
    return is_blank ? JITGEMM_OK : jg_row_append(list->shapes, &row, list->defaults, error);
}

static jitgemm_status read_list(void *closure, jg_records *records, jg_error *error) {
    reader *list = closure;
    list->records = records;
    JG_TRY(find_format(list, error));
    if (list->is_config) return jg_huggingface_read(records, list->shapes, list->defaults, error);
    if (list->importer == &jg_tunableop_importer && list->title_line_number) /* it may be a damaged row */
        jg_log(list->shapes->logger, JITGEMM_LOG_WARN, "%s:%" PRId64 ": skipping the text above TunableOp's first row",
               records->name, list->title_line_number);
    if (list->importer)
        return jg_import_read(list->importer, records, list->defaults->is_reproducible, list->shapes, error);
    for (;;) {
        JG_TRY(jg_records_read_line(records, error));
        if (!records->line[0]) return JITGEMM_OK;
        if (jg_cell_is_comment(records->line + strspn(records->line, " "))) continue;
        JG_TRY(jg_records_split(records, list->delimiter, error));
        if (records->cell_count > 0 && jg_cell_is_comment(records->cells))
            continue; /* a spreadsheet has quoted the comment */
        JG_TRY(is_header(records) ? read_header(list, error) : read_row(list, error));
    }
}

jitgemm_status jg_shapes_read(jg_shapes *shapes, const char *path, const jg_shape_defaults *defaults, jg_error *error) {
    static const jg_shape_defaults none;
    reader list = {.shapes = shapes, .defaults = defaults ? defaults : &none};
    return jg_records_read_file(path, read_list, &list, error);
}
