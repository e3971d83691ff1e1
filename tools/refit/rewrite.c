#include "refit/rewrite.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One file's constants. */
typedef struct source {
    char path[PATH_MAX];
    const jg_constant *first, *end;
} source;

/* On success the caller frees *text. */
static jitgemm_status read_text(const char *path, char **text, jg_error *error) {
    FILE *file = fopen(path, "re");
    if (!file) return JG_INVALID(error, "cannot open %s: %s", path, strerror(errno));
    *text = NULL;
    const bool is_read = getdelim(text, &(size_t){0}, '\0', file) > 0 && feof(file);
    fclose(file);
    if (is_read) return JITGEMM_OK;
    free(*text);
    return JG_INVALID(error, "cannot read %s as text", path);
}

/* Replaces the file in one step, so that a full disk cannot cut it short. */
static jitgemm_status write_text(const char *path, const char *text, jg_error *error) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "we");
    if (!file) return JG_UNSUPPORTED(error, "cannot write %s: %s", draft, strerror(errno));
    const bool is_written = fputs(text, file) >= 0;
    if (fclose(file) == 0 && is_written && rename(draft, path) == 0) return JITGEMM_OK;
    jg_error_format(error, "cannot write %s: %s", path, strerror(errno));
    (void)remove(draft);
    return JITGEMM_UNSUPPORTED;
}

/* Where the constant's number starts, given the end of the previous one's. NULL if its field is not there. */
static const char *find_number(const char *rest, const jg_constant *constant) {
    if (constant->value == constant->field->values) {
        char designator[64];
        const int length = snprintf(designator, sizeof designator, ".%s =", constant->field->name);
        if (!(rest = strstr(rest, designator))) return NULL;
        rest += length;
    }
    return rest + strspn(rest, "{, \n");
}

static jitgemm_status edit_text(const source *file, const char *text, FILE *edited, jg_error *error) {
    const char *rest = strstr(text, "\n} fitted = {\n");
    for (const jg_constant *constant = file->first; constant < file->end; ++constant) {
        const char *number = rest ? find_number(rest, constant) : NULL;
        char *number_end = NULL;
        if (!number || strtod(number, &number_end) != constant->initial || !strchr(",}", *number_end))
            return JG_INVALID(error, "%s does not give %s as the number %.15g, with which this program was built",
                              file->path, constant->field->name, constant->initial);
        rest = number_end;
        if (*constant->value == constant->initial) continue;
        fprintf(edited, "%.*s%.15g", (int)(number - text), text, *constant->value);
        text = number_end;
    }
    fputs(text, edited);
    return JITGEMM_OK;
}

static jitgemm_status rewrite_file(const source *file, bool is_rehearsal, jg_error *error) {
    char *text, *edited_text = NULL;
    size_t edited_bytes;
    JG_TRY(read_text(file->path, &text, error));
    FILE *edited = open_memstream(&edited_text, &edited_bytes);
    jitgemm_status status = edited ? edit_text(file, text, edited, error) : JG_FAIL_HOST_MEMORY(error);
    if (edited && fclose(edited) != 0) status = JG_FAIL_HOST_MEMORY(error);
    if (status == JITGEMM_OK && !is_rehearsal && strcmp(text, edited_text) != 0)
        status = write_text(file->path, edited_text, error);
    free(edited_text);
    free(text);
    return status;
}

static jitgemm_status rewrite_files(const jg_constants *constants, const char *root, bool is_rehearsal,
                                    jg_error *error) {
    const jg_constant *const end = constants->items + constants->count;
    for (source file = {.first = constants->items}; file.first < end; file.first = file.end) {
        const char *path = file.first->field->path;
        for (file.end = file.first; file.end < end && strcmp(file.end->field->path, path) == 0;) ++file.end;
        snprintf(file.path, sizeof file.path, "%s/%s", root, path);
        JG_TRY(rewrite_file(&file, is_rehearsal, error));
    }
    return JITGEMM_OK;
}

jitgemm_status jg_rewrite_sources(const jg_constants *constants, const char *root, jg_error *error) {
    JG_TRY(rewrite_files(constants, root, true, error));
    return rewrite_files(constants, root, false, error);
}
