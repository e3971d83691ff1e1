/* Equal orders of summation give equal bits, on data whose sums are not exact. */
#include "calls.h"
#include "candidates.h"
#include "plan/rule.h"
#include "support/kinds.h"
#include "support/suite.h"

DEVICE_SUITE(orders);

static uint64_t digest_on(const jg_candidate *candidate, const product_plan *plan) {
    const jg_settings_text force = force_text(candidate);
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.force = force.text, .tune = JITGEMM_TUNE_NEVER});
    product operands = product_create_inexact(plan);
    cr_assert(call_succeeds(runtime, &operands.problem, device.stream), "%s", force.text);
    const uint64_t digest = product_digest(&operands, device.stream);
    product_destroy(&operands);
    jitgemm_close(runtime);
    return digest;
}

/* A way to compute a product: forced knobs, and the elements by which A and D are misaligned. */
typedef struct rival {
    const char *forced;
    int input_offset, output_offset;
} rival;

/* Holds random candidates of the order to one another. The simulator runs one for each rival, and a GPU several. */
static uint64_t expect_equal_bits(product_plan plan, const jg_sum_order *order, const rival *rivals, int count) {
    generator random = {(uint64_t)(plan.a.type * 8 + plan.math + plan.k)};
    uint64_t standard = 0;
    jg_candidate first, candidate;
    for (int turn = 0; turn < count * (device.simulated ? 1 : 4); ++turn) {
        const rival *own = &rivals[turn % count];
        plan.a.offset = own->input_offset;
        plan.d.offset = own->output_offset;
        const jg_key key = key_of(&plan);
        cr_assert(pick_in_order(&key, own->forced, order, &random, &candidate), "%s lacks the order", own->forced);
        const uint64_t digest = digest_on(&candidate, &plan);
        if (turn == 0) standard = digest, first = candidate;
        cr_expect_eq(digest, standard, "%s differs from %s", force_text(&candidate).text, force_text(&first).text);
    }
    return standard;
}
#define EXPECT_EQUAL_BITS(plan, order, ...)                                                                            \
    expect_equal_bits(plan, order, (rival[]){__VA_ARGS__}, JG_COUNT(((rival[]){__VA_ARGS__})))

/* K ends within a tile, and its tiles do not divide evenly. D has the accumulators' type, which shows every bit. */
static product_plan deep_plan(jitgemm_type type, jitgemm_math math, int64_t m, const char *layout) {
    if (device.facts.sm != 90) cr_skip_test("the rivals are Hopper's");
    product_plan plan = product_plan_of(m, 72, 1360, layout, type, jg_type_of_accumulators(type));
    plan.math = math;
    plan.alpha = 0.7;
    plan.has_no_period = true;
    return plan;
}

/* The order of the likeliest candidate that has these knobs. */
static jg_sum_order order_of(const product_plan *plan, const char *forced) {
    const jg_key key = key_of(plan);
    jg_candidate candidate;
    cr_assert(pick_likeliest(&key, forced, &candidate), "%s", forced);
    return jg_candidate_sum_order(&candidate, &key, &device.facts);
}

Test(orders, uncut_sums_agree_across_families_and_loads_by_threads) {
    const product_plan plan = deep_plan(JITGEMM_BF16, 0, 40, "rcr");
    const jg_sum_order in_order = order_of(&plan, "hopper,reduce=0");
    const jg_sum_order last_first = order_of(&plan, "portable,reduce=0,tile_k_bytes=128");
    cr_assert_not(jg_sum_orders_equal(&in_order, &last_first));
    cr_expect_neq(EXPECT_EQUAL_BITS(plan, &in_order, {"hopper", 0, 0}, {"portable", 0, 0}, {"hopper,repack_a=0", 1, 0},
                                    {"hopper,repack_a=1,any_alignment=1", 2, 2}),
                  EXPECT_EQUAL_BITS(plan, &last_first, {"portable", 0, 0}, {"hopper,repack_a=0", 1, 0}));
}

Test(orders, the_tiny_familys_tensor_cores_agree_with_wgmma) {
    product_plan plan = deep_plan(JITGEMM_BF16, 0, 24, "rcr");
    plan.n = 20, plan.k = 40, plan.batch = 8 * (int64_t)device.facts.sm_count;
    const jg_sum_order in_order = order_of(&plan, "hopper,reduce=0");
    EXPECT_EQUAL_BITS(plan, &in_order, {"hopper", 0, 0}, {"tiny", 1, 0});
}

Test(orders, clusters_and_workspace_add_parts_alike) {
    const product_plan plan = deep_plan(JITGEMM_F16, 0, 40, "rrr");
    const jg_sum_order three = order_of(&plan, "hopper,reduce=3,split_k=3,tile_k_bytes=128");
    const jg_sum_order eleven = order_of(&plan, "hopper,reduce=3,split_k=11,tile_k_bytes=128");
    cr_expect_neq(
        EXPECT_EQUAL_BITS(plan, &three, {"hopper,reduce=3", 0, 0}, {"hopper,reduce=1", 0, 0}, {"portable", 0, 0},
                          {"hopper,repack_a=0,reduce=1", 1, 0}),
        EXPECT_EQUAL_BITS(plan, &eleven, {"hopper,tile_k_bytes=128", 0, 0}, {"portable,tile_k_bytes=64", 0, 0}));
}

Test(orders, warps_that_take_turns_agree_whatever_their_tiles) {
    const product_plan plan = deep_plan(JITGEMM_BF16, 0, 12, "rcr");
    const jg_sum_order four = order_of(&plan, "skinny,warps=4,tile_k_bytes=256,reduce=0");
    const jg_sum_order two = order_of(&plan, "skinny,warps=2,tile_k_bytes=256,reduce=0");
    cr_expect_neq(EXPECT_EQUAL_BITS(plan, &four, {"skinny,swap=1,tile_m=16", 0, 0}, {"skinny,swap=1,tile_m=32", 1, 0}),
                  EXPECT_EQUAL_BITS(plan, &two, {"skinny", 0, 0}));
}

Test(orders, fp8_agrees_where_it_is_promoted_alike) {
    const product_plan plan = deep_plan(JITGEMM_E4M3, 0, 40, "rcr");
    const jg_sum_order long_groups = order_of(&plan, "hopper,reduce=0,tile_k_bytes=128");
    const jg_sum_order short_groups = order_of(&plan, "hopper,reduce=0,tile_k_bytes=64");
    cr_expect_neq(
        EXPECT_EQUAL_BITS(plan, &long_groups, {"swap=0,tile_k_bytes=128", 0, 0}, {"swap=1,tile_k_bytes=256", 1, 0}),
        EXPECT_EQUAL_BITS(plan, &short_groups, {"hopper", 0, 0}));
}

static void expect_each_type_keeps_the_rules_order(int64_t m, bool is_wide) {
    if (device.simulated) cr_skip_test("the simulator would compile for too long");
    for (int kind = 0; kind < input_kind_count(); ++kind) {
        const input_kind input = input_kind_at(kind);
        if (jg_type_is_integer(input.type) || (jg_type_bits(input.type) > 16) != is_wide) continue;
        product_plan plan = deep_plan(input.type, input.math, m, "rcr");
        plan.n = 1024;
        plan.k *= 5;
        const jg_key key = key_of(&plan);
        const jg_sum_order order = jg_rule_order(&key, &device.facts);
        EXPECT_EQUAL_BITS(plan, &order, {"", 0, 0}, {"", 1, 0});
    }
}

/* Each test compiles dozens of kernels one after another, so there are several to share the cores. */
#define TEST_THE_RULES_ORDER(m)                                                                                        \
    Test(orders, each_narrow_type_keeps_the_rules_order_at_##m##_rows) {                                               \
        expect_each_type_keeps_the_rules_order(m, false);                                                              \
    }                                                                                                                  \
    Test(orders, each_wide_type_keeps_the_rules_order_at_##m##_rows) {                                                 \
        expect_each_type_keeps_the_rules_order(m, true);                                                               \
    }
TEST_THE_RULES_ORDER(4)
TEST_THE_RULES_ORDER(32)
TEST_THE_RULES_ORDER(256)

/* ---- The interpreter ---- */

static void expect_interpreter_agrees(const product_plan *plan) {
    const jg_sum_order order = order_of(plan, "portable,reduce=0");
    EXPECT_EQUAL_BITS(*plan, &order, {"portable", 0, 0}, {"portable,unfused=1", 0, 1});
}

Test(orders, the_interpreter_has_the_bits_of_compiled_fields) {
    product_plan plan = deep_plan(JITGEMM_E4M3, 0, 40, "rcr");
    plan.k = 80;
    plan.c = plan.bias = plan.d;
    plan.bias_axis = JITGEMM_PER_COLUMN;
    plan.beta = 0.3;
    plan.alpha_on_device = true;
    plan.activation = JITGEMM_GELU_TANH;
    plan.a_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.b_scales.scaling = JITGEMM_SCALE_TENSOR;
    expect_interpreter_agrees(&plan);
}

Test(orders, the_interpreter_has_the_bits_of_compiled_programs) {
    for (int index = 0; index < (device.simulated ? 1 : DOCUMENTED_PROGRAMS); ++index) {
        product_plan plan = deep_plan(JITGEMM_BF16, 0, 40, "rcr");
        plan.k = 80;
        if (documented_programs[index].is_gated) continue;
        product_plan_set_program(&plan, documented_programs[index].text);
        expect_interpreter_agrees(&plan);
    }
}
