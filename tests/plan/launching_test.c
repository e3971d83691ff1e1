/* A product that is launched in parts is exact, whichever way it is cut. */
#include "families/families.h"
#include "plan/plan.h"
#include "runtime/runtime.h"
#include "support/suite.h"
#include "tune/fixture.h"
#include "tune/shortlist.h"

#include <stdio.h>

DEVICE_SUITE(launching);

static jg_error error;

/* Both inputs are misaligned, and one repeats over the batch. The last parts are thin. */
static product_plan awkward_plan(bool repeats_a) {
    product_plan plan = product_plan_of(257, 265, 19, repeats_a ? "rrr" : "ccr", JITGEMM_BF16, JITGEMM_F32);
    plan.batch = 3;
    (repeats_a ? &plan.a : &plan.b)->batch_stride = JITGEMM_BROADCAST;
    plan.beta = 2;
    plan.bias = (matrix_layout){.type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    plan.bias_axis = repeats_a ? JITGEMM_PER_ROW : JITGEMM_PER_COLUMN;
    return plan;
}

/* The cost model's pick. False if the family does not run here. */
static bool pick(const jg_family *family, const char *knobs, const jg_key *key, const jg_device *facts,
                 jg_candidate *candidate) {
    jg_settings forced;
    jg_shortlist *shortlist = NULL;
    MUST(jg_settings_parse(knobs, &forced, &error));
    snprintf(forced.family, sizeof forced.family, "%s", family->name);
    if (jg_shortlist_create(&(jg_wanted){key, facts, .forced = &forced}, &shortlist, &error) != JITGEMM_OK)
        return false;
    jg_shortlist_take(shortlist, 1, 1, candidate);
    jg_shortlist_destroy(shortlist);
    return true;
}

/* Everything that moves with a part, each with strides of its own. */
static product_plan fused_plan(void) {
    product_plan plan = product_plan_of(257, 265, 144, "rcr", JITGEMM_E4M3, JITGEMM_BF16);
    plan.batch = 3;
    plan.beta = 2;
    plan.c = (matrix_layout){JITGEMM_F32, JITGEMM_ROW_MAJOR, .ld = 270};
    plan.bias = (matrix_layout){JITGEMM_F32, JITGEMM_ROW_MAJOR, .batch_stride = 531};
    plan.bias_axis = JITGEMM_PER_COLUMN;
    plan.activation = JITGEMM_RELU;
    plan.a_scales = (scales_plan){JITGEMM_SCALE_1X128, {.order = JITGEMM_ROW_MAJOR, .ld = 3, .batch_stride = 800}};
    plan.b_scales = (scales_plan){JITGEMM_SCALE_128X128, {.order = JITGEMM_COL_MAJOR, .batch_stride = 13}};
    return plan;
}

/* A gated or grouped side stays whole, and so do the groups. */
static jg_block allowed_part(const product_plan *shape, jg_block size) {
    if (shape->groups) size = (jg_block){shape->batch, shape->m, size.column};
    if (shape->is_gated) size.column = shape->n;
    return size;
}

static void expect_exact_in_parts(const jg_family *family, const char *knobs, const product_plan *shape) {
    static const jg_block sizes[] = {{2, 257, 265}, {1, 256, 265}, {1, 257, 256}, {1, 256, 256}};
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.db = ":memory:";
    jitgemm_runtime *runtime = NULL;
    jg_stream stream;
    MUST(jitgemm_open(&options, &runtime));
    MUST(jg_gpu_enter(jg_runtime_gpu(runtime), device.stream, 0, &stream, &error));

    product operands = product_create(shape);
    const jg_problem problem = checked_problem(&operands.problem);
    jg_candidate candidate;
    if (pick(family, knobs, &problem.key, jg_context_device(stream.context), &candidate)) {
        jg_plan plan;
        jg_placement placement;
        uint64_t workspace = 0;
        MUST(jg_plan_load(jg_runtime_kernels(runtime), stream.context, &candidate, &problem.key, &plan, &error));
        cr_assert(jg_plan_place(&plan, &problem, JG_DEFAULT_WORKSPACE_BYTES, &placement));
        MUST(jg_memory_allocate(placement.workspace_bytes, &workspace, &error));
        for (int index = 0; index < JG_COUNT(sizes); ++index) {
            placement.part = allowed_part(shape, sizes[index]);
            MUST(jg_memory_set(&stream, workspace, 0xff, placement.workspace_bytes, &error));
            jg_problem spent = problem;
            MUST(jg_plan_launch(&plan, &spent, &placement, workspace, &stream, &error));
            cr_assert(product_is_right(&operands, device.stream), "%s,%s in size %d", family->name, knobs, index);
        }
        jg_memory_free(workspace);
        jg_plan_release(&plan);
    } else {
        cr_expect_neq(family, jg_families[0], "%s", error.message);
    }
    product_destroy(&operands);
    jg_gpu_leave(&stream);
    jitgemm_close(runtime);
}

Test(launching, in_parts_is_exact) {
    const product_plan shape = awkward_plan(true);
    for (int index = 0; index < jg_family_count; ++index)
        expect_exact_in_parts(jg_families[index], "repack_a=0,repack_b=0,swap=1", &shape);
}

Test(launching, in_parts_is_exact_with_copies_that_serve_several) {
    for (int index = 0; index < jg_family_count; ++index) {
        const product_plan shape = awkward_plan(index % 2);
        expect_exact_in_parts(jg_families[index], "repack_a=1,repack_b=1", &shape);
    }
}

Test(launching, in_parts_is_exact_with_scales_and_an_epilogue) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    const product_plan shape = fused_plan();
    for (int index = 0; index < (device.simulated ? 1 : jg_family_count); ++index)
        expect_exact_in_parts(jg_families[index], "split_k=1", &shape);
}

Test(launching, in_parts_is_exact_with_packed_weights_in_groups_or_gated) {
    product_plan shape = fused_plan();
    shape.a.type = JITGEMM_BF16;
    shape.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V1};
    shape.a_scales.scaling = JITGEMM_NO_SCALES;
    shape.b_scales.scaling = JITGEMM_SCALE_1X32;
    shape.has_zero_points = true;
    for (int turn = 0; turn < (device.simulated ? 1 : 2 * jg_family_count); ++turn) {
        shape.is_gated = turn % 2;
        shape.groups = shape.is_gated ? NO_GROUPS : GROUPS_OF_SOME_ROWS;
        expect_exact_in_parts(jg_families[turn / 2], "split_k=1", &shape);
    }
}

Test(launching, in_parts_is_exact_with_the_two_kinds_of_scales_in_nvfp4) {
    product_plan shape = fused_plan();
    shape.a.type = JITGEMM_BF16;
    shape.b = (matrix_layout){.type = JITGEMM_E2M1, .order = JITGEMM_PACKED_V2};
    shape.a_scales.scaling = JITGEMM_NO_SCALES;
    shape.b_scales.scaling = JITGEMM_SCALE_1X16;
    for (int index = 0; index < (device.simulated ? 1 : jg_family_count); ++index)
        expect_exact_in_parts(jg_families[index], "split_k=1", &shape);
}

/* Each part adds to the amax of those before it, which only the first may clear. */
Test(launching, in_parts_is_exact_with_a_program) {
    product_plan shape = product_plan_of(257, 265, 24, "rcr", JITGEMM_BF16, JITGEMM_F32);
    shape.batch = 3;
    shape.has_no_period = true;
    product_plan_set_program(&shape,
                             "x = acc * a:row + b:column:f16 - c:matrix:f32 * e:scalar; store(h:matrix:bf16, x);"
                             " amax(largest, x); x + d:matrix");
    for (int index = 0; index < 4; ++index) shape.operands[index].batch_stride = index == 2 ? 257 * 272 : 300;
    for (int index = 0; index < (device.simulated ? 1 : jg_family_count); ++index)
        expect_exact_in_parts(jg_families[index], "split_k=1", &shape);
}
