/* Split f32 beside SGEMM, which is cuBLAS's where that is found, and otherwise a loop of fused multiply-adds. */
#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/suite.h"

#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

DEVICE_SUITE(split);

enum { LONGEST_K = 4096 };

/* Both inputs run along K, on lines that are aligned for any K. */
static product_plan split_plan(int64_t k) {
    const int64_t side = device.simulated ? 40 : 1024;
    product_plan plan = product_plan_of(side, side, k, "rcc", JITGEMM_F32, JITGEMM_F32);
    plan.a.ld = plan.b.ld = jg_round_up(k, 4);
    plan.math = JITGEMM_MATH_SPLIT;
    return plan;
}

/* A runtime for each family, which does not split K, since that shortens the sums; and on a GPU one that tunes. Where
 * it can, a family keeps one kernel for every K. NULL if it has none. */
static int contender_count(void) {
    return jg_family_count + !device.simulated;
}

static const char *contender_name(int contender) {
    return contender < jg_family_count ? jg_families[contender]->name : "tuned";
}

static jitgemm_runtime *contender_open(int contender, const product_plan *plan) {
    if (contender == jg_family_count) return runtime_open(NULL);
    const product_plan longest_plan = split_plan(LONGEST_K);
    const jg_key longest = key_of(&longest_plan), key = key_of(plan);
    char forced[64];
    jg_candidate candidate;
    snprintf(forced, sizeof forced, "%s,split_k=1", contender_name(contender));
    const bool found = (pick_likeliest(&longest, forced, &candidate) &&
                        !jg_candidate_reject_reason(&candidate, &key, &device.facts)) ||
                       pick_likeliest(&key, forced, &candidate);
    return found ? runtime_open(force_text(&candidate).text) : NULL;
}

/* Leaves the result in D's table. False if the contender has no kernel. */
static bool multiply_split(int contender, const product_plan *plan, product *operands) {
    jitgemm_runtime *runtime = contender_open(contender, plan);
    if (!runtime) return false;
    matrix_set_constant(&operands->d, 7);
    matrix_upload(&operands->d);
    cr_assert(call_succeeds(runtime, &operands->problem, device.stream));
    matrix_download(&operands->d);
    jitgemm_close(runtime);
    return true;
}

typedef struct dot_product {
    float single;
    double exact, magnitude;
} dot_product;

static dot_product dot(const product *operands, int64_t row, int64_t column) {
    dot_product sums = {0};
    const double *a = matrix_row(&operands->a, 0, row), *b = operands->b.values + column;
    for (int64_t k = 0; k < operands->problem.k; ++k, b += operands->b.period.columns) {
        sums.single = fmaf((float)a[k], (float)*b, sums.single);
        sums.exact += a[k] * *b;
        sums.magnitude += fabs(a[k] * *b);
    }
    return sums;
}

/* ---- Errors ---- */

static struct {
    void *handle;
    int (*sgemm)(void *, int, int, int, int, int, const float *, const void *, int, const void *, int, const float *,
                 void *, int);
} cublas;

static void open_cublas(void) {
    void *library = device.simulated ? NULL : dlopen("libcublas.so.13", RTLD_NOW);
    if (!library) return;
    int (*create)(void **) = (int (*)(void **))dlsym(library, "cublasCreate_v2");
    int (*set_stream)(void *, CUstream) = (int (*)(void *, CUstream))dlsym(library, "cublasSetStream_v2");
    *(void **)&cublas.sgemm = dlsym(library, "cublasSgemm_v2");
    MUST(create(&cublas.handle));
    MUST(set_stream(cublas.handle, device.stream));
}

/* Leaves the result in D's table. */
static void multiply_single(product *operands, const dot_product *dots) {
    const jitgemm_problem *p = &operands->problem;
    matrix *d = &operands->d;
    if (cublas.handle) {
        enum { PLAIN, TRANSPOSED };
        MUST(cublas.sgemm(cublas.handle, TRANSPOSED, PLAIN, (int)p->m, (int)p->n, (int)p->k, &(float){1}, p->a.data,
                          (int)p->a.ld, p->b.data, (int)p->b.ld, &(float){0}, p->d.data, (int)p->m));
        matrix_download(d);
        return;
    }
    matrix_set_constant(d, 0);
    for (int64_t index = 0; index < d->period.rows * d->period.columns; ++index) d->values[index] = dots[index].single;
}

/* The root mean square, with each element's error measured against the sum of its absolute products. */
static double error_of(const matrix *d, const dot_product *dots) {
    const int64_t count = d->period.rows * d->period.columns;
    double squares = 0;
    for (int64_t index = 0; index < count; ++index)
        squares += pow((d->values[index] - dots[index].exact) / dots[index].magnitude, 2);
    return sqrt(squares / (double)count);
}

typedef enum data_kind { GAUSSIAN, POSITIVE, SCALED_ROWS, SCALED_COLUMNS } data_kind;

static double draw(data_kind data, generator *random) {
    const double first = random_fraction(random);
    return data == POSITIVE ? first : sqrt(-2 * log(first)) * cos(2 * M_PI * random_fraction(random));
}

/* From 1e-15 to 1e15. */
static double scale_at(int64_t index, int64_t count) {
    return pow(10, 30 * (double)index / (double)jg_max(count - 1, 1) - 15);
}

static void set_inputs(product *operands, data_kind data) {
    generator random = {1};
    matrix *a = &operands->a, *b = &operands->b;
    for (int64_t k = 0; k < operands->problem.k; ++k) {
        const double along_k = data == SCALED_COLUMNS ? scale_at(k, operands->problem.k) : 1;
        for (int64_t row = 0; row < a->period.rows; ++row) {
            const double scale = data == SCALED_ROWS ? scale_at(row, a->period.rows) : along_k;
            matrix_row(a, 0, row)[k] = (float)(draw(data, &random) * scale);
        }
        for (int64_t column = 0; column < b->period.columns; ++column)
            matrix_row(b, 0, k)[column] = (float)(draw(data, &random) / along_k);
    }
    matrix_upload(a);
    matrix_upload(b);
}

static void compare_errors(data_kind data, const char *name, int64_t k) {
    const product_plan plan = split_plan(k);
    product operands = product_create(&plan);
    const matrix_shape period = operands.d.period;
    set_inputs(&operands, data);
    dot_product *dots = must_allocate(period.rows * period.columns * (int64_t)sizeof *dots);
    for (int64_t index = 0; index < period.rows * period.columns; ++index)
        dots[index] = dot(&operands, index / period.columns, index % period.columns);
    multiply_single(&operands, dots);
    const double single_error = error_of(&operands.d, dots);

    for (int contender = 0; contender < contender_count(); ++contender) {
        if (!multiply_split(contender, &plan, &operands)) continue;
        const double error = error_of(&operands.d, dots);
        printf("%-14s K %4ld  %s %.2e  %-8s %.2e  ratio %.2f\n", name, k, cublas.handle ? "cuBLAS" : "f32 loop",
               single_error, contender_name(contender), error, error / single_error);
        cr_expect_leq(error, 2 * single_error, "%s data, K %ld, %s", name, k, contender_name(contender));
    }
    free(dots);
    product_destroy(&operands);
}

static void compare_at_each_k(data_kind data, const char *name) {
    static const int64_t depths[] = {1, 16, 100, 1000, LONGEST_K};
    open_cublas();
    for (int index = 0; index < JG_COUNT(depths); ++index) compare_errors(data, name, depths[index]);
}

Test(split, errs_at_most_twice_as_much_as_sgemm_on_gaussian_data) {
    compare_at_each_k(GAUSSIAN, "gaussian");
}
Test(split, errs_at_most_twice_as_much_as_sgemm_on_positive_data) {
    compare_at_each_k(POSITIVE, "positive");
}
Test(split, errs_at_most_twice_as_much_as_sgemm_on_scaled_rows) {
    compare_at_each_k(SCALED_ROWS, "scaled rows");
}
Test(split, errs_at_most_twice_as_much_as_sgemm_on_scaled_columns) {
    compare_at_each_k(SCALED_COLUMNS, "scaled columns");
}

/* ---- Values that are not finite ---- */

static bool are_alike(float left, float right) {
    return isfinite(left) ? isfinite(right) : isnan(left) ? isnan(right) : left == right;
}

/* Each sum is one special value times another, plus 0 or an infinity of either sign from further along K. */
static void set_special_inputs(product *operands) {
    static const float specials[] = {0,   1,       -1.5F,    0.3F,    2,      INFINITY,     -INFINITY,
                                     NAN, FLT_MAX, -FLT_MAX, FLT_MIN, 1e-40F, -FLT_TRUE_MIN};
    static const float later[] = {0, INFINITY, -INFINITY};
    matrix *a = &operands->a, *b = &operands->b;
    const int64_t last_k = operands->problem.k - 1;
    matrix_set_constant(a, 0);
    matrix_set_constant(b, 0);
    for (int64_t index = 0; index < a->period.rows; ++index) {
        matrix_row(a, 0, index)[0] = matrix_row(b, 0, 0)[index] = specials[index % JG_COUNT(specials)];
        matrix_row(a, 0, index)[last_k] = later[index / JG_COUNT(specials) % JG_COUNT(later)];
        matrix_row(b, 0, last_k)[index] = 1;
    }
    matrix_upload(a);
    matrix_upload(b);
}

/* A product that overflows may or may not do so before it meets an infinity. */
Test(split, infinities_and_nans_reach_the_same_elements_as_in_f32) {
    const product_plan plan = split_plan(1000);
    product operands = product_create(&plan);
    set_special_inputs(&operands);
    const matrix_shape period = operands.d.period;
    for (int contender = 0; contender < contender_count(); ++contender) {
        if (!multiply_split(contender, &plan, &operands)) continue;
        for (int64_t index = 0; index < period.rows * period.columns; ++index) {
            const int64_t row = index / period.columns, column = index % period.columns;
            const dot_product expected = dot(&operands, row, column);
            const float found = (float)operands.d.values[index];
            if (!are_alike(found, expected.single) && !are_alike(found, (float)expected.exact))
                cr_assert_fail("%s: %g * %g + %g is %g", contender_name(contender), matrix_row(&operands.a, 0, row)[0],
                               operands.b.values[column], matrix_row(&operands.a, 0, row)[plan.k - 1], found);
        }
    }
    product_destroy(&operands);
}
