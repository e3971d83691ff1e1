/* Results that other work must not change: a busy GPU's, and whatever was left in the workspace. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/crowd.h"
#include "support/kinds.h"
#include "support/numbers.h"
#include "support/suite.h"

#include <stdlib.h>

DEVICE_SUITE(crowded);

enum { RUNS = 4, CROWD_US = 10000 };

/* Small blocks with a short ring: several fit beside the crowd, and each stage is overwritten at once. */
static void expect_exact_in_a_crowd(const product_plan *plan) {
    static const char *const knobs[] = {"stages=2,reduce=0",
                                        "stages=2,reduce=0,consumers=1,tile_m=64,tile_n=32,cluster_m=1,cluster_n=1"};
    int tried = 0;
    for (int index = 0; index < jg_family_count * JG_COUNT(knobs); ++index) {
        const char *forced = knobs[index % JG_COUNT(knobs)];
        jitgemm_runtime *runtime = runtime_open_on(index / JG_COUNT(knobs), forced, plan, JITGEMM_TUNE_NEVER);
        if (!runtime) continue;
        product operands = product_create(plan);
        cr_assert(call_is_right(runtime, &operands, device.stream));
        for (int run = 0; run < RUNS; ++run, ++tried) {
            crowd_gpu(run % 2 ? 256 : 1024, CROWD_US);
            cr_assert(call_succeeds(runtime, &operands.problem, device.stream));
            MUST(jg_driver.cuStreamSynchronize(device.stream));
            const jg_key key = key_of(plan);
            cr_expect(matrix_matches(&operands.d), "%s on %s,%s", jg_key_describe(&key).text,
                      jg_families[index / JG_COUNT(knobs)]->name, forced);
        }
        product_destroy(&operands);
        jitgemm_close(runtime);
    }
    cr_expect_gt(tried, 0);
}

static product_plan long_plan(const char *orders, jitgemm_type in, jitgemm_type out) {
    if (device.simulated) cr_skip_test("the simulator runs one kernel at a time");
    return product_plan_of(1024, 1024, 2048, orders, in, out);
}

/* The sweep has the other types. These are read from their stages by ordinary loads. */

Test(crowded, f64_and_f32_are_exact) {
    product_plan plan = long_plan("rrr", JITGEMM_F64, JITGEMM_F64);
    expect_exact_in_a_crowd(&plan);
    plan = long_plan("ccr", JITGEMM_F32, JITGEMM_F32);
    expect_exact_in_a_crowd(&plan);
}

Test(crowded, tf32_and_split_f32_are_exact) {
    product_plan plan = long_plan("ccr", JITGEMM_F32, JITGEMM_F32);
    for (plan.math = JITGEMM_MATH_TF32; plan.math <= JITGEMM_MATH_SPLIT; ++plan.math) expect_exact_in_a_crowd(&plan);
}

Test(crowded, packed_weights_are_exact) {
    product_plan plan = long_plan("rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X128;
    expect_exact_in_a_crowd(&plan);
}

Test(crowded, scales_of_blocks_are_exact) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    product_plan plan = long_plan("rcr", JITGEMM_E4M3, JITGEMM_F32);
    plan.a_scales = plan.b_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_ROW_MAJOR}};
    expect_exact_in_a_crowd(&plan);
}

static void fill_with(CUdeviceptr address, int64_t bytes, uint64_t word) {
    uint64_t *words = must_allocate(bytes);
    for (int64_t index = 0; index < bytes / 8; ++index) words[index] = word;
    MUST(device.cuMemcpyHtoDAsync(address, words, (size_t)bytes, device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    free(words);
}

/* Small numbers are what the counters of a killed launch hold. The last call finds what the one before it left. */
Test(crowded, stream_k_is_exact_whatever_the_workspace_holds) {
    static const uint64_t words[] = {1, 2, 3, 0xffd77fb3ffe50001, UINT64_MAX, 0};
    const product_plan plan = device.simulated ? product_plan_of(40, 24, 2048, "rcr", JITGEMM_BF16, JITGEMM_F32)
                                               : product_plan_of(256, 384, 8192, "rcr", JITGEMM_BF16, JITGEMM_F32);
    int families_run = 0;
    for (int family = 0; family < jg_family_count; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, "reduce=2,split_k=4", &plan, JITGEMM_TUNE_NEVER);
        if (!runtime) continue;
        ++families_run;
        product operands = product_create(&plan);
        jitgemm_choice choice;
        CUdeviceptr workspace = 0;
        MUST(jitgemm_prepare(runtime, &operands.problem, device.stream));
        MUST(jitgemm_query(runtime, &operands.problem, device.stream, &choice));
        MUST(jg_driver.cuMemAlloc(&workspace, (size_t)choice.workspace_bytes));
        product_destroy(&operands);
        for (int index = 0; index <= JG_COUNT(words); ++index) {
            if (index < JG_COUNT(words)) fill_with(workspace, choice.workspace_bytes, words[index]);
            operands = product_create(&plan);
            operands.problem.workspace = (void *)workspace;
            operands.problem.workspace_bytes = choice.workspace_bytes;
            cr_expect(call_is_right(runtime, &operands, device.stream), "filling %d for %s", index, choice.kernel);
            product_destroy(&operands);
        }
        MUST(jg_driver.cuMemFree(workspace));
        jitgemm_close(runtime);
    }
    cr_expect_eq(families_run, device.facts.sm == 90 ? 2 : 1);
}
