#include "store/paths.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *joined(const char *folder, const char *name) {
    const size_t bytes = strlen(folder) + strlen(name) + 2;
    char *path = malloc(bytes);
    if (path) snprintf(path, bytes, "%s/%s", folder, name);
    return path;
}

static char *default_path(void) {
    const char *cache = secure_getenv("XDG_CACHE_HOME");
    const char *home = secure_getenv("HOME");
    if (cache && cache[0] == '/') return joined(cache, "jitgemm/tuning.db");
    const bool has_home = home && home[0] == '/' && access(home, F_OK) == 0;
    return has_home ? joined(home, ".cache/jitgemm/tuning.db") : strdup(JG_MEMORY_PATH);
}

/* An absolute path outlasts a chdir, and SQLite cannot take it for a URI. */
char *jg_path_resolve(const char *path) {
    if (!path) return default_path();
    if (path[0] == '/' || strcmp(path, JG_MEMORY_PATH) == 0) return strdup(path);
    char *folder = getcwd(NULL, 0);
    if (!folder && errno == ENOMEM) return NULL;
    char *absolute = joined(folder ? folder : ".", path);
    free(folder);
    return absolute;
}

/* A file is made by mknod, which opens no descriptor: closing one would drop the locks that other threads have taken on
 * the file meanwhile. A loop of links fails the first access, so the recursion ends. */
static bool create(const char *path, mode_t allowed, bool is_folder) {
    if (access(path, F_OK) == 0) return true;
    if (errno != ENOENT) return false;
    char *copy = strdup(path), *link = calloc(1, PATH_MAX), *target = NULL;
    bool is_made = false;
    if (!copy || !link) goto cleanup;

    const char *folder = dirname(copy);
    if (readlink(path, link, PATH_MAX - 1) > 0) {
        target = joined(link[0] == '/' ? "" : folder, link);
        is_made = target && create(target, allowed, is_folder);
    } else if (strcmp(folder, path) != 0 && create(folder, allowed, true)) {
        const int result = is_folder ? mkdir(path, allowed) : mknod(path, S_IFREG | (allowed & DEFFILEMODE), 0);
        is_made = result == 0 || errno == EEXIST;
    }
cleanup:
    free(copy);
    free(link);
    free(target);
    return is_made;
}

bool jg_path_create(const char *path, mode_t allowed) {
    return create(path, allowed, false);
}

bool jg_path_is_same(const char *left, const char *right) {
    struct stat first, second;
    return strcmp(left, right) == 0 || (stat(left, &first) == 0 && stat(right, &second) == 0 &&
                                        first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

/* ---- Seeds ---- */

static jitgemm_status add_seed(jg_seeds *seeds, const char *path, jg_error *error) {
    if (seeds->count == JG_MAX_SEEDS)
        return JG_INVALID(error, "seed_db or JITGEMM_SEED_DB names more than %d databases", JG_MAX_SEEDS);
    if (!(seeds->paths[seeds->count] = jg_path_resolve(path))) return JG_FAIL_HOST_MEMORY(error);
    ++seeds->count;
    return JITGEMM_OK;
}

jitgemm_status jg_seeds_parse(const char *list, jg_seeds *seeds, jg_error *error) {
    *seeds = (jg_seeds){0};
    if (!list) return JITGEMM_OK;
    char *paths = strdup(list), *rest = NULL;
    if (!paths) return JG_FAIL_HOST_MEMORY(error);
    jitgemm_status status = JITGEMM_OK;
    for (char *path = strtok_r(paths, ":", &rest); path && status == JITGEMM_OK; path = strtok_r(NULL, ":", &rest))
        status = add_seed(seeds, path, error);
    free(paths);
    return status;
}

void jg_seeds_free(jg_seeds *seeds) {
    while (seeds->count) free(seeds->paths[--seeds->count]);
}

bool jg_seeds_include(const jg_seeds *seeds, const char *path) {
    for (int seed = 0; seed < seeds->count; ++seed)
        if (jg_path_is_same(path, seeds->paths[seed])) return true;
    return false;
}
