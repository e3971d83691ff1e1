/* One run of the compiler. */
#pragma once

#include "jit/compiler.h"
#include "jit/sources.h"

#include <stdatomic.h>

/* Compiles the first of `sources` with the recipe's defines. On success the caller owns cubin->image. Setting
 * `cancelled` makes it fail early, where the compiler allows that. It needs a stack as large as a main thread's. */
jitgemm_status jg_compile(const jg_compiler *compiler, const jg_cubin_id *id, const jg_sources *sources,
                          atomic_bool *cancelled, jg_cubin *cubin, jg_error *error);
