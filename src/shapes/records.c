#include "shapes/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\ufeff"
#define NO_BREAK_SPACE "\u00a0"

static jitgemm_status read_stream(FILE *file, const char *name, jg_records_reader read, void *closure,
                                  jg_error *error) {
    jg_records *records = calloc(1, sizeof *records);
    if (!records) return JG_FAIL_HOST_MEMORY(error);
    records->file = file;
    records->name = name;
    /* Strict, since a lenient parser lets a stray quote swallow the rows that follow. */
    csv_init(&records->parser, CSV_STRICT | CSV_REPALL_NL | CSV_APPEND_NULL);

    jg_error cause;
    const jitgemm_status status = read(closure, records, &cause);
    if (status != JITGEMM_OK)
        jg_error_format(error, "%s:%" PRId64 ": %s", name, records->first_line_number, cause.message);
    csv_free(&records->parser);
    free(records);
    return status;
}

jitgemm_status jg_records_read_file(const char *path, jg_records_reader read, void *closure, jg_error *error) {
    if (strcmp(path, "-") == 0) return read_stream(stdin, "stdin", read, closure, error);
    FILE *file = fopen(path, "rbe");
    if (!file) return JG_INVALID(error, "cannot open %s: %s", path, strerror(errno));
    const jitgemm_status status = read_stream(file, path, read, closure, error);
    fclose(file);
    return status;
}

static jitgemm_status read_next_line(jg_records *records, jg_error *error) {
    ++records->line_number;
    size_t length = 0;
    int byte;
    while ((byte = getc_unlocked(records->file)) != EOF && byte != '\n' && byte != '\r') {
        if (byte == '\0' && length == strlen(JG_DATABASE_MARK) && memcmp(records->line, JG_DATABASE_MARK, length) == 0)
            return JG_INVALID(error, "this is a database, where text is expected");
        if (byte == '\0') return JG_INVALID(error, "not UTF-8 text: save the list as CSV in UTF-8");
        if (length == JG_SHAPES_MAX_LINE_BYTES) return JG_INVALID(error, "the line is longer than 1 MiB");
        records->line[length++] = (char)byte;
        /* On any line, since lists are joined with cat. */
        if (length == strlen(BYTE_ORDER_MARK) && memcmp(records->line, BYTE_ORDER_MARK, length) == 0) length = 0;
    }
    if (byte == '\r') {
        const int next = getc_unlocked(records->file);
        if (next != '\n') ungetc(next, records->file);
    }
    if (ferror(records->file)) return JG_INVALID(error, "%s", strerror(errno));
    if (byte != EOF || length > 0) records->line[length++] = '\n';
    records->line[length] = '\0';
    return JITGEMM_OK;
}

jitgemm_status jg_records_read_line(jg_records *records, jg_error *error) {
    records->first_line_number = records->line_number + 1;
    return read_next_line(records, error);
}

/* The length of the blank that `text` starts with, or 0. */
static size_t blank_length(const char *text) {
    if (strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) return strlen(NO_BREAK_SPACE);
    return *text == ' ' || *text == '\t' || *text == '\n';
}

/* A cell and its NUL take no more room than the cell and its delimiter did, so a record within the limit fits. */
static void take_cell(void *cell, size_t bytes, void *closure) {
    jg_records *records = closure;
    const char *start = bytes ? cell : "";
    while (blank_length(start)) start += blank_length(start);
    const char *end = start;
    for (const char *next = start; *next;) {
        const size_t blank = blank_length(next);
        next += blank ? blank : 1;
        if (!blank) end = next;
    }
    *(char *)mempcpy(records->cells + records->cell_bytes, start, (size_t)(end - start)) = '\0';
    records->cell_bytes += (size_t)(end - start) + 1;
    ++records->cell_count;
}

static void end_record(int terminator, void *closure) {
    (void)terminator;
    ((jg_records *)closure)->is_complete = true;
}

static void start_record(jg_records *records, char delimiter) {
    csv_fini(&records->parser, NULL, NULL, NULL); /* forgets what an earlier try left unfinished */
    csv_set_delim(&records->parser, (unsigned char)delimiter);
    records->is_complete = false;
    records->cell_count = 0;
    records->cell_bytes = 0;
}

static bool feed(jg_records *records, const char *text) {
    const size_t bytes = strlen(text);
    return csv_parse(&records->parser, text, bytes, take_cell, end_record, records) == bytes;
}

bool jg_records_try_line(jg_records *records, const char *text, char delimiter) {
    start_record(records, delimiter);
    return feed(records, text) && records->is_complete;
}

jitgemm_status jg_records_split(jg_records *records, char delimiter, jg_error *error) {
    start_record(records, delimiter);
    for (size_t bytes = strlen(records->line); records->line[0]; bytes += strlen(records->line)) {
        if (bytes > JG_SHAPES_MAX_LINE_BYTES + 1) return JG_INVALID(error, "a quote is not closed within 1 MiB");
        if (!feed(records, records->line)) {
            if (csv_error(&records->parser) != CSV_EPARSE) return JG_FAIL_HOST_MEMORY(error);
            return JG_INVALID(error, "a stray quote: quote the whole cell, and double those in it");
        }
        if (records->is_complete) return JITGEMM_OK;
        JG_TRY(read_next_line(records, error));
    }
    return JG_INVALID(error, "a quote is never closed");
}
