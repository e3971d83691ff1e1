/* Finds stored problems of about a key's size. Each query walks a few entries of one index. */
#include "core/sizes.h"
#include "store/tables.h"

#include <math.h>
#include <string.h>

enum { SIZES_COLUMN = JG_CHOICE_COLUMN_COUNT, DEVICE_COLUMN = SIZES_COLUMN + JG_SIZES };

#define SELECT_NEIGHBOURS                                                                                              \
    "SELECT " JG_CHOICE_COLUMNS ", key_m, key_n, key_k, key_batch, device FROM winners WHERE arch = ?1 AND kind = ?2"
#define ALONG(others, size, number)                                                                                    \
    {                                                                                                                  \
        SELECT_NEIGHBOURS " AND " others " AND " size " > " number " AND " size " <= 2 * " number " ORDER BY " size    \
                          " LIMIT 6",                                                                                  \
            SELECT_NEIGHBOURS " AND " others " AND " size " < " number " AND " size " >= (" number " + 1) / 2"         \
                              " ORDER BY " size " DESC LIMIT 6"                                                        \
    }

/* Upwards and downwards along each size. */
static const char *const along[JG_SIZES][2] = {
    [JG_M] = ALONG("key_n = ?4 AND key_k = ?5 AND key_batch = ?6", "key_m", "?3"),
    [JG_N] = ALONG("key_m = ?3 AND key_k = ?5 AND key_batch = ?6", "key_n", "?4"),
    [JG_K] = ALONG("key_m = ?3 AND key_n = ?4 AND key_batch = ?6", "key_k", "?5"),
    [JG_BATCH] = ALONG("key_m = ?3 AND key_n = ?4 AND key_k = ?5", "key_batch", "?6"),
};
static const char in_cell[] = SELECT_NEIGHBOURS " AND cell = ?7 ORDER BY id DESC LIMIT 6";

static jg_neighbour *place_for(jg_neighbours *list, double octaves) {
    if (list->count < JG_MAX_NEIGHBOURS) return &list->items[list->count++];
    jg_neighbour *farthest = list->items;
    for (jg_neighbour *item = list->items; item < list->items + list->count; ++item)
        if (item->octaves > farthest->octaves) farthest = item;
    return farthest->octaves > octaves ? farthest : NULL;
}

static void add_row(jg_sql *sql, sqlite3_stmt *row, const jg_device *device, const jg_key *key, jg_neighbours *list) {
    jg_neighbour found = {0};
    for (jg_size size = JG_M; size < JG_SIZES; ++size)
        found.octaves +=
            fabs(log2(sqlite3_column_double(row, SIZES_COLUMN + (int)size) / (double)jg_key_size(key, size)));
    if (found.octaves == 0 || !isfinite(found.octaves) || !jg_choices_read(sql, row, &found.choice)) return;
    if (strcmp(jg_sql_text(sql, row, DEVICE_COLUMN), device->name) != 0) jg_choice_borrow(&found.choice);
    jg_neighbour *place = place_for(list, found.octaves);
    if (place) *place = found;
}

static int add_rows(jg_sql *sql, const char *text, const jg_device *device, const jg_stored_key *stored,
                    jg_neighbours *list) {
    const jg_key *key = &stored->canonical;
    const jg_value values[] = {jg_text(device->arch), jg_text(stored->kind),  jg_integer(key->m),   jg_integer(key->n),
                               jg_integer(key->k),    jg_integer(key->batch), jg_text(stored->cell)};
    sqlite3_stmt *query = jg_sql_query(sql, text, values, JG_COUNT(values) - (text != in_cell));
    int rows = 0;
    for (; jg_sql_next_row(sql, query); ++rows) add_row(sql, query, device, key, list);
    jg_sql_keep(query);
    return rows;
}

void jg_neighbours_find(jg_sql *sql, const jg_device *device, const jg_key *key, jg_neighbours *neighbours) {
    const jg_stored_key stored = jg_stored_key_of(key);
    int rows = 0;
    for (jg_size size = JG_M; size < JG_SIZES; ++size)
        for (int side = 0; side < 2; ++side) rows += add_rows(sql, along[size][side], device, &stored, neighbours);
    if (rows == 0) add_rows(sql, in_cell, device, &stored, neighbours);
}
