/* Runs the command as its users do: from a shell, in the scratch folder. */
#pragma once

#include "scratch/scratch.h"

#include <criterion/criterion.h>
#include <string.h>

/* What the last line wrote. */
extern const char *output, *messages;

/* Puts the built command on the path, and makes tuning.db in a new scratch folder the database. */
void shell_open(void);

/* Runs a line, and asserts its exit status. */
void shell(int status, const char *line);

static inline const char *query(const char *sql) {
    return scratch_query("tuning.db", sql);
}
