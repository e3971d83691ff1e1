/* Emulated f32 and f64: their errors beside a native sum's, the guard's verdicts, and the plan around them. */
#include "calls.h"
#include "plan/remainders.h"
#include "support/suite.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

DEVICE_SUITE(emulation);

enum { NATIVE = 0 }; /* the verdict */

static product_plan split_plan(jitgemm_type type, int64_t m, int64_t n, int64_t k, const char *orders) {
    product_plan plan = product_plan_of(m, n, k, orders, type, type);
    plan.math = JITGEMM_MATH_SPLIT;
    return plan;
}

/* A runtime that emulates, and a workspace in which the test can read the verdict. */
typedef struct emulator {
    jitgemm_runtime *runtime;
    matrix workspace;
} emulator;

static emulator emulator_open(const product_plan *plan, const char *knobs, int64_t workspace_bytes) {
    if (device.facts.sm != 90) cr_skip_test("only Hopper emulates");
    char forced[160];
    snprintf(forced, sizeof forced, "emulated=1,%s", knobs);
    emulator self = {runtime_open_likeliest(plan, (jitgemm_options){.force = forced, .tune = affordable_tune()}),
                     matrix_create((matrix_layout){JITGEMM_I32, .order = JITGEMM_ROW_MAJOR},
                                   (matrix_shape){1, 1, workspace_bytes / 4}, ROLE_OTHER)};
    cr_assert(self.runtime, "nothing has %s", forced);
    matrix_upload(&self.workspace);
    return self;
}

static void emulator_close(emulator *self) {
    jitgemm_close(self->runtime);
    matrix_destroy(&self->workspace);
}

static void lend_workspace(const emulator *self, product *operands) {
    operands->problem.workspace = matrix_data(&self->workspace);
    operands->problem.workspace_bytes = 4 * self->workspace.shape.columns;
}

/* That on the last part. */
static int verdict_of(emulator *self) {
    matrix_download(&self->workspace);
    return (int)self->workspace.values[JG_EMULATED_VERDICT_OFFSET / 4];
}

#define ONE_TILE "consumers=1,tile_m=64,tile_n=48,tile_k_bytes=128,cluster_m=1,cluster_n=1"

/* ---- Errors and verdicts ---- */

typedef enum data_kind {
    GAUSSIAN,
    POSITIVE,
    CONSTANT,       /* whose rounding errors all agree */
    LARGEST_SUMS,   /* B's columns are A's rows, or their negatives */
    SCALED_ROWS,    /* and columns of B, by up to the range either way */
    ZERO_ROWS,      /* every third */
    HALF_ZEROS,     /* in A, as after a ReLU */
    SPREAD,         /* each element times the range to a Gaussian power */
    ALONG_K,        /* A's columns times up to the range either way, and B's rows by the reciprocal */
    ONE_HUGE,       /* in A, which meets a zero in B */
    TRIANGULAR,     /* A */
    NEAR_UNDERFLOW, /* A, with a B that makes up for it */
} data_kind;

enum { EITHER = -1 };

static const struct data {
    const char *name;
    data_kind kind;
    int most_moduli; /* NATIVE where the guard must refuse, and EITHER where it may */
    double range;
} samples[] = {
    {"gaussian", GAUSSIAN, 14, 0},
    {"positive", POSITIVE, 14, 0},
    {"constant", CONSTANT, 14, 0},
    {"largest sums", LARGEST_SUMS, 14, 0},
    {"scaled rows", SCALED_ROWS, 14, 1e12},
    {"zero rows", ZERO_ROWS, 14, 0},
    {"half zeros", HALF_ZEROS, 16, 0},
    {"spread", SPREAD, 16, M_E},
    {"spread", SPREAD, EITHER, 5},
    {"spread", SPREAD, EITHER, 12},
    {"along K", ALONG_K, 15, 1.5},
    {"along K", ALONG_K, 15, 2},
    {"along K", ALONG_K, 15, 10},
    {"along K", ALONG_K, EITHER, 60},
    {"along K", ALONG_K, EITHER, 3000},
    {"along K", ALONG_K, NATIVE, 1e12},
    {"one huge", ONE_HUGE, EITHER, 1e3},
    {"one huge", ONE_HUGE, EITHER, 1e5},
    {"one huge", ONE_HUGE, NATIVE, 1e20},
    {"triangular", TRIANGULAR, NATIVE, 0},
    {"near underflow", NEAR_UNDERFLOW, NATIVE, 0},
};

static double gaussian(generator *random) {
    return sqrt(-2 * log(random_fraction(random))) * cos(2 * M_PI * random_fraction(random));
}

static double ramp(int64_t index, int64_t count, double most) {
    return pow(most, 2 * (double)index / (double)(count - 1) - 1);
}

static double draw(const struct data *data, jitgemm_type type, bool is_a, int64_t channel, int64_t k, int64_t depth,
                   generator *random) {
    const double value = gaussian(random), tiny = type == JITGEMM_F64 ? 0x1p-1000 : 0x1p-102;
    switch (data->kind) {
    case POSITIVE: return random_fraction(random);
    case CONSTANT: return 0.1;
    case LARGEST_SUMS: return (is_a || channel % 2 ? 1 : -1) * (1 + 0.013 * (double)channel) * (2 + sin((double)k));
    case SCALED_ROWS: return value * ramp(channel % 8, 8, data->range);
    case ZERO_ROWS: return channel % 3 ? value : 0;
    case HALF_ZEROS: return is_a ? fmax(value, 0) : value;
    case SPREAD: return value * pow(data->range, gaussian(random));
    case ALONG_K: return value * ramp(k, depth, is_a ? data->range : 1 / data->range);
    case ONE_HUGE: return k != 5 ? value : is_a ? data->range : 0;
    case TRIANGULAR: return is_a && k > channel ? 0 : value;
    case NEAR_UNDERFLOW: return is_a ? value * tiny : value / tiny;
    default: return value;
    }
}

static void set_inputs(product *operands, const struct data *data) {
    generator random = {1};
    const jitgemm_type type = operands->problem.a.type;
    const int64_t depth = operands->problem.k;
    for (int is_a = 0; is_a < 2; ++is_a) {
        matrix *input = is_a ? &operands->a : &operands->b;
        for (int64_t channel = 0; channel < (is_a ? input->period.rows : input->period.columns); ++channel) {
            for (int64_t k = 0; k < depth; ++k) {
                const double value = draw(data, type, is_a, channel, k, depth, &random);
                matrix_row(input, 0, is_a ? channel : k)[is_a ? k : channel] =
                    type == JITGEMM_F32 ? (float)value : value;
            }
        }
        matrix_upload(input);
    }
}

/* Each is over the sum of the terms' magnitudes. The first two are norms over D. */
typedef struct errors {
    double found, native, worst;
} errors;

static errors errors_of(const product *operands) {
    const matrix_shape period = operands->d.period;
    errors total = {0};
    for (int64_t index = 0; index < period.rows * period.columns; ++index) {
        long double exact = 0, magnitude = DBL_MIN;
        double native = 0;
        for (int64_t k = 0; k < operands->problem.k; ++k) {
            const double a = matrix_at(&operands->a, 0, index / period.columns, k);
            const double b = matrix_at(&operands->b, 0, k, index % period.columns);
            native =
                operands->problem.a.type == JITGEMM_F64 ? fma(a, b, native) : fmaf((float)a, (float)b, (float)native);
            exact += (long double)a * b;
            magnitude += fabsl((long double)a * b);
        }
        const double error = (double)(fabsl(operands->d.values[index] - exact) / magnitude);
        total.found = hypot(total.found, error);
        total.native = hypot(total.native, (double)((native - exact) / magnitude));
        total.worst = fmax(total.worst, isnan(error) ? INFINITY : error);
    }
    return total;
}

static void compare_errors(jitgemm_type type, int64_t k) {
    const int64_t side = device.simulated ? 24 : 1024;
    const product_plan plan = split_plan(type, side, side, k, "rrr");
    emulator self = emulator_open(&plan, ONE_TILE, 48 * side * (side + k + 128));
    product operands = product_create(&plan);
    lend_workspace(&self, &operands);
    const double bound = (16 + sqrt((double)k)) * (type == JITGEMM_F64 ? DBL_EPSILON : FLT_EPSILON);
    for (const struct data *data = samples; data < samples + JG_COUNT(samples); ++data) {
        set_inputs(&operands, data);
        cr_assert(call_succeeds(self.runtime, &operands.problem, device.stream));
        matrix_download(&operands.d);
        const errors error = errors_of(&operands);
        const int verdict = verdict_of(&self);
        printf("%s K %4ld %-14s %-7.2g verdict %2d, error %.2f of a native sum's, and %.3f of the bound\n",
               jg_type_name(type), k, data->name, data->range, verdict, error.found / error.native,
               error.worst / bound);
        cr_expect(data->most_moduli == EITHER || (verdict <= data->most_moduli && !verdict == !data->most_moduli),
                  "%s %g: the verdict is %d", data->name, data->range, verdict);
        cr_expect_leq(error.worst, bound, "%s %g", data->name, data->range);
        if (verdict != NATIVE) cr_expect_leq(error.found, 1.5 * error.native, "%s %g", data->name, data->range);
    }
    product_destroy(&operands);
    emulator_close(&self);
}

Test(emulation, f32_errs_no_more_than_a_native_sum_or_is_refused) {
    compare_errors(JITGEMM_F32, 1000);
    if (!device.simulated) compare_errors(JITGEMM_F32, 4096);
}

Test(emulation, f64_errs_no_more_than_a_native_sum_or_is_refused) {
    compare_errors(JITGEMM_F64, 1000);
    if (!device.simulated) compare_errors(JITGEMM_F64, 4096);
}

/* ---- Exact products ---- */

static void expect_exact(const product_plan *plan, const char *knobs, int64_t workspace_bytes) {
    emulator self = emulator_open(plan, knobs, workspace_bytes);
    product operands = product_create(plan);
    lend_workspace(&self, &operands);
    cr_expect(call_is_right(self.runtime, &operands, device.stream), "%s", knobs);
    cr_expect_gt(verdict_of(&self), NATIVE, "%s", knobs);
    product_destroy(&operands);
    emulator_close(&self);
}

Test(emulation, takes_misaligned_batches_with_an_addend_and_a_bias) {
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        product_plan plan = split_plan(type, 37, 71, 259, type == JITGEMM_F32 ? "ccc" : "crr");
        plan.batch = 2;
        plan.a.offset = plan.b.offset = plan.d.offset = 1;
        plan.a.unguarded = plan.b.unguarded = true;
        plan.b.batch_stride = JITGEMM_BROADCAST;
        plan.bias = (matrix_layout){.type = type};
        plan.bias_axis = JITGEMM_PER_COLUMN;
        plan.alpha = -0.5, plan.beta = 2;
        plan.alpha_on_device = true;
        expect_exact(&plan, ONE_TILE, JG_MIB);
    }
}

Test(emulation, runs_a_program_with_an_amax_in_clusters) {
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        product_plan plan = split_plan(type, 100, 40, 256, "rcr");
        product_plan_set_program(&plan, "y = relu(acc + bias:column) * gate:matrix; amax(peak, y); y");
        expect_exact(&plan, "consumers=1,tile_m=64,tile_n=48,cluster_m=2,cluster_n=1", JG_MIB);
    }
}

Test(emulation, leaves_any_epilogue_to_the_interpreter) {
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        product_plan plan = split_plan(type, 50, 41, 256, "rcr");
        plan.beta = 2, plan.activation = JITGEMM_RELU;
        expect_exact(&plan, "unfused=1," ONE_TILE, JG_MIB);
    }
}

Test(emulation, goes_in_parts_through_a_small_workspace) {
    const product_plan plan = split_plan(JITGEMM_F32, 2060, 24, 256, "rrr");
    expect_exact(&plan, ONE_TILE, 2 * JG_MIB);
}

Test(emulation, gives_way_to_a_native_kernel_without_enough_workspace) {
    if (device.facts.sm != 90) cr_skip_test("only Hopper emulates");
    const product_plan plan = split_plan(JITGEMM_F64, 40, 24, 256, "rcr");
    emulator self = emulator_open(&plan, ONE_TILE, 1024);
    product operands = product_create(&plan);
    lend_workspace(&self, &operands);
    cr_expect(call_is_right(self.runtime, &operands, device.stream));
    cr_expect_eq(verdict_of(&self), -1, "the workspace was written");
    product_destroy(&operands);
    emulator_close(&self);
}

/* The same graph takes one path and then the other, and each leaves beta's share in D once. */
Test(emulation, a_graph_follows_the_data_of_each_replay) {
    static const double specials[] = {INFINITY, 1, NAN, 0x1p100, 2};
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        product_plan plan = split_plan(type, 24, 40, 300, "rcr");
        plan.beta = -1;
        emulator self = emulator_open(&plan, ONE_TILE, JG_MIB);
        product operands = product_create(&plan);
        lend_workspace(&self, &operands);
        matrix_set_constant(&operands.b, 1);
        matrix_upload(&operands.b);
        capture_begin(device.stream);
        cr_assert(call_succeeds(self.runtime, &operands.problem, device.stream));
        CUgraphExec graph = capture_end(device.stream);
        for (const double *special = specials; special < specials + JG_COUNT(specials); ++special) {
            matrix_set_constant(&operands.a, 1);
            matrix_row(&operands.a, 0, 7)[299] = *special;
            matrix_upload(&operands.a);
            matrix_set_constant(&operands.d, 50);
            matrix_upload(&operands.d);
            MUST(jg_driver.cuGraphLaunch(graph, device.stream));
            matrix_download(&operands.d);
            const double found = matrix_at(&operands.d, 0, 7, 3);
            cr_expect(isnan(*special) ? isnan(found) : found == *special + 249, "%g gave %g", *special, found);
            cr_expect_eq(matrix_at(&operands.d, 0, 8, 3), 250);
            cr_expect_eq(verdict_of(&self) != NATIVE, *special <= 2, "%g", *special);
        }
        MUST(jg_driver.cuGraphExecDestroy(graph));
        product_destroy(&operands);
        emulator_close(&self);
    }
}

/* Alpha times the two units would underflow, though the result does not. */
Test(emulation, a_tiny_alpha_takes_the_native_path) {
    product_plan plan = split_plan(JITGEMM_F32, 24, 40, 256, "rcr");
    plan.alpha = 0x1p-125;
    emulator self = emulator_open(&plan, ONE_TILE, JG_MIB);
    product operands = product_create(&plan);
    lend_workspace(&self, &operands);
    cr_expect(call_is_right(self.runtime, &operands, device.stream));
    cr_expect_eq(verdict_of(&self), NATIVE);
    product_destroy(&operands);
    emulator_close(&self);
}

Test(emulation, any_tiles_and_alignment_give_the_same_bits) {
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        uint64_t digests[2];
        for (int turn = 0; turn < 2; ++turn) {
            product_plan plan = split_plan(type, 70, 40, 330, "rcr");
            plan.a.offset = turn;
            emulator self = emulator_open(&plan, turn ? "consumers=2,tile_m=128,tile_k_bytes=256" : ONE_TILE, JG_MIB);
            product operands = product_create_inexact(&plan);
            cr_assert(call_succeeds(self.runtime, &operands.problem, device.stream));
            digests[turn] = product_digest(&operands, device.stream);
            product_destroy(&operands);
            emulator_close(&self);
        }
        cr_expect_eq(digests[0], digests[1], "%s", jg_type_name(type));
    }
}

/* ---- The remainders ---- */

Test(remainders, no_sum_of_limbs_can_round) {
    for (int more = 0; more < JG_MODULUS_COUNTS; ++more) {
        const jg_remainder_table *table = &jg_remainders_get()->tables[more];
        for (int limb = 0; limb < JG_LIMBS; ++limb) {
            double most = 0;
            for (int index = 0; index < JG_FEWEST_MODULI + more; ++index) /* a weight is at most half the product */
                most +=
                    (JG_MODULUS(index) - 1.0) * (fabs(table->weights[index][limb]) + fabs(table->product[limb]) / 2);
            cr_expect_lt(most + fabs(table->product[limb]), 0x1p53, "limb %d of %d", limb, JG_FEWEST_MODULI + more);
        }
    }
}
