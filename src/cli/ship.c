/* jitgemm export, import and merge */
#include "cli/commands.h"
#include "cli/stored.h"
#include "jit/jit.h"
#include "shapes/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- export ---- */

typedef struct exporter {
    const jg_arguments *arguments;
    jg_catalog *catalog;
    int written, unusable;
} exporter;

static jitgemm_status export_entry(void *closure, const jg_entry *entry, jg_error *error) {
    exporter *self = closure;
    jg_device device;
    if (jg_stored_check(entry, &device, error) != JITGEMM_OK) {
        fprintf(stderr, "jitgemm: leaving out %s on %s: %s\n", entry->problem, entry->device, error->message);
        ++self->unusable;
        return JITGEMM_OK;
    }
    jg_export_row row = {.key = entry->key, .choice = entry->choice};
    snprintf(row.device, sizeof row.device, "%s", entry->device);
    snprintf(row.arch, sizeof row.arch, "%s", entry->arch);
    jg_export_write_row(stdout, &row);
    ++self->written;
    return JITGEMM_OK;
}

/* Without shapes, every choice. */
static jitgemm_status export_choices(exporter *self, const jg_shapes *shapes, jg_error *error) {
    jg_export_write_start(stdout);
    JG_TRY(jg_stored_visit_shapes(self->catalog, self->arguments, shapes, export_entry, self, &(int){0}, error));
    jg_export_write_end(stdout);
    fprintf(stderr, "%d exported from %s\n", self->written, jg_catalog_path(self->catalog));
    return self->unusable ? JG_UNSUPPORTED(error, "%d left out", self->unusable) : JITGEMM_OK;
}

jitgemm_status jg_command_export(const jg_arguments *arguments, jg_error *error) {
    exporter self = {.arguments = arguments};
    jg_shapes shapes = {0};
    jitgemm_status status = arguments->operand_count ? jg_arguments_shapes(arguments, &shapes, error) : JITGEMM_OK;
    if (status == JITGEMM_OK) status = jg_stored_open(arguments->resolved.db, JG_CATALOG_READ, &self.catalog, error);
    if (status == JITGEMM_OK) status = export_choices(&self, arguments->operand_count ? &shapes : NULL, error);
    jg_shapes_free(&shapes);
    return jg_catalog_close(self.catalog, status, error);
}

/* ---- import ---- */

/* Choices and cubins gather in a database in memory, so that the real one is locked briefly and gets all or nothing. */
typedef struct importer {
    jg_catalog *staging, *target;
    jg_cubin_set needed, missing;
    int choices, taken;
} importer;

static jitgemm_status stage_row(void *closure, const jg_export_row *row, jg_error *error) {
    importer *self = closure;
    const jg_entry entry = {
        .device = row->device, .arch = row->arch, .is_readable = true, .key = row->key, .choice = row->choice};
    JG_TRY(jg_stored_add_cubins(&entry, true, &self->needed, error));
    ++self->choices;
    return jg_catalog_add_choice(self->staging, &entry, &(bool){0}, error);
}

/* A target that cannot be read has no cubins. Writing to it will tell if that is more than its being absent. */
static jitgemm_status list_missing(importer *self, const char *path, jg_error *error) {
    jg_catalog *target;
    jg_error ignored;
    (void)jg_stored_open(path, JG_CATALOG_READ, &target, &ignored);
    for (const jg_cubin_id *id = self->needed.ids; id < self->needed.ids + self->needed.count; ++id) {
        jg_cubin cubin = {0};
        if (!target || !jg_catalog_find_cubin(target, id, &cubin)) jg_cubin_set_add(&self->missing, id);
        free(cubin.image);
    }
    return jg_catalog_close(target, self->missing.is_incomplete ? JG_FAIL_HOST_MEMORY(error) : JITGEMM_OK, error);
}

static jitgemm_status compile_missing(importer *self, jg_error *error) {
    jg_jit_batch *batch;
    JG_TRY(jg_jit_start(self->missing.ids, self->missing.count, &batch, error));
    jitgemm_status status = JITGEMM_OK;
    for (int done = 0; done < self->missing.count && status == JITGEMM_OK; ++done) {
        jg_cubin cubin = {0};
        status = jg_jit_next(batch, &(int){0}, &cubin, error);
        if (status == JITGEMM_OK) jg_catalog_add_cubin(self->staging, &cubin);
        free(cubin.image);
    }
    jg_jit_finish(batch);
    return status;
}

static void copy_cubin(void *target, const jg_cubin *cubin) {
    jg_catalog_add_cubin(target, cubin);
}

static jitgemm_status copy_choice(void *closure, const jg_entry *entry, jg_error *error) {
    importer *self = closure;
    bool is_taken;
    JG_TRY(jg_catalog_add_choice(self->target, entry, &is_taken, error));
    self->taken += is_taken;
    return JITGEMM_OK;
}

static jitgemm_status import_files(importer *self, const jg_arguments *arguments, jg_error *error) {
    if (!arguments->operand_count)
        return JG_INVALID(error, "no files: give the output of jitgemm export, or - for stdin");
    JG_TRY(jg_stored_open(":memory:", JG_CATALOG_CREATE, &self->staging, error));
    for (int index = 0; index < arguments->operand_count; ++index)
        JG_TRY(jg_export_read(arguments->operands[index], stage_row, self, error));
    JG_TRY(list_missing(self, arguments->resolved.db, error));
    JG_TRY(compile_missing(self, error));

    JG_TRY(jg_stored_open_file(arguments->resolved.db, &self->target, error));
    JG_TRY(jg_catalog_visit_cubins(self->staging, copy_cubin, self->target, error));
    JG_TRY(jg_catalog_visit_choices(self->staging, NULL, copy_choice, self, error));
    JG_TRY(jg_catalog_commit(self->target, error));
    fprintf(stderr, "%d imported, %d already stored or outranked, %d kernel%s compiled, in %s\n", self->taken,
            self->choices - self->taken, JG_COUNTED(self->missing.count), jg_catalog_path(self->target));
    return JITGEMM_OK;
}

jitgemm_status jg_command_import(const jg_arguments *arguments, jg_error *error) {
    importer self = {0};
    const jitgemm_status status = import_files(&self, arguments, error);
    jg_cubin_set_free(&self.needed);
    jg_cubin_set_free(&self.missing);
    return jg_catalog_close(self.staging, jg_catalog_close(self.target, status, error), error);
}

/* ---- merge ---- */

/* Gives the absolute path, which the caller frees. */
static jitgemm_status check_source(const char *path, char **absolute, jg_error *error) {
    jg_catalog *source;
    jitgemm_status status = jg_stored_open(path, JG_CATALOG_READ, &source, error);
    if (status == JITGEMM_OK) status = jg_catalog_check_file(source, error);
    if (status == JITGEMM_OK) status = jg_catalog_check_ranks(source, error);
    if (status == JITGEMM_OK && !(*absolute = strdup(jg_catalog_path(source)))) status = JG_FAIL_HOST_MEMORY(error);
    status = jg_catalog_close(source, status, error);
    return status == JITGEMM_UNSUPPORTED ? JITGEMM_INVALID_ARGUMENT : status;
}

/* The target may be among the sources, as it is in *.db. */
static jitgemm_status merge_source(jg_catalog *target, const char *source, jg_error *error) {
    if (jg_stored_is_same_file(jg_catalog_path(target), source)) return JITGEMM_OK;
    jg_merged merged;
    JG_TRY(jg_catalog_merge(target, source, &merged, error));
    JG_TRY(jg_catalog_commit(target, error));
    fprintf(stderr, "%" PRId64 " of %" PRId64 " choices taken from %s into %s\n", merged.taken_choices, merged.choices,
            source, jg_catalog_path(target));
    if (merged.damaged_cubins)
        fprintf(stderr, "jitgemm: warning: %s: leaving out %" PRId64 " damaged cubin%s\n", source,
                JG_COUNTED(merged.damaged_cubins));
    return JITGEMM_OK;
}

jitgemm_status jg_command_merge(const jg_arguments *arguments, jg_error *error) {
    const int count = arguments->operand_count;
    if (!count) return JG_INVALID(error, "no databases: give those to merge into that of --db");
    char **sources = calloc((size_t)count, sizeof *sources);
    if (!sources) return JG_FAIL_HOST_MEMORY(error);
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < count && status == JITGEMM_OK; ++index)
        status = check_source(arguments->operands[index], &sources[index], error);
    for (int index = 0; index < count && status == JITGEMM_OK; ++index) {
        jg_catalog *target;
        status = jg_stored_open_file(arguments->resolved.db, &target, error);
        if (status == JITGEMM_OK) status = merge_source(target, sources[index], error);
        status = jg_catalog_close(target, status, error);
    }
    for (int index = 0; index < count; ++index) free(sources[index]);
    free(sources);
    return status;
}
