/* Ready kernels serve without the tuner's check, and an older compiler has made them. So each is run once here. */
#include "core/columns.h"
#include "gemm/calls.h"
#include "gemm/candidates.h"
#include "gemm/complex_product.h"
#include "gemm/problems.h"
#include "shapes/export.h"
#include "skip.h"

TestSuite(kernels, .init = open_hopper_or_skip, .fini = device_close);

enum { SHARDS = 4, SIMULATED_STEP = 127, ATTEMPTS = 100 };

typedef struct shard {
    int number, rows, ran;
} shard;

/* It goes round the ring, and multiplies something. */
static bool draw_plan(const problem_kind *kind, const jg_candidate *candidate, generator *random, product_plan *plan) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        *plan = plan_in_style(kind, candidate, STYLE_DEEP, random);
        const jg_key key = key_in_kind(kind, plan);
        if (plan->alpha != 0 && !jg_candidate_reject_reason(candidate, &key, &device.facts)) return true;
    }
    return false;
}

/* The key's own sizes, cut down in steps that keep its alignments. */
static complex_plan complex_plan_like(const jg_key *key, const jg_candidate *candidate, char orders[JG_MATRICES + 1]) {
    enum { STEP = 64 };
    memcpy(orders, jg_key_spell(key).text[JG_COLUMN_LAYOUT], JG_MATRICES + 1);
    const int64_t steps_of_k = 4 + knob_value(candidate, "split_k", 1);
    return (complex_plan){
        .m = jg_min(key->m, key->m % STEP + STEP),
        .n = jg_min(key->n, key->n % STEP + STEP),
        .k = jg_min(key->k, key->k % STEP + steps_of_k * STEP),
        .batch = jg_min(key->batch, key->m < 16 ? 500 : 3),
        .type = key->formats[JG_A].type,
        .orders = orders,
        .d_padding = key->formats[JG_D].align_bytes < JG_FULL_ALIGN_BYTES && key->n % 2 == 0,
        .alpha = 1 - I,
        .beta = 2 * I,
        .is_conjugated = {true, false},
        .has_pointer_arrays = key->indirect,
    };
}

static bool is_right_on(jitgemm_runtime *runtime, const jg_key *key, const jg_candidate *candidate, uint64_t seed) {
    if (jg_key_is_complex(key)) {
        char orders[JG_MATRICES + 1];
        const complex_plan plan = complex_plan_like(key, candidate, orders);
        return complex_call_is_right(runtime, &plan);
    }
    problem_kind kind = {.key = *key};
    snprintf(kind.program.text, sizeof kind.program.text, "%.*s", (int)sizeof kind.program.text - 1,
             jg_program_describe(&key->program).text);
    kind.key.program = (jg_program){0};
    product_plan plan;
    if (!draw_plan(&kind, candidate, &(generator){seed}, &plan))
        return device.simulated; /* whose limit on work may leave no problem that suits the kernel */
    product operands = product_create(&plan);
    const bool is_right = call_is_right(runtime, &operands, device.stream);
    product_destroy(&operands);
    return is_right;
}

static jitgemm_status run_row(void *closure, const jg_export_row *row, jg_error *error) {
    shard *own = closure;
    if (own->rows++ % (SHARDS * (device.simulated ? SIMULATED_STEP : 1)) != own->number) return JITGEMM_OK;
    jg_candidate candidate;
    JG_TRY(jg_candidate_from_settings(&row->choice.winner, &candidate, error));
    const jg_settings_text force = force_text(&candidate);
    jitgemm_runtime *runtime = runtime_open_with(
        (jitgemm_options){.force = force.text, .tune = JITGEMM_TUNE_NEVER, .reproducible = row->key.reproducible});
    cr_expect(is_right_on(runtime, &row->key, &candidate, (uint64_t)own->rows), "%s, as for %s", force.text,
              jg_key_describe(&row->key).text);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), 0, "row %d was not served by its kernel", own->rows);
    own->ran += jitgemm_count(runtime, JITGEMM_COUNT_MISSES) > 0;
    jitgemm_close(runtime);
    return JITGEMM_OK;
}

static void run_shard(int number) {
    shard own = {.number = number};
    jg_error error;
    static const char *const lists[] = {"data/models.csv", "data/solvers.csv", "data/converted.csv", "data/rest.csv",
                                        "data/thin.csv"};
    for (int list = 0; list < JG_COUNT(lists); ++list)
        cr_assert(!jg_export_read(lists[list], run_row, &own, &error), "%s", error.message);
    cr_expect_gt(own.ran, 0);
}

Test(kernels, shard_0) {
    run_shard(0);
}
Test(kernels, shard_1) {
    run_shard(1);
}
Test(kernels, shard_2) {
    run_shard(2);
}
Test(kernels, shard_3) {
    run_shard(3);
}

static jitgemm_status run_with_addend(void *ran, const jg_export_row *row, jg_error *error) {
    product_plan plan = product_plan_of(16, 128, 4096, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    const jg_key asked = key_of(&plan);
    jg_key key = asked;
    key.m = row->key.m, key.n = row->key.n, key.k = row->key.k, key.batch = row->key.batch;
    jg_candidate candidate;
    JG_TRY(jg_candidate_from_settings(&row->choice.winner, &candidate, error));
    if (jg_key_compare(&key, &row->key) != 0 || strcmp(candidate.family->name, "hopper") != 0 ||
        knob_value(&candidate, "tile_n", 0) > 32 || jg_candidate_reject_reason(&candidate, &asked, &device.facts))
        return JITGEMM_OK;

    plan.c = plan.d, plan.beta = 1;
    const jg_settings_text force = force_text(&candidate);
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.force = force.text, .tune = JITGEMM_TUNE_NEVER});
    product operands = product_create(&plan);
    cr_expect(call_is_right(runtime, &operands, device.stream), "%s", force.text);
    cr_expect_eq(jitgemm_count(runtime, JITGEMM_COUNT_COMPILES), 0, "%s is not ready", force.text);
    product_destroy(&operands);
    jitgemm_close(runtime);
    ++*(int *)ran;
    return JITGEMM_OK;
}

/* In a narrow tile, part of a warp prefetches the addend just before the first wgmma. See wait_for_phase in
 * ptx/cluster.cuh. */
Test(kernels, a_warp_that_diverged_multiplies_as_one) {
    int ran = 0;
    jg_error error;
    cr_assert(!jg_export_read("data/models.csv", run_with_addend, &ran, &error), "%s", error.message);
    cr_expect_gt(ran, 0);
}
