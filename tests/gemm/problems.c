#include "problems.h"

#include "candidates.h"
#include "core/support.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum {
    VECTOR_BYTES = 16,
    MAX_DEPTH = 40000,
    SIMULATED_WORK = 100 << 20, /* elements of D times bytes of K: half a second or so */
    MAX_DEEP_SPLITS = 8,        /* K grows no further for more, which then get shorter shares */
};

/* ---- Kinds ---- */

static jitgemm_order random_order(generator *random) {
    return one_in(random, 2) ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR;
}

static int random_align_bytes(jitgemm_type type, generator *random) {
    const int64_t lesser = number_bytes(type, 1) << random_between(random, 0, 3);
    return one_in(random, 3) ? (int)jg_min(lesser, VECTOR_BYTES) : VECTOR_BYTES;
}

static jg_key unfused_key(generator *random) {
    input_kind input;
    do input = input_kind_at((int)random_between(random, 0, input_kind_count() - 1));
    while (!device_has(input.type));
    jg_key key = {.reproducible = one_in(random, 6)};
    do draw_types(input, random, &key);
    while (jg_type_is_fp8(key.formats[JG_D].type));
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand) key.formats[operand].order = random_order(random);
    return key;
}

static void choose_alignments(jg_key *key, generator *random) {
    const bool has_spare_bits = number_bits(key->formats[JG_A].type) < 8 && one_in(random, 3);
    const bool is_aligned = one_in(random, 4); /* as much of the fastest code needs */
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand) {
        jg_format *format = &key->formats[operand];
        format->align_bytes = is_aligned || jg_key_is_packed(key, operand) ? VECTOR_BYTES
                              : has_spare_bits && operand != JG_D          ? 1
                                                                           : random_align_bytes(format->type, random);
    }
}

problem_kind random_plain_kind(generator *random) {
    problem_kind kind = {.key = unfused_key(random)};
    if (one_in(random, 3)) MUST(!add_feature(FEATURE_BIAS, random, &kind.key));
    kind.key.has_addend = one_in(random, 2);
    choose_alignments(&kind.key, random);
    return kind;
}

static bool device_serves(feature which) {
    return (which != FEATURE_BLOCKS && which != FEATURE_FP8_OUT) || device_has(JITGEMM_E4M3);
}

/* The kind keeps a program as text, for the reference. */
static bool add_to_kind(feature which, generator *random, problem_kind *kind) {
    if (!device_serves(which) || (which == FEATURE_POINTERS && *kind->program.text)) return false;
    const bool is_added = which == FEATURE_PROGRAM
                              ? draw_program(random, device_has(JITGEMM_E4M3), &kind->key, &kind->program)
                              : add_feature(which, random, &kind->key);
    kind->has_c = kind->key.has_addend && (kind->has_c || (is_added && which == FEATURE_C));
    return is_added;
}

problem_kind random_fused_kind(feature which, generator *random) {
    const bool excludes_programs = which == FEATURE_C || which == FEATURE_BIAS || which == FEATURE_ACTIVATION;
    problem_kind kind;
    do {
        kind = (problem_kind){.key = unfused_key(random)};
        kind.key.has_addend = one_in(random, 3);
    } while (!add_to_kind(which, random, &kind) && device_serves(which));

    /* A program is the last feature, since it depends on the others. */
    const bool is_alone = one_in(random, 4);
    for (feature other = 0; other < FEATURE_PROGRAM && !is_alone; ++other)
        if (other != which && one_in(random, 3)) (void)add_to_kind(other, random, &kind);
    if (which == FEATURE_PROGRAM || (!is_alone && !excludes_programs && one_in(random, 2)))
        (void)add_to_kind(FEATURE_PROGRAM, random, &kind);
    choose_alignments(&kind.key, random);
    return kind;
}

jg_key key_in_kind(const problem_kind *kind, const product_plan *plan) {
    jg_key key = key_of(plan);
    key.reproducible = kind->key.reproducible;
    return key;
}

/* ---- Layouts ---- */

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

/* For a bias or scales. Only those of blocks have an order and an ld. */
static void place_side_values(matrix_layout *layout, matrix_shape shape, bool has_ld, generator *random) {
    int64_t span = shape.rows * shape.columns;
    if (has_ld) layout->order = random_order(random);
    if (has_ld && one_in(random, 2)) {
        const bool is_row_major = layout->order == JITGEMM_ROW_MAJOR;
        layout->ld = (is_row_major ? shape.columns : shape.rows) + random_between(random, 0, 5);
        span = layout->ld * (is_row_major ? shape.rows : shape.columns);
    }
    layout->batch_stride = one_in(random, 3) ? 0 : span + random_between(random, 0, 3);
    layout->offset = random_between(random, 0, 3);
    layout->unguarded = one_in(random, 2);
}

/* Half of the block scales are packed with their channels side by side, which is how TMA can load them. */
static void place_scales(scales_plan *scales, matrix_shape shape, jitgemm_order by_channels, generator *random) {
    const bool are_blocks = jg_scaling_depth(scales->scaling) > 0;
    if (are_blocks && one_in(random, 2))
        scales->layout = (matrix_layout){.order = by_channels, .unguarded = true};
    else if (scales->scaling)
        place_side_values(&scales->layout, shape, are_blocks, random);
}

static void place_inputs(product_plan *plan, const jg_key *key, generator *random) {
    place(&plan->a, product_plan_a_shape(plan), key->formats[JG_A].align_bytes, true, random);
    place(&plan->b, product_plan_b_shape(plan), key->formats[JG_B].align_bytes, true, random);
    place_scales(&plan->a_scales, product_plan_scales_shape(plan, ROLE_A), JITGEMM_COL_MAJOR, random);
    if (jg_key_is_packed(key, JG_B)) {
        plan->b.order =
            number_is_integer(plan->b.type) && number_bits(plan->a.type) == 16 ? JITGEMM_PACKED_V1 : JITGEMM_PACKED_V2;
        plan->b.ld = 0;
        if (plan->b.batch_stride != JITGEMM_BROADCAST) plan->b.batch_stride = 0;
        plan->has_zero_points = !one_in(random, 3);
        return;
    }
    place_scales(&plan->b_scales, product_plan_scales_shape(plan, ROLE_B), JITGEMM_ROW_MAJOR, random);
}

/* Returns whether one of the program's matrices has no more than D's alignment class, which they all share. */
static bool place_operands(product_plan *plan, const char *text, int align_bytes, generator *random) {
    formula program;
    formula_parse(text, &program);
    product_plan_set_program(plan, text);
    bool sets_class = false;
    for (int index = 0; index < program.operand_count; ++index) {
        const formula_operand *operand = &program.operands[index];
        const matrix_shape shape = product_plan_operand_shape(plan, operand->extent);
        matrix_layout *layout = &plan->operands[index];
        const bool is_written = operand->written_node >= 0;
        if (operand->extent == JITGEMM_EXTENT_MATRIX) {
            const int own_bytes = (int)jg_max(align_bytes, number_bytes(layout->type, 1));
            place(layout, shape, own_bytes, !is_written, random);
            sets_class |= own_bytes == align_bytes && strcmp(operand->name, "d") != 0;
        } else {
            place_side_values(layout, shape, false, random);
            if (is_written) layout->batch_stride = 0;
        }
        layout->unguarded &= !is_written;
    }
    return sets_class;
}

/* A C of D's type that is read shares its alignment class, and at times is alone in lowering it. */
static void place_epilogue(product_plan *plan, const problem_kind *kind, generator *random) {
    const jg_key *key = &kind->key;
    const matrix_shape shape = product_plan_d_shape(plan);
    int align_bytes = key->formats[JG_D].align_bytes;
    if (kind->has_c) {
        plan->c = (matrix_layout){.type = jg_key_c_type(key), .order = plan->d.order};
        place(&plan->c, shape, key->c_type ? random_align_bytes(key->c_type, random) : align_bytes, true, random);
        if (!key->c_type && one_in(random, 3)) align_bytes = VECTOR_BYTES;
    }
    if (*kind->program.text && place_operands(plan, kind->program.text, align_bytes, random) && one_in(random, 3))
        align_bytes = VECTOR_BYTES;
    place(&plan->d, shape, align_bytes, false, random);
    plan->d.unguarded = false;
    if (key->bias_type) place_side_values(&plan->bias, product_plan_bias_shape(plan), false, random);
}

/* ---- Values ---- */

/* Values with as many bits as leave the sums exact, so that a narrowed input or a wrong rounding shows. */
static void choose_magnitudes(product_plan *plan, generator *random) {
    const jitgemm_type type = plan->a.type;
    const bool has_short_sums = type == JITGEMM_E4M3 && number_bits(plan->b.type) == 4; /* whose weights take 5 bits */
    plan->magnitude = has_short_sums ? 1 : 2;
    if (has_short_sums || one_in(random, 3)) return;
    if (number_is_integer(type))
        plan->magnitude = 255;
    else if (type == JITGEMM_F64)
        plan->magnitude = 1 << 20;
    else if (type == JITGEMM_F32)
        *(one_in(random, 2) ? &plan->a_magnitude : &plan->b_magnitude) = 8191; /* two bits more than tf32 has */
    else if (plan->k < 16384)
        plan->magnitude = number_bits(type) == 8 ? 4 : 15;
}

/* Roughly the size of a sum of products. */
static double typical_sum(const product_plan *plan, const jg_key *key) {
    const double k = (double)plan->k, a = plan->a_magnitude ? plan->a_magnitude : plan->magnitude;
    const double b = jg_key_is_packed(key, JG_B) ? (number_is_integer(plan->b.type) ? number_highest(plan->b.type) : 8)
                     : plan->b_magnitude         ? plan->b_magnitude
                                                 : plan->magnitude;
    const bool has_one_sign =
        number_is_integer(plan->a.type) && number_lowest(plan->a.type) == 0 && number_lowest(plan->b.type) == 0;
    return (has_one_sign ? k : sqrt(k)) * a * b / 4;
}

/* Alpha puts results where they tell the most: around the bend of an activation, and mostly within a narrow D. */
static void bring_into_range(product_plan *plan, const problem_kind *kind) {
    const int exponent = ilogb(typical_sum(plan, &kind->key));
    if (plan->d.type == JITGEMM_I32) {
        plan->alpha *= 4;
        plan->beta *= 2;
    } else if (plan->activation > JITGEMM_RELU || plan->is_gated || *kind->program.text) {
        plan->alpha = ldexp(plan->alpha, -exponent);
        plan->addend_magnitude = 2;
    } else if (jg_type_is_fp8(plan->d.type)) {
        plan->alpha = ldexp(plan->alpha, 4 - exponent);
        plan->addend_magnitude = 8; /* e5m2 lacks the next whole number */
    } else if (number_is_integer(plan->b.type)) {
        plan->alpha = ldexp(plan->alpha, 4 - exponent);
    }
}

static void choose_factors(product_plan *plan, const problem_kind *kind, generator *random) {
    static const double alphas[] = {1, 1, 1, -1, 2, 3, 0.5, -0.25}, betas[] = {1, 1, -1, 2, 0.5};
    static const double d_scales[] = {0, 0, 0.375, -2, 16};
    plan->alpha = RANDOM_ITEM(random, alphas);
    if (kind->key.has_addend) plan->beta = RANDOM_ITEM(random, betas);
    if (jg_type_is_fp8(plan->d.type) && !*kind->program.text) plan->d_scale = RANDOM_ITEM(random, d_scales);
    if (kind->key.device_factors) {
        plan->alpha_on_device = !kind->key.has_addend || !one_in(random, 4);
        plan->beta_on_device = kind->key.has_addend && (!plan->alpha_on_device || !one_in(random, 3));
        if (plan->beta_on_device && one_in(random, 3)) plan->beta = 0;
        if (plan->alpha_on_device && one_in(random, 4)) plan->alpha = 0;
    }
    bring_into_range(plan, kind);
}

/* ---- Plans ---- */

/* A K that ends inside a byte would lose the alignment, and a short one would turn split f32 into plain. */
static int64_t depth_in_kind(const jg_key *key, int64_t k) {
    if (key->math == JITGEMM_MATH_SPLIT && k < JG_SHORTEST_SPLIT_K) return k + JG_SHORTEST_SPLIT_K;
    const bool is_aligned = key->formats[JG_A].align_bytes > 1 || key->formats[JG_B].align_bytes > 1;
    return is_aligned ? jg_round_up(k, number_per_byte(key->formats[JG_A].type)) : k;
}

/* An up projection must start as aligned as its gate. It starts on a block of scales, which keeps one kernel for all
 * sizes; fusions_test.c has the others. */
static int64_t columns_in_kind(const jg_key *key, int64_t n) {
    const jg_format *b = &key->formats[JG_B];
    if (!jg_key_is_gated(key)) return n;
    if (key->fusions[JG_B].scaling == JITGEMM_SCALE_128X128) return jg_round_up(n, 128);
    return b->order == JITGEMM_ROW_MAJOR ? jg_round_up(n, b->align_bytes / number_bytes(b->type, 1)) : n;
}

static matrix_layout layout_of(jg_format format) {
    return (matrix_layout){.type = format.type, .order = format.order};
}

product_plan random_plan(const problem_kind *kind, matrix_shape d, int64_t k, generator *random) {
    const jg_key *key = &kind->key;
    product_plan plan = {
        .m = d.rows,
        .n = columns_in_kind(key, d.columns),
        .k = depth_in_kind(key, k),
        .batch = d.batch,
        .a = layout_of(key->formats[JG_A]),
        .b = layout_of(key->formats[JG_B]),
        .d = layout_of(key->formats[JG_D]),
        .bias = {.type = key->bias_type, .order = JITGEMM_ROW_MAJOR},
        .bias_axis = key->bias_axis,
        .math = key->math,
        .activation = key->activation,
        .a_scales.scaling = key->fusions[JG_A].scaling,
        .b_scales.scaling = key->fusions[JG_B].scaling,
        .is_gated = jg_key_is_gated(key),
        .has_pointer_arrays = key->indirect,
        .seed = random_bits(random),
    };
    if (jg_key_is_grouped(key))
        plan.groups = (grouping)random_between(random, GROUPS_OF_ALL_ROWS, GROUPS_WITH_BAD_OFFSETS);
    plan.has_group_ends = plan.m % 2;
    if (key->is_gathered) plan.source_rows = random_between(random, 2, 2 * plan.m);
    choose_magnitudes(&plan, random);
    choose_factors(&plan, kind, random);
    place_inputs(&plan, key, random);
    place_epilogue(&plan, kind, random);
    return plan;
}

/* A size that ends anywhere in its last tile, and often at the end. */
static int64_t size_of_tiles(int64_t tiles, int64_t tile, generator *random) {
    return tiles * tile - (one_in(random, 4) ? 0 : random_between(random, 0, tile - 1));
}

product_plan random_tiny_plan(const problem_kind *kind, int64_t lanes, int64_t batch, generator *random) {
    int64_t sides[3];
    for (int index = 0; index < JG_COUNT(sides); ++index)
        sides[index] = jg_round_up(random_between(random, 1, 1 + (one_in(random, 3) ? 40 : 11)), lanes);
    return random_plan(kind, (matrix_shape){batch, sides[0], sides[1]}, sides[2], random);
}

product_plan plan_in_style(const problem_kind *kind, const jg_candidate *candidate, problem_style style,
                           generator *random) {
    const int64_t lanes = knob_value(candidate, "vector_lanes", 0); /* of the family whose blocks take whole entries */
    if (lanes)
        return random_tiny_plan(
            kind, lanes, random_between(random, 1, style == STYLE_TINY ? 3 : 40 * device.facts.sm_count), random);

    const jg_key *key = &kind->key;
    const bool flipped = jg_key_is_canonical(key) == (candidate->knobs[JG_SWAP] != 0);
    const int64_t tile_rows = knob_value(candidate, flipped ? "tile_n" : "tile_m", 128);
    const int64_t tile_channels = knob_value(candidate, flipped ? "tile_m" : "tile_n", 128);
    const int64_t tile_columns = jg_key_is_gated(key) ? tile_channels / 2 : tile_channels;
    const int64_t tile_k_bytes = knob_value(candidate, "tile_k_bytes", 128);
    const int64_t tile_depth = 8 * tile_k_bytes / number_bits(key->formats[JG_A].type);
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

    int64_t row_tiles = tiles.batch * tiles.rows;
    if (jg_key_is_grouped(key)) {
        tiles.rows *= jg_divide_up(tiles.batch, 4);
        tiles.batch = jg_min(tiles.batch + random_between(random, 0, 3), JG_GROUP_LIMIT);
        row_tiles = tiles.rows + tiles.batch - 1;
    }
    const int64_t k_tile_work = row_tiles * tiles.columns * tile_rows * tile_channels * tile_k_bytes;
    if (device.simulated)
        k_tiles = jg_min(k_tiles, jg_max(SIMULATED_WORK / k_tile_work, style == STYLE_DEEP ? 2 * stages + 1 : 2));

    matrix_shape d = {.batch = tiles.batch};
    d.rows = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.rows, tile_rows, random);
    d.columns = style == STYLE_TINY && one_in(random, 4) ? 1 : size_of_tiles(tiles.columns, tile_columns, random);
    const int64_t k = size_of_tiles(jg_min(k_tiles, MAX_DEPTH / tile_depth), tile_depth, random);
    return random_plan(kind, d, k, random);
}
