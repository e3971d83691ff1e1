#include "sweep.h"

#include "calls.h"
#include "candidates.h"
#include "families/families.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ATTEMPTS = 40,
    VECTOR_BYTES = 16,
    MAX_DEEP_SPLITS = 8, /* K grows no further for more, which then get shorter shares */
};

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

uint64_t sweep_seed(void) {
    return setting("JITGEMM_TEST_SEED", 1);
}
int sweep_candidate_count(void) {
    return (int)setting("JITGEMM_TEST_CANDIDATES", device.simulated ? 48 : 256);
}

/* ---- Problems ---- */

/* All of a problem that a compiled kernel depends on. Problems of one kind share a candidate's compile. */
typedef struct problem_kind {
    product_plan plan; /* its types, orders and bias */
    int align_bytes[3];
} problem_kind;

static problem_kind random_kind(generator *random) {
    static const jitgemm_type halves[] = {JITGEMM_F16, JITGEMM_BF16};
    char orders[4] = "";
    for (int index = 0; index < 3; ++index) orders[index] = one_in(random, 2) ? 'r' : 'c';
    jitgemm_type in = RANDOM_ITEM(random, halves), sums = JITGEMM_F32;
    jitgemm_type out = one_in(random, 3) ? sums : one_in(random, 4) ? RANDOM_ITEM(random, halves) : in;
    if (one_in(random, 6)) {
        orders[0] = 'r';
        orders[1] = 'c';
        in = JITGEMM_I8;
        out = sums = JITGEMM_I32;
    }

    problem_kind kind = {.plan = product_plan_of(0, 0, 0, orders, in, out)};
    if (one_in(random, 3)) {
        kind.plan.bias = (matrix_layout){.type = one_in(random, 2) ? out : sums, .order = JITGEMM_ROW_MAJOR};
        kind.plan.bias_axis = one_in(random, 2) ? JITGEMM_PER_ROW : JITGEMM_PER_COLUMN;
    }
    for (int index = 0; index < 3; ++index) {
        const int element_bytes = number_bytes(index == 2 ? out : in);
        const int64_t lesser = jg_min(element_bytes << random_between(random, 0, 2), VECTOR_BYTES / 2);
        kind.align_bytes[index] = one_in(random, 4) ? (int)lesser : VECTOR_BYTES;
    }
    return kind;
}

/* Gives the matrix strides and an offset whose common alignment is exactly align_bytes, or for 16 at least that. */
static void place(matrix_layout *layout, matrix_shape shape, int align_bytes, bool may_broadcast, generator *random) {
    const int64_t unit = align_bytes / number_bytes(layout->type);
    const int64_t inner = layout->order == JITGEMM_ROW_MAJOR ? shape.columns : shape.rows;
    const int64_t outer = layout->order == JITGEMM_ROW_MAJOR ? shape.rows : shape.columns;
    const int64_t line = jg_round_up(inner, unit) + (one_in(random, 2) ? unit * random_between(random, 1, 9) : 0);
    const int64_t gap = one_in(random, 2) ? unit * random_between(random, 1, 9) : 0;

    const bool interleaved = shape.batch > 1 && one_in(random, 3);
    layout->ld = interleaved ? shape.batch * line + gap : line;
    layout->batch_stride = interleaved ? line : outer * line + gap;
    layout->offset = one_in(random, 2) ? unit * random_between(random, 1, 9) : 0;
    const bool odd_stride = outer > 1 && layout->ld / unit % 2 == 1;
    if (align_bytes < VECTOR_BYTES && !odd_stride) layout->offset |= unit;
    layout->unguarded = one_in(random, 2);

    if (!interleaved && gap == 0) layout->batch_stride = 0;
    if (layout->ld == inner) layout->ld = 0;
    if (may_broadcast && one_in(random, 5)) layout->batch_stride = JITGEMM_BROADCAST;
}

static product_plan random_plan(const problem_kind *kind, matrix_shape d, int64_t k, generator *random) {
    static const double alphas[] = {1, 1, 1, -1, 2, 3, 0.5, -0.25}, betas[] = {0, 0, 0, 1, -1, 2, 0.5};
    product_plan plan = kind->plan;
    plan.m = d.rows;
    plan.n = d.columns;
    plan.k = k;
    plan.batch = d.batch;
    place(&plan.a, (matrix_shape){d.batch, d.rows, k}, kind->align_bytes[0], true, random);
    place(&plan.b, (matrix_shape){d.batch, k, d.columns}, kind->align_bytes[1], true, random);
    place(&plan.d, d, kind->align_bytes[2], false, random);
    plan.d.unguarded = false;
    plan.bias.offset = random_between(random, 0, 3);
    plan.bias.unguarded = one_in(random, 2);

    /* Larger values make the result's rounding count. Sums stay far below 2^24. */
    const bool integers = number_is_integer(plan.a.type);
    plan.magnitude = integers ? 127 : k < 16384 && one_in(random, 2) ? 15 : 2;
    plan.alpha = RANDOM_ITEM(random, alphas) * (integers ? 4 : 1);
    plan.beta = RANDOM_ITEM(random, betas) * (integers ? 2 : 1);
    plan.seed = random_bits(random);
    return plan;
}

/* Small sizes hide missing waits, so sizes are set against the candidate's own tiles and stages. */
typedef enum problem_style {
    STYLE_DEEP,    /* a few tiles, each block's share of which goes more than twice round the ring of stages */
    STYLE_WIDE,    /* more tiles than blocks, so that a block goes on to another */
    STYLE_BATCHED, /* likewise, but from a batch of small matrices */
    STYLE_TINY,    /* less than a tile in every direction */
    STYLES
} problem_style;

/* A size that ends anywhere in its last tile, and often at the end. */
static int64_t size_of_tiles(int64_t tiles, int64_t tile, generator *random) {
    return tiles * tile - (one_in(random, 4) ? 0 : random_between(random, 0, tile - 1));
}

static product_plan plan_in_style(const problem_kind *kind, const jg_candidate *candidate, problem_style style,
                                  generator *random) {
    const bool flipped = (kind->plan.d.order == JITGEMM_COL_MAJOR) != (candidate->knobs[JG_SWAP] != 0);
    const int64_t tile_rows = knob_value(candidate, flipped ? "tile_n" : "tile_m", 128);
    const int64_t tile_columns = knob_value(candidate, flipped ? "tile_m" : "tile_n", 128);
    const int64_t tile_depth = knob_value(candidate, "tile_k_bytes", 128) / number_bytes(kind->plan.a.type);
    const int64_t stages = knob_value(candidate, "stages", 4);
    const int64_t splits = jg_min(knob_value(candidate, "split_k", 1), MAX_DEEP_SPLITS);
    const int64_t many_tiles = device.facts.sm_count * random_between(random, 3, 5) + random_between(random, 1, 7);

    matrix_shape tiles = {1, random_between(random, 1, 3), random_between(random, 1, 3)};
    int64_t k_tiles = random_between(random, splits, splits + stages + 1);
    switch (style) {
    case STYLE_DEEP: k_tiles = splits * (2 * stages + 1) + random_between(random, 0, stages); break;
    case STYLE_WIDE:
        tiles.rows = random_between(random, 2, device.simulated ? 6 : 40);
        tiles.columns = jg_divide_up(many_tiles, tiles.rows);
        break;
    case STYLE_BATCHED: tiles.batch = random_between(random, 2, 2 + many_tiles / (tiles.rows * tiles.columns)); break;
    default: tiles = (matrix_shape){random_between(random, 1, 3), 1, 1}; k_tiles = random_between(random, 1, splits);
    }

    matrix_shape d = {.batch = tiles.batch};
    d.rows = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.rows, tile_rows, random);
    d.columns = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.columns, tile_columns, random);
    const int64_t k = size_of_tiles(k_tiles, tile_depth, random);
    return random_plan(kind, d, k, random);
}

/* ---- Running one ---- */

enum { LIBRARY_WORKSPACE = -1 };

/* The library's own, or the caller's: ample, so small that repacking goes in chunks, or none. */
static int64_t random_workspace_bytes(const product_plan *plan, generator *random) {
    const int64_t input_bytes = plan->batch * (plan->m + plan->n) * plan->k * number_bytes(plan->a.type);
    switch (random_between(random, 0, 9)) {
    case 0: return 0;
    case 1:
    case 2:
    case 3: return random_between(random, input_bytes / 4, input_bytes);
    case 4:
    case 5: return 2 * input_bytes + device.facts.sm_count * JG_MIB / 2;
    default: return LIBRARY_WORKSPACE;
    }
}

static bool guards_are_intact(const matrix *workspace) {
    MUST(jg_driver.cuMemsetD8Async((CUdeviceptr)matrix_data(workspace), 0xff, (size_t)workspace->shape.columns,
                                   device.stream));
    MUST(jg_driver.cuStreamSynchronize(device.stream));
    return matrix_matches(workspace);
}

static bool problem_is_right(jitgemm_runtime *runtime, const product_plan *plan, int64_t workspace_bytes) {
    product operands = product_create(plan);
    matrix workspace = {0};
    if (workspace_bytes != LIBRARY_WORKSPACE) {
        const matrix_layout bytes = {JITGEMM_I8, JITGEMM_ROW_MAJOR, .offset = (int64_t)(plan->seed % 3)};
        workspace = matrix_create(bytes, (matrix_shape){1, 1, workspace_bytes}, ROLE_OTHER);
        matrix_upload(&workspace);
        operands.problem.workspace = matrix_data(&workspace);
        operands.problem.workspace_bytes = workspace_bytes;
    }

    const bool queued = call_succeeds(runtime, &operands.problem, device.stream);
    if (jg_driver.cuStreamSynchronize(device.stream) != CUDA_SUCCESS) {
        fprintf(stderr, "a kernel faulted\n");
        return false; /* nothing can be freed now, and the caller has yet to say which problem it was */
    }
    const bool right = queued && product_is_right(&operands, device.stream) &&
                       (!workspace.allocation || guards_are_intact(&workspace));
    matrix_destroy(&workspace);
    product_destroy(&operands);
    return right;
}

/* ---- Candidates ---- */

/* False if the family proposes nothing on this device. */
static bool draw_candidate(const jg_family *family, generator *random, problem_kind *kind, jg_candidate *candidate) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        /* Sizes of every magnitude, since a family proposes by size. This problem is not run. */
        int64_t sizes[3];
        for (int index = 0; index < 3; ++index) {
            const int64_t scale = (index < 2 && device.simulated ? 16 : 64) << random_between(random, 0, 6);
            sizes[index] = random_between(random, index == 2 ? scale : 1, 2 * scale);
        }
        *kind = random_kind(random);
        const product_plan plan = random_plan(kind, (matrix_shape){1, sizes[0], sizes[1]}, sizes[2], random);
        const jg_key key = key_of(&plan);
        if (!pick_at_random(&key, family->name, random, candidate)) continue;
        if (one_in(random, 2)) mutate(candidate, &key, random);
        return true;
    }
    return false;
}

static bool draw_plan(const problem_kind *kind, const jg_candidate *candidate, problem_style style, generator *random,
                      product_plan *plan) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        *plan = plan_in_style(kind, candidate, style, random);
        const jg_key key = key_of(plan);
        if (!jg_candidate_reject_reason(candidate, &key, &device.facts)) return true;
    }
    return false;
}

static void describe(const char *event, uint64_t seed, int number, const char *force, const product_plan *plan,
                     int64_t workspace_bytes) {
    fprintf(stderr, "%s: gemm_sweep %" PRIu64 " %d 1, %s, workspace %" PRId64 ", ", event, seed, number, force,
            workspace_bytes);
    product_plan_print(plan);
}

void sweep_candidate(uint64_t seed, int number, sweep_tally *tally) {
    generator random = {seed};
    random.state = random_bits(&random) ^ (uint64_t)number;
    problem_kind kind;
    jg_candidate candidate;
    int family = (int)random_between(&random, 0, jg_family_count - 1);
    while (!draw_candidate(jg_families[family], &random, &kind, &candidate)) MUST(--family < 0);

    const jg_settings_text force = force_text(&candidate);
    jitgemm_runtime *runtime = runtime_open(force.text);
    for (problem_style style = 0; style < STYLES; ++style) {
        product_plan plan;
        if (!draw_plan(&kind, &candidate, style, &random, &plan)) continue;
        const int64_t workspace_bytes = random_workspace_bytes(&plan, &random);
        if (setting("JITGEMM_TEST_VERBOSE", 0)) describe("running", seed, number, force.text, &plan, workspace_bytes);
        const bool right = problem_is_right(runtime, &plan, workspace_bytes);
        if (!right) describe("FAILED", seed, number, force.text, &plan, workspace_bytes);
        tally->right += right;
        tally->wrong += !right;
    }
    jitgemm_close(runtime);
}
