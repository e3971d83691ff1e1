#include "sweep.h"

#include "calls.h"
#include "candidates.h"
#include "core/columns.h"
#include "families/families.h"
#include "support/kinds.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTEMPTS = 40,
    VECTOR_BYTES = 16,
    MAX_DEPTH = 40000,
    SIMULATED_WORK = 100 << 20, /* elements of D times bytes of K: half a second or so */
    MAX_DEEP_SPLITS = 8,        /* K grows no further for more, which then get shorter shares */
};

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 0) : otherwise;
}

uint64_t sweep_seed(void) {
    return setting("JITGEMM_TEST_SEED", 1);
}
int sweep_candidate_count(void) {
    return (int)setting("JITGEMM_TEST_CANDIDATES", device.simulated ? 64 : 768);
}

/* Consecutive candidates take the kinds of input in turn, and each round of those takes the next family. */
static input_kind input_of(int number) {
    return input_kind_at(number % input_kind_count());
}
static int family_of(int number) {
    return number / input_kind_count() % jg_family_count;
}

bool sweep_has_type(int number, const char *name) {
    const input_kind input = input_of(number);
    const jg_format format = {input.type, JITGEMM_ROW_MAJOR, VECTOR_BYTES};
    const jg_key key = {.formats = {format, format, format}, .math = input.math};
    return strcmp(name, jg_key_spell(&key).text[JG_COLUMN_TYPE]) == 0;
}

/* ---- Problems ---- */

/* All of a problem that a compiled kernel depends on. Problems of one kind share a candidate's compile. */
typedef struct problem_kind {
    product_plan plan; /* its types, orders and bias */
    int align_bytes[JG_OPERANDS];
    bool reproducible;
} problem_kind;

static problem_kind random_kind(input_kind input, generator *random) {
    jg_key types = {.bias_axis = one_in(random, 3) ? (jitgemm_axis)random_between(random, 1, 2) : 0};
    draw_types(input, random, &types);
    problem_kind kind = {.plan = {.math = types.math, .bias_axis = types.bias_axis}, .reproducible = one_in(random, 6)};
    kind.plan.bias = (matrix_layout){.type = types.bias_type, .order = JITGEMM_ROW_MAJOR};

    matrix_layout *layouts[] = {&kind.plan.a, &kind.plan.b, &kind.plan.d};
    const bool has_spare_bits = number_bits(input.type) < 8 && one_in(random, 3);
    for (int index = 0; index < JG_OPERANDS; ++index) {
        layouts[index]->type = types.formats[index].type;
        layouts[index]->order = one_in(random, 2) ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
        const int64_t lesser = number_bytes(layouts[index]->type, 1) << random_between(random, 0, 3);
        kind.align_bytes[index] = one_in(random, 3) ? (int)jg_min(lesser, VECTOR_BYTES) : VECTOR_BYTES;
        if (has_spare_bits && index != JG_D) kind.align_bytes[index] = 1;
    }
    return kind;
}

static jg_key key_in_kind(const problem_kind *kind, const product_plan *plan) {
    jg_key key = key_of(plan);
    key.reproducible = kind->reproducible;
    return key;
}

/* Gives the matrix strides and an offset whose common alignment is exactly align_bytes, or for 16 at least that. */
static void place(matrix_layout *layout, matrix_shape shape, int align_bytes, bool may_broadcast, generator *random) {
    const int64_t unit = 8 * align_bytes / number_bits(layout->type);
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

/* Values with as many bits as leave the sums exact, so that a narrowed input or a wrong rounding shows. */
static void choose_magnitudes(product_plan *plan, generator *random) {
    const jitgemm_type type = plan->a.type;
    plan->magnitude = 2;
    if (one_in(random, 3)) return;
    if (number_is_integer(type))
        plan->magnitude = 255;
    else if (type == JITGEMM_F64)
        plan->magnitude = 1 << 20;
    else if (type == JITGEMM_F32)
        *(one_in(random, 2) ? &plan->a_magnitude : &plan->b_magnitude) = 8191; /* two bits more than tf32 has */
    else if (plan->k < 16384)
        plan->magnitude = number_bits(type) == 8 ? 4 : 15;
}

static void choose_factors(product_plan *plan, generator *random) {
    static const double alphas[] = {1, 1, 1, -1, 2, 3, 0.5, -0.25}, betas[] = {0, 0, 0, 1, -1, 2, 0.5};
    plan->alpha = RANDOM_ITEM(random, alphas);
    plan->beta = RANDOM_ITEM(random, betas);
    if (plan->d.type == JITGEMM_I32) {
        plan->alpha *= 4;
        plan->beta *= 2;
    } else if (number_is_integer(plan->a.type)) { /* so that some results saturate an i8, and most do not */
        const bool has_one_sign = number_lowest(plan->a.type) == 0 && number_lowest(plan->b.type) == 0;
        const double k = (double)plan->k, sum = (has_one_sign ? k : sqrt(k)) * plan->magnitude * plan->magnitude / 4;
        plan->alpha = ldexp(plan->alpha, 4 - ilogb(sum));
    }
}

/* A K close to the one wished for that stays within the kind. One that ends inside a byte would lose the alignment, and
 * a short one would turn split f32 into plain. */
static int64_t depth_in_kind(const problem_kind *kind, int64_t k) {
    if (kind->plan.math == JITGEMM_MATH_SPLIT && k < JG_SHORTEST_SPLIT_K) return k + JG_SHORTEST_SPLIT_K;
    const bool is_aligned = kind->align_bytes[JG_A] > 1 || kind->align_bytes[JG_B] > 1;
    return is_aligned ? jg_round_up(k, number_per_byte(kind->plan.a.type)) : k;
}

static product_plan random_plan(const problem_kind *kind, matrix_shape d, int64_t wished_k, generator *random) {
    const int64_t k = depth_in_kind(kind, wished_k);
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
    choose_magnitudes(&plan, random);
    choose_factors(&plan, random);
    plan.seed = random_bits(random);
    return plan;
}

/* Small sizes hide missing waits, so sizes are set against the candidate's own tiles and stages. */
typedef enum problem_style {
    STYLE_DEEP,    /* a few tiles, each block's share of which goes more than twice round the ring of stages */
    STYLE_WIDE,    /* more tiles than blocks, so that a block goes on to another */
    STYLE_BATCHED, /* likewise, but from a batch of small matrices */
    STYLE_TINY,    /* less than a tile of D, and for each block a tile or two of K, or none */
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
    const int64_t tile_k_bytes = knob_value(candidate, "tile_k_bytes", 128);
    const int64_t tile_depth = 8 * tile_k_bytes / number_bits(kind->plan.a.type);
    const int64_t stages = knob_value(candidate, "stages", 4);
    const int64_t split_k = knob_value(candidate, "split_k", 1), splits = jg_min(split_k, MAX_DEEP_SPLITS);
    const int64_t many_tiles = device.facts.sm_count * random_between(random, 3, 5) + random_between(random, 1, 7);

    matrix_shape tiles = {1, random_between(random, 1, 3), random_between(random, 1, 3)};
    int64_t k_tiles = random_between(random, splits, splits + stages + 1);
    switch (style) {
    case STYLE_DEEP: k_tiles = jg_max(split_k, splits * (2 * stages + 1)) + random_between(random, 0, stages); break;
    case STYLE_WIDE:
        tiles.rows = random_between(random, 2, device.simulated ? 6 : 40);
        tiles.columns = jg_divide_up(many_tiles, tiles.rows);
        break;
    case STYLE_BATCHED: tiles.batch = random_between(random, 2, 2 + many_tiles / (tiles.rows * tiles.columns)); break;
    default:
        tiles = (matrix_shape){random_between(random, 1, 3), 1, 1};
        k_tiles = random_between(random, 1, 2 * split_k - 1);
    }

    const int64_t k_tile_work = tiles.batch * tiles.rows * tiles.columns * tile_rows * tile_columns * tile_k_bytes;
    if (device.simulated)
        k_tiles = jg_min(k_tiles, jg_max(SIMULATED_WORK / k_tile_work, style == STYLE_DEEP ? 2 * stages + 1 : 2));

    matrix_shape d = {.batch = tiles.batch};
    d.rows = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.rows, tile_rows, random);
    d.columns = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.columns, tile_columns, random);
    const int64_t k = size_of_tiles(jg_min(k_tiles, MAX_DEPTH / tile_depth), tile_depth, random);
    return random_plan(kind, d, k, random);
}

/* ---- Running one ---- */

enum { LIBRARY_WORKSPACE = -1 };

/* The library's own, or the caller's: ample, so small that repacking goes in chunks, or none. */
static int64_t random_workspace_bytes(const product_plan *plan, generator *random) {
    const int64_t input_bytes = number_bytes(plan->a.type, plan->batch * (plan->m + plan->n) * plan->k);
    switch (random_between(random, 0, 9)) {
    case 0: return 0;
    case 1:
    case 2:
    case 3: return random_between(random, input_bytes / 4, input_bytes);
    case 4:
    case 5: return 3 * input_bytes + device.facts.sm_count * JG_MIB / 2;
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
static bool draw_candidate(const jg_family *family, input_kind input, generator *random, problem_kind *kind,
                           jg_candidate *candidate) {
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        /* Sizes of every magnitude, since a family proposes by size. This problem is not run. */
        int64_t sizes[3];
        for (int index = 0; index < 3; ++index) {
            const int64_t scale = (index < 2 && device.simulated ? 16 : 64)
                                  << random_between(random, 0, index < 2 ? 6 : 9);
            sizes[index] = random_between(random, index == 2 ? scale : 1, 2 * scale);
        }
        *kind = random_kind(input, random);
        const product_plan plan = random_plan(kind, (matrix_shape){1, sizes[0], sizes[1]}, sizes[2], random);
        const jg_key key = key_in_kind(kind, &plan);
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
        const jg_key key = key_in_kind(kind, plan);
        if (!jg_candidate_reject_reason(candidate, &key, &device.facts)) return true;
    }
    return false;
}

void sweep_candidate(uint64_t seed, int number, sweep_tally *tally) {
    if (!device_has(input_of(number).type)) return;
    generator random = {seed};
    random.state = random_bits(&random) ^ (uint64_t)number;
    problem_kind kind;
    jg_candidate candidate;
    int family = family_of(number);
    while (!draw_candidate(jg_families[family], input_of(number), &random, &kind, &candidate)) MUST(--family < 0);

    const jg_settings_text force = force_text(&candidate);

    /* On a GPU the candidate also meets the tuner's checks, which would take the simulator several times as long. */
    jitgemm_runtime *runtime = runtime_open_with((jitgemm_options){
        .force = force.text,
        .tune = device.simulated ? JITGEMM_TUNE_NEVER : JITGEMM_TUNE_FIRST_CALL,
        .reproducible = kind.reproducible ? JITGEMM_ON : JITGEMM_OFF,
    });
    for (problem_style style = 0; style < STYLES; ++style) {
        product_plan plan;
        if (!draw_plan(&kind, &candidate, style, &random, &plan)) continue;
        const int64_t workspace_bytes = random_workspace_bytes(&plan, &random);
        if (setting("JITGEMM_TEST_VERBOSE", 0)) {
            fprintf(stderr, "%s, workspace %" PRId64 ", ", force.text, workspace_bytes);
            product_plan_print(&plan);
        }
        const bool right = problem_is_right(runtime, &plan, workspace_bytes);
        tally->right += right;
        if (right) continue;
        const jg_key key = key_in_kind(&kind, &plan);
        fprintf(stderr, "FAILED: gemm_sweep %" PRIu64 " %d 1: %s on %s\n", seed, number, jg_key_describe(&key).text,
                candidate.family->name);
        ++tally->wrong;
        break;
    }
    jitgemm_close(runtime);
}
