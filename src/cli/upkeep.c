/* jitgemm pin, forget, prune and check */
#include "cli/commands.h"
#include "cli/stored.h"
#include "jit/jit.h"

#include <inttypes.h>
#include <string.h>

typedef struct upkeep {
    const jg_arguments *arguments;
    jg_catalog *catalog;
    jg_shapes shapes;
    jg_cubin_set needed, intact;
    int choices, cubins, faults;
} upkeep;

typedef jitgemm_status (*upkeep_step)(upkeep *self, jg_error *error);

static jitgemm_status keep_up(const jg_arguments *arguments, bool takes_shapes, jg_catalog_mode mode, upkeep_step step,
                              jg_error *error) {
    upkeep self = {.arguments = arguments};
    jitgemm_status status = takes_shapes ? jg_arguments_shapes(arguments, &self.shapes, error) : JITGEMM_OK;
    if (status == JITGEMM_OK) status = jg_stored_open(arguments->resolved.db, mode, &self.catalog, error);
    if (status == JITGEMM_OK) status = step(&self, error);
    jg_shapes_free(&self.shapes);
    jg_cubin_set_free(&self.needed);
    jg_cubin_set_free(&self.intact);
    return jg_catalog_close(self.catalog, status, error);
}

/* ---- pin and forget ---- */

/* Counts the shapes without a choice as faults. */
static jitgemm_status edit_choices(upkeep *self, jg_entry_visitor edit, jg_error *error) {
    return jg_stored_visit_shapes(self->catalog, self->arguments, &self->shapes, edit, self, &self->faults, error);
}

static jitgemm_status report(upkeep *self, int64_t count, const char *done, jg_error *error) {
    JG_TRY(jg_catalog_commit(self->catalog, error));
    fprintf(stderr, "%" PRId64 " %s, in %s\n", count, done, jg_catalog_path(self->catalog));
    return JITGEMM_OK;
}

static jitgemm_status pin_entry(void *closure, const jg_entry *entry, jg_error *error) {
    upkeep *self = closure;
    jg_device device;
    jg_error cause;
    if (jg_stored_check(entry, &device, &cause) != JITGEMM_OK)
        return JG_UNSUPPORTED(error, "nothing is pinned: %s on %s: %s", entry->problem, entry->device, cause.message);
    jg_catalog_pin(self->catalog, entry);
    ++self->choices;
    return JITGEMM_OK;
}

static jitgemm_status pin(upkeep *self, jg_error *error) {
    JG_TRY(edit_choices(self, pin_entry, error));
    if (self->faults) return JG_UNSUPPORTED(error, "nothing is pinned: tune those shapes first");
    return report(self, self->choices, "pinned", error);
}

jitgemm_status jg_command_pin(const jg_arguments *arguments, jg_error *error) {
    return keep_up(arguments, true, JG_CATALOG_EDIT, pin, error);
}

static jitgemm_status forget_entry(void *closure, const jg_entry *entry, jg_error *error) {
    (void)error;
    upkeep *self = closure;
    jg_catalog_forget(self->catalog, entry);
    ++self->choices;
    return JITGEMM_OK;
}

static jitgemm_status forget_choices(upkeep *self, jg_error *error) {
    JG_TRY(edit_choices(self, forget_entry, error));
    if (self->faults && !self->choices) return JG_UNSUPPORTED(error, "there was nothing to forget");
    return report(self, self->choices, "forgotten", error);
}

static jitgemm_status forget_misses(upkeep *self, jg_error *error) {
    return report(self, jg_catalog_forget_misses(self->catalog), "forgotten", error);
}

jitgemm_status jg_command_forget(const jg_arguments *arguments, jg_error *error) {
    if (!arguments->options[JG_OPTION_MISSES]) return keep_up(arguments, true, JG_CATALOG_EDIT, forget_choices, error);
    if (arguments->operand_count || arguments->options[JG_OPTION_DEVICE])
        return JG_INVALID(error, "--misses forgets all misses: give no shapes and no --device");
    return keep_up(arguments, false, JG_CATALOG_EDIT, forget_misses, error);
}

/* ---- prune ---- */

/* Whether this version builds the cubin's recipe from the same source. */
static bool is_ours(const jg_cubin_id *id) {
    return strcmp(jg_jit_identify(&id->recipe, id->arch).source_hash, id->source_hash) == 0;
}

static jitgemm_status note_needs(void *closure, const jg_entry *entry, jg_error *error) {
    upkeep *self = closure;
    jg_error cause;
    if (jg_stored_add_cubins(entry, true, &self->needed, &cause) == JITGEMM_OK) return JITGEMM_OK;
    return JG_UNSUPPORTED(error, "nothing is pruned, since it is not known which cubins %s on %s needs: %s",
                          entry->problem, entry->device, cause.message);
}

static void prune_cubin(void *closure, const jg_cubin *cubin) {
    upkeep *self = closure;
    if (cubin->image && jg_cubin_set_has(&self->needed, &cubin->id)) return;
    if (!is_ours(&cubin->id) && !self->arguments->options[JG_OPTION_OTHER_VERSIONS]) {
        ++self->faults;
        return;
    }
    jg_catalog_remove_cubin(self->catalog, &cubin->id);
    ++self->cubins;
}

static jitgemm_status prune(upkeep *self, jg_error *error) {
    JG_TRY(jg_catalog_visit_choices(self->catalog, NULL, note_needs, self, error));
    JG_TRY(jg_catalog_visit_cubins(self->catalog, prune_cubin, self, error));
    JG_TRY(jg_catalog_compact(self->catalog, error));
    JG_TRY(report(self, self->cubins, "pruned", error));
    if (self->faults)
        fprintf(stderr, "Kept %d of other versions of jitgemm, which --other-versions removes.\n", self->faults);
    return JITGEMM_OK;
}

jitgemm_status jg_command_prune(const jg_arguments *arguments, jg_error *error) {
    return keep_up(arguments, false, JG_CATALOG_EDIT, prune, error);
}

/* ---- check ---- */

static void check_cubin(void *closure, const jg_cubin *cubin) {
    upkeep *self = closure;
    ++self->cubins;
    if (cubin->image) {
        jg_cubin_set_add(&self->intact, &cubin->id);
        return;
    }
    printf("damaged cubin: %s for %s\n", cubin->id.recipe.text, cubin->id.arch);
    ++self->faults;
}

static jitgemm_status check_entry(void *closure, const jg_entry *entry, jg_error *error) {
    upkeep *self = closure;
    ++self->choices;
    const int known = self->needed.count;
    const jitgemm_status status = jg_stored_add_cubins(entry, false, &self->needed, error);
    if (status == JITGEMM_OUT_OF_MEMORY) return status;
    if (status != JITGEMM_OK) {
        printf("unusable choice: %s on %s: %s\n", entry->problem, entry->device, error->message);
        ++self->faults;
    }
    for (int index = known; index < self->needed.count; ++index) {
        const jg_cubin_id *id = &self->needed.ids[index];
        if (jg_cubin_set_has(&self->intact, id)) continue;
        printf("missing cubin: %s for %s, first needed by %s\n", id->recipe.text, id->arch, entry->problem);
        ++self->faults;
    }
    return JITGEMM_OK;
}

static jitgemm_status check(upkeep *self, jg_error *error) {
    JG_TRY(jg_catalog_check_file(self->catalog, error));
    JG_TRY(jg_catalog_visit_cubins(self->catalog, check_cubin, self, error));
    if (self->intact.is_incomplete) return JG_FAIL_HOST_MEMORY(error);
    JG_TRY(jg_catalog_visit_choices(self->catalog, NULL, check_entry, self, error));
    printf("%s: %d choice%s, %d cubin%s, %d fault%s\n", jg_catalog_path(self->catalog), JG_COUNTED(self->choices),
           JG_COUNTED(self->cubins), JG_COUNTED(self->faults));
    if (!self->faults) return JITGEMM_OK;
    return JG_UNSUPPORTED(
        error, "the database has faults. \"jitgemm export | jitgemm import -\" rebuilds cubins, prune removes damaged "
               "ones, and forget removes a choice.");
}

jitgemm_status jg_command_check(const jg_arguments *arguments, jg_error *error) {
    return keep_up(arguments, false, JG_CATALOG_READ, check, error);
}
