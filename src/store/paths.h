/* Where a database's file is, and how it comes to be. */
#pragma once

#include "core/error.h"

#include <stdbool.h>
#include <sys/types.h>

#define JG_MEMORY_PATH ":memory:"

/* The absolute form of a path, or JG_MEMORY_PATH. NULL names the default database. The caller frees the result, which
 * is NULL for lack of memory. */
char *jg_path_resolve(const char *path);

/* Makes an empty file and its folders unless it exists, at the end of any symbolic links. `allowed` limits their
 * permissions, as the umask does too. False with errno set. */
bool jg_path_create(const char *path, mode_t allowed);

/* Whether they are spelled alike, or lead to one file. */
bool jg_path_is_same(const char *left, const char *right);

enum { JG_MAX_SEEDS = 8 };

typedef struct jg_seeds {
    int count;
    char *paths[JG_MAX_SEEDS]; /* resolved */
} jg_seeds;

/* `list` has colons between its paths, and may be NULL. The caller frees the seeds, even after a failure. */
jitgemm_status jg_seeds_parse(const char *list, jg_seeds *seeds, jg_error *error);
void jg_seeds_free(jg_seeds *seeds);

bool jg_seeds_include(const jg_seeds *seeds, const char *path);
