/* Batches by arrays of pointers, on each path that follows them. */
#include "calls.h"
#include "support/suite.h"

#include <stdio.h>

DEVICE_SUITE(pointers);

/* Lines are whole vectors, and entries an odd number of elements apart, so each entry has another alignment. */
static product_plan scattered(int64_t m, int64_t n, int64_t k, const char *orders, jitgemm_type type) {
    product_plan plan = product_plan_of(m, n, k, orders, type, type);
    plan.batch = 9;
    plan.has_pointer_arrays = true;
    plan.a.batch_stride = m * k + 1;
    plan.b.batch_stride = k * n + 3;
    plan.d.batch_stride = m * n + 5;
    plan.a.unguarded = plan.b.unguarded = true;
    return plan;
}

static void expect_exact(const product_plan *plan, const char *forced, int64_t workspace_limit_bytes) {
    jitgemm_runtime *runtime = runtime_open_likeliest(
        plan,
        (jitgemm_options){.force = forced, .tune = affordable_tune(), .workspace_limit_bytes = workspace_limit_bytes});
    if (!runtime) {
        cr_assert_neq(device.facts.sm, 90, "nothing has %s", forced);
        cr_skip_test("this GPU has no kernel with %s", forced);
    }
    product operands = product_create(plan);
    cr_expect(call_is_right(runtime, &operands, device.stream), "%s", forced);
    product_destroy(&operands);
    jitgemm_close(runtime);
}

Test(pointers, cp_async_takes_whole_vectors_of_aligned_entries_alone) {
    product_plan plan = scattered(40, 24, 36, "ccc", JITGEMM_F32);
    plan.beta = 2;
    expect_exact(&plan, "portable,repack_a=0,repack_b=0,reduce=0", 0);
}

Test(pointers, hoppers_threads_load_and_store_them) {
    const product_plan plan = scattered(72, 40, 136, "rcr", JITGEMM_BF16);
    expect_exact(&plan, "hopper,repack_a=0,repack_b=0,swap=0,any_alignment=1,reduce=0", 0);
}

/* Among 17 entries, each of A, B, C and D is a stray beside aligned ones, and the other way round. */
Test(pointers, tma_moves_aligned_entries_and_threads_the_strays) {
    static const struct {
        const char *orders;
        jitgemm_type type;
        jitgemm_math math;
        const char *forced;
    } cases[] = {
        {"rcr", JITGEMM_BF16, 0, "consumers=1,tile_n=32,cluster_m=2,reduce=0,persistent=1,stages=2,stage_operands=1"},
        {"ccc", JITGEMM_F16, 0, "ping_pong=1,tile_m=64,tile_n=16,reduce=0,persistent=1,stages=3,stage_operands=1"},
        {"rrr", JITGEMM_F64, 0, "consumers=2,tile_n=32,reduce=0,persistent=0,stage_operands=0"},
        {"crr", JITGEMM_F32, 0, "consumers=1,tile_n=48,reduce=1,split_k=2"},
        {"rcr", JITGEMM_F32, JITGEMM_MATH_TF32, "consumers=2,tile_n=16,reduce=0,persistent=1,defer_stores=1"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) {
        product_plan plan = scattered(72, 40, 136, cases[index].orders, cases[index].type);
        const int64_t half_vector = 8 / jg_type_bytes(cases[index].type);
        plan.batch = 17;
        plan.math = cases[index].math;
        plan.a.batch_stride = plan.m * plan.k + (index % 2 ? half_vector : 1);
        plan.b.batch_stride = plan.k * plan.n + (index % 2 ? 1 : half_vector);
        plan.d.batch_stride = plan.m * plan.n + (index == 1 ? 0 : half_vector);
        plan.c = plan.d;
        plan.c.batch_stride += index == 0 ? half_vector : 1;
        plan.beta = index < 3 ? 2 : 0;
        char forced[200];
        snprintf(forced, sizeof forced, "hopper,repack_a=0,repack_b=0,swap=0,%s", cases[index].forced);
        expect_exact(&plan, forced, 0);
    }
}

Test(pointers, copies_and_a_separate_c_go_in_parts_of_the_batch) {
    product_plan plan = scattered(72, 40, 136, "rrr", JITGEMM_F16);
    plan.c = plan.d;
    plan.c.batch_stride += 2;
    plan.beta = -1;
    expect_exact(&plan, "hopper,repack_a=1,repack_b=1,reduce=0", 100 << 10);
}

Test(pointers, transposing_and_split_k) {
    const product_plan plan = scattered(24, 20, 300, "rcr", JITGEMM_F32);
    expect_exact(&plan, "portable,repack_a=2,repack_b=0,reduce=3,split_k=3", 0);
}

Test(pointers, the_interpreter_stores_them) {
    product_plan plan = scattered(24, 40, 64, "rcr", JITGEMM_BF16);
    plan.beta = 2;
    plan.bias = (matrix_layout){JITGEMM_F32, JITGEMM_ROW_MAJOR, .batch_stride = plan.n};
    plan.bias_axis = JITGEMM_PER_COLUMN;
    plan.activation = JITGEMM_RELU;
    expect_exact(&plan, "hopper,repack_a=1,repack_b=1,unfused=1,reduce=0", 0);
}

Test(pointers, tiny_entries_may_all_be_one) {
    product_plan plan = scattered(8, 8, 8, "ccc", JITGEMM_BF16);
    plan.batch = 20 * (int64_t)device.facts.sm_count;
    plan.b.batch_stride = JITGEMM_BROADCAST;
    expect_exact(&plan, "tiny,repack_a=0,repack_b=0", 0);
}

Test(pointers, a_first_call_tunes_them_and_a_zero_product_applies_beta) {
    jitgemm_runtime *runtime = runtime_open(NULL);
    product_plan plan = scattered(20, 24, 16, "rrr", JITGEMM_F64);
    plan.beta = 2;
    for (int alpha = 1; alpha >= 0; --alpha) {
        plan.alpha = alpha;
        product operands = product_create(&plan);
        cr_expect(call_is_right(runtime, &operands, device.stream), "alpha %d", alpha);
        product_destroy(&operands);
    }
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_TUNES), 1);
    jitgemm_close(runtime);
}
