/* What the commands that work on stored choices share. None needs a GPU. */
#pragma once

#include "cli/arguments.h"
#include "store/catalog.h"

/* `path` is as for jg_catalog_open. */
jitgemm_status jg_stored_open(const char *path, jg_catalog_mode mode, jg_catalog **catalog, jg_error *error);

/* Opens for JG_CATALOG_CREATE, but refuses a database in memory, where what is stored would be lost. The
 * caller closes the catalog, even after a failure. */
jitgemm_status jg_stored_open_file(const char *path, jg_catalog **catalog, jg_error *error);

bool jg_stored_is_same_file(const char *left, const char *right);

/* Appends the misses that a database has recorded. */
jitgemm_status jg_stored_read_misses(const char *path, jg_shapes *shapes, jg_error *error);

/* Visits the choices for each shape, or all for NULL, on the GPU that --device gives or else on any. Shapes that have
 * none are named on stderr, and counted. */
jitgemm_status jg_stored_visit_shapes(jg_catalog *catalog, const jg_arguments *arguments, const jg_shapes *shapes,
                                      jg_entry_visitor visit, void *closure, int *lacking, jg_error *error);

/* The facts of the entry's GPU: those of the known one that is most like it. Fails, saying why, unless this version
 * could run the entry's choice there. */
jitgemm_status jg_stored_check(const jg_entry *entry, jg_device *device, jg_error *error);

/* The caller owns cubin->image. */
jitgemm_status jg_stored_compile(const jg_cubin_id *id, jg_cubin *cubin, jg_error *error);

/* Identities of cubins, each once. Start from zero. */
typedef struct jg_cubin_set {
    void *tree;
    jg_cubin_id *ids; /* in the order of adding */
    int count, capacity;
    bool is_incomplete; /* for lack of memory */
} jg_cubin_set;

void jg_cubin_set_add(jg_cubin_set *set, const jg_cubin_id *id);
bool jg_cubin_set_has(const jg_cubin_set *set, const jg_cubin_id *id);
void jg_cubin_set_free(jg_cubin_set *set);

/* Checks the entry as above, and adds the cubins of its kernels. The extras are those for alpha = 0 and for verifying,
 * which not every way of storing a choice compiles. */
jitgemm_status jg_stored_add_cubins(const jg_entry *entry, bool with_extras, jg_cubin_set *set, jg_error *error);
