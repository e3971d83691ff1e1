/* Calls through the public API. */
#pragma once

#include "support/product.h"

/* With the test's own database, and the quickest search. `force` may be NULL. */
jitgemm_runtime *runtime_open(const char *force);
jitgemm_runtime *runtime_open_with(jitgemm_options options);

/* On a GPU a forced candidate also meets the tuner's checks, which would take the simulator several times as long. */
static inline jitgemm_tune affordable_tune(void) {
    return device.simulated ? JITGEMM_TUNE_NEVER : JITGEMM_TUNE_FIRST_CALL;
}

/* Forces the plan's likeliest candidate among those that agree with `options.force`. NULL if it has none. */
jitgemm_runtime *runtime_open_likeliest(const product_plan *plan, jitgemm_options options);

/* Forces the family's likeliest candidate for the plan that has these knobs. NULL if it has none. */
jitgemm_runtime *runtime_open_on(int family, const char *knobs, const product_plan *plan, jitgemm_tune tune);

/* Says on stderr why it failed. */
bool call_succeeds(jitgemm_runtime *runtime, const jitgemm_problem *problem, CUstream stream);

/* One call, and product_is_right. */
bool call_is_right(jitgemm_runtime *runtime, product *operands, CUstream stream);

/* A problem with odd strides, and a runtime whose one candidate repacks both inputs, so that every call takes
 * workspace. All sizes share its kernels. */
product_plan repacked_plan(int64_t rows, uint64_t seed);
jitgemm_runtime *repacking_runtime_open(void);

/* Runs `check` on a plan whose k is 0, which gets the finishing kernel. On a GPU, it then runs it with a short K on
 * each family. `check` closes the runtime. */
void check_each_epilogue_kernel(product_plan plan, void (*check)(jitgemm_runtime *, const product_plan *));
