#include "calls.h"

#include "candidates.h"
#include "families/families.h"

#include <stdio.h>

jitgemm_runtime *runtime_open_with(jitgemm_options options) {
    char path[sizeof device.folder + 16];
    snprintf(path, sizeof path, "%s/tuning.db", device.folder);
    options.struct_size = sizeof options;
    options.db = path;
    options.effort = JITGEMM_EFFORT_QUICK;
    if (device.simulated) options.budget_ms = 1; /* each kernel costs the simulator a second compile */

    jitgemm_runtime *runtime = NULL;
    const jitgemm_status status = jitgemm_open(&options, &runtime);
    if (status != JITGEMM_OK) fprintf(stderr, "%s\n", jitgemm_last_error());
    MUST(status);
    return runtime;
}

jitgemm_runtime *runtime_open(const char *force) {
    return runtime_open_with((jitgemm_options){.force = force});
}

jitgemm_runtime *runtime_open_likeliest(const product_plan *plan, jitgemm_options options) {
    const jg_key key = key_of(plan);
    jg_candidate candidate;
    if (!pick_likeliest(&key, options.force, &candidate)) return NULL;
    const jg_settings_text every_knob = force_text(&candidate);
    options.force = every_knob.text;
    return runtime_open_with(options);
}

jitgemm_runtime *runtime_open_on(int family, const char *knobs, const product_plan *plan, jitgemm_tune tune) {
    char forced[256];
    snprintf(forced, sizeof forced, "%s,%s", jg_families[family]->name, knobs);
    return runtime_open_likeliest(plan, (jitgemm_options){.force = forced, .tune = tune});
}

bool call_succeeds(jitgemm_runtime *runtime, const jitgemm_problem *problem, CUstream stream) {
    const jitgemm_status status = jitgemm_gemm(runtime, problem, stream);
    if (status != JITGEMM_OK) fprintf(stderr, "%s: %s\n", jitgemm_status_name(status), jitgemm_last_error());
    return status == JITGEMM_OK;
}

bool call_is_right(jitgemm_runtime *runtime, product *operands, CUstream stream) {
    return call_succeeds(runtime, &operands->problem, stream) && product_is_right(operands, stream);
}

product_plan repacked_plan(int64_t rows, uint64_t seed) {
    const int64_t size = device.simulated ? 137 : 1001;
    product_plan plan = product_plan_of(rows, size, size, "rrr", JITGEMM_BF16, JITGEMM_F32);
    plan.seed = seed;
    return plan;
}

jitgemm_runtime *repacking_runtime_open(void) {
    const product_plan plan = repacked_plan(300, 0);
    const jg_key key = key_of(&plan);
    jg_candidate candidate;
    MUST(!pick_likeliest(&key, "repack_a=1,repack_b=1,split_k=1", &candidate));
    return runtime_open(force_text(&candidate).text);
}

void check_each_epilogue_kernel(product_plan plan, void (*check)(jitgemm_runtime *, const product_plan *)) {
    check(runtime_open(NULL), &plan);

    plan.k = 64;
    for (int family = 0; family < jg_family_count && !device.simulated; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, "split_k=1", &plan, JITGEMM_TUNE_NEVER);
        if (runtime) check(runtime, &plan);
    }
}
