#include "shapes/import.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_OBSTACLES = 32 };

typedef struct tally {
    jg_call call;
    int64_t count, first_line_number;
} tally;

typedef struct reader {
    bool is_reproducible, has_calls;
    int tally_count;
    tally tallies[MAX_OBSTACLES + 1]; /* the last is for all further obstacles */
} reader;

void jg_call_obstruct(jg_call *call, const char *kind, const char *name) {
    if (!call->obstacle[0]) snprintf(call->obstacle, sizeof call->obstacle, "%s%s", kind, name);
}

const jg_importer *jg_import_recognise(const char *line) {
    static const jg_importer *const importers[] = {&jg_tunableop_importer, &jg_cublaslt_importer, NULL};
    const jg_importer *const *importer = importers;
    while (*importer && !(*importer)->recognises(line)) ++importer;
    return *importer;
}

static void count_obstacle(reader *self, const jg_call *call, int64_t line_number) {
    static const jg_call others = {.obstacle = "yet other features"};
    int index = 0;
    while (index < jg_min(self->tally_count, MAX_OBSTACLES) &&
           strcmp(self->tallies[index].call.obstacle, call->obstacle) != 0)
        ++index;
    if (index == self->tally_count)
        self->tallies[self->tally_count++] = (tally){index < MAX_OBSTACLES ? *call : others, 0, line_number};
    ++self->tallies[index].count;
}

static jitgemm_status read_calls(reader *self, const jg_importer *importer, jg_records *records, jg_shapes *shapes,
                                 jg_error *error) {
    while (records->line[0]) {
        jg_call call = {0};
        JG_TRY(importer->read_line(records->line, &call, error));
        call.key.reproducible = self->is_reproducible;
        self->has_calls |= call.has_key || call.obstacle[0];
        if (call.obstacle[0])
            count_obstacle(self, &call, records->line_number);
        else if (call.has_key)
            JG_TRY(jg_shapes_add(shapes, &(jg_shape){.key = call.key}, error));
        JG_TRY(jg_records_read_line(records, error));
    }
    if (self->has_calls) return JITGEMM_OK;
    records->first_line_number = 1;
    return JG_INVALID(error, "%s", importer->no_calls_message);
}

jitgemm_status jg_import_read(const jg_importer *importer, jg_records *records, bool is_reproducible, jg_shapes *shapes,
                              jg_error *error) {
    reader self = {.is_reproducible = is_reproducible};
    JG_TRY(read_calls(&self, importer, records, shapes, error));
    for (const tally *skipped = self.tallies; skipped < self.tallies + self.tally_count; ++skipped)
        jg_log(shapes->logger, JITGEMM_LOG_WARN,
               "%s:%" PRId64 ": skipping %" PRId64 " call%s with %s, which a shape cannot describe", records->name,
               skipped->first_line_number, skipped->count, skipped->count == 1 ? "" : "s", skipped->call.obstacle);
    return JITGEMM_OK;
}
