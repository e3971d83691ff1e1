#include "shapes/records.h"

#include "core/printable.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\ufeff"
#define NO_BREAK_SPACE "\u00a0"

static jg_printable_text place_message(const char *name, int64_t line_number, const char *text) {
    return line_number ? jg_printable("%s:%" PRId64 ": %s", name, line_number, text)
                       : jg_printable("%s: %s", name, text);
}

void jg_records_warn(const jg_records *records, int64_t line_number, const char *format, ...) {
    jg_error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    jg_log(records->logger, JITGEMM_LOG_WARN, "%s", place_message(records->name, line_number, text.message).text);
}

static jitgemm_status read_stream(FILE *file, const char *name, const jg_logger *logger, jg_records_reader read,
                                  void *closure, jg_error *error) {
    jg_records *records = calloc(1, sizeof *records);
    if (!records) return JG_FAIL_HOST_MEMORY(error);
    records->file = file;
    records->name = name;
    records->logger = logger;
    /* Strict, since a lenient parser lets a stray quote swallow the rows that follow. */
    csv_init(&records->parser, CSV_STRICT | CSV_REPALL_NL | CSV_APPEND_NULL);

    jg_error cause;
    const jitgemm_status status = read(closure, records, &cause);
    if (status != JITGEMM_OK)
        jg_error_format(error, "%s", place_message(name, records->first_line_number, cause.message).text);
    csv_free(&records->parser);
    free(records);
    return status;
}

jitgemm_status jg_records_read_file(const char *path, const jg_logger *logger, jg_records_reader read, void *closure,
                                    jg_error *error) {
    if (strcmp(path, "-") == 0) return read_stream(stdin, "stdin", logger, read, closure, error);
    FILE *file = fopen(path, "rbe");
    if (!file) return JG_INVALID(error, "cannot open %s: %s", jg_printable("%s", path).text, strerror(errno));
    const jitgemm_status status = read_stream(file, path, logger, read, closure, error);
    fclose(file);
    return status;
}

/* The bytes from the next one on, with a NUL after the last that is read so far. NULL at the end of the file. */
static const char *peek(jg_records *records) {
    if (records->block_offset == records->block_bytes) {
        records->block_offset = 0;
        records->block_bytes = fread(records->block, 1, sizeof records->block - 1, records->file);
        records->block[records->block_bytes] = '\0';
    }
    return records->block_bytes ? records->block + records->block_offset : NULL;
}

static jitgemm_status read_next_line(jg_records *records, jg_error *error) {
    ++records->line_number;
    char *line = records->line;
    size_t length = 0;
    const char *next;
    while ((next = peek(records)) && *next && *next != '\n' && *next != '\r') {
        const size_t bytes = strcspn(next, "\r\n");
        if (length + bytes > JG_SHAPES_MAX_LINE_BYTES) return JG_INVALID(error, "the line is longer than 1 MiB");
        memcpy(line + length, next, bytes);
        length += bytes;
        records->block_offset += bytes;
    }
    line[length] = '\0';
    if (ferror(records->file)) return JG_INVALID(error, "%s", strerror(errno));
    if (next && !*next)
        return JG_INVALID(error, "%s",
                          strcmp(line, JG_DATABASE_MARK) == 0 ? "this is a database, where text is expected"
                                                              : "not UTF-8 text: save the list as CSV in UTF-8");
    if (next || length > 0) memcpy(line + length, "\n", 2);
    if (next && records->block[records->block_offset++] == '\r' && (next = peek(records)) && *next == '\n')
        ++records->block_offset;

    /* On any line, since files are joined with cat. */
    const char *start = line;
    while (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) start += strlen(BYTE_ORDER_MARK);
    if (start != line) memmove(line, start, strlen(start) + 1);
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
