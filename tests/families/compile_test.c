/* A sample of each family's candidates goes through the real NVRTC, for each architecture that the family allows. */
#include "cover.h"
#include "plan/helpers.h"

#include "core/simplify.h"
#include "jit/jit.h"
#include "verify/check.h"
#include "verify/distribution.h"
#include "verify/spacer.h"

#include <criterion/criterion.h>

#include <stdlib.h>
#include <string.h>

enum { MAX_RECIPES = 256, ATTEMPTS = 100 };

typedef struct recipe_list {
    int count;
    jg_cubin_id ids[MAX_RECIPES];
    bool may_be_slow; /* they only have to compile, since the tuner drops a kernel that spills or serialises */
} recipe_list;

static void add_recipe(recipe_list *list, jg_recipe recipe, const jg_device *device) {
    for (int index = 0; index < list->count; ++index)
        if (strcmp(list->ids[index].recipe.text, recipe.text) == 0) return;
    cr_assert_lt(list->count, MAX_RECIPES);
    list->ids[list->count++] = jg_jit_identify(&recipe, device->arch);
}

static void add_candidate(recipe_list *list, const jg_candidate *candidate, const jg_key *key,
                          const jg_device *device) {
    jg_recipe recipes[JG_MAX_PLAN_KERNELS];
    const int count = jg_candidate_recipes(candidate, key, recipes);
    for (int index = 0; index < count; ++index) add_recipe(list, recipes[index], device);
}

/* For one in `stride` of the kinds of input: in turn the cost model's pick, which runs unmeasured, and any proposal. */
static void add_family(recipe_list *list, const jg_family *family, const jg_device *device, int stride) {
    generator random = {device->sm};
    const int first_recipe = list->count;
    for (int kind = device->sm / 10 % stride; kind < input_kind_count(); kind += stride)
        for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
            const jg_key key = sample_key_of(input_kind_at(kind), &random, 15);
            if ((jg_key_operations(&key) < 1e8 && key.batch < 1000) || key.program.node_count) continue;
            const candidate_sample sampled = sample_candidates(&random, family, &key, device);
            if (sampled.count == 0) continue;
            add_candidate(list, one_in(&random, 2) ? &sampled.any : &sampled.likeliest, &key, device);
            break;
        }
    cr_assert_gt(list->count, first_recipe, "%s proposes nothing for %s", family->name, device->arch);
}

/* The cost model's pick for each of the manual's programs, and for an addend. */
static void add_documented_programs(recipe_list *list, int64_t m, const jg_device *device) {
    for (int index = 0; index <= DOCUMENTED_PROGRAMS; ++index) {
        const jg_format rows = {JITGEMM_BF16, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
        jg_key key = {m, 4096, 4096, 1, .formats = {rows, rows, rows}, .has_addend = index == DOCUMENTED_PROGRAMS};
        key.formats[JG_B].order = JITGEMM_COL_MAJOR;
        if (!key.has_addend) {
            const documented_program *program = &documented_programs[index];
            jg_error error;
            key.fusions[JG_B].is_gated = program->is_gated;
            if (program->has_fp8_output && device->sm >= 89) key.formats[JG_D].type = JITGEMM_E4M3;
            cr_assert_eq(jg_key_read_epilogue(&key, program->text, &error), JITGEMM_OK, "%s", error.message);
        }
        const candidate_sample sampled = sample_candidates(&(generator){1}, NULL, &key, device);
        cr_assert_gt(sampled.count, 0);
        add_candidate(list, &sampled.likeliest, &key, device);
    }
}

/* The cost model's pick for complex types, which few samples have. */
static void add_complex_products(recipe_list *list, const jg_device *device) {
    for (jitgemm_type type = JITGEMM_CF32; type <= JITGEMM_CF64; ++type) {
        const jg_format rows = {type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
        const jg_key key = {2048, 2048, 2048, 1, .formats = {rows, rows, rows}};
        const candidate_sample sampled = sample_candidates(&(generator){1}, NULL, &key, device);
        cr_assert_gt(sampled.count, 0);
        add_candidate(list, &sampled.likeliest, &key, device);
        if (device->sm == 90) add_recipe(list, jg_check_recipe(&key), device);
    }
}

/* Likewise for arrays of pointers to large entries, and to tiny ones. */
static void add_indirect_products(recipe_list *list, const jg_device *device) {
    for (int64_t side = 20; side <= 1000; side *= 50) {
        const jg_format rows = {JITGEMM_BF16, JITGEMM_ROW_MAJOR, side % 8 ? 8 : JG_FULL_ALIGN_BYTES};
        const jg_key key = {
            side, side, side, 4096, .formats = {rows, rows, rows}, .has_addend = 1, .indirect = JG_ALL_INDIRECT};
        const candidate_sample sampled = sample_candidates(&(generator){1}, NULL, &key, device);
        cr_assert_gt(sampled.count, 0);
        add_candidate(list, &sampled.likeliest, &key, device);
    }
}

/* The cost model's pick for a large split product, which is emulated. */
static void add_emulated_products(recipe_list *list, const jg_device *device) {
    for (jitgemm_type type = JITGEMM_F32; type <= JITGEMM_F64; ++type) {
        const jg_format rows = {type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
        const jg_key key = {4096, 4096, 4096, 1, .formats = {rows, rows, rows}, .math = JITGEMM_MATH_SPLIT};
        const candidate_sample sampled = sample_candidates(&(generator){1}, NULL, &key, device);
        cr_assert(sampled.likeliest.knobs[JG_EMULATED]);
        add_candidate(list, &sampled.likeliest, &key, device);
    }
}

static void expect_clean_compiles(const recipe_list *list, const char *compiler) {
    jg_jit_batch *batch = NULL;
    jg_error error;
    cr_assert_eq(jg_jit_start((jg_jit_limits){0}, list->ids, list->count, &batch, &error), JITGEMM_OK, "%s",
                 error.message);
    for (int taken = 0; taken < list->count; ++taken) {
        int index = 0;
        jg_cubin cubin;
        cr_assert_eq(jg_jit_next(batch, &index, &cubin, &error), JITGEMM_OK, "%s", error.message);
        cr_expect_not_null(strstr(cubin.compiler, compiler), "%s", cubin.compiler);
        cr_expect_gt(cubin.registers, 0, "the assembler's report is missing");
        free(cubin.image);
        if (list->may_be_slow) continue;
        cr_expect_leq(cubin.spill_bytes, JG_TOLERATED_SPILL_BYTES, "%s spills %d bytes", cubin.id.recipe.text,
                      cubin.spill_bytes);
        cr_expect_not(cubin.serialised, "%s has serialised wgmma", cubin.id.recipe.text);
    }
    jg_jit_finish(batch);
}

static void compile_sample(int sm, int stride, const char *compiler) {
    static recipe_list list;
    const jg_device device = sample_device(sm);
    for (int index = 0; index < jg_family_count; ++index)
        if (sm >= jg_families[index]->min_sm && sm <= jg_families[index]->max_sm)
            add_family(&list, jg_families[index], &device, stride);
    add_documented_programs(&list, 4096, &device);
    add_complex_products(&list, &device);
    add_indirect_products(&list, &device);
    if (sm == 90) add_emulated_products(&list, &device);
    for (jg_helper helper = 0; helper < JG_HELPERS; ++helper)
        add_recipe(&list, jg_helper_recipe(helper, &device), &device);
    add_recipe(&list, jg_fill_recipe(), &device);
    add_recipe(&list, jg_spacer_recipe(), &device);
    add_recipe(&list, jg_check_recipe(&(jg_key){.formats[JG_D].type = JITGEMM_I32}), &device);
    add_recipe(&list, jg_check_recipe(&(jg_key){.activation = JITGEMM_RELU}), &device);
    expect_clean_compiles(&list, compiler);
}

/* On the H100, or the nearest architecture that the family has. */
Test(compile, every_value_of_every_compiled_knob) {
    static recipe_list list;
    for (int index = 0; index < jg_family_count; ++index) {
        const jg_family *family = jg_families[index];
        const jg_device device = sample_device((int)jg_max(family->min_sm, jg_min(family->max_sm, 90)));
        keyed_candidate cover[MAX_COVER_SIZE];
        const int count = cover_family(family, &device, cover);
        cr_expect_gt(count, 0, "%s", family->name);
        for (int place = 0; place < count; ++place)
            add_candidate(&list, &cover[place].candidate, &cover[place].key, &device);
    }
    expect_clean_compiles(&list, "NVRTC");
}

Test(compile, the_manuals_programs_for_a_few_rows) {
    static recipe_list list;
    const jg_device device = sample_device(90);
    add_documented_programs(&list, 16, &device);
    expect_clean_compiles(&list, "NVRTC");
}

/* The simulated sweep runs such kernels, but never gives them to NVRTC. */
Test(compile, random_programs_and_legal_knobs_that_are_not_proposed) {
    static recipe_list list = {.may_be_slow = true};
    const jg_device device = sample_device(90);
    generator random = {1};
    for (int added = 0; added < 6 * jg_family_count;) {
        const jg_key key = sample_key(&random, 13);
        if (added % 3 && !key.program.node_count) continue;
        candidate_sample sampled = sample_candidates(&random, jg_families[added % jg_family_count], &key, &device);
        if (sampled.count == 0) continue;
        for (int step = 0; step < 20; ++step) (void)sample_another_knob(&random, &sampled.any, &key, &device);
        add_candidate(&list, &sampled.any, &key, &device);
        if (key.program.node_count && added < 3) add_recipe(&list, jg_check_recipe(&key), &device);
        ++added;
    }
    expect_clean_compiles(&list, "NVRTC");
}

Test(compile, sm_80) {
    compile_sample(80, 1, "NVRTC");
}
Test(compile, sm_89) {
    compile_sample(89, 2, "NVRTC");
}
Test(compile, sm_90a) {
    compile_sample(90, 1, "NVRTC");
}
Test(compile, sm_100) {
    compile_sample(100, 2, "NVRTC");
}
Test(compile, sm_120) {
    compile_sample(120, 3, "NVRTC");
}

Test(compile, with_the_oldest_nvrtc) {
    const char *oldest = getenv("JITGEMM_OLDEST_NVRTC");
    if (!oldest) cr_skip_test("JITGEMM_OLDEST_NVRTC is not set");
    setenv("JITGEMM_NVRTC", oldest, 1);
    compile_sample(90, 1, "NVRTC 12.4");
}
