/* The table `kernels`. */
#include "store/tables.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

jg_checksum jg_cubins_checksum(const void *image, size_t bytes) {
    jg_checksum sum;
    snprintf(sum.text, sizeof sum.text, "%016" PRIx64, XXH3_64bits(image, bytes));
    return sum;
}

enum { CUBIN, CHECKSUM, COMPILER, REGISTERS, SPILL_BYTES, SERIALISED };

static bool read_cubin(jg_sql *sql, sqlite3_stmt *row, const jg_cubin_id *id, jg_cubin *cubin) {
    const void *image = sqlite3_column_blob(row, CUBIN);
    const size_t bytes = (size_t)sqlite3_column_bytes(row, CUBIN);
    if (!image || strcmp(jg_cubins_checksum(image, bytes).text, jg_sql_text(sql, row, CHECKSUM)) != 0) {
        JG_SQL_FAIL(sql, JG_SQL_DAMAGED_CUBIN, "the cubin of %s is damaged", id->recipe.text);
        return false;
    }

    jg_cubin found = {
        .id = *id,
        .image = malloc(bytes),
        .image_bytes = bytes,
        .registers = sqlite3_column_int(row, REGISTERS),
        .spill_bytes = sqlite3_column_int(row, SPILL_BYTES),
        .serialised = sqlite3_column_int(row, SERIALISED) != 0,
    };
    if (!found.image) return jg_sql_check(sql, SQLITE_NOMEM);
    memcpy(found.image, image, bytes);
    (void)jg_sql_copy_text(sql, row, COMPILER, found.compiler, sizeof found.compiler); /* only ever shown */
    *cubin = found;
    return true;
}

bool jg_cubins_read(jg_sql *sql, const jg_cubin_id *id, jg_cubin *cubin) {
    sqlite3_stmt *query =
        jg_sql_query(sql,
                     "SELECT cubin, checksum, compiler, registers, spill_bytes, serialised FROM kernels"
                     " WHERE recipe = ? AND arch = ? AND source_hash = ?",
                     JG_VALUES(jg_text(id->recipe.text), jg_text(id->arch), jg_text(id->source_hash)));
    const bool found = jg_sql_next_row(sql, query) && read_cubin(sql, query, id, cubin);
    jg_sql_keep(query);
    return found;
}

bool jg_cubins_find(jg_sql *sql, const jg_cubin_id *id, jg_cubin *cubin) {
    return !sql->exposure && jg_cubins_read(sql, id, cubin);
}

void jg_cubins_save(jg_sql *sql, const jg_cubin *cubin) {
    const jg_cubin_id *id = &cubin->id;
    const jg_checksum sum = jg_cubins_checksum(cubin->image, cubin->image_bytes);
    jg_sql_run(sql,
               "INSERT INTO kernels (recipe, arch, source_hash, compiler, registers, spill_bytes, serialised, checksum,"
               " cubin) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT (recipe, arch, source_hash) DO UPDATE"
               " SET (compiler, registers, spill_bytes, serialised, checksum, cubin) = (?4, ?5, ?6, ?7, ?8, ?9)"
               " WHERE checksum IS NOT ?8 OR cubin IS NOT ?9",
               JG_VALUES(jg_text(id->recipe.text), jg_text(id->arch), jg_text(id->source_hash),
                         jg_text(cubin->compiler), jg_integer(cubin->registers), jg_integer(cubin->spill_bytes),
                         jg_integer(cubin->serialised), jg_text(sum.text), jg_blob(cubin->image, cubin->image_bytes)));
}
