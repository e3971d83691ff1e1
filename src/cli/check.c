/* jitgemm check */
#include "cli/commands.h"
#include "cli/stored.h"

typedef struct checker {
    jg_cubin_set needed, intact;
    int choices, cubins, faults;
} checker;

static void check_cubin(void *closure, const jg_cubin *cubin) {
    checker *self = closure;
    ++self->cubins;
    if (cubin->image) {
        jg_cubin_set_add(&self->intact, &cubin->id);
        return;
    }
    JG_PRINT_LINE(stdout, "damaged cubin: %s for %s", cubin->id.recipe.text, cubin->id.arch);
    ++self->faults;
}

/* Only the winner's and the fallback's cubins are looked for, since not every way of storing a choice compiles more. */
static jitgemm_status check_entry(void *closure, const jg_entry *entry, jg_error *error) {
    checker *self = closure;
    ++self->choices;
    if (jg_stored_check(entry, error) != JITGEMM_OK) {
        JG_PRINT_LINE(stdout, "unusable choice: %s on %s: %s", entry->problem, entry->device, error->message);
        ++self->faults;
        return JITGEMM_OK;
    }
    const int known = self->needed.count;
    JG_TRY(jg_stored_add_cubins(entry, JG_FOR_WINNER | JG_FOR_FALLBACK, &self->needed, error));
    for (int index = known; index < self->needed.count; ++index) {
        const jg_cubin_id *id = &self->needed.ids[index];
        if (jg_cubin_set_has(&self->intact, id)) continue;
        printf("missing cubin: %s for %s, first needed by %s\n", id->recipe.text, id->arch, entry->problem);
        ++self->faults;
    }
    return JITGEMM_OK;
}

static jitgemm_status check(checker *self, jg_catalog *catalog, jg_error *error) {
    JG_TRY(jg_catalog_check_file(catalog, error));
    if (jg_catalog_exposure(catalog)) {
        printf("untrusted cubins: none is used, since %s\n", jg_catalog_exposure(catalog));
        ++self->faults;
    }
    JG_TRY(jg_catalog_visit_cubins(catalog, check_cubin, self, error));
    if (self->intact.is_incomplete) return JG_FAIL_HOST_MEMORY(error);
    JG_TRY(jg_catalog_visit_choices(catalog, NULL, check_entry, self, error));
    JG_PRINT_LINE(stdout, "%s: %d choice%s, %d cubin%s, %d fault%s", jg_catalog_path(catalog),
                  JG_COUNTED(self->choices), JG_COUNTED(self->cubins), JG_COUNTED(self->faults));
    if (!self->faults) return JITGEMM_OK;
    return JG_UNSUPPORTED(
        error, "the database has faults. \"jitgemm export | jitgemm import -\" rebuilds cubins, prune removes damaged "
               "ones, and forget removes a choice.");
}

jitgemm_status jg_command_check(const jg_arguments *arguments, jg_error *error) {
    checker self = {0};
    jg_catalog *catalog;
    JG_TRY(jg_stored_open(arguments, arguments->resolved.db, JG_CATALOG_SNAPSHOT, &catalog, error));
    const jitgemm_status status = check(&self, catalog, error);
    jg_cubin_set_free(&self.needed);
    jg_cubin_set_free(&self.intact);
    return jg_catalog_close(catalog, status, error);
}
