#include "shapes/import.h"

#include <inttypes.h>

static const jg_importer *const importers[] = {&jg_tunableop_importer, &jg_cublaslt_importer};
enum { IMPORTERS = 2 };

static void count_obstacle(jg_import *self, const jg_call *call) {
    static const jg_call others = {.obstacle = "yet other features"};
    int index = 0;
    while (index < jg_min(self->tally_count, JG_IMPORT_MAX_OBSTACLES) &&
           strcmp(self->tallies[index].call.obstacle, call->obstacle) != 0)
        ++index;
    if (index == self->tally_count)
        self->tallies[self->tally_count++] =
            (struct jg_tally){index < JG_IMPORT_MAX_OBSTACLES ? *call : others, 0, self->records->line_number};
    ++self->tallies[index].count;
}

static jitgemm_status read_record(jg_import *self, int importer, char *text, jg_error *error) {
    jg_call call = {0};
    JG_TRY(importers[importer]->read_record(text, &call, error));
    self->seen_importers |= 1U << importer;
    if (!call.has_key && !call.obstacle[0]) return JITGEMM_OK;
    self->importers_with_calls |= 1U << importer;
    if (call.obstacle[0]) {
        count_obstacle(self, &call);
        return JITGEMM_OK;
    }
    call.key.reproducible = self->is_reproducible;
    self->shapes->used_defaults |= 1U << JG_COLUMN_REPRODUCIBLE;
    return jg_shapes_add(self->shapes, &(jg_shape){.key = call.key}, error);
}

/* The importer whose tag comes first, or -1. */
static int first_tag(const jg_tag *tags) {
    int first = -1;
    for (int importer = 0; importer < IMPORTERS; ++importer)
        if (tags[importer].start && (first < 0 || tags[importer].start < tags[first].start)) first = importer;
    return first;
}

/* A line holds several records where cat has joined a file that lacked its last line break. */
jitgemm_status jg_import_try_line(jg_import *import, bool *is_known, jg_error *error) {
    char *text = import->records->line;
    jg_tag tags[IMPORTERS];
    for (int importer = 0; importer < IMPORTERS; ++importer) tags[importer] = importers[importer]->find_tag(text);
    int importer = first_tag(tags);
    *is_known = importer >= 0;
    while (importer >= 0) {
        tags[importer] = importers[importer]->find_tag(tags[importer].end);
        const int next = first_tag(tags);
        char *end = next >= 0 ? tags[next].start : strchr(text, '\0');
        const char overwritten = *end;
        *end = '\0';
        JG_TRY(read_record(import, importer, text, error));
        *end = overwritten;
        text = end;
        importer = next;
    }
    return JITGEMM_OK;
}

jitgemm_status jg_import_finish(jg_import *import, bool has_table, jg_error *error) {
    for (int importer = 0; importer < IMPORTERS; ++importer) {
        if (!((import->seen_importers & ~import->importers_with_calls) >> importer & 1)) continue;
        import->records->first_line_number = 1;
        if (!has_table && !import->importers_with_calls)
            return JG_INVALID(error, "%s", importers[importer]->no_calls_message);
        jg_records_warn(import->records, 0, "%s", importers[importer]->no_calls_message);
    }
    for (const struct jg_tally *skipped = import->tallies; skipped < import->tallies + import->tally_count; ++skipped)
        jg_records_warn(import->records, skipped->first_line_number,
                        "skipping %" PRId64 " call%s with %s, which a shape cannot describe",
                        JG_COUNTED(skipped->count), skipped->call.obstacle);
    return JITGEMM_OK;
}
