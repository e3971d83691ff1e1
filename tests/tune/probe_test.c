/* The tuner's own tools: the distributions that fill its operands, and the check that a candidate must pass. */
#include "fixture.h"

#include "runtime/runtime.h"
#include "support/numbers.h"
#include "support/suite.h"
#include "tune/check.h"
#include "tune/distribution.h"

#include <math.h>
#include <string.h>

static jitgemm_runtime *runtime;
static jg_stream stream;
static jg_error error;

static void open_runtime(void) {
    open_device_or_skip();
    jitgemm_options options = JITGEMM_OPTIONS_INIT;
    options.db = ":memory:";
    options.effort = JITGEMM_EFFORT_QUICK;
    MUST(jitgemm_open(&options, &runtime));
    MUST(jg_gpu_enter(jg_runtime_gpu(runtime), device.stream, 0, &stream, &error));
}

static void close_runtime(void) {
    jitgemm_close(runtime);
    device_close();
}

TestSuite(distribution, .init = open_runtime, .fini = close_runtime);
TestSuite(check, .init = open_runtime, .fini = close_runtime);

enum { BATCH = 2, ROWS = 75, COLUMNS = 131, ELEMENTS = BATCH * ROWS * COLUMNS };

/* Fills a padded A, and checks that nothing else changed. `values` is row-major. */
static void fill(jitgemm_type type, const char *orders, jg_distribution distribution, double values[ELEMENTS]) {
    product_plan plan = product_plan_of(ROWS, 1, COLUMNS, orders, type, jg_type_of_sums(type));
    plan.batch = BATCH;
    plan.a.ld = COLUMNS + 3;
    product operands = product_create(&plan);
    const jg_problem problem = checked_problem(&operands.problem);
    const jg_storage *storage = &problem.storage[JG_A];
    const int64_t span_bytes = jg_problem_span_bytes(&problem, JG_A), bytes = number_bytes(type, 1);
    unsigned char *copy = must_allocate(span_bytes);
    MUST(jg_fill_operand(jg_runtime_kernels(runtime), &stream, &problem, JG_A, &distribution, &error));
    MUST(jg_memory_read(&stream, storage->address, copy, span_bytes, &error));

    for (int64_t index = 0; index < ELEMENTS; ++index) {
        const int64_t batch = index / COLUMNS / ROWS, row = index / COLUMNS % ROWS, column = index % COLUMNS;
        const int64_t place = orders[0] == 'r' ? row * storage->ld + column : column * storage->ld + row;
        unsigned char *element = copy + (batch * storage->batch_stride + place) * bytes;
        uint32_t bits = 0;
        memcpy(&bits, element, bytes);
        memset(element, 0xff, bytes);
        values[index] = number_decode(type, bits);
    }
    cr_expect(copy[0] == 0xff && memcmp(copy, copy + 1, span_bytes - 1) == 0, "the padding was written");
    free(copy);
    product_destroy(&operands);
}

static double values[ELEMENTS], others[ELEMENTS];

static double moment(double centre, int power) {
    double sum = 0;
    for (int index = 0; index < ELEMENTS; ++index) sum += pow(values[index] - centre, power);
    return sum / ELEMENTS;
}

static int count_differences(void) {
    int count = 0;
    for (int index = 0; index < ELEMENTS; ++index) count += values[index] != others[index];
    return count;
}

Test(distribution, uniform_values_fill_their_range) {
    fill(JITGEMM_F16, "rcr", (jg_distribution){JG_UNIFORM, JG_FULL_MANTISSA, 1, .min = -1, .max = 5}, values);
    for (int index = 0; index < ELEMENTS; ++index) cr_assert(values[index] >= -1 && values[index] <= 5);
    cr_expect_float_eq(moment(0, 1), 2, 0.05);
    cr_expect_float_eq(moment(2, 2), 3, 0.1);
}

Test(distribution, gaussian_values_have_their_moments) {
    fill(JITGEMM_F16, "rcr", (jg_distribution){JG_GAUSSIAN, JG_FULL_MANTISSA, 1, .mean = 3, .stddev = 2}, values);
    cr_expect_float_eq(moment(0, 1), 3, 0.06);
    cr_expect_float_eq(moment(3, 2), 4, 0.16);
    cr_expect_float_eq(moment(3, 4), 48, 4.5);
}

Test(distribution, int_scale_keeps_that_many_fraction_bits) {
    fill(JITGEMM_F16, "rcr", (jg_distribution){JG_GAUSSIAN, 2, 1, .stddev = 1}, values);
    int finest = 0;
    for (int index = 0; index < ELEMENTS; ++index) {
        cr_assert_eq(fmod(values[index], 0.25), 0);
        finest += fmod(values[index], 0.5) != 0;
    }
    cr_expect_gt(finest, ELEMENTS / 3);
}

Test(distribution, values_follow_the_seed_and_not_the_layout) {
    fill(JITGEMM_BF16, "rcr", jg_distribution_exact(7), values);
    for (int index = 0; index < ELEMENTS; ++index) cr_assert(fabs(values[index]) <= 2 && fmod(values[index], 1) == 0);
    fill(JITGEMM_F16, "ccr", jg_distribution_exact(7), others);
    cr_expect_eq(count_differences(), 0);
    fill(JITGEMM_BF16, "rcr", jg_distribution_exact(8), others);
    cr_expect_gt(count_differences(), ELEMENTS / 2);
}

Test(distribution, identity_and_sequences_follow_rows_and_columns) {
    fill(JITGEMM_BF16, "ccr", (jg_distribution){.kind = JG_IDENTITY}, values);
    fill(JITGEMM_I8, "rcr", (jg_distribution){JG_SEQUENTIAL, .start = 5, .row_delta = 3, .column_delta = -2}, others);
    for (int index = 0; index < ELEMENTS; ++index) {
        const int row = index / COLUMNS % ROWS, column = index % COLUMNS;
        cr_assert_eq(values[index], row == column);
        cr_assert_eq(others[index], fmax(-128, fmin(127, 5 + 3 * row - 2 * column)));
    }
}

/* Checks a right product in which the element at `place` from D's first was then filled with `byte`. */
static jg_verdict verdict_after(bool spoils, int64_t place, uint8_t byte) {
    product_plan plan = usual_plan();
    plan.d.ld = plan.n + 8;
    product operands = product_create(&plan);
    const int64_t d_bytes = 2 * plan.m * plan.d.ld;
    uint64_t scratch = 0;
    MUST(jg_memory_allocate(JG_CHECK_STATE_BYTES + 2 * JG_GUARD_BYTES + d_bytes, &scratch, &error));
    const uint64_t d = scratch + JG_CHECK_STATE_BYTES + JG_GUARD_BYTES;
    operands.problem.d.data = (void *)(uintptr_t)d;

    const jg_check check = {jg_runtime_kernels(runtime), &stream, checked_problem(&operands.problem), scratch,
                            .exact = true};
    jg_verdict verdict;
    MUST(jg_check_poison(&check, &error));
    MUST(jg_check_expect(&check, &error));
    MUST(jitgemm_gemm(runtime, &operands.problem, device.stream));
    if (spoils) MUST(jg_memory_set(&stream, d + 2 * place, byte, 2, &error));
    MUST(jg_check_compare(&check, &verdict, &error));
    jg_memory_free(scratch);
    product_destroy(&operands);
    return verdict;
}

Test(check, finds_wrong_unwritten_and_stray_elements) {
    const product_plan plan = usual_plan();
    const int64_t ld = plan.n + 8, last = (plan.m - 1) * ld + plan.n - 1;
    const jg_verdict right = verdict_after(false, 0, 0);
    cr_expect(right.passed && right.samples > 8, "%s", right.reason);

    cr_expect_not(verdict_after(true, last, 0x3f).passed, "a wrong corner");
    cr_expect_not(verdict_after(true, 17 * ld + 21, 0xff).passed, "an element that was not written");
    cr_expect_not(verdict_after(true, plan.n, 0).passed, "a store between two rows");
    cr_expect_not(verdict_after(true, -1, 0).passed, "a store before D");
    cr_expect_not(verdict_after(true, last + JG_GUARD_BYTES / 2, 0).passed, "a store far past D");
}
