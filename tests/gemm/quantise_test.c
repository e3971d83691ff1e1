/* jitgemm_quantize, against its formula. */
#include "calls.h"
#include "support/numbers.h"
#include "support/quantised.h"
#include "support/suite.h"

#include <math.h>

DEVICE_SUITE(quantise);

static matrix create(jitgemm_type type, jitgemm_order order, int64_t rows, int64_t columns, generator *random) {
    matrix_layout layout = {type, order, .offset = one_in(random, 3)};
    const int64_t inner = order == JITGEMM_ROW_MAJOR ? columns : rows;
    layout.ld = one_in(random, 3) ? inner + random_between(random, 0, 2) : jg_round_up(inner, 16);
    matrix self = matrix_create(layout, (matrix_shape){1, rows, columns}, ROLE_A);
    matrix_upload(&self);
    matrix_set_constant(&self, 0);
    return self;
}

static jitgemm_output output_of(const matrix *self) {
    return (jitgemm_output){matrix_data(self), self->layout.type, self->layout.order, .ld = self->layout.ld};
}

/* Rows and blocks differ in size, and the second row is zero. */
static void fill(matrix *source, generator *random) {
    for (int64_t row = 0; row < source->shape.rows; ++row)
        for (int64_t column = 0; column < source->shape.columns && row != 1; ++column)
            matrix_row(source, 0, row)[column] =
                number_round(source->layout.type, ldexp(random_fraction(random) - 0.5, (int)(row + column / 128) % 12));
    matrix_upload(source);
}

Test(quantise, every_type_size_and_alignment_follows_the_formula) {
    static const jitgemm_type types[] = {JITGEMM_F16, JITGEMM_BF16, JITGEMM_F32};
    static const int64_t depths[] = {1, 7, 128, 129, 1000, 1024, 4096, 4101, 9000};
    jitgemm_runtime *runtime = runtime_open(NULL);
    generator random = {1};
    for (int round = 0; round < (device.simulated ? 80 : 800); ++round) {
        const int64_t m = random_between(&random, 1, 5), k = RANDOM_ITEM(&random, depths);
        const bool has_blocks = one_in(&random, 2), is_fp8 = one_in(&random, 2) && device_has(JITGEMM_E4M3);
        const int64_t block = has_blocks ? 128 : k;
        matrix source = create(RANDOM_ITEM(&random, types), JITGEMM_ROW_MAJOR, m, k, &random);
        matrix target = create(is_fp8 ? JITGEMM_E4M3 : JITGEMM_I8, JITGEMM_ROW_MAJOR, m, k, &random);
        matrix scales = create(JITGEMM_F32, random_between(&random, 1, 2), m, jg_divide_up(k, block), &random);
        fill(&source, &random);
        for (int64_t row = 0; row < m; ++row)
            for (int64_t first = 0; first < k; first += block)
                matrix_row(&scales, 0, row)[first / block] =
                    quantise_values(target.layout.type, matrix_row(&source, 0, row) + first, jg_min(block, k - first),
                                    matrix_row(&target, 0, row) + first);

        const jitgemm_input given = {matrix_data(&source), source.layout.type, JITGEMM_ROW_MAJOR,
                                     .ld = source.layout.ld};
        const jitgemm_output outputs[] = {output_of(&target), output_of(&scales)};
        cr_assert(!jitgemm_quantize(runtime, m, k, &given, &outputs[0],
                                    has_blocks ? JITGEMM_SCALE_1X128 : JITGEMM_SCALE_CHANNEL, &outputs[1],
                                    device.stream),
                  "%s", jitgemm_last_error());
        MUST(jg_driver.cuStreamSynchronize(device.stream));
        cr_assert(matrix_matches(&target) && matrix_matches(&scales), "round %d", round);
        matrix_destroy(&source);
        matrix_destroy(&target);
        matrix_destroy(&scales);
    }
    jitgemm_close(runtime);
}

Test(quantise, a_value_that_is_not_finite_shows_in_its_own_scale) {
    generator random = {1};
    matrix source = create(JITGEMM_BF16, JITGEMM_ROW_MAJOR, 1, 384, &random);
    matrix target = create(JITGEMM_I8, JITGEMM_ROW_MAJOR, 1, 384, &random);
    matrix scales = create(JITGEMM_F32, JITGEMM_ROW_MAJOR, 1, 3, &random);
    source.values[5] = NAN, source.values[200] = -INFINITY, source.values[300] = 254;
    matrix_upload(&source);
    const jitgemm_input given = {matrix_data(&source), JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    const jitgemm_output outputs[] = {output_of(&target), output_of(&scales)};
    jitgemm_runtime *runtime = runtime_open(NULL);
    MUST(jitgemm_quantize(runtime, 1, 384, &given, &outputs[0], JITGEMM_SCALE_1X128, &outputs[1], device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    matrix_download(&scales);
    cr_expect(isnan(scales.values[0]) && scales.values[1] == INFINITY && scales.values[2] == 2);
    jitgemm_close(runtime);
    matrix_destroy(&source);
    matrix_destroy(&target);
    matrix_destroy(&scales);
}

#define EXPECT(status, words, ...)                                                                                     \
    do {                                                                                                               \
        int64_t m = 2;                                                                                                 \
        jitgemm_scaling scaling = JITGEMM_SCALE_CHANNEL;                                                               \
        jitgemm_input source = {(void *)256, JITGEMM_F16, .order = JITGEMM_ROW_MAJOR};                                 \
        jitgemm_output target = {(void *)512, JITGEMM_I8, .order = JITGEMM_ROW_MAJOR},                                 \
                       scales = {(void *)768, JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};                                \
        __VA_ARGS__;                                                                                                   \
        cr_expect_eq(jitgemm_quantize(runtime, m, 8, &source, &target, scaling, &scales, NULL), JITGEMM_##status);     \
        cr_expect(strstr(jitgemm_last_error(), words), "\"%s\" lacks \"%s\"", jitgemm_last_error(), words);            \
    } while (0)

Test(quantise, mistakes_are_named) {
    jitgemm_runtime *runtime = runtime_open(NULL);
    EXPECT(OK, "", m = 0, source.data = NULL);
    EXPECT(INVALID_ARGUMENT, "m is -1", m = -1);
    EXPECT(INVALID_ARGUMENT, "target.ld is 7", target.ld = 7);
    EXPECT(INVALID_ARGUMENT, "scales.data is NULL", scales.data = NULL);
    EXPECT(INVALID_ARGUMENT, "must not overlap", target.data = (void *)256);
    EXPECT(UNSUPPORTED, "scaling is 1", scaling = JITGEMM_SCALE_TENSOR);
    EXPECT(UNSUPPORTED, "target.type is e5m2: supported are e4m3/i8", target.type = JITGEMM_E5M2);
    EXPECT(UNSUPPORTED, "source.order must be", source.order = JITGEMM_COL_MAJOR);
    jitgemm_close(runtime);
}
