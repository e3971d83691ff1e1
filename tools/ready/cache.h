/* Cubins for the GPU of the ready kernels, kept in a tuning database between runs. Use one database for each compiler.
 */
#pragma once

#include "plan/kernels.h"

/* The GPU that kernels are ready for. */
#define JG_READY_DEVICE "h100"

typedef struct jg_ready_cache {
    jg_device device;
    jg_store *store;
    jg_kernels *kernels;
} jg_ready_cache;

/* The caller closes it, even after a failure. */
jitgemm_status jg_ready_cache_open(const char *path, jg_ready_cache *cache, jg_error *error);
void jg_ready_cache_close(jg_ready_cache *cache);

/* Gives the cubin of each recipe, compiling those that the database lacks on all cores. `cubins` starts as zeros, and
 * the caller frees their images, even after a failure. */
jitgemm_status jg_ready_cache_fetch(jg_ready_cache *cache, const jg_recipe *recipes, int count, jg_cubin *cubins,
                                    jg_error *error);
