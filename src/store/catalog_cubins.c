/* A catalog's cubins. */
#include "store/catalog_parts.h"

#include <stdlib.h>

/* To a catalog, a damaged cubin is one more thing to list. */
static void overlook_damage(jg_sql *sql) {
    if (sql->cause == JG_SQL_DAMAGED_CUBIN) sql->cause = 0;
}

bool jg_catalog_find_cubin(jg_catalog *catalog, const jg_cubin_id *id, jg_cubin *cubin) {
    const bool found = jg_cubins_find(jg_catalog_read(catalog), id, cubin);
    overlook_damage(catalog->sql);
    jg_catalog_end_turn(catalog);
    return found;
}

jitgemm_status jg_catalog_visit_cubins(jg_catalog *catalog, jg_cubin_visitor visit, void *closure, jg_error *error) {
    jg_sql *sql = catalog->sql;
    sqlite3_stmt *query = jg_sql_query(sql, "SELECT recipe, arch, source_hash FROM kernels ORDER BY id", JG_NO_VALUES);
    while (jg_sql_next_row(sql, query)) {
        jg_cubin_id id = {0};
        if (!jg_sql_copy_text(sql, query, 0, id.recipe.text, sizeof id.recipe.text) ||
            !jg_sql_copy_text(sql, query, 1, id.arch, sizeof id.arch) ||
            !jg_sql_copy_text(sql, query, 2, id.source_hash, sizeof id.source_hash))
            continue; /* a newer version's */
        jg_cubin cubin = {.id = id};
        (void)jg_cubins_read(sql, &id, &cubin);
        overlook_damage(sql);
        if (!sql->cause) visit(closure, &cubin);
        free(cubin.image);
    }
    sqlite3_finalize(query);
    return jg_catalog_status(catalog, error);
}

void jg_catalog_add_cubin(jg_catalog *catalog, const jg_cubin *cubin) {
    jg_cubins_save(jg_catalog_edit(catalog), cubin);
}

void jg_catalog_remove_cubin(jg_catalog *catalog, const jg_cubin_id *id) {
    jg_sql_run(jg_catalog_edit(catalog), "DELETE FROM kernels WHERE recipe = ? AND arch = ? AND source_hash = ?",
               JG_VALUES(jg_text(id->recipe.text), jg_text(id->arch), jg_text(id->source_hash)));
}
