#include "cli/layers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_absent(const char *named) {
    char *path = jg_path_resolve(named);
    const bool absent = path && (strcmp(path, JG_MEMORY_PATH) == 0 || (access(path, F_OK) != 0 && errno == ENOENT));
    free(path);
    return absent;
}

static void open_seed(const jg_arguments *arguments, const char *path, jg_layers *layers) {
    jg_error cause;
    if (layers->own && jg_path_is_same(path, jg_catalog_path(layers->own))) return;
    if (jg_stored_open(arguments, path, JG_CATALOG_READ, &layers->catalogs[layers->count], &cause) == JITGEMM_OK)
        ++layers->count;
    else
        JG_PRINT_LINE(stderr, "jitgemm: warning: %s", cause.message);
}

jitgemm_status jg_layers_open(const jg_arguments *arguments, jg_layers *layers, jg_error *error) {
    *layers = (jg_layers){.gpu = jg_stored_selected_gpu(arguments)};
    const char *path = arguments->resolved.db;
    const jitgemm_status own_status = jg_stored_open(arguments, path, JG_CATALOG_READ, &layers->own, error);
    if (own_status != JITGEMM_OK && !is_absent(path)) return own_status;
    if (layers->own) layers->catalogs[layers->count++] = layers->own;

    jg_seeds seeds;
    const jitgemm_status status = jg_seeds_parse(arguments->resolved.seed_db, &seeds, error);
    for (int seed = 0; seed < seeds.count && status == JITGEMM_OK; ++seed)
        open_seed(arguments, seeds.paths[seed], layers);
    jg_seeds_free(&seeds);
    if (status != JITGEMM_OK || layers->count) return status;
    if (arguments->options[JG_OPTION_DB]) return own_status;
    JG_PRINT_LINE(stderr, "jitgemm: warning: %s", error->message);
    return JITGEMM_OK;
}

void jg_layers_close(jg_layers *layers) {
    jg_error ignored; /* each read has reported its own failure */
    while (layers->count) (void)jg_catalog_close(layers->catalogs[--layers->count], JITGEMM_OK, &ignored);
    free(layers->rows);
    *layers = (jg_layers){0};
}

typedef struct gathering {
    jg_layers *layers;
    jg_catalog *catalog;
} gathering;

static jitgemm_status add_row(void *closure, const jg_entry *entry, jg_error *error) {
    const gathering *self = closure;
    jg_layers *layers = self->layers;
    if (!jg_stored_is_selected(&layers->gpu, entry)) return JITGEMM_OK;
    jg_layer_row *rows = reallocarray(layers->rows, (size_t)layers->row_count + 1, sizeof *rows);
    if (!rows) return JG_FAIL_HOST_MEMORY(error);
    layers->rows = rows;
    jg_layer_row *row = &rows[layers->row_count++];
    *row = (jg_layer_row){*entry, .catalog = self->catalog};
    row->entry.ranked.usability = jg_stored_judge(entry, &row->why);
    row->entry.ranked.is_in_seed = self->catalog != layers->own;
    return JITGEMM_OK;
}

jitgemm_status jg_layers_gather(jg_layers *layers, const jg_key *key, jg_error *error) {
    layers->row_count = 0;
    for (int layer = 0; layer < layers->count; ++layer) {
        gathering self = {layers, layers->catalogs[layer]};
        JG_TRY(key ? jg_catalog_visit_choices(self.catalog, key, add_row, &self, error)
                   : jg_catalog_visit_gpus(self.catalog, add_row, &self, error));
    }
    return JITGEMM_OK;
}
