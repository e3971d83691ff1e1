/* The skinny family, whose K-major and aligned inputs the sweep seldom draws. */
#include "calls.h"
#include "candidates.h"
#include "support/suite.h"
#include "sweep.h"

DEVICE_SUITE(skinny);

enum { GPU_KERNELS_PER_CASE = 6, DRAWS = 2000 };

static bool has_feature(const jg_key *key, feature which) {
    return which == FEATURE_GATED ? jg_key_is_gated(key) : which != FEATURE_GROUPED || jg_key_is_grouped(key);
}

/* A kind with both features and these bits in B, laid out as a linear layer. */
static problem_kind draw_kind(feature first, feature second, int b_bits, generator *random) {
    for (;;) {
        problem_kind kind = random_fused_kind(first, random);
        jg_format *formats = kind.key.formats;
        if (jg_type_bits(formats[JG_B].type) != b_bits || !has_feature(&kind.key, second)) continue;
        formats[JG_A] = (jg_format){formats[JG_A].type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES};
        formats[JG_B] = (jg_format){formats[JG_B].type, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES};
        kind.key.reproducible = 0;
        return kind;
    }
}

/* A proposal with the forced knobs; or if it `is_mutated`, any legal knobs near one. */
static bool draw_kernel(const char *forced, bool is_mutated, sweep_kernel *kernel) {
    generator *random = &kernel->random;
    const matrix_shape d = {1, random_between(random, 1, 32), 128};
    const product_plan plan = random_plan(&kernel->kind, d, 8192, random);
    const jg_key key = key_in_kind(&kernel->kind, &plan);
    if (!pick_at_random(&key, forced, random, &kernel->candidate)) return false;
    if (is_mutated) mutate(&kernel->candidate, &key, random);
    return true;
}

static void expect_exact(feature first, feature second, int b_bits, const char *forced) {
    if (device.facts.sm != 90) cr_skip_test("the family needs sm_90");
    const kernel_series series = {.seed = sweep_seed(), .filter = "(none: see skinny_test.c)"};
    sweep_kernel kernel = {.random = {series.seed + (uint64_t)(first + FEATURES * (second + FEATURES * b_bits))}};
    for (; kernel.number < (device.simulated ? 1 : GPU_KERNELS_PER_CASE); ++kernel.number) {
        int draws = 0;
        do kernel.kind = draw_kind(first, second, b_bits, &kernel.random);
        while (!draw_kernel(forced, kernel.number % 2, &kernel) && ++draws < DRAWS);
        cr_assert_lt(draws, DRAWS, "nothing is proposed with %s", forced);
        sweep_tally tally = {0};
        sweep_run(&series, kernel, &tally);
        cr_expect(tally.right > 0 && tally.wrong == 0, "%s", force_text(&kernel.candidate).text);
    }
}

Test(skinny, is_never_proposed_for_reproducible_bits) {
    if (device.facts.sm != 90) cr_skip_test("the family needs sm_90");
    const product_plan plan = product_plan_of(1, 4096, 4096, "rcr", JITGEMM_BF16, JITGEMM_BF16);
    jg_key key = key_of(&plan);
    jg_candidate candidate;
    cr_expect(pick_likeliest(&key, "skinny", &candidate));
    key.reproducible = 1;
    cr_expect_not(pick_likeliest(&key, "skinny", &candidate));
}

#define CASE(name, first, second, b_bits, knobs)                                                                       \
    Test(skinny, name) {                                                                                               \
        expect_exact(FEATURE_##first, FEATURE_##second, b_bits, "skinny," knobs);                                      \
    }

/* clang-format off */
CASE(a_program_in_a_cluster, PROGRAM, PROGRAM, 16, "split_k=3,reduce=1,tile_n=32")
CASE(an_addend_with_long_lines, C, C, 16, "tile_k_bytes=512,tile_n=4,warps=2")
CASE(fp8_with_channel_scales, SCALES, SCALES, 8, "tile_k_bytes=128")
CASE(gated_fp8_blocks, BLOCKS, GATED, 8, "tile_m=48,tile_k_bytes=256,warps=2")
CASE(grouped_fp8_blocks, BLOCKS, GROUPED, 8, "tile_n=16")
CASE(weights_of_4_bits, PACKED, PACKED, 4, "tile_n=16,tile_k_bytes=512")
CASE(gated_weights_of_4_bits_in_a_cluster, PACKED, GATED, 4, "split_k=2,reduce=1,tile_m=48")
CASE(grouped_weights_of_4_bits, PACKED, GROUPED, 4, "tile_n=16,tile_m=64,warps=1")
CASE(weights_of_8_bits, PACKED, PACKED, 8, "tile_n=4,stages=3")
/* clang-format on */
