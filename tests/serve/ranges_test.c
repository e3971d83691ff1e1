/* Sizes that keep changing, and the bounds that they meet. */
#include "serve.h"
#include "tune/expect.h"

#include "runtime/prepared.h"
#include "runtime/runtime.h"

#include <string.h>

static jg_ranges ranges = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static jg_target target_of(int64_t m, int64_t n, int64_t k) {
    jg_key key = usual_key();
    key.m = m, key.n = n, key.k = k;
    return jg_ranges_target(&ranges, &key);
}

Test(ladder, one_changing_size_gets_close_rungs_and_early_values_stay_exact) {
    int rungs = 0;
    for (int64_t m = 1, last = 0; m <= 4096; ++m) {
        const jg_target target = target_of(m, 4096, 4096);
        cr_assert_eq(target.changing_sizes, m > JG_LINE_VALUES, "m = %d", (int)m);
        cr_assert_eq(target.reuses_cubins, m > 2);
        cr_assert(target.key.m >= m && target.key.m <= m + jg_max(15, m / 8) && target.key.n == 4096);
        rungs += target.changing_sizes && target.key.m != last;
        last = target.key.m;
    }
    cr_expect_eq(rungs, 46);
    cr_expect_eq(target_of(7, 4096, 4096).changing_sizes, 0);
    cr_expect_eq(target_of(777, 4096, 1024).changing_sizes, 0, "another line starts afresh");
}

Test(ladder, a_dozen_values_that_are_apart_get_full_searches) {
    for (int place = 1; place <= JG_LINE_VALUES; ++place)
        cr_assert_eq(target_of((int64_t)1 << (place - 1), 64, 64).reuses_cubins, place > JG_FULLY_SEARCHED_LINE_VALUES);
}

Test(ladder, several_changing_sizes_round_to_powers_of_two) {
    for (int64_t length = 1; length <= JG_KIND_VALUES; ++length)
        cr_assert_eq(target_of(length, length, 80).changing_sizes, 0);
    const jg_target target = target_of(300, 300, 80);
    cr_expect(target.changing_sizes == 2 && target.key.m == 512 && target.key.n == 512 && target.key.k == 80);
}

Test(ladder, random_shapes_of_random_kinds_get_a_bounded_number_of_searches) {
    generator random = {1};
    int searches = 0;
    for (int shape = 0; shape < 100000; ++shape) {
        jg_key key = usual_key();
        key.formats[JG_D].type = (jitgemm_type)random_between(&random, JITGEMM_F16, JITGEMM_I32);
        key.formats[JG_A].type = (jitgemm_type)random_between(&random, JITGEMM_F16, JITGEMM_I32);
        for (jg_size size = JG_M; size < JG_SIZES; ++size)
            jg_key_set_size(&key, size, random_between(&random, 1, 9999));
        const jg_target target = jg_ranges_target(&ranges, &key);
        for (jg_size size = JG_M; size < JG_SIZES; ++size) {
            const int64_t rung = jg_key_size(&target.key, size), value = jg_key_size(&key, size);
            if (rung < value || rung >= 2 * value)
                cr_assert_fail("%lld is no rung for %lld", (long long)rung, (long long)value);
        }
        if (!jg_ranges_allow(&ranges, &target)) continue;
        jg_ranges_count_search(&ranges, &target);
        ++searches;
    }
    cr_expect_eq(searches, JG_MAX_SEARCHES);
    cr_expect_lt(ranges.tally_count, JG_RANGE_TALLIES);
}

STAND_IN_SUITE(changing);

/* It is k that changes, since all its values share their kernels. */
static product_plan plan_of_depth(int64_t k) {
    product_plan plan = product_plan_of(8, 16, k, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.a.ld = plan.b.ld = 64;
    return plan;
}

Test(changing, only_rungs_are_tuned_and_an_exact_choice_is_kept) {
    setenv("JITGEMM_BUDGET_MS", "1", 1);
    const product_plan exact = plan_of_depth(50);
    EXPECT_TUNED(first_call(NULL, &exact));
    jitgemm_runtime *runtime = open_with(NULL);
    for (int64_t k = 1; k <= 64; ++k) {
        const product_plan plan = plan_of_depth(k);
        EXPECT_CALL(call_in(runtime, &plan), (cost.timings > 0) == (k <= JG_LINE_VALUES + 1 || k == 49));
        const jitgemm_origin expected = k <= JG_LINE_VALUES      ? JITGEMM_FROM_TUNER
                                        : k % 16 == 0 || k == 50 ? JITGEMM_FROM_DATABASE
                                                                 : JITGEMM_FROM_NEIGHBOUR;
        cr_expect_eq(choice_for(runtime, &plan).origin, expected, "k = %d", (int)k);
    }
    jitgemm_close(runtime);
    EXPECT_QUERY("SELECT group_concat(k) = '48,50,64' FROM (SELECT k FROM choices WHERE k > 32 ORDER BY k)", true);
}

Test(changing, a_rung_that_was_raced_with_the_addend_comes_before_the_exact_size_without_it) {
    product_plan plan = plan_of_depth(40), rung = plan_of_depth(48);
    store_estimate(&plan);
    plan.beta = rung.beta = 1;
    EXPECT_TUNED(first_call(NULL, &rung));
    jitgemm_runtime *runtime = open_in(JITGEMM_TUNE_NEVER);
    for (int64_t k = 1; k <= JG_LINE_VALUES; ++k) {
        product_plan earlier = plan_of_depth(k);
        earlier.beta = 1;
        cr_assert_eq(prepare(runtime, &earlier), JITGEMM_OK);
    }
    EXPECT_UNTIMED(call_in(runtime, &plan));
    cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_NEIGHBOUR);
    EXPECT_HIT(call_in(runtime, &rung));
    const jitgemm_choice served = choice_for(runtime, &plan), raced = choice_for(runtime, &rung);
    cr_expect_str_eq(served.kernel, raced.kernel);
    jitgemm_close(runtime);
}

/* Stores one plain kernel for every cell of sizes up to 512. */
static void seed_every_cell(void) {
    jitgemm_options options = {sizeof options, .force =
                                                   "portable,swap=0,tile_m=64,tile_n=64,warps_m=1,warps_n=2,reduce=0,"
                                                   "tile_k_bytes=64,stages=3"};
    jitgemm_runtime *runtime = open_with(&options);
    jg_key key = usual_key();
    jg_outcome outcome;
    jg_error error;
    for (key.m = 1; key.m <= 512; key.m *= 2)
        for (key.n = 256; key.n <= 512; key.n *= 2)
            for (key.k = 256; key.k <= 512; key.k *= 2)
                cr_assert_eq(jg_runtime_tune(runtime, &key, &device.facts, &outcome, &error), JITGEMM_OK, "%s",
                             error.message);
    jitgemm_close(runtime);
}

Test(changing, random_shapes_stay_within_the_bounds) {
    seed_every_cell();
    const jitgemm_options options = {sizeof options, .db = ":memory:", .seed_db = database, .tune = JITGEMM_TUNE_NEVER};
    jitgemm_runtime *runtime = open_with(&options);
    const product_plan kept = product_plan_of(3, 200, 200, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    MUST(prepare(runtime, &kept));

    stand_in->idle = "";
    generator random = {2};
    product_plan plan = kept;
    plan.a.ld = plan.b.ld = plan.d.ld = 512;
    jitgemm_problem problem = product_plan_problem(&plan);
    for (int shape = 0; shape < count_from("JITGEMM_TEST_SHAPES", 25000); ++shape) {
        problem.m = random_between(&random, 4, 512);
        problem.n = random_between(&random, 129, 512);
        problem.k = random_between(&random, 129, 512);
        MUST(jitgemm_gemm(runtime, &problem, device.stream));
    }
    stand_in->idle = NULL;
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_PLANS), JG_MAX_PLANS);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), 1);

    const int64_t misses = jitgemm_count(runtime, JITGEMM_COUNT_MISSES);
    EXPECT_HIT(call_in(runtime, &kept));
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MISSES), misses, "a prepared plan was evicted");
    jitgemm_close(runtime);
}

STAND_IN_SUITE(modules);

/* One cubin makes a module in each context, which spares compiling hundreds. */
Test(modules, the_oldest_idle_ones_are_unloaded_past_the_bound) {
    enum { MOST_IDLE = 512, LOADS = MOST_IDLE + 8 };
    jitgemm_runtime *runtime = open_with(NULL);
    jg_kernels *kernels = jg_runtime_kernels(runtime);
    const jg_recipe recipe = jg_recipe_start("clear");
    CUcontext contexts[LOADS];
    jg_kernel *in_use = NULL;
    for (int index = 0; index < LOADS; ++index) {
        jg_stream stream;
        jg_kernel *kernel;
        jg_error error;
        MUST(device.cuCtxCreate(&contexts[index], 0, 0));
        MUST(jg_gpu_enter(jg_runtime_gpu(runtime), NULL, 0, &stream, &error));
        MUST(jg_kernels_load(kernels, stream.context, &recipe, &kernel, &error));
        jg_gpu_leave(&stream);
        if (index == 0)
            in_use = kernel;
        else
            jg_kernel_release(kernel);
    }
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), LOADS);
    jg_kernels_trim(kernels);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), MOST_IDLE + 1);
    cr_expect(jg_kernel_is_shared(in_use), "the oldest is in use, so it stays");

    jg_kernel_release(in_use);
    jitgemm_close(runtime);
    for (int index = LOADS - 1; index >= 0; --index) MUST(device.cuCtxDestroy(contexts[index]));
}
