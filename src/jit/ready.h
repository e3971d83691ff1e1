/* Ready kernels: the cubins that the build has embedded, which may be none. Thread-safe. */
#pragma once

#include "core/recipe.h"

typedef struct jg_ready_kernel {
    const char *recipe;
    int registers, spill_bytes;
    size_t image_bytes;
    size_t packed_offset, packed_bytes;
} jg_ready_kernel;

typedef struct jg_ready_set {
    const char *arch, *compiler;
    const jg_ready_kernel *kernels; /* sorted by their recipes */
    int count;
    bool (*unpack)(const jg_ready_kernel *kernel, void *image); /* false for lack of memory */
} jg_ready_set;

/* One of the two files in src/ready defines it. */
extern const jg_ready_set jg_ready;

/* Finds the kernels whose recipes begin with `start`, and returns how many follow from *first on. */
int jg_ready_find_all(const char *arch, const char *start, const jg_ready_kernel **first);

/* NULL if the recipe is not ready. */
const jg_ready_kernel *jg_ready_find(const char *arch, const jg_recipe *recipe);

/* On success the caller owns cubin->image. */
bool jg_ready_cubin(const jg_cubin_id *id, jg_cubin *cubin);
