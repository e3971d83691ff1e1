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

/* Weights of 1 with the greatest power of two as their scale, and activations of 2^-100. */
Test(skinny, a_huge_scale_of_4_bit_weights_gives_a_finite_sum) {
    if (device.facts.sm != 90) cr_skip_test("the family needs sm_90");
    enum { N = 16, K = 128 };
    struct {
        uint8_t packed[2 * N * K];
        uint16_t a[K];
        float d[N];
    } host = {0};
    uint8_t integers[N * K / 2];
    uint16_t scales[N];
    memset(integers, 0x11, sizeof integers);
    for (int column = 0; column < N; ++column) scales[column] = 0x7f00;
    for (int depth = 0; depth < K; ++depth) host.a[depth] = 0x0d80;

    CUdeviceptr memory = 0;
    MUST(jg_driver.cuMemAlloc(&memory, sizeof host));
    jitgemm_problem p = JITGEMM_PROBLEM_INIT;
    p.m = 1, p.n = N, p.k = K;
    p.a = (jitgemm_input){
        .data = (void *)(memory + sizeof host.packed), .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    p.b = (jitgemm_input){.data = (void *)memory, .type = JITGEMM_U4, .order = JITGEMM_PACKED_V1};
    p.b_scales.scaling = JITGEMM_SCALE_1X128;
    p.d = (jitgemm_output){
        .data = (void *)(memory + sizeof host - sizeof host.d), .type = JITGEMM_F32, .order = JITGEMM_ROW_MAJOR};
    MUST(jitgemm_pack(&p, &(jitgemm_input){.data = integers, .type = JITGEMM_U4, .order = JITGEMM_COL_MAJOR},
                      &(jitgemm_input){.data = scales, .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR}, NULL,
                      host.packed, sizeof host.packed));

    const jg_stream stream = {.handle = device.stream};
    jg_error error;
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){.force = "skinny", .tune = JITGEMM_TUNE_NEVER});
    MUST(jg_memory_write(&stream, memory, &host, sizeof host, &error));
    cr_assert(call_succeeds(runtime, &p, device.stream));
    MUST(jg_memory_read(&stream, memory, &host, sizeof host, &error));
    for (int column = 0; column < N; ++column) cr_expect_eq(host.d[column], K * 0x1p27F, "%g", host.d[column]);
    jitgemm_close(runtime);
    jg_memory_free(memory);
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
