/* In reproducible mode the bits depend only on the row's own operands. D is f32, which shows any change of order. */
#include "serve.h"
#include "support/suite.h"

#include "families/families.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

DEVICE_SUITE(reproducible);

/* Values of many magnitudes, so that sums round. Each row's come from its number alone. */
static void upload_rough(matrix *operand, uint64_t seed) {
    for (int64_t row = 0; row < operand->period.rows; ++row) {
        generator random = {seed + (uint64_t)row};
        for (int64_t column = 0; column < operand->period.columns; ++column) {
            const double mantissa = (double)random_between(&random, -255, 255);
            matrix_row(operand, 0, row)[column] = ldexp(mantissa, (int)random_between(&random, -16, -4));
        }
    }
    matrix_upload(operand);
}

static int64_t columns(void) {
    return device.simulated ? 48 : 1024;
}

/* The first `rows` rows of D, from malloc. */
static float *multiply(jitgemm_runtime *runtime, const product_plan *plan, int64_t rows) {
    product operands = product_create(plan);
    upload_rough(&operands.a, 1);
    upload_rough(&operands.b, 1 << 20);
    cr_assert_eq(jitgemm_gemm(runtime, &operands.problem, device.stream), JITGEMM_OK, "%s", jitgemm_last_error());
    const int64_t bytes = rows * plan->n * (int64_t)sizeof(float);
    float *result = must_allocate(bytes);
    MUST(jg_driver.cuMemcpyDtoHAsync(result, (CUdeviceptr)operands.problem.d.data, (size_t)bytes, device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    cr_assert(isfinite(result[0]) && result[0] != 0);
    product_destroy(&operands);
    return result;
}

/* The first result that is given sets the standard. */
static bool agrees(float **standard, float *result, int64_t count) {
    if (!*standard) return *standard = result, true;
    const bool same = memcmp(*standard, result, (size_t)count * sizeof(float)) == 0;
    free(result);
    return same;
}

Test(reproducible, ten_fresh_tunings_give_the_same_bits) {
    const product_plan plan = product_plan_of(device.simulated ? 8 : 64, columns(), device.simulated ? 1000 : 4096,
                                              "rcr", JITGEMM_BF16, JITGEMM_F32);
    float *standard = NULL;
    setenv("JITGEMM_REPRODUCIBLE", "1", 1);
    for (int tuning = 0; tuning < (device.simulated ? 2 : 10); ++tuning) {
        /* The simulator's clock would always pick the same winner, so every other search has a family forced. */
        const jitgemm_options options = {sizeof options, .db = ":memory:", .effort = JITGEMM_EFFORT_QUICK,
                                         .force = tuning % 2 ? jg_families[0]->name : NULL};
        jitgemm_runtime *runtime = open_with(&options);
        cr_expect(agrees(&standard, multiply(runtime, &plan, plan.m), plan.m * plan.n), "%s",
                  choice_for(runtime, &plan).kernel);
        cr_expect_eq(choice_for(runtime, &plan).origin, JITGEMM_FROM_TUNER);
        jitgemm_close(runtime);
    }
    free(standard);
}

static const int64_t depths[] = {1000, 4096, 4099};

static void compare_first_rows(jitgemm_runtime *runtime, int64_t offset, float *standards[]) {
    static const int64_t heights[] = {1, 7, 64, 1000, 4096};
    for (int depth = 0; depth < JG_COUNT(depths); ++depth)
        for (int height = 0; height < (device.simulated ? 3 : JG_COUNT(heights)); ++height) {
            product_plan plan =
                product_plan_of(heights[height], columns(), depths[depth], "rcr", JITGEMM_BF16, JITGEMM_F32);
            plan.a.offset = plan.b.offset = plan.d.offset = offset;
            plan.a.ld = plan.b.ld = jg_round_up(plan.k, 8);
            plan.batch = plan.m == 7 ? 3 : 1;
            cr_expect(agrees(&standards[depth], multiply(runtime, &plan, 1), plan.n), "m = %d, k = %d, offset %d: %s",
                      (int)plan.m, (int)plan.k, (int)offset, choice_for(runtime, &plan).kernel);
        }
}

Test(reproducible, a_row_depends_on_no_size_family_or_alignment) {
    float *standards[JG_COUNT(depths)] = {0};
    for (int index = 0; index < jg_family_count; ++index) {
        const jg_family *family = jg_families[index];
        if (device.facts.sm < family->min_sm || device.facts.sm > family->max_sm) continue;
        if (strcmp(family->name, "skinny") == 0 || strcmp(family->name, "tiny") == 0) continue; /* of other orders */
        char force[96]; /* each kernel costs the simulator seconds */
        snprintf(force, sizeof force, "%s%s", family->name,
                 device.simulated ? ",swap=0,tile_m=64,tile_n=32,tile_k_bytes=128" : "");
        const jitgemm_options options = {sizeof options, .db = ":memory:", .force = force, .tune = JITGEMM_TUNE_NEVER,
                                         .reproducible = JITGEMM_ON};
        jitgemm_runtime *runtime = open_with(&options);
        compare_first_rows(runtime, 0, standards);
        compare_first_rows(runtime, 1, standards);
        jitgemm_close(runtime);
    }

    /* The test can tell: a split of K gives other bits. */
    const product_plan plan = product_plan_of(1, columns(), depths[1], "rcr", JITGEMM_BF16, JITGEMM_F32);
    const jitgemm_options options = {sizeof options, .db = ":memory:", .force = "reduce=3,split_k=4",
                                     .tune = JITGEMM_TUNE_NEVER, .reproducible = JITGEMM_OFF};
    jitgemm_runtime *runtime = open_with(&options);
    cr_expect_not(agrees(&standards[1], multiply(runtime, &plan, 1), plan.n));
    jitgemm_close(runtime);
    for (int depth = 0; depth < JG_COUNT(depths); ++depth) free(standards[depth]);
}
