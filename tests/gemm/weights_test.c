/* JITGEMM_PACKED_V2 value by value, and packing on the GPU. */
#include "calls.h"
#include "support/numbers.h"
#include "support/suite.h"
#include "support/weights.h"

#include <math.h>

DEVICE_SUITE(weights);

static matrix on_device(const matrix *source) {
    matrix copy = matrix_create(source->layout, source->shape, ROLE_B);
    matrix_set_constant(&copy, 0);
    memcpy(copy.values, source->values, (size_t)matrix_table_size(source) * sizeof(double));
    matrix_upload(&copy);
    return copy;
}

/* The result's bytes lie between guard bands, and `expected` is their table. */
static matrix pack_on_device(jitgemm_runtime *runtime, const quantised_weights *weights) {
    int64_t bytes;
    unsigned char *expected = weights_pack(weights, &bytes);
    matrix packed =
        matrix_create((matrix_layout){JITGEMM_U8, .order = JITGEMM_ROW_MAJOR}, (matrix_shape){1, 1, bytes}, ROLE_A);
    matrix_upload(&packed);
    matrix_set_constant(&packed, 0);
    for (int64_t byte = 0; byte < bytes; ++byte) packed.values[byte] = expected[byte];
    free(expected);

    matrix copies[WEIGHT_SOURCES] = {0};
    jitgemm_input inputs[WEIGHT_SOURCES];
    for (int source = 0; source < WEIGHT_SOURCES && weights->sources[source].values; ++source) {
        copies[source] = on_device(&weights->sources[source]);
        inputs[source] = weights_input(&copies[source], (const unsigned char *)copies[source].allocation);
    }
    cr_assert(!jitgemm_pack_on_device(runtime, &weights->problem, &inputs[SOURCE_WEIGHTS], &inputs[SOURCE_SCALES],
                                      weights->extras.values ? &inputs[SOURCE_EXTRAS] : NULL, matrix_data(&packed),
                                      bytes, device.stream),
              "%s", jitgemm_last_error());
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    for (int source = 0; source < WEIGHT_SOURCES; ++source) matrix_destroy(&copies[source]);
    return packed;
}

Test(weights, the_gpu_packs_the_hosts_bytes) {
    jitgemm_runtime *runtime = runtime_open(NULL);
    generator random = {1};
    for (int round = 0; round < (device.simulated ? 60 : 600); ++round) {
        const product_plan plan = weights_random_layer(round % 3, &random);
        quantised_weights weights = weights_create(&plan, &random);
        if (round % 3) weights_use_every_value(&weights, -20, 10, &random);
        if (round % 3 == 2 && plan.b.type == JITGEMM_E4M3) weights.weights.values[0] = NAN;
        matrix packed = pack_on_device(runtime, &weights);
        cr_assert(matrix_matches(&packed), "round %d", round);
        matrix_destroy(&packed);
        weights_destroy(&weights);
    }
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_MODULES), 1);
    jitgemm_close(runtime);
}

Test(weights, the_gpu_refuses_a_misaligned_result) {
    generator random = {1};
    const product_plan plan = weights_random_layer(false, &random);
    const jitgemm_problem problem = product_plan_problem(&plan);
    const jitgemm_input integers = {&plan, plan.b.type, JITGEMM_COL_MAJOR, .ld = 400},
                        scales = {&plan, plan.a.type, .order = JITGEMM_ROW_MAJOR};
    jitgemm_runtime *runtime = runtime_open(NULL);
    cr_expect_eq(jitgemm_pack_on_device(runtime, &problem, &integers, &scales, NULL, (void *)8, INT64_MAX, NULL),
                 JITGEMM_INVALID_ARGUMENT);
    cr_expect(strstr(jitgemm_last_error(), "multiple of 16"), "%s", jitgemm_last_error());
    cr_expect_eq(jitgemm_pack_on_device(NULL, &problem, &integers, &scales, NULL, (void *)16, INT64_MAX, NULL),
                 JITGEMM_INVALID_ARGUMENT);
    jitgemm_close(runtime);
}

static double with_digits_of(jitgemm_type type, double value) {
    return value == 0 ? 0 : ldexp(number_round(type, ldexp(value, -ilogb(value))), ilogb(value));
}

/* As docs/weights.md gives it. For a 16-bit A only blocks of e4m3 are rounded, first the scale and then the product. */
static double expected_element(const quantised_weights *weights, int64_t depth, int64_t column) {
    const jitgemm_problem *problem = &weights->problem;
    const scale_block block = scale_block_of(problem->b_scales.scaling);
    if (number_bits(problem->a.type) == 8) {
        double factor;
        const double narrow = weights_narrow_at(weights, 0, depth, column, &factor);
        return (float)(narrow * factor);
    }
    if (problem->b.type != JITGEMM_E4M3 || block.depth == INT64_MAX)
        return (float)weights_at(weights, 0, depth, column);
    const double scale = matrix_at(&weights->scales, 0, depth / block.depth, column / block.channels);
    return with_digits_of(problem->a.type,
                          matrix_at(&weights->weights, 0, depth, column) * with_digits_of(problem->a.type, scale));
}

/* A is the identity, so D is B. The scales are far outside the range of f16. */
static void expect_every_value(const char *force, jitgemm_type a, jitgemm_type b, jitgemm_scaling scaling) {
    if (device.facts.sm != 90 && strncmp(force, "portable", 8) != 0) cr_skip_test("the family needs sm_90");
    if (!device_has(a)) cr_skip_test("this GPU has no fp8");
    enum { K = 208, N = 40, CALL_ROWS = 8 };
    product_plan plan = product_plan_of(K, N, K, "rcr", a, JITGEMM_F32);
    plan.b = (matrix_layout){.type = b, .order = JITGEMM_PACKED_V2};
    plan.b_scales.scaling = scaling;
    plan.has_zero_points = b == JITGEMM_U4;
    generator random = {(uint64_t)(a + 16 * scaling)};
    quantised_weights weights = weights_create(&plan, &random);
    const int exponent = weights.scales.layout.type == JITGEMM_F16 ? 0 : a == JITGEMM_F16 ? -60 : 60;
    weights_use_every_value(&weights,
                            exponent - (number_bits(a) == 8 ? 3
                                        : b == JITGEMM_E2M1 ? 24
                                                            : 10),
                            exponent, &random);

    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.force = force, .tune = affordable_tune()});
    matrix packed = pack_on_device(runtime, &weights);
    matrix identity = matrix_create(plan.a, product_plan_a_shape(&plan), ROLE_A);
    matrix d = matrix_create(plan.d, product_plan_d_shape(&plan), ROLE_OTHER);
    identity.period = identity.shape;
    d.period = d.shape;
    matrix_upload(&d);
    matrix_set_constant(&identity, 0);
    matrix_set_constant(&d, 0);
    for (int64_t row = 0; row < K; ++row) {
        matrix_row(&identity, 0, row)[row] = 1;
        for (int64_t column = 0; column < N; ++column)
            matrix_row(&d, 0, row)[column] = expected_element(&weights, row, column);
    }
    matrix_upload(&identity);

    jitgemm_problem problem = weights.problem;
    problem.m = CALL_ROWS;
    problem.b.data = matrix_data(&packed);
    for (int64_t row = 0; row < K; row += CALL_ROWS) {
        problem.a.data = (const char *)matrix_data(&identity) + number_bytes(a, row * K);
        problem.d.data = (float *)matrix_data(&d) + row * N;
        cr_assert(call_succeeds(runtime, &problem, device.stream));
    }
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    cr_expect(matrix_matches(&d));
    jitgemm_close(runtime);
    matrix_destroy(&identity);
    matrix_destroy(&packed);
    matrix_destroy(&d);
    weights_destroy(&weights);
}

#define CASE(name, force, a, b, scaling)                                                                               \
    Test(weights, name) {                                                                                              \
        expect_every_value(force, JITGEMM_##a, JITGEMM_##b, JITGEMM_SCALE_##scaling);                                  \
    }

/* A tile that is 64 deep takes half of a word of MXFP4's scales. */
/* clang-format off */
CASE(mxfp4_by_wgmma_in_half_words, "hopper,tile_k_bytes=128", BF16, E2M1, 1X32)
CASE(mxfp4_by_warps_in_half_words, "portable,tile_k_bytes=128", F16, E2M1, 1X32)
CASE(mxfp4_for_few_rows, "skinny", BF16, E2M1, 1X32)
CASE(nvfp4_by_wgmma, "hopper,tile_k_bytes=256", F16, E2M1, 1X16)
CASE(nvfp4_for_few_rows, "skinny", BF16, E2M1, 1X16)
CASE(e4m3_of_a_tensor_by_wgmma, "hopper", F16, E4M3, TENSOR)
CASE(e4m3_of_channels_for_few_rows, "skinny", BF16, E4M3, CHANNEL)
CASE(e4m3_of_square_blocks_for_few_rows, "skinny", F16, E4M3, 128X128)
CASE(e4m3_of_groups_by_warps, "portable", BF16, E4M3, 1X32)
CASE(integers_become_e4m3_by_wgmma, "hopper,tile_k_bytes=256", E4M3, U4, 1X64)
CASE(integers_become_i8_by_warps, "portable", I8, I4, 1X32)
CASE(mxfp4_becomes_i8_by_wgmma, "hopper", I8, E2M1, 1X32)
CASE(nvfp4_becomes_e4m3_for_few_rows, "skinny", E4M3, E2M1, 1X16)
/* clang-format on */
