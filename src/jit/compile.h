/* One run of the compiler. */
#pragma once

#include "jit/compiler.h"
#include "jit/jit.h"
#include "jit/sources.h"

/* Compiles the first of `sources` with the recipe's defines. On success the caller owns cubin->image. `should_stop`
 * makes it fail with NOT_TUNED, as early as the compiler allows. It needs a stack as large as a main thread's. */
jitgemm_status jg_compile(const jg_compiler *compiler, const jg_cubin_id *id, const jg_sources *sources,
                          jg_compile_stopper should_stop, void *closure, jg_cubin *cubin, jg_error *error);
