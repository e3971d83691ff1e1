#include "cli/stored.h"

#include "core/validate.h"
#include "core/words.h"
#include "gpu/gpu.h"
#include "jit/jit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- The database ---- */

static struct {
    FILE *stream;
    char *text;
    size_t bytes;
} held_back;

static void hold_back(void *context, jitgemm_log_level level, const char *message) {
    (void)context, (void)level;
    if (!held_back.stream) held_back.stream = open_memstream(&held_back.text, &held_back.bytes);
    fprintf(held_back.stream ? held_back.stream : stderr, "jitgemm: warning: %s\n", message);
}

jitgemm_status jg_stored_commit(jg_catalog *catalog, jg_error *error) {
    const jitgemm_status status = jg_catalog_commit(catalog, error);
    if (!held_back.stream) return status;
    fclose(held_back.stream);
    fwrite(held_back.text, 1, held_back.bytes, stderr);
    free(held_back.text);
    held_back.stream = NULL;
    return status;
}

jitgemm_status jg_stored_fail_if_blocked(int64_t count, jg_error *error) {
    if (!count) return JITGEMM_OK;
    return JG_UNSUPPORTED(
        error, "%" PRId64 " left out, since a newer version's choices stay until jitgemm forget removes them", count);
}

static bool read_key(const char *const *cells, jg_key *key) {
    jg_error ignored;
    return jg_shapes_read_key(cells, key, &ignored) == JITGEMM_OK;
}

jitgemm_status jg_stored_open(const jg_arguments *arguments, const char *path, jg_catalog_mode mode,
                              jg_catalog **catalog, jg_error *error) {
    static const jg_logger logger = {JITGEMM_LOG_WARN, .callback = hold_back};
    const jg_catalog_options options = {read_key, jg_stored_judge, arguments ? arguments->resolved.seed_db : NULL,
                                        &logger};
    return jg_catalog_open(path, mode, &options, catalog, error);
}

jitgemm_status jg_stored_open_file(const jg_arguments *arguments, jg_catalog **catalog, jg_error *error) {
    JG_TRY(jg_stored_open(arguments, arguments->resolved.db, JG_CATALOG_CREATE, catalog, error));
    if (strcmp(jg_catalog_path(*catalog), JG_MEMORY_PATH) != 0) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "the database is in memory, and would be lost: name a file with --db");
}

void jg_stored_warn_if_exposed(const jg_catalog *catalog, const char *consequence) {
    const char *exposure = jg_catalog_exposure(catalog);
    if (exposure)
        JG_PRINT_LINE(stderr, "jitgemm: warning: %s: %s, so %s", jg_catalog_path(catalog), exposure, consequence);
}

static jitgemm_status add_miss(void *closure, const jg_entry *entry, jg_error *error) {
    jg_shapes *shapes = closure;
    if (entry->has_key) return jg_shapes_add(shapes, &(jg_shape){.key = entry->key}, error);
    jg_log(shapes->logger, JITGEMM_LOG_WARN, "skipping the miss %s, which this version cannot read", entry->problem);
    return JITGEMM_OK;
}

jitgemm_status jg_stored_read_misses(const char *path, jg_shapes *shapes, jg_error *error) {
    jg_catalog *catalog;
    jitgemm_status status = jg_stored_open(NULL, path, JG_CATALOG_READ, &catalog, error);
    if (status == JITGEMM_OK) status = jg_catalog_visit_misses(catalog, add_miss, shapes, error);
    status = jg_catalog_close(catalog, status, error);
    return status == JITGEMM_UNSUPPORTED ? JITGEMM_INVALID_ARGUMENT : status; /* here the database is input */
}

/* ---- Selecting ---- */

jg_gpu_name jg_stored_selected_gpu(const jg_arguments *arguments) {
    const char *name = arguments->options[JG_OPTION_DEVICE];
    jg_gpu_name gpu = {""};
    jg_device known;
    jg_error ignored;
    if (name)
        snprintf(gpu.text, sizeof gpu.text, "%s",
                 jg_device_named(name, &known, &ignored) == JITGEMM_OK ? known.name : name);
    return gpu;
}

bool jg_stored_is_selected(const jg_gpu_name *gpu, const jg_entry *entry) {
    return !gpu->text[0] || jg_is_word(entry->device, gpu->text);
}

void jg_stored_name_lacking(const jg_key *key, const jg_gpu_name *gpu) {
    JG_PRINT_LINE(stderr, "jitgemm: no choice for %s%s%s", key ? jg_key_describe(key).text : "any shape",
                  gpu->text[0] ? " on " : "", gpu->text);
}

typedef struct probe {
    jg_catalog *const *catalogs;
    int count;
    const jg_gpu_name *gpu;
    bool has_choice;
} probe;

static jitgemm_status note_choice(void *closure, const jg_entry *entry, jg_error *error) {
    (void)error;
    probe *self = closure;
    self->has_choice |= jg_stored_is_selected(self->gpu, entry);
    return JITGEMM_OK;
}

static jitgemm_status probe_key(probe *self, const jg_key *key, jg_error *error) {
    self->has_choice = false;
    for (int index = 0; index < self->count; ++index)
        JG_TRY(jg_catalog_visit_choices(self->catalogs[index], key, note_choice, self, error));
    return JITGEMM_OK;
}

static jitgemm_status select_stand_in(probe *self, jg_key *key, jg_error *error) {
    if (!key->has_addend) return JITGEMM_OK;
    JG_TRY(probe_key(self, key, error));
    if (self->has_choice) return JITGEMM_OK;
    const jg_key plain = jg_key_without_addend(key);
    JG_TRY(probe_key(self, &plain, error));
    if (!self->has_choice) return JITGEMM_OK;
    JG_PRINT_LINE(stderr, "jitgemm: %s has no choice of its own: taking the one without the addend, which serves it",
                  jg_key_describe(key).text);
    *key = plain;
    return JITGEMM_OK;
}

jitgemm_status jg_stored_select_stand_ins(jg_catalog *const *catalogs, int count, const jg_gpu_name *gpu,
                                          jg_shapes *shapes, jg_error *error) {
    probe self = {catalogs, count, gpu, false};
    jg_shapes given = *shapes;
    *shapes = (jg_shapes){.logger = given.logger};
    jitgemm_status status = JITGEMM_OK;
    for (int index = 0; index < given.count && status == JITGEMM_OK; ++index) {
        status = select_stand_in(&self, &given.items[index].key, error);
        if (status == JITGEMM_OK) status = jg_shapes_add(shapes, &given.items[index], error);
    }
    jg_shapes_free(&given);
    return status;
}

/* ---- An entry ---- */

jitgemm_status jg_stored_check_key(const jg_key *key, jg_error *error) {
    if (jg_validate_support(key, error) != JITGEMM_OK) return JITGEMM_INVALID_ARGUMENT;
    return jg_key_is_empty(key) || key->k == 0 ? JG_INVALID(error, "the problem has nothing to multiply") : JITGEMM_OK;
}

/* An unknown architecture gets the H100's shared memory, the most there is, so that no legal choice is refused. */
jitgemm_status jg_stored_device(const jg_entry *entry, jg_device *device, jg_error *error) {
    enum { MAX_SM = 999 };
    if (!jg_device_of_stored(entry->device, entry->arch, device)) JG_TRY(jg_device_named("h100", device, error));
    device->sm = (int)jg_min(jg_max(jg_arch_sm(entry->arch), JG_OLDEST_SM), MAX_SM);
    snprintf(device->name, sizeof device->name, "%s", entry->device);
    jg_device_complete(device);
    if (strcmp(device->arch, entry->arch) == 0) return JITGEMM_OK;
    return JG_INVALID(error, "arch is \"%s\", but must be a target such as sm_80 or sm_90a", entry->arch);
}

static jitgemm_status place_entry(const jg_entry *entry, jg_key *canonical, jg_device *device, jg_error *error) {
    if (!entry->has_key) return JG_INVALID(error, "this version cannot read the row");
    JG_TRY(jg_stored_check_key(&entry->key, error));
    *canonical = jg_key_canonical(&entry->key);
    return jg_stored_device(entry, device, error);
}

jg_usability jg_stored_judge(const jg_entry *entry, jg_error *why) {
    jg_key key;
    jg_device device;
    const jg_choice *choice = &entry->ranked.choice;
    if (place_entry(entry, &key, &device, why) != JITGEMM_OK) return jg_judge_unknown(choice);
    return jg_judge_choice(choice, &key, &device, why);
}

jitgemm_status jg_stored_check(const jg_entry *entry, jg_error *error) {
    jg_key key;
    jg_device device;
    jg_error why;
    JG_TRY(place_entry(entry, &key, &device, error));
    const jg_choice *choice = &entry->ranked.choice;
    if (jg_judge_choice(choice, &key, &device, &why) != JG_USABLE)
        return JG_INVALID(error, "the kernel cannot be used: %s", why.message);
    if (choice->fallback.family[0] &&
        jg_judge_choice(&(jg_choice){.winner = choice->fallback}, &key, &device, &why) != JG_USABLE)
        return JG_INVALID(error, "the fallback cannot be used: %s", why.message);
    return JITGEMM_OK;
}

jitgemm_status jg_stored_add_cubins(const jg_entry *entry, jg_purpose purposes, jg_cubin_set *set, jg_error *error) {
    jg_device device;
    JG_TRY(jg_stored_device(entry, &device, error));
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    const int count = jg_choice_recipes(&entry->ranked.choice, &entry->key, &device, purposes, recipes);
    for (int index = 0; index < count; ++index) {
        const jg_cubin_id id = jg_jit_identify(&recipes[index], device.arch);
        jg_cubin_set_add(set, &id);
    }
    return set->is_incomplete ? JG_FAIL_HOST_MEMORY(error) : JITGEMM_OK;
}

jitgemm_status jg_stored_compile(const jg_cubin_id *id, jg_cubin *cubin, jg_error *error) {
    jg_jit_batch *batch;
    JG_TRY(jg_jit_start((jg_jit_limits){.driver_version = jg_gpu_driver_version()}, id, 1, &batch, error));
    const jitgemm_status status = jg_jit_next(batch, &(int){0}, cubin, error);
    jg_jit_finish(batch);
    return status;
}
