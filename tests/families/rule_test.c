/* The rule that gives a key its order of summation. */
#include "sample.h"

#include "plan/rule.h"

#include <criterion/criterion.h>
#include <stdio.h>

static void note_proposal(void *found, const jg_candidate *candidate) {
    *(jg_candidate *)found = *candidate;
}

static bool has_proposal(const jg_key *key, const jg_device *device, bool without_workspace) {
    const jg_sum_order order = jg_rule_order(key, device);
    jg_candidate found;
    jg_error error;
    return jg_propose_all(&(jg_wanted){key, device, NULL, &order, without_workspace}, note_proposal, &found, &error) ==
               JITGEMM_OK &&
           jg_candidate_sums_as(&found, key, device, &order);
}

Test(rule, every_key_has_a_proposal_of_its_order) {
    generator random = {4};
    for (int round = 0; round < 3000; ++round) {
        const jg_key key = sample_key(&random, round % 4 ? 14 : 34);
        const jg_device device = sample_device(round % 5 ? 90 : 89);
        cr_assert(has_proposal(&key, &device, false), "%s on %s", jg_key_describe(&key).text, device.arch);
    }
}

Test(rule, heeds_neither_alignments_nor_the_epilogue) {
    generator random = {5};
    const jg_device device = sample_device(90);
    for (int round = 0; round < 20000; ++round) {
        const jg_key key = sample_key(&random, 15);
        jg_key plain = {key.m,
                        key.n,
                        key.k,
                        key.batch,
                        .math = key.math,
                        .reproducible = key.reproducible,
                        .indirect = key.indirect};
        memcpy(plain.formats, key.formats, sizeof key.formats);
        memcpy(plain.fusions, key.fusions, sizeof key.fusions);
        plain.formats[JG_D].type = jg_key_accumulator_type(&key);
        for (jg_operand matrix = JG_A; matrix < JG_MATRICES; ++matrix)
            plain.formats[matrix].align_bytes = JG_FULL_ALIGN_BYTES;
        const jg_sum_order own = jg_rule_order(&key, &device), other = jg_rule_order(&plain, &device);
        if (!jg_sum_orders_equal(&own, &other)) cr_assert_fail("%s", jg_key_describe(&key).text);
    }
}

Test(rule, needs_workspace_only_where_clusters_would_leave_most_sms_idle_or_k_is_very_long) {
    generator random = {6};
    const jg_device device = sample_device(90);
    for (int round = 0; round < 300; ++round) {
        const jg_key key = sample_linear_key(1 << random_between(&random, 0, 11), 8 << random_between(&random, 0, 10),
                                             8 * random_between(&random, 1, 1 << random_between(&random, 4, 16)));
        const bool is_exempt = key.k > 65000 || jg_rule_order(&key, &device).parts > 4 * JG_MAX_CLUSTER_BLOCKS;
        cr_expect(has_proposal(&key, &device, true) || is_exempt, "%s", jg_key_describe(&key).text);
    }
}

/* The winners of these shapes are in bench/results. */
Test(rule, cuts_k_as_the_measured_winners_do) {
    const jg_device device = sample_device(90);
    static const struct {
        int64_t m, n, k;
        int warps, parts;
    } winners[] = {{1, 4096, 4096, 8, 0},    {16, 6144, 4096, 4, 0},  {16, 28672, 4096, 0, 0}, {64, 4096, 4096, 0, 0},
                   {128, 4096, 14336, 0, 0}, {256, 256, 32768, 0, 8}, {4096, 4096, 4096, 0, 0}};
    for (int index = 0; index < JG_COUNT(winners); ++index) {
        const jg_key key = sample_linear_key(winners[index].m, winners[index].n, winners[index].k);
        const jg_sum_order order = jg_rule_order(&key, &device);
        cr_expect(order.warps == winners[index].warps && order.parts == winners[index].parts, "%s has %d and %d",
                  jg_key_describe(&key).text, order.warps, order.parts);
    }
}

Test(rule, swaps_complex_products_whose_rows_fill_no_tile) {
    const jg_device device = sample_device(90);
    static const struct {
        int64_t m, n;
        bool is_swapped;
    } cases[] = {{16, 19456, true}, {48, 3152, true}, {19456, 16, false}, {16, 16, false}, {1000, 1000, false}};
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        jg_key key = sample_linear_key(cases[index].m, cases[index].n, 336);
        cr_expect_not(jg_rule_order(&key, &device).is_swapped, "real products have the same bits either way");
        for (jg_operand matrix = JG_A; matrix <= JG_D; ++matrix) key.formats[matrix].type = JITGEMM_CF32;
        cr_expect_eq(jg_rule_order(&key, &device).is_swapped, cases[index].is_swapped, "%s",
                     jg_key_describe(&key).text);
        cr_expect(has_proposal(&key, &device, true), "%s", jg_key_describe(&key).text);
        key.reproducible = 1;
        cr_expect_not(jg_rule_order(&key, &device).is_swapped, "reproducible bits do not depend on m");
    }
}

Test(rule, sums_f32_in_f64_only_where_f64_is_fast) {
    static const struct {
        const char *name;
        bool is_fast;
    } cases[] = {{"NVIDIA H100 PCIe", true}, {"NVIDIA H200", true}, {"NVIDIA GH200 480GB", true},
                 {"NVIDIA H800", false},     {"NVIDIA H20", false}, {"NVIDIA H20-3e", false}};
    jg_key key = sample_linear_key(2048, 2048, 2048);
    for (jg_operand matrix = JG_A; matrix <= JG_D; ++matrix) key.formats[matrix].type = JITGEMM_F32;
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        jg_device device = sample_device(90);
        snprintf(device.name, sizeof device.name, "%s", cases[index].name);
        jg_device_complete(&device);
        cr_expect_eq(jg_rule_order(&key, &device).arithmetic == JG_SUM_IN_F64, cases[index].is_fast, "%s", device.name);
        cr_expect(has_proposal(&key, &device, true), "%s", device.name);
    }
}
