/* A temporary folder for a test's files. Criterion gives each test its own process, and so its own folder. */
#pragma once

#include <stddef.h>

/* For a suite's .init and .fini. */
void scratch_create(void);
void scratch_remove(void);

/* What these return lasts until scratch_remove. */
const char *scratch_path(const char *name);
const char *scratch_write(const char *name, const void *data, size_t bytes); /* gives the path */
const char *scratch_write_text(const char *name, const char *text);
char *scratch_read(const char *name, size_t *bytes); /* with a NUL appended; `bytes` may be NULL */

/* The rows that some SQL gives on a database there, as the sqlite3 program prints them but with no last line break. */
const char *scratch_query(const char *name, const char *sql);

/* Builds a Turkish locale there, and makes it the process's. It has a decimal comma, and a dotless i as the lower case
 * of I. */
void scratch_use_turkish_locale(void);

/* For the text of a message. */
#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        const char *whole_text = (text);                                                                               \
        cr_assert_not_null(strstr(whole_text, part), "\"%s\" is not in:\n%s", part, whole_text);                       \
    } while (0)
