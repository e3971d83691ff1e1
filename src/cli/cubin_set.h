/* Identities of cubins, each once. */
#pragma once

#include "core/recipe.h"

/* Start from zero. */
typedef struct jg_cubin_set {
    void *tree;
    jg_cubin_id *ids; /* in the order of adding */
    int count, capacity;
    bool is_incomplete; /* for lack of memory */
} jg_cubin_set;

void jg_cubin_set_add(jg_cubin_set *set, const jg_cubin_id *id);
bool jg_cubin_set_has(const jg_cubin_set *set, const jg_cubin_id *id);
void jg_cubin_set_free(jg_cubin_set *set);
