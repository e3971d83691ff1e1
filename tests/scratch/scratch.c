#include "scratch/scratch.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <locale.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char folder[] = "/tmp/jitgemm-test-XXXXXX";

typedef struct block {
    struct block *next;
    char text[];
} block;
static block *blocks;

static char *allocate_text(size_t length) {
    block *added = calloc(1, sizeof *added + length + 1);
    cr_assert_not_null(added);
    added->next = blocks;
    blocks = added;
    return added->text;
}

void scratch_create(void) {
    cr_assert_not_null(mkdtemp(folder));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void scratch_remove(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

const char *scratch_path(const char *name) {
    char *path = allocate_text(sizeof folder + strlen(name));
    sprintf(path, "%s/%s", folder, name);
    return path;
}

const char *scratch_write(const char *name, const void *data, size_t bytes) {
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0, "cannot write %s", path);
    return path;
}

const char *scratch_write_text(const char *name, const char *text) {
    return scratch_write(name, text, strlen(text));
}

char *scratch_read(const char *name, size_t *bytes) {
    FILE *file = fopen(scratch_path(name), "rb");
    struct stat facts = {0};
    cr_assert(file && fstat(fileno(file), &facts) == 0, "cannot read %s", name);
    char *data = allocate_text((size_t)facts.st_size);
    const size_t count = fread(data, 1, (size_t)facts.st_size, file);
    fclose(file);
    if (bytes) *bytes = count;
    return data;
}

static int append_row(void *rows, int count, char **cells, char **names) {
    (void)names;
    for (int column = 0; column < count; ++column)
        sqlite3_str_appendf(rows, "%s%c", cells[column], column + 1 < count ? '|' : '\n');
    return 0;
}

const char *scratch_query(const char *name, const char *sql) {
    sqlite3 *connection = NULL;
    cr_assert_eq(sqlite3_open(scratch_path(name), &connection), SQLITE_OK);
    sqlite3_str *rows = sqlite3_str_new(connection);
    const int result = sqlite3_exec(connection, sql, append_row, rows, NULL);
    cr_assert_eq(result, SQLITE_OK, "%s: %s", sql, sqlite3_errmsg(connection));
    const size_t length = (size_t)sqlite3_str_length(rows);
    char *text = allocate_text(length);
    if (length > 0) memcpy(text, sqlite3_str_value(rows), length - 1);
    sqlite3_free(sqlite3_str_finish(rows));
    sqlite3_close(connection);
    return text;
}

void scratch_use_turkish_locale(void) {
    char command[1024];
    snprintf(command, sizeof command, "localedef -i tr_TR -f ISO-8859-9 '%s'", scratch_path("comma"));
    cr_assert_eq(system(command), 0, "this needs Debian's package locales");
    setenv("LOCPATH", scratch_path(""), 1);
    cr_assert(setlocale(LC_ALL, "comma") && *localeconv()->decimal_point == ',');
}
