/* The lines of a text file, and the CSV records in them. Failures are INVALID_ARGUMENT or OUT_OF_MEMORY, and leave it
 * to the caller to say where. */
#pragma once

#include "shapes/shapes.h"

#include <csv.h>
#include <string.h>

typedef struct jg_records {
    FILE *file;
    const char *name;                        /* for messages */
    char line[JG_SHAPES_MAX_LINE_BYTES + 2]; /* the last one read, ending in "\n" whatever the file has */
    int64_t line_number;
    int64_t first_line_number; /* of the record, which goes on where a quoted cell has line breaks */

    struct csv_parser parser;
    bool is_complete;
    int cell_count;
    size_t cell_bytes;
    char cells[JG_SHAPES_MAX_LINE_BYTES + 2]; /* trimmed, and each ending in a NUL */
} jg_records;

/* Opens a file, or stdin for "-", and calls `read` on it. A failure's cause gets the file's name and the line. */
typedef jitgemm_status (*jg_records_reader)(void *closure, jg_records *records, jg_error *error);
jitgemm_status jg_records_read_file(const char *path, jg_records_reader read, void *closure, jg_error *error);

static inline const char *jg_records_next_cell(const char *cell) {
    return strchr(cell, '\0') + 1;
}

/* At the end of the file the line is empty. */
jitgemm_status jg_records_read_line(jg_records *records, jg_error *error);

/* Splits `text`, which is the end of the current line. False if it is not a whole record. */
bool jg_records_try_line(jg_records *records, const char *text, char delimiter);

/* Splits the record that starts with the current line. */
jitgemm_status jg_records_split(jg_records *records, char delimiter, jg_error *error);
