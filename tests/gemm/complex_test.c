/* Complex products on each kernel that has them. */
#include "calls.h"
#include "candidates.h"
#include "complex_product.h"
#include "plan/rule.h"
#include "support/suite.h"
#include "sweep.h"

#include <stdio.h>
#include <string.h>

DEVICE_SUITE(complexes);

/* One kernel serves each pair of conjugates. */
static void expect_exact_on(const jg_candidate *candidate, complex_plan plan) {
    const jg_key key = complex_key_of(&plan);
    const jg_settings_text force = force_text(candidate);
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.force = force.text, .tune = affordable_tune()});
    for (int conjugates = 0; conjugates < 4; ++conjugates) {
        plan.is_conjugated[JG_A] = conjugates & 1, plan.is_conjugated[JG_B] = conjugates & 2;
        cr_expect(complex_call_is_right(runtime, &plan), "%s on %s", jg_key_describe(&key).text, force.text);
    }
    jitgemm_close(runtime);
}

/* In turn each layout of the inputs, and each way to add up K, swapped for one of the types, or the tiny family. A GPU
 * goes round many times. */
static void sweep_type(jitgemm_type type) {
    static const char *const layouts[] = {"rcr", "ccc", "rrc", "rcc", "crr", "rrr", "ccr"};
    static const char *const kernels[] = {"portable,reduce=0",
                                          "portable,reduce=3,split_k=3",
                                          "tiny",
                                          "portable,reduce=2,split_k=2",
                                          "hopper,reduce=0,in_f64=0",
                                          "hopper,reduce=0",
                                          "hopper,reduce=1,split_k=2",
                                          "hopper,reduce=2,split_k=2",
                                          "hopper,reduce=3,split_k=2",
                                          "hopper,reduce=0,stage_operands=1"};
    generator random = {sweep_seed() + type};
    for (int turn = 0; turn < (device.simulated ? 1 : 3) * JG_COUNT(kernels); ++turn) {
        const char *kernel = kernels[turn % JG_COUNT(kernels)];
        const int swaps = (turn + turn / JG_COUNT(kernels) + (int)type) % 2;
        char forced[96] = "tiny";
        if (strcmp(kernel, forced) != 0) snprintf(forced, sizeof forced, "%s,swap=%d", kernel, swaps);
        if (strstr(forced, "hopper") && device.facts.sm != 90) continue;
        const int64_t longest = strcmp(forced, "tiny") == 0 ? 12 : device.simulated ? 70 : 300;
        complex_plan plan = {.type = type, .orders = layouts[turn % JG_COUNT(layouts)], .alpha = 2 - I};
        plan.m = random_between(&random, 1, longest);
        plan.n = random_between(&random, 1, longest);
        plan.k = random_between(&random, 1, longest) + (longest > 12 ? 100 : 0);
        plan.batch = longest > 12 ? random_between(&random, 1, 2) : 9 * device.facts.sm_count + 1;
        plan.padding = random_between(&random, 0, 2);
        if (strstr(forced, "stage"))
            plan.m += plan.m % 2, plan.n += plan.n % 2, plan.k += plan.k % 2, plan.padding &= 2;
        plan.beta = one_in(&random, 3) && !strstr(forced, "stage") ? 0 : one_in(&random, 2) ? 3 * I : -1 + I;
        plan.has_c = one_in(&random, 3);
        plan.has_pointer_arrays = one_in(&random, 3);
        plan.has_device_factors = one_in(&random, 4);
        const jg_key key = complex_key_of(&plan);
        jg_candidate candidate;
        cr_assert(pick_at_random(&key, forced, &random, &candidate), "%s for %s", forced, jg_key_describe(&key).text);
        if (turn % 2) mutate(&candidate, &key, &random);
        expect_exact_on(&candidate, plan);
    }
}

Test(complexes, cf32_is_exact_on_any_kernel) {
    sweep_type(JITGEMM_CF32);
}

Test(complexes, cf64_is_exact_on_any_kernel) {
    sweep_type(JITGEMM_CF64);
}

/* A factor counts as zero only if both its parts are. */
Test(complexes, a_first_call_tunes_and_factors_of_zero_hide_their_operands) {
    jitgemm_runtime *runtime = runtime_open(NULL);
    for (int zeros = 0; zeros < 4; ++zeros) {
        const complex_plan plan = {
            19, 12, 21, 1, JITGEMM_CF64, "ccc", .alpha = zeros & 1 ? 0 : I, .beta = zeros & 2 ? 0 : -2 * I};
        cr_expect(complex_call_is_right(runtime, &plan), "zeros %d", zeros);
    }
    cr_expect_gt(jitgemm_count(runtime, JITGEMM_COUNT_TUNES), 0);
    jitgemm_close(runtime);
}

Test(complexes, equal_orders_give_equal_bits) {
    static const char *const rivals[][2] = {{"hopper,tile_n=32,tile_k_bytes=128", "hopper,tile_n=16,tile_k_bytes=64"},
                                            {"hopper,tile_n=16", "portable,tile_m=32,tile_n=16,tile_k_bytes=256"}};
    if (device.facts.sm != 90) cr_skip_test("the rivals are Hopper's");
    for (jitgemm_type type = JITGEMM_CF32; type <= JITGEMM_CF64; ++type) {
        const complex_plan plan = {
            20, 30, 77, 1, type, "rcr", .alpha = 0.3 + I, .is_conjugated = {true}, .is_inexact = true};
        const jg_key key = complex_key_of(&plan);
        /* Uncut, since tiles of every depth can follow that. */
        const jg_sum_order order = {.arithmetic = jg_rule_order(&key, &device.facts).arithmetic};
        uint64_t digests[2];
        for (int index = 0; index < 2; ++index) {
            jg_candidate candidate;
            cr_assert(pick_in_order(&key, rivals[type - JITGEMM_CF32][index], &order, &(generator){1}, &candidate),
                      "%s", rivals[type - JITGEMM_CF32][index]);
            jitgemm_runtime *runtime =
                runtime_open_with((jitgemm_options){.force = force_text(&candidate).text, .tune = JITGEMM_TUNE_NEVER});
            digests[index] = complex_call_digest(runtime, &plan);
            jitgemm_close(runtime);
        }
        cr_expect_eq(digests[0], digests[1], "%s", jg_type_name(type));
    }
}
