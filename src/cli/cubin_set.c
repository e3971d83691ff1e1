#include "cli/cubin_set.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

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
