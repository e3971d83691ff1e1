#include "cli/stored.h"

#include "choose/recipes.h"
#include "core/validate.h"
#include "jit/jit.h"
#include "plan/candidate.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

/* ---- The database ---- */

static bool read_key(const char *const *cells, jg_key *key) {
    jg_error ignored;
    return jg_shapes_read_key(cells, key, &ignored) == JITGEMM_OK;
}

jitgemm_status jg_stored_open(const char *path, jg_catalog_mode mode, jg_catalog **catalog, jg_error *error) {
    return jg_catalog_open(path, mode, read_key, catalog, error);
}

jitgemm_status jg_stored_open_file(const char *path, jg_catalog **catalog, jg_error *error) {
    JG_TRY(jg_stored_open(path, JG_CATALOG_CREATE, catalog, error));
    if (strcmp(jg_catalog_path(*catalog), ":memory:") != 0) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "the database is in memory, and would be lost: name a file with --db");
}

bool jg_stored_is_same_file(const char *left, const char *right) {
    struct stat first, second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static jitgemm_status add_miss(void *closure, const jg_entry *entry, jg_error *error) {
    jg_shapes *shapes = closure;
    if (entry->is_readable) return jg_shapes_add(shapes, &(jg_shape){.key = entry->key}, error);
    jg_log(shapes->logger, JITGEMM_LOG_WARN, "skipping the miss %s, which this version cannot read", entry->problem);
    return JITGEMM_OK;
}

jitgemm_status jg_stored_read_misses(const char *path, jg_shapes *shapes, jg_error *error) {
    jg_catalog *catalog;
    jitgemm_status status = jg_stored_open(path, JG_CATALOG_READ, &catalog, error);
    if (status == JITGEMM_OK) status = jg_catalog_visit_misses(catalog, add_miss, shapes, error);
    status = jg_catalog_close(catalog, status, error);
    return status == JITGEMM_UNSUPPORTED ? JITGEMM_INVALID_ARGUMENT : status; /* here the database is input */
}

typedef struct selection {
    const char *device; /* NULL for any */
    jg_entry_visitor visit;
    void *closure;
    bool has_match;
} selection;

static jitgemm_status visit_if_selected(void *closure, const jg_entry *entry, jg_error *error) {
    selection *self = closure;
    if (self->device && strcasecmp(entry->device, self->device) != 0) return JITGEMM_OK;
    self->has_match = true;
    return self->visit(self->closure, entry, error);
}

jitgemm_status jg_stored_visit_shapes(jg_catalog *catalog, const jg_arguments *arguments, const jg_shapes *shapes,
                                      jg_entry_visitor visit, void *closure, int *lacking, jg_error *error) {
    selection self = {.device = arguments->options[JG_OPTION_DEVICE], .visit = visit, .closure = closure};
    jg_device known;
    if (self.device && jg_device_named(self.device, &known, error) == JITGEMM_OK) self.device = known.name;
    for (int index = 0; index < (shapes ? shapes->count : 1); ++index) {
        const jg_key *key = shapes ? &shapes->items[index].key : NULL;
        self.has_match = false;
        JG_TRY(jg_catalog_visit_choices(catalog, key, visit_if_selected, &self, error));
        if (self.has_match) continue;
        fprintf(stderr, "jitgemm: no choice for %s%s%s\n", key ? jg_key_describe(key).text : "any shape",
                self.device ? " on " : "", self.device ? self.device : "");
        ++*lacking;
    }
    return JITGEMM_OK;
}

/* ---- An entry ---- */

/* An unknown architecture gets the H100's shared memory, the most there is, so that no legal choice is refused. */
static jitgemm_status find_device(const jg_entry *entry, jg_device *device, jg_error *error) {
    enum { MAX_SM = 999 };
    if (!jg_device_of_stored(entry->device, entry->arch, device)) JG_TRY(jg_device_named("h100", device, error));
    const long sm = strncmp(entry->arch, "sm_", 3) == 0 ? strtol(entry->arch + 3, NULL, 10) : 0;
    device->sm = (int)jg_min(jg_max(sm, JG_OLDEST_SM), MAX_SM);
    snprintf(device->name, sizeof device->name, "%s", entry->device);
    jg_device_complete(device);
    if (strcmp(device->arch, entry->arch) == 0) return JITGEMM_OK;
    return JG_INVALID(error, "arch is \"%.20s\", but must be a target such as sm_80 or sm_90a", entry->arch);
}

static jitgemm_status check_settings(const char *role, const jg_settings *settings, const jg_key *key,
                                     const jg_device *device, jg_error *error) {
    jg_candidate candidate;
    jg_error cause;
    const char *reason = jg_candidate_from_settings(settings, &candidate, &cause) == JITGEMM_OK
                             ? jg_candidate_reject_reason(&candidate, key, device)
                             : cause.message;
    return reason ? JG_INVALID(error, "the %s cannot be used: %s", role, reason) : JITGEMM_OK;
}

jitgemm_status jg_stored_check(const jg_entry *entry, jg_device *device, jg_error *error) {
    if (!entry->is_readable) return JG_INVALID(error, "this version cannot read the row");
    if (jg_validate_support(&entry->key, error) != JITGEMM_OK) return JITGEMM_INVALID_ARGUMENT;
    if (jg_key_is_empty(&entry->key) || entry->key.k == 0)
        return JG_INVALID(error, "the problem has nothing to multiply");
    JG_TRY(find_device(entry, device, error));
    const jg_key key = jg_key_canonical(&entry->key);
    JG_TRY(check_settings("kernel", &entry->choice.winner, &key, device, error));
    if (!entry->choice.fallback.family[0]) return JITGEMM_OK;
    return check_settings("fallback", &entry->choice.fallback, &key, device, error);
}

jitgemm_status jg_stored_add_cubins(const jg_entry *entry, bool with_extras, jg_cubin_set *set, jg_error *error) {
    jg_device device;
    JG_TRY(jg_stored_check(entry, &device, error));
    const jg_key key = jg_key_canonical(&entry->key);
    jg_recipe recipes[JG_MAX_CHOICE_RECIPES];
    const int count = jg_choice_recipes(&entry->choice, &key, &device, recipes);
    for (int index = with_extras ? 0 : 1; index < count - (with_extras ? 0 : JG_TOOL_KERNELS); ++index) {
        const jg_cubin_id id = jg_jit_identify(&recipes[index], device.arch);
        jg_cubin_set_add(set, &id);
    }
    return set->is_incomplete ? JG_FAIL_HOST_MEMORY(error) : JITGEMM_OK;
}

/* ---- Cubins ---- */

jitgemm_status jg_stored_compile(const jg_cubin_id *id, jg_cubin *cubin, jg_error *error) {
    jg_jit_batch *batch;
    JG_TRY(jg_jit_start(id, 1, &batch, error));
    const jitgemm_status status = jg_jit_next(batch, &(int){0}, cubin, error);
    jg_jit_finish(batch);
    return status;
}

static int compare_ids(const void *left, const void *right) {
    return memcmp(left, right, sizeof(jg_cubin_id));
}

bool jg_cubin_set_has(const jg_cubin_set *set, const jg_cubin_id *id) {
    return tfind(id, &set->tree, compare_ids) != NULL;
}

static bool make_room(jg_cubin_set *set) {
    if (set->count < set->capacity) return true;
    const int capacity = 2 * set->capacity + 16;
    jg_cubin_id *ids = realloc(set->ids, (size_t)capacity * sizeof *ids);
    if (!ids) return false;
    set->ids = ids;
    set->capacity = capacity;
    return true;
}

void jg_cubin_set_add(jg_cubin_set *set, const jg_cubin_id *id) {
    if (jg_cubin_set_has(set, id)) return;
    jg_cubin_id *copy = make_room(set) ? malloc(sizeof *copy) : NULL;
    if (copy) *copy = *id;
    if (copy && tsearch(copy, &set->tree, compare_ids)) {
        set->ids[set->count++] = *id;
        return;
    }
    free(copy);
    set->is_incomplete = true;
}

void jg_cubin_set_free(jg_cubin_set *set) {
    tdestroy(set->tree, free);
    free(set->ids);
    *set = (jg_cubin_set){0};
}
