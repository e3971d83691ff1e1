#include "families/operands.h"

void jg_define_inputs(jg_recipe *recipe, const jg_key *key) {
    jg_recipe_define(recipe, "a_type", (int)key->formats[JG_A].type);
    jg_recipe_define(recipe, "b_type", (int)key->formats[JG_B].type);
    jg_recipe_define(recipe, "math", (int)key->math);
    jg_recipe_define(recipe, "reproducible", (int)key->reproducible);
    jg_recipe_define(recipe, "a_k_major", jg_key_is_k_major(key, JG_A));
    jg_recipe_define(recipe, "b_k_major", jg_key_is_k_major(key, JG_B));
    jg_recipe_define(recipe, "a_align_bytes", key->formats[JG_A].align_bytes);
    jg_recipe_define(recipe, "b_align_bytes", key->formats[JG_B].align_bytes);
}

void jg_define_output(jg_recipe *recipe, const jg_key *key) {
    jg_recipe_define(recipe, "sum_type", (int)jg_type_of_sums(key->formats[JG_A].type));
    jg_recipe_define(recipe, "d_type", (int)key->formats[JG_D].type);
    jg_recipe_define(recipe, "d_row_major", key->formats[JG_D].order == JITGEMM_ROW_MAJOR);
    jg_recipe_define(recipe, "d_align_bytes", key->formats[JG_D].align_bytes);
    jg_recipe_define(recipe, "bias_type", (int)key->bias_type);
    jg_recipe_define(recipe, "bias_axis", (int)key->bias_axis);
}

/* Granlund and Montgomery's method. The multiplier's 33rd bit is implied: the kernel adds the dividend. */
jg_divisor jg_divisor_of(int64_t value) {
    const unsigned shift = value > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)value - 1) : 0;
    const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
    return (jg_divisor){.value = (int)value,
                        .multiplier = excess ? (unsigned)((excess << 32) / (uint64_t)value + 1) : 1,
                        .shift = shift};
}

jg_span jg_operand_span(const jg_problem *problem, jg_operand operand) {
    const uint64_t begin = problem->storage[operand].address;
    return (jg_span){begin, begin + (uint64_t)jg_problem_span_bytes(problem, operand)};
}

static uint64_t factor_bits(double factor, jitgemm_type output) {
    if (factor == 0) return 0; /* minus zero too */
    union {
        uint64_t bits;
        int32_t i32;
        float f32;
        double f64;
    } value = {0};
    switch (jg_type_of_factors(output)) {
    case JITGEMM_I32: value.i32 = (int32_t)factor; break;
    case JITGEMM_F32: value.f32 = (float)factor; break;
    default: value.f64 = factor;
    }
    return value.bits;
}

jg_output_arguments jg_describe_output(const jg_problem *problem) {
    const jitgemm_type type = problem->key.formats[JG_D].type;
    const jg_storage *d = &problem->storage[JG_D];
    return (jg_output_arguments){
        .address = d->address,
        .bias = problem->bias_address,
        .line_bytes = d->ld * jg_type_bytes(type),
        .batch_bytes = d->batch_stride * jg_type_bytes(type),
        .rows = (int)problem->key.m,
        .columns = (int)problem->key.n,
        .alpha_bits = factor_bits(problem->alpha, type),
        .beta_bits = factor_bits(problem->beta, type),
    };
}

jg_slices jg_describe_slices(const jg_key *key) {
    const jg_extent extent = jg_key_extent(key, JG_D);
    const int64_t line_bytes = jg_round_up(extent.inner * jg_sum_bytes(key), 32);
    return (jg_slices){.line_bytes = line_bytes, .slice_bytes = key->batch * extent.outer * line_bytes};
}

jg_operand_tile jg_operand_tile_of(const jg_key *key, jg_operand operand, int mn, int k_bytes, int swizzle_bytes) {
    const bool k_major = jg_key_is_k_major(key, operand);
    const int depth = 8 * k_bytes / jg_input_bits(key);
    const int line_bytes = (int)jg_type_span_bytes(key->formats[operand].type, k_major ? depth : mn);
    jg_operand_tile tile = {.depth = depth, .panel_bytes = JG_PANEL_BYTES(line_bytes, swizzle_bytes)};
    tile.lines = k_major ? mn : tile.depth;
    tile.panels = (line_bytes + tile.panel_bytes - 1) / tile.panel_bytes;
    tile.bytes = tile.panels * tile.panel_bytes * tile.lines;
    return tile;
}

static int lines_per_pass(const jg_operand_tile *tile, int threads) {
    return threads / (tile->panel_bytes / 16);
}

int jg_chunks_per_thread(const jg_operand_tile *tile, int threads) {
    return tile->panels * (int)jg_divide_up(tile->lines, lines_per_pass(tile, threads));
}

jg_iterator_arguments jg_describe_iterator(const jg_problem *problem, jg_operand operand, const jg_operand_tile *tile,
                                           int threads) {
    const jg_key *key = &problem->key;
    const jitgemm_type type = key->formats[operand].type;
    const int64_t line_bytes = jg_type_span_bytes(type, problem->storage[operand].ld);
    const int64_t last_k_tile = (key->k - 1) / tile->depth;
    return (jg_iterator_arguments){
        .span = jg_operand_span(problem, operand),
        .line_bytes = line_bytes,
        .batch_bytes = jg_type_span_bytes(type, problem->storage[operand].batch_stride),
        .pass_bytes = lines_per_pass(tile, threads) * line_bytes,
        .k_tile_bytes =
            jg_key_is_k_major(key, operand) ? jg_type_span_bytes(type, tile->depth) : tile->depth * line_bytes,
        .mn_extent = (int)(operand == JG_A ? key->m : key->n),
        .last_k_tile = (int)last_k_tile,
        .last_depth = (int)(key->k - last_k_tile * tile->depth),
    };
}

int jg_sum_tile_bytes(const jg_key *key, int rows, int columns) {
    const bool row_major = key->formats[JG_D].order == JITGEMM_ROW_MAJOR;
    const int line_bytes = jg_sum_bytes(key) * (row_major ? columns : rows);
    return (int)jg_round_up(line_bytes, JG_PANEL_BYTES(line_bytes, 128)) * (row_major ? rows : columns);
}
