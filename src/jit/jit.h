/* From recipes to cubins. The only user of NVRTC, which is opened at the first compile. Thread-safe. */
#pragma once

#include "core/error.h"
#include "core/recipe.h"

#include <stdatomic.h>

/* Each cubin has a string symbol, jitgemm_recipe: this mark, then the text of its recipe. */
#define JG_RECIPE_MARK "jitgemm recipe: "

/* Needs no compiler. */
jg_cubin_id jg_jit_identify(const jg_recipe *recipe, const char *arch);

/* Compiles in the background, in the order given, on as many threads as the process may use CPUs. */
typedef struct jg_jit_batch jg_jit_batch;

/* All zeros sets none. */
typedef struct jg_jit_limits {
    int most_threads;
    int driver_version;           /* that is to load the cubins, as in 12040 */
    const atomic_bool *cancelled; /* once it is set, compiles that have not ended fail soon */
} jg_jit_limits;

/* Nonzero to stop a compile. */
typedef int (*jg_compile_stopper)(void *closure, void *reserved);

/* Has one kernel compiled elsewhere, for a batch's thread, with the results of jg_jit_next. It fails with NOT_TUNED
 * soon after `should_stop` says so. UNSUPPORTED declines, and the thread then compiles the kernel itself. */
typedef jitgemm_status (*jg_jit_delegate)(const jg_cubin_id *id, int driver_version, jg_compile_stopper should_stop,
                                          void *closure, jg_cubin *cubin, jg_error *error);

/* Sets the delegate of all batches, while none runs. Only the command has one. */
void jg_jit_set_delegate(jg_jit_delegate delegate);

/* Copies `ids`. Fails with NO_COMPILER, saying where it looked, if no NVRTC for their architectures can be opened. */
jitgemm_status jg_jit_start(jg_jit_limits limits, const jg_cubin_id *ids, int count, jg_jit_batch **batch,
                            jg_error *error);

/* Waits for the compile that ends next, and gives its place in `ids` whether or not it failed. On success the caller
 * owns cubin->image; a failure is NO_COMPILER with the compiler's log, or OUT_OF_MEMORY. Call it at most `count` times.
 */
jitgemm_status jg_jit_next(jg_jit_batch *batch, int *index, jg_cubin *cubin, jg_error *error);

/* Abandons what has not been taken, and returns once the threads have ended. NULL is allowed. */
void jg_jit_finish(jg_jit_batch *batch);
