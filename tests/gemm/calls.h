/* Calls through the public API. */
#pragma once

#include "support/product.h"

/* With the test's own database, and the quickest search. `force` may be NULL. */
jitgemm_runtime *runtime_open(const char *force);
jitgemm_runtime *runtime_open_with(jitgemm_options options);

/* Says on stderr why it failed. */
bool call_succeeds(jitgemm_runtime *runtime, const jitgemm_problem *problem, CUstream stream);

/* One call, and product_is_right. */
bool call_is_right(jitgemm_runtime *runtime, product *operands, CUstream stream);

/* A problem with odd strides, and a runtime whose one candidate repacks both inputs, so that every call takes
 * workspace. All sizes share its kernels. */
product_plan repacked_plan(int64_t rows, uint64_t seed);
jitgemm_runtime *repacking_runtime_open(void);
