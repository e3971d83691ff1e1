/* Weights that each release packed, in tests/released. Neither those files nor the values here may ever change. */
#include "calls.h"
#include "support/numbers.h"
#include "support/suite.h"
#include "support/weights.h"

#include <stdio.h>

DEVICE_SUITE(released);

/* Replaces a source and all that was random in it: `count` values from `lowest` up, in an order that shows a misplaced
 * one. */
static void set_pattern(matrix *source, int64_t batch, double lowest, double step, int64_t count) {
    const matrix_layout layout = {source->layout.type, JITGEMM_COL_MAJOR, .ld = jg_round_up(source->shape.rows, 2)};
    const matrix_shape shape = {batch, source->shape.rows, source->shape.columns};
    matrix_destroy(source);
    *source = matrix_create_on_host(layout, shape, ROLE_B);
    matrix_set_constant(source, 0);
    for (int64_t index = 0; index < matrix_table_size(source); ++index)
        source->values[index] = lowest + step * (double)((index * index * 7 + index * 3 + 5) % 1009 % count);
}

static void set_elements(matrix *source, int64_t batch) {
    const jitgemm_type type = source->layout.type;
    if (number_is_integer(type)) {
        set_pattern(source, batch, number_lowest(type), 1, (int64_t)1 << number_bits(type));
    } else if (type == JITGEMM_E4M3) {
        set_pattern(source, batch, -8, 0.5, 33);
    } else {
        set_pattern(source, batch, 0, 1, 16);
        for (int64_t index = 0; index < matrix_table_size(source); ++index)
            source->values[index] = number_decode(type, (uint64_t)source->values[index]);
    }
}

/* Scales are 2 or 4 where others would be rounded. */
static quantised_weights released_weights(const product_plan *plan, jitgemm_type scale_type) {
    quantised_weights weights = weights_create(plan, &(generator){1});
    set_elements(&weights.weights, plan->batch);
    weights.scales.layout.type = scale_type;
    if (scale_type == JITGEMM_E8M0 || number_bits(plan->a.type) == 8)
        set_pattern(&weights.scales, plan->batch, 2, 2, 2);
    else
        set_pattern(&weights.scales, plan->batch, 0.25, 0.25, 7);
    if (plan->has_zero_points) set_elements(&weights.extras, plan->batch);
    if (plan->b_scales.scaling == JITGEMM_SCALE_1X16) set_pattern(&weights.extras, plan->batch, 1, 1, 2);
    return weights;
}

static unsigned char *read_hex(const char *path, int64_t bytes) {
    FILE *file = fopen(path, "r");
    cr_assert(file, "%s", path);
    unsigned char *read = must_allocate(bytes);
    char digits[3];
    int64_t count = 0;
    for (; fscanf(file, "%2s", digits) == 1; ++count)
        if (count < bytes) read[count] = (unsigned char)strtoul(digits, NULL, 16);
    fclose(file);
    cr_assert_eq(count, bytes, "%s", path);
    return read;
}

static void expect_still_served(const char *path, const product_plan *plan, jitgemm_type scale_type) {
    quantised_weights weights = released_weights(plan, scale_type);
    int64_t bytes = 0;
    unsigned char *packed = weights_pack(&weights, &bytes);
    unsigned char *released = read_hex(path, bytes);
    cr_expect_arr_eq(packed, released, (size_t)bytes, "packing no longer gives %s", path);

    product operands = product_create(plan);
    weights_dequantise(&weights, &operands.b);
    matrix_upload_bytes(&operands.packed, released);
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.tune = affordable_tune()});
    cr_expect(call_is_right(runtime, &operands, device.stream), "%s", path);
    jitgemm_close(runtime);
    product_destroy(&operands);
    free(released);
    free(packed);
    weights_destroy(&weights);
}

Test(released, signed_4_bit_weights_with_groups_and_zero_points) {
    product_plan plan = product_plan_of(9, 3, 152, "rcr", JITGEMM_F16, JITGEMM_F32);
    plan.b = (matrix_layout){.type = JITGEMM_I4, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_1X64;
    plan.has_zero_points = true;
    plan.batch = 2;
    expect_still_served("data/packed-i4-f16.hex", &plan, JITGEMM_F16);
}

Test(released, unsigned_8_bit_weights_of_a_gated_layer) {
    product_plan plan = product_plan_of(9, 2, 72, "rcr", JITGEMM_BF16, JITGEMM_F32);
    plan.b = (matrix_layout){.type = JITGEMM_U8, .order = JITGEMM_PACKED_V1};
    plan.b_scales.scaling = JITGEMM_SCALE_CHANNEL;
    plan.is_gated = true;
    expect_still_served("data/packed-u8-bf16.hex", &plan, JITGEMM_BF16);
}

static product_plan version_2_plan(jitgemm_type a, jitgemm_type b, jitgemm_scaling scaling) {
    product_plan plan = product_plan_of(9, 3, 160, "rcr", a, JITGEMM_F32);
    plan.b = (matrix_layout){.type = b, .order = JITGEMM_PACKED_V2};
    plan.b_scales.scaling = scaling;
    return plan;
}

Test(released, mxfp4_weights_in_a_batch) {
    product_plan plan = version_2_plan(JITGEMM_BF16, JITGEMM_E2M1, JITGEMM_SCALE_1X32);
    plan.batch = 2;
    expect_still_served("data/packed-mxfp4-bf16.hex", &plan, JITGEMM_E8M0);
}

Test(released, nvfp4_weights_of_a_gated_layer) {
    product_plan plan = version_2_plan(JITGEMM_F16, JITGEMM_E2M1, JITGEMM_SCALE_1X16);
    plan.is_gated = true;
    expect_still_served("data/packed-nvfp4-f16.hex", &plan, JITGEMM_E4M3);
}

Test(released, fp8_weights_with_groups) {
    const product_plan plan = version_2_plan(JITGEMM_BF16, JITGEMM_E4M3, JITGEMM_SCALE_1X64);
    expect_still_served("data/packed-e4m3-bf16.hex", &plan, JITGEMM_F32);
}

Test(released, unsigned_4_bit_weights_for_8_bit_activations) {
    product_plan plan = version_2_plan(JITGEMM_I8, JITGEMM_U4, JITGEMM_SCALE_1X32);
    plan.has_zero_points = true;
    expect_still_served("data/packed-u4-i8.hex", &plan, JITGEMM_F16);
}
