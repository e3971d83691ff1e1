/* From recipes to loaded kernels: out of memory, else the ready kernels, else the database, else the compiler. What
 * cannot be compiled or loaded fails at once from then on. Thread-safe, and no lock is held while compiling or loading.
 */
#pragma once

#include "gpu/gpu.h"
#include "store/store.h"

#include <stdatomic.h>

typedef struct jg_kernels jg_kernels;

/* `store` must outlive the cache. */
jitgemm_status jg_kernels_open(jg_store *store, jg_kernels **kernels, jg_error *error);
void jg_kernels_close(jg_kernels *kernels); /* NULL is allowed */

/* Before its first use. Each batch compiles on at most so many threads. What would have to be compiled fails with
 * NOT_TUNED if that is 0, and also once `cancelled` is set. With 0, ready kernels are not used either. */
void jg_kernels_restrict(jg_kernels *kernels, int most_threads, const atomic_bool *cancelled);

/* How many kernels NVRTC has compiled for this cache. */
int jg_kernels_compiled(const jg_kernels *kernels);

/* How many the cache holds loaded. */
int jg_kernels_loaded(const jg_kernels *kernels);

/* Whether a cubin is in memory or ready, which is quick to tell. */
bool jg_kernels_in_memory(jg_kernels *kernels, const char *arch, const jg_recipe *recipe);

/* Whether all of several are in memory or in the database, or else ready if that counts. */
bool jg_kernels_have(jg_kernels *kernels, const char *arch, const jg_recipe *recipes, int count, bool ready_counts);

/* Visits the cubins that are in memory or ready, whose recipes have further defines after `start`, and that neither
 * spill nor serialise. The visitor gets those defines, and must not use the cache. */
typedef void (*jg_recipe_visitor)(void *closure, const char *recipe_end, bool is_ready);
void jg_kernels_list(jg_kernels *kernels, const char *arch, const jg_recipe *start, jg_recipe_visitor visit,
                     void *closure);

/* A number that changes whenever such a list may have. */
int jg_kernels_version(const jg_kernels *kernels);

/* Loads every ready kernel for the context, which is current. From then on the cache has no others, and loads nothing
 * but in this function: a kernel that is not loaded is NOT_TUNED. Fails with UNSUPPORTED if none is ready. */
jitgemm_status jg_kernels_seal(jg_kernels *kernels, jg_context *context, jg_error *error);
bool jg_kernels_are_sealed(const jg_kernels *kernels);

/* Whether the failure of a load is that kernel's own, so that another kernel may fare better. */
static inline bool jg_status_blames_kernel(jitgemm_status status) {
    return status == JITGEMM_UNSUPPORTED || status == JITGEMM_NO_COMPILER;
}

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
