/* From recipes to loaded kernels: out of memory, else the database, else the compiler. Thread-safe. */
#pragma once

#include "gpu/gpu.h"
#include "store/store.h"

typedef struct jg_kernels jg_kernels;

/* `store` must outlive the cache. */
jitgemm_status jg_kernels_open(jg_store *store, jg_kernels **kernels, jg_error *error);
void jg_kernels_close(jg_kernels *kernels); /* NULL is allowed */

/* The caller gets a reference to the kernel, loaded in `context`, which is current. */
jitgemm_status jg_kernels_load(jg_kernels *kernels, jg_context *context, const jg_recipe *recipe, jg_kernel **kernel,
                               jg_error *error);
