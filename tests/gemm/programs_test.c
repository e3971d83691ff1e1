/* Epilogue programs where the sweep seldom or never takes them. */
#include "candidates.h"
#include "forced.h"
#include "support/numbers.h"

#include <stdio.h>
#include <string.h>

DEVICE_SUITE(programs);

/* Ragged on both sides, aligned, and with accumulators near 1. */
static product_plan usual_plan(const char *orders, jitgemm_type out) {
    const int64_t scale = device.simulated ? 1 : 9;
    product_plan plan = product_plan_of(144 * scale, 208 * scale, 136 * scale, orders, JITGEMM_BF16, out);
    plan.alpha = 1.0 / 32;
    return plan;
}

static product_plan plan_with(const char *program) {
    product_plan plan = usual_plan("rcr", JITGEMM_BF16);
    product_plan_set_program(&plan, program);
    return plan;
}

static jitgemm_runtime *untuned_runtime_open(void) {
    return runtime_open_with((jitgemm_options){.tune = JITGEMM_TUNE_NEVER});
}

/* On each family that has such a candidate. On Hopper there must be one. */
static void expect_right_with(const product_plan *plan, const char *knobs) {
    int families_run = 0;
    for (int family = 0; family < jg_family_count; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, knobs, plan, affordable_tune());
        if (!runtime) continue;
        expect_right(runtime, plan, knobs);
        jitgemm_close(runtime);
        ++families_run;
    }
    cr_expect(families_run > 0 || device.facts.sm != 90, "nothing has \"%s\"", knobs);
}

Test(programs, those_of_the_manual_are_right) {
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.tune = affordable_tune()});
    for (const documented_program *at = documented_programs; at < documented_programs + DOCUMENTED_PROGRAMS; ++at) {
        product_plan plan = usual_plan("rcr", at->has_fp8_output ? JITGEMM_E4M3 : JITGEMM_BF16);
        plan.is_gated = at->is_gated;
        plan.alpha = 0.25; /* far enough for the clamps */
        product_plan_set_program(&plan, at->text);
        if (device_has(plan.d.type)) expect_right(runtime, &plan, "");
    }
    jitgemm_close(runtime);
}

/* ---- In place ---- */

static const char in_place[] = "store(h, h + acc); store(g:matrix:f32, acc - old_g:matrix:f32); d:matrix * 0.5 + acc";

/* Slabs overlap at the end of such a tile, so that some elements are stored twice. */
Test(programs, run_in_place_in_tiles_of_any_width) {
    const product_plan plan = plan_with(in_place);
    expect_right_with(&plan, "tile_m=64,tile_n=176,swap=0,reduce=0,stage_operands=0");
    expect_right_with(&plan, "tile_m=64,tile_n=112,swap=0,reduce=0,stage_operands=1");
    const product_plan lighter = plan_with("store(h, h + acc); acc");
    expect_right_with(&lighter, "tile_m=128,tile_n=176,swap=0,stage_operands=1");
    if (device.simulated) return;
    expect_right_with(&plan, "tile_n=104,swap=1,stage_operands=0");
    expect_right_with(&plan, "tile_n=104,swap=1,stage_operands=1");
}

Test(programs, an_addend_is_staged_in_place_and_apart) {
    product_plan plan = usual_plan("rcr", JITGEMM_BF16);
    plan.beta = -2;
    const char *knobs = "tile_n=176,swap=0,stage_operands=1";
    expect_right_with(&plan, knobs);
    plan.c = (matrix_layout){JITGEMM_BF16, JITGEMM_ROW_MAJOR, .ld = plan.n + 8};
    expect_right_with(&plan, knobs);
    plan.c.type = JITGEMM_F32;
    expect_right_with(&plan, "stage_operands=1");
}

/* Groups share one entry of each matrix, which every group's tiles read. */
Test(programs, matrices_are_staged_in_place_with_groups) {
    product_plan plan = usual_plan("rcr", JITGEMM_BF16);
    plan.batch = 3;
    plan.groups = GROUPS_OF_SOME_ROWS;
    product_plan_set_program(&plan, "store(h, h + acc); d:matrix * 0.5 + acc");
    expect_right_with(&plan, "swap=0,stage_operands=1");
    expect_right_with(&plan, "swap=1,stage_operands=1");
}

/* C holds NaN. */
Test(programs, a_staged_addend_does_not_count_where_beta_is_0_on_the_device) {
    product_plan plan = usual_plan("rcr", JITGEMM_BF16);
    plan.beta_on_device = true;
    expect_right_with(&plan, "stage_operands=1");
    plan.c = plan.d;
    expect_right_with(&plan, "stage_operands=1");
}

/* ---- Every extent and output, in each way to run ---- */

static const char everything[] = "x = (acc + a:column:f32) * b:row:f16 - c:matrix * e:scalar:f64; store(h, h + x); "
                                 "store(g:matrix:f32, x); amax(largest, 16 - abs(acc) - abs(c)); x + d:matrix";

static product_plan plan_with_everything(const char *orders, int64_t k) {
    product_plan plan = usual_plan(orders, JITGEMM_BF16);
    plan.k = k;
    plan.alpha = 1.0 / 128;
    plan.batch = 2;
    product_plan_set_program(&plan, everything);
    plan.operands[0].batch_stride = plan.n + 1;
    return plan;
}

Test(programs, run_once_after_each_kind_of_split) {
    product_plan plan = plan_with_everything("rcr", device.simulated ? 1024 : 8192);
    plan.m = 72;
    plan.n = 88;
    expect_right_with(&plan, "reduce=1,split_k=2");
    expect_right_with(&plan, "reduce=2,split_k=2");
    expect_right_with(&plan, "reduce=3,split_k=2");
}

Test(programs, run_with_each_of_hoppers_schedules) {
    if (device.simulated) cr_skip_test("the simulator would compile for too long, and the sweep has pairs of them");
    static const char *const schedules[] = {
        "ping_pong=1", "defer_stores=1", "cluster_m=2", "cluster_n=2,swap=1", "persistent=0", "stages=2", "consumers=1",
    };
    for (int index = 0; index < 2 * JG_COUNT(schedules); ++index) {
        char knobs[64];
        snprintf(knobs, sizeof knobs, "%s,stage_operands=%d", schedules[index / 2], index % 2);
        const product_plan plan = plan_with_everything(index / 2 % 2 ? "crc" : "rcr", 520);
        expect_right_with(&plan, knobs);
    }
}

Test(programs, run_on_a_product_of_zero) {
    jitgemm_runtime *runtime = untuned_runtime_open();
    product_plan plan = plan_with_everything("rcr", 0);
    expect_right(runtime, &plan, "");
    plan = plan_with_everything("rcr", 40);
    plan.alpha = 0;
    plan.batch = 6;
    for (plan.groups = GROUPS_OF_ALL_ROWS; plan.groups <= GROUPS_WITH_BAD_OFFSETS; ++plan.groups)
        expect_right(runtime, &plan, "");
    jitgemm_close(runtime);
}

/* ---- amax ---- */

static const char largest_operand[] = "amax(largest, x:matrix * (acc + 1)); acc";
enum { LARGEST, X };

static void set_constant(matrix *operand, double value) {
    matrix_set_constant(operand, value);
    matrix_upload(operand);
}

/* The plan has that program. Accumulators are 0, and x is too but for one element. */
static void expect_amax_to_find_one_element(jitgemm_runtime *runtime, const product_plan *plan, generator *random) {
    product operands = product_create(plan);
    matrix *x = &operands.operands[X];
    set_constant(&operands.a, 0);
    cr_assert_eq(jitgemm_prepare(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    capture_begin(device.stream);
    cr_assert(call_succeeds(runtime, &operands.problem, device.stream));
    CUgraphExec graph = capture_end(device.stream);

    /* Each is less than the one before, so a call that does not start afresh shows. */
    const double values[] = {NAN, -INFINITY, 448, -7, 2, 0x1p-20, -0.0};
    for (int turn = 0; turn < JG_COUNT(values); ++turn) {
        const int64_t last = matrix_table_size(x) - 1;
        matrix_set_constant(x, 0);
        x->values[turn % 3 == 0 ? random_between(random, 0, last) : turn % 3 == 1 ? 0 : last] = values[turn];
        matrix_upload(x);
        if (turn % 2)
            cr_assert(call_succeeds(runtime, &operands.problem, device.stream));
        else
            MUST(jg_driver.cuGraphLaunch(graph, device.stream));
        cr_expect(product_is_right(&operands, device.stream), "%g", values[turn]);
        const double expected = operands.operands[LARGEST].values[0];
        cr_expect(isnan(values[turn]) ? isnan(expected) : expected == fabs(values[turn]));
    }
    MUST(jg_driver.cuGraphExecDestroy(graph));
    product_destroy(&operands);
}

Test(programs, each_call_and_replay_overwrites_amax_which_finds_any_element) {
    generator random = {1};
    product_plan plan = plan_with(largest_operand);
    plan.m = device.simulated ? 70 : 700;
    plan.n = device.simulated ? 136 : 392;
    plan.batch = 2;
    plan.has_no_period = true;
    for (int family = 0; family < jg_family_count; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, "split_k=1", &plan, JITGEMM_TUNE_NEVER);
        if (runtime) expect_amax_to_find_one_element(runtime, &plan, &random);
        jitgemm_close(runtime);
    }
}

/* Every accumulator of D is k, and those outside it would be 0. Rows in no group have a larger x than the others. */
Test(programs, amax_counts_neither_padding_nor_rows_in_no_group) {
    product_plan plan = product_plan_of(77, 83, 24, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    plan.batch = 3;
    plan.groups = GROUPS_OF_SOME_ROWS;
    product_plan_set_program(&plan, "amax(largest, 100 - acc + x:row); acc");
    for (int family = 0; family < jg_family_count; ++family) {
        jitgemm_runtime *runtime = runtime_open_on(family, "split_k=1", &plan, JITGEMM_TUNE_NEVER);
        if (!runtime) continue;
        product operands = product_create(&plan);
        set_constant(&operands.a, 1);
        set_constant(&operands.b, 1);
        memcpy(operands.offsets.values, (double[]){3, 10, 10, 70}, 4 * sizeof(double));
        matrix_upload(&operands.offsets);
        for (int row = 0; row < plan.m; ++row) operands.operands[X].values[row] = row < 3 || row >= 70 ? 50 : 1;
        matrix_upload(&operands.operands[X]);
        cr_expect(call_is_right(runtime, &operands, device.stream), "%s", jg_families[family]->name);
        cr_expect_eq(operands.operands[LARGEST].values[0], 77);

        set_constant(&operands.offsets, 5);
        cr_expect(call_is_right(runtime, &operands, device.stream), "%s", jg_families[family]->name);
        cr_expect_eq(operands.operands[LARGEST].values[0], 0);
        product_destroy(&operands);
        jitgemm_close(runtime);
    }
}

Test(programs, amax_of_an_empty_d_is_0) {
    jitgemm_runtime *runtime = untuned_runtime_open();
    const product_plan plan = plan_with(largest_operand);
    for (int side = 0; side < 3; ++side) {
        product operands = product_create(&plan);
        *(int64_t *[]){&operands.problem.m, &operands.problem.n, &operands.problem.batch}[side] = 0;
        cr_expect(call_succeeds(runtime, &operands.problem, device.stream));
        MUST(jg_driver.cuStreamSynchronize(device.stream));
        matrix_set_constant(&operands.operands[LARGEST], 0);
        cr_expect(matrix_matches(&operands.operands[LARGEST]) && matrix_matches(&operands.d), "side %d", side);
        product_destroy(&operands);
    }
    jitgemm_close(runtime);
}

/* ---- Programs that the fields can express ---- */

/* The program calls its operands bias, c and scale, as far as the plan has them. */
static void expect_same_plan_and_bits(product_plan plan, const char *program) {
    plan.alpha = 0.07;
    product operands = product_create(&plan);
    jitgemm_runtime *runtime = untuned_runtime_open();
    cr_assert(call_succeeds(runtime, &operands.problem, device.stream));
    operands.d.period = operands.d.shape;
    matrix_download(&operands.d);
    MUST(jg_driver.cuMemsetD8Async(operands.d.allocation, 0xff, (size_t)operands.d.allocated_bytes, device.stream));

    jitgemm_problem written = operands.problem;
    jitgemm_operand list[3];
    const jitgemm_vector bias = written.bias;
    const jitgemm_extent bias_extent = bias.axis == JITGEMM_PER_ROW ? JITGEMM_EXTENT_ROW : JITGEMM_EXTENT_COLUMN;
    if (bias.data) list[written.operand_count++] = (jitgemm_operand){"bias", bias.data, bias.type, bias_extent, 0, 0};
    if (written.c.data)
        list[written.operand_count++] =
            (jitgemm_operand){"c", written.c.data, written.c.type, JITGEMM_EXTENT_MATRIX, 0, 0};
    if (written.d_scale)
        list[written.operand_count++] =
            (jitgemm_operand){"scale", written.d_scale, JITGEMM_F32, JITGEMM_EXTENT_SCALAR, 0, 0};
    jitgemm_epilogue *epilogue = NULL;
    cr_assert_eq(jitgemm_epilogue_create(program, &epilogue), JITGEMM_OK, "%s", jitgemm_last_error());
    written.epilogue = epilogue;
    written.operands = list;
    written.beta = 0;
    written.c = (jitgemm_input){0};
    written.bias = (jitgemm_vector){0};
    written.activation = JITGEMM_NO_ACTIVATION;
    written.d_scale = NULL;

    cr_assert(call_succeeds(runtime, &written, device.stream));
    jitgemm_epilogue_destroy(epilogue);
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    cr_expect(matrix_matches(&operands.d), "%s", program);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_PLANS), 1, "%s", program);
    jitgemm_close(runtime);
    product_destroy(&operands);
}

Test(programs, one_that_the_fields_can_express_has_their_plan_and_bits) {
    product_plan plan = usual_plan("rcc", JITGEMM_BF16);
    plan.c = plan.d;
    plan.beta = 1;
    plan.bias = (matrix_layout){.type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    plan.bias_axis = JITGEMM_PER_ROW;
    plan.activation = JITGEMM_GELU_ERF;
    expect_same_plan_and_bits(plan, "gelu(acc + bias + c)");

    plan = usual_plan("rcr", device_has(JITGEMM_E4M3) ? JITGEMM_E4M3 : JITGEMM_BF16);
    plan.is_gated = true;
    plan.activation = JITGEMM_SILU;
    plan.d_scale = device_has(JITGEMM_E4M3) ? 0.3 : 0;
    expect_same_plan_and_bits(plan, plan.d_scale != 0 ? "silu(acc_gate) * acc_up * scale" : "silu(acc_gate) * acc_up");
}

/* ---- The tuner ---- */

static void count_refusals(void *context, jitgemm_log_level level, const char *message) {
    (void)level;
    if (strstr(message, "wrong")) ++*(_Atomic int *)context;
    fprintf(stderr, "%s\n", message);
}

static void expect_tuned(const char *program, jitgemm_type out) {
    _Atomic int refusals = 0;
    product_plan plan = usual_plan("rcr", out);
    if (device.simulated) plan.m = plan.n = 40;
    product_plan_set_program(&plan, program);
    jitgemm_runtime *runtime =
        runtime_open_with((jitgemm_options){.log_callback = count_refusals, .log_context = (void *)&refusals});
    expect_right(runtime, &plan, "");
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_TUNES), 1, "%s", program);
    cr_expect_eq(refusals, 0, "%s", program);
    jitgemm_close(runtime);
}

Test(programs, the_tuner_accepts_right_kernels_where_results_jump) {
    expect_tuned("x = tanh(acc); store(h:matrix:f16, bf16(exp(x))); select(x > y:matrix, f16(x / 3), drelu(acc))",
                 JITGEMM_F32);
}

Test(programs, the_tuner_accepts_right_kernels_where_results_are_not_finite) {
    expect_tuned("store(h:matrix:f32, 1 / acc); store(g, rsqrt(acc) * y:row); amax(largest, sqrt(acc)); log(acc)",
                 JITGEMM_BF16);
}

Test(programs, the_tuner_accepts_right_kernels_of_random_programs) {
    if (device.simulated) cr_skip_test("the simulator would compile for too long");
    generator random = {1};
    for (int round = 0; round < 12; ++round) {
        const program_setting setting = {round % 2 ? JITGEMM_BF16 : JITGEMM_F32, false, device_has(JITGEMM_E4M3)};
        expect_tuned(random_program(setting, &random).text, setting.d_type);
    }
}
