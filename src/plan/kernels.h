/* From recipes to loaded kernels: out of memory, else the database, else the compiler. What cannot be compiled or
 * loaded fails at once from then on. Thread-safe, and no lock is held while compiling or loading. */
#pragma once

#include "gpu/gpu.h"
#include "store/store.h"

#include <stdatomic.h>

typedef struct jg_kernels jg_kernels;

/* `store` must outlive the cache. */
jitgemm_status jg_kernels_open(jg_store *store, jg_kernels **kernels, jg_error *error);
void jg_kernels_close(jg_kernels *kernels); /* NULL is allowed */

/* Before its first use. Each batch compiles on at most so many threads. What would have to be compiled fails with
 * NOT_TUNED if that is 0, and also once `cancelled` is set. */
void jg_kernels_restrict(jg_kernels *kernels, int most_threads, const atomic_bool *cancelled);

/* How many kernels NVRTC has compiled for this cache. */
int jg_kernels_compiled(const jg_kernels *kernels);

/* How many the cache holds loaded. */
int jg_kernels_loaded(const jg_kernels *kernels);

/* Whether a cubin is in memory, which is quick to tell; and whether all of several are there or in the database. */
bool jg_kernels_in_memory(jg_kernels *kernels, const char *arch, const jg_recipe *recipe);
bool jg_kernels_have(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count);

/* The caller gets a reference to the kernel, loaded in `context`, which is current. */
jitgemm_status jg_kernels_load(jg_kernels *kernels, jg_context *context, const jg_recipe *recipe, jg_kernel **kernel,
                               jg_error *error);

/* The caller owns cubin->image. */
jitgemm_status jg_kernels_cubin(jg_kernels *kernels, const char *arch, const jg_recipe *recipe, jg_cubin *cubin,
                                jg_error *error);

/* Unloads the oldest kernels that nothing uses, if there are many. It can wait for running kernels. */
void jg_kernels_trim(jg_kernels *kernels);

/* Brings many cubins into memory, compiling those that are nowhere on all cores at once. */
typedef struct jg_fetch jg_fetch;
jitgemm_status jg_fetch_start(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count,
                              jg_fetch **fetch, jg_error *error);

/* Waits for the next, and gives its place in `recipes` whether or not it failed. Call it at most `count` times. */
jitgemm_status jg_fetch_next(jg_fetch *fetch, int *index, jg_error *error);

/* Abandons the rest. NULL is allowed. */
void jg_fetch_finish(jg_fetch *fetch);

/* A whole fetch, for a caller that meets any failure when it asks for the kernel. */
void jg_kernels_bring(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count);
