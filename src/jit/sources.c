#include "jit/sources.h"

#include "jit/jit.h"

#include <assert.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

static const struct {
    const char *path, *text;
} files[] = {
#include "kernel_sources.inc"
};

enum { FILE_COUNT = JG_COUNT(files), NO_FILE = -1 };
static_assert(FILE_COUNT <= (int)JG_MAX_SOURCE_FILES, "raise JG_MAX_SOURCE_FILES");

/* By file: the files that it reaches, starting with itself, and the hash of them all. */
typedef struct closure {
    int count;
    uint8_t members[FILE_COUNT];
    XXH128_hash_t hash;
} closure;

static closure closures[FILE_COUNT];
static pthread_once_t closures_once = PTHREAD_ONCE_INIT;

static int find_file(const char *path, size_t length) {
    for (int file = 0; file < FILE_COUNT; ++file)
        if (strncmp(files[file].path, path, length) == 0 && files[file].path[length] == '\0') return file;
    return NO_FILE;
}

/* Conditions are not evaluated: at worst a file is hashed that the compiler then skips. */
static void mark_includes(const char *text, bool included[FILE_COUNT]) {
    static const char directive[] = "#include <";
    for (const char *path = strstr(text, directive); path; path = strstr(path, directive)) {
        path += strlen(directive);
        const int file = find_file(path, strcspn(path, ">"));
        if (file != NO_FILE) included[file] = true;
    }
}

static void find_closures(void) {
    bool includes[FILE_COUNT][FILE_COUNT] = {0};
    XXH128_hash_t text_hashes[FILE_COUNT];
    for (int file = 0; file < FILE_COUNT; ++file) {
        mark_includes(files[file].text, includes[file]);
        text_hashes[file] = XXH3_128bits(files[file].text, strlen(files[file].text));
    }

    for (int root = 0; root < FILE_COUNT; ++root) {
        closure *reached = &closures[root];
        XXH128_canonical_t member_hashes[FILE_COUNT];
        reached->members[reached->count++] = (uint8_t)root;
        for (int visited = 0; visited < reached->count; ++visited) {
            const int member = reached->members[visited];
            XXH128_canonicalFromHash(&member_hashes[visited], text_hashes[member]);
            for (int file = 0; file < FILE_COUNT; ++file)
                if (includes[member][file] && !memchr(reached->members, file, (size_t)reached->count))
                    reached->members[reached->count++] = (uint8_t)file;
        }
        reached->hash = XXH3_128bits(member_hashes, (size_t)reached->count * sizeof member_hashes[0]);
    }
}

static const closure *closure_of(const jg_recipe *recipe) {
    static const closure empty;
    pthread_once(&closures_once, find_closures);
    const int file = find_file(recipe->text, strcspn(recipe->text, " "));
    return file == NO_FILE ? &empty : &closures[file];
}

void jg_sources_of(const jg_recipe *recipe, jg_sources *sources) {
    const closure *reached = closure_of(recipe);
    sources->count = reached->count;
    for (int index = 0; index < reached->count; ++index) {
        sources->paths[index] = files[reached->members[index]].path;
        sources->texts[index] = files[reached->members[index]].text;
    }
}

jg_cubin_id jg_jit_identify(const jg_recipe *recipe, const char *arch) {
    const XXH128_hash_t hash = closure_of(recipe)->hash;
    jg_cubin_id id = {0}; /* no stray bytes follow the texts, so ids can be compared and hashed whole */
    snprintf(id.recipe.text, sizeof id.recipe.text, "%s", recipe->text);
    snprintf(id.arch, sizeof id.arch, "%s", arch);
    snprintf(id.source_hash, sizeof id.source_hash, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    return id;
}
