/* For tests of what one family's kernel does with some of its knobs. */
#pragma once

#include "calls.h"
#include "families/families.h"
#include "support/suite.h"

/* Skips the test on a GPU that lacks the family. */
static inline jitgemm_runtime *runtime_open_forced(const char *family, const char *knobs, const product_plan *plan,
                                                   jitgemm_tune tune) {
    int index = 0;
    while (jg_families[index] != jg_family_named(family)) ++index;
    if (!jg_family_runs_on(jg_families[index], &device.facts)) cr_skip_test("this GPU lacks the family");
    jitgemm_runtime *runtime = runtime_open_on(index, knobs, plan, tune);
    cr_assert(runtime, "%s has no candidate with %s", family, knobs);
    return runtime;
}

/* `knobs` only names the runtime in a failure's message. */
static inline void expect_right(jitgemm_runtime *runtime, const product_plan *plan, const char *knobs) {
    product operands = product_create(plan);
    const bool is_right = call_is_right(runtime, &operands, device.stream);
    if (!is_right) product_plan_print(plan);
    cr_expect(is_right, "with \"%s\"", knobs);
    product_destroy(&operands);
}

static inline void expect_right_forced(const char *family, const char *knobs, product_plan plan) {
    jitgemm_runtime *runtime = runtime_open_forced(family, knobs, &plan, affordable_tune());
    expect_right(runtime, &plan, knobs);
    jitgemm_close(runtime);
}
