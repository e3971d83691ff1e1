#include "families/operands.h"

#include "core/graph.h"

#include <complex.h>

jg_matrix_set jg_matrix_set_of(const jg_key *key, jg_operand_set matrices) {
    jg_matrix_set set = {.widest_bytes = 1, .narrowest_bytes = JG_FULL_ALIGN_BYTES};
    JG_FOR_OPERANDS (operand, matrices) {
        const int bytes = jg_type_bytes(jg_key_operand_type(key, operand));
        set.all_bytes += bytes;
        set.widest_bytes = (int)jg_max(set.widest_bytes, bytes);
        set.narrowest_bytes = (int)jg_min(set.narrowest_bytes, bytes);
    }
    return set;
}

static int axis_of(bool by_a, bool by_b) {
    return by_a ? JG_PER_ROW : by_b ? JG_PER_COLUMN : 0;
}

void jg_define_inputs(jg_recipe *recipe, const jg_key *key) {
    jg_recipe_define(recipe, "a_type", (int)jg_input_type(key));
    jg_recipe_define(recipe, "weight_bits", jg_weight_bits(key));
    jg_recipe_define(recipe, "weight_kind", jg_weight_bits(key) ? jg_weight_format_of(key, JG_A)->kind : 0);
    jg_recipe_define(recipe, "b_type", (int)key->formats[JG_B].type);
    jg_recipe_define(recipe, "math", (int)key->math);
    jg_recipe_define(recipe, "a_k_major", jg_key_is_k_major(key, JG_A));
    jg_recipe_define(recipe, "b_k_major", jg_key_is_k_major(key, JG_B));
    jg_recipe_define(recipe, "a_align_bytes", key->formats[JG_A].align_bytes);
    jg_recipe_define(recipe, "b_align_bytes", key->formats[JG_B].align_bytes);
    jg_recipe_define(recipe, "a_scaling", (int)jg_staged_scaling(key, JG_A));
    jg_recipe_define(recipe, "b_scaling", (int)jg_staged_scaling(key, JG_B));
    jg_recipe_define(recipe, "gathered", axis_of(jg_key_gathers(key, JG_A), jg_key_gathers(key, JG_B)));
    jg_recipe_define(recipe, "indirect", key->indirect & ~(1 << JG_D));
    jg_recipe_define(recipe, "guarded", key->is_guarded);
    jg_recipe_define(recipe, "gate_scale_run", jg_scale_run(key, key->fusions[JG_A].is_gated ? JG_A : JG_B));
}

uint64_t jg_factor_bits(double factor, jitgemm_type output) {
    union {
        uint64_t bits;
        int32_t i32;
        float f32;
        double f64;
    } value = {0};
    switch (jg_type_of_parts(jg_type_of_factors(output))) {
    case JITGEMM_I32: value.i32 = (int32_t)factor; break;
    case JITGEMM_F32: value.f32 = (float)factor; break;
    default: value.f64 = factor;
    }
    return value.bits;
}

static uint64_t operand_fields(const jg_key *key, jg_operand operand) {
    const jg_operand_facts facts = jg_key_operand(key, operand);
    const bool has_address = facts.kind == JG_FACTOR && (operand == JG_D_SCALE || key->device_factors);
    const bool is_aligned = facts.kind == JG_MATRIX && (operand != JG_C || !key->c_type);
    const int flags = has_address * JG_HAS_ADDRESS | is_aligned * JG_IS_ALIGNED_AS_D |
                      jg_key_is_indirect(key, operand) * JG_IS_INDIRECT;
    return jg_pack_fields(facts.type, facts.kind, flags, 0);
}

/* Only the operands that the graph names count, so that keys which differ in others share a kernel. */
static void define_graph(jg_recipe *recipe, const jg_key *key) {
    const jg_graph graph = jg_key_graph(key);
    uint64_t operands[JG_EPILOGUE_OPERANDS] = {0}, literals[JG_MAX_GRAPH_LITERALS] = {0};
    int operand_count = 0;
    for (const jg_node *node = graph.nodes; node < graph.nodes + graph.node_count; ++node) {
        if (node->code != JG_NODE_OPERAND && !jg_node_is_output(*node)) continue;
        operands[node->arguments[0] - JG_D] = operand_fields(key, node->arguments[0]);
        operand_count = (int)jg_max(operand_count, node->arguments[0] - JG_D + 1);
    }
    for (int index = 0; index < graph.literal_count; ++index)
        literals[index] = jg_factor_bits(graph.literals[index], key->formats[JG_D].type);
    jg_graph_define(&graph, recipe);
    jg_recipe_define_list(recipe, "graph_operands", operands, operand_count);
    jg_recipe_define_list(recipe, "graph_literals", literals, (int)jg_max(graph.literal_count, 1));
}

void jg_define_output(jg_recipe *recipe, const jg_key *key) {
    jg_recipe_define(recipe, "accumulator_type", (int)jg_key_accumulator_type(key));
    jg_recipe_define(recipe, "d_row_major", key->formats[JG_D].order == JITGEMM_ROW_MAJOR);
    jg_recipe_define(recipe, "d_align_bytes", key->formats[JG_D].align_bytes);
    jg_recipe_define(recipe, "gated", axis_of(key->fusions[JG_A].is_gated, key->fusions[JG_B].is_gated));
    jg_recipe_define(recipe, "grouped", axis_of(key->fusions[JG_A].is_grouped, key->fusions[JG_B].is_grouped));
    jg_recipe_define(recipe, "read_matrices", key->program.node_count ? (int)jg_key_read_matrices(key) : 1 << JG_C);
    jg_recipe_define(recipe, "written_matrices", (int)jg_key_written_matrices(key));
    define_graph(recipe, key);
}

/* Granlund and Montgomery's method. The multiplier's 33rd bit is implied: the kernel adds the dividend. */
jg_divisor jg_divisor_of(int64_t value) {
    const unsigned shift = value > 1 ? 64 - (unsigned)__builtin_clzll((uint64_t)value - 1) : 0;
    const uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
    return (jg_divisor){.value = (int)value,
                        .multiplier = excess ? (unsigned)((excess << 32) / (uint64_t)value + 1) : 1,
                        .shift = shift};
}

int64_t jg_line_align_bytes(const jg_key *key, jg_operand matrix) {
    const jg_format *format = &key->formats[matrix];
    if (format->align_bytes < JG_FULL_ALIGN_BYTES) return format->align_bytes;
    const jg_extent extent = jg_key_extent(key, matrix);
    const int64_t line_bytes = jg_type_span_bytes(format->type, extent.inner);
    const int64_t starts = 128 | (extent.outer > 1 && line_bytes % JG_FULL_ALIGN_BYTES == 0 ? line_bytes : 0);
    return starts & -starts;
}

jg_span jg_operand_span(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    const uint64_t begin = jg_storage_handle(key, operand, storage);
    int64_t bytes = jg_problem_span_bytes(problem, operand);
    if (jg_key_is_indirect(key, operand))
        bytes -= jg_type_span_bytes(key->formats[operand].type, (key->batch - 1) * storage->batch_stride);
    return (jg_span){begin, begin + (uint64_t)bytes};
}

void jg_describe_output(const jg_problem *problem, jg_launch *launch, size_t argument_offset) {
    const jg_key *key = &problem->key;
    jg_output_arguments *output = (jg_output_arguments *)(launch->argument + argument_offset);
    output->rows = (int)key->m;
    output->columns = (int)key->n;
    JG_FOR_OPERANDS (operand, jg_key_epilogue_operands(key)) {
        const jg_storage *storage = jg_problem_storage(problem, operand);
        jg_operand_arguments *own = &output->operands[operand - JG_D];
        own->address = jg_storage_handle(key, operand, storage);
        if (operand == JG_ALPHA || operand == JG_BETA) {
            const double complex factor = operand == JG_ALPHA ? problem->alpha : problem->beta;
            const double without_signed_zero = creal(factor) == 0 ? 0 : creal(factor);
            output->factor_bits[operand - JG_ALPHA] = jg_factor_bits(without_signed_zero, key->formats[JG_D].type);
            if (jg_key_is_complex(key)) own->imaginary_bits = jg_factor_bits(cimag(factor), key->formats[JG_D].type);
        } else if (operand != JG_D_SCALE) {
            const int bytes = jg_type_bytes(jg_key_operand_type(key, operand));
            own->line_bytes = storage->ld * bytes;
            own->batch_bytes = storage->batch_stride * bytes;
        }
    }
}

jg_groups jg_describe_groups(const jg_problem *problem) {
    const jg_key *key = &problem->key;
    return (jg_groups){problem->storage[JG_GROUP_OFFSETS].address, (int)jg_key_extent(key, JG_D).outer,
                       (short)key->batch, problem->has_group_ends};
}

jg_conjugation jg_describe_conjugation(const jg_problem *problem) {
    const bool *is_conjugated = problem->is_conjugated;
    return (jg_conjugation){.b_mask = (unsigned)(is_conjugated[JG_A] != is_conjugated[JG_B]) << 31,
                            .product_mask = (unsigned)is_conjugated[JG_A] << 31};
}

jg_gathering jg_describe_gathering(const jg_problem *problem) {
    return (jg_gathering){problem->storage[JG_ROW_INDICES].address, (int)problem->source_lines - 1};
}

jg_scale_arguments jg_describe_scales(const jg_problem *problem, jg_operand input) {
    const jg_key *key = &problem->key;
    const jg_storage *scales = &problem->storage[jg_block_scales_of(key, input)];
    const int depth = jg_scaling_depth(jg_staged_scaling(key, input));
    return (jg_scale_arguments){
        .address = scales->address,
        .channel_bytes = scales->ld * JG_SCALE_BYTES,
        .group_bytes = scales->k_stride * JG_SCALE_BYTES,
        .batch_bytes = scales->batch_stride * JG_SCALE_BYTES,
        .channels = (int)(input == JG_A ? key->m : key->n),
        .groups = depth ? (int)jg_divide_up(key->k, depth) : 0,
    };
}

jg_partials jg_describe_partials(const jg_key *key) {
    const jg_extent extent = jg_key_extent(key, JG_D);
    const int64_t line_bytes = jg_round_up(extent.inner * jg_accumulator_bytes(key), 32);
    return (jg_partials){.line_bytes = line_bytes,
                         .split_bytes = jg_key_matrices(key, JG_D) * extent.outer * line_bytes};
}

static int scale_tile_bytes(const jg_key *key, jg_operand input, int channels, int depth) {
    const jitgemm_scaling scaling = jg_staged_scaling(key, input);
    if (!scaling) return 0;
    const int words =
        channels / JG_SCALE_RUN(jg_scale_run(key, input), channels) + jg_shifts_scales(key, input) * JG_SCALE_RUN_STEP;
    return JG_SCALE_BYTES * (int)jg_divide_up(depth, jg_scaling_depth(scaling)) * words;
}

jg_operand_tile jg_operand_tile_of(const jg_key *key, jg_operand operand, int mn, int k_bytes, int swizzle_bytes) {
    const bool k_major = jg_key_is_k_major(key, operand);
    const int channels = jg_d_side(key, operand, mn);
    jg_operand_tile tile = {.parts = 1 + key->fusions[operand].is_gated, .depth = jg_tile_depth(key, k_bytes)};
    tile.lines = k_major ? channels : tile.depth;
    tile.line_bytes = (int)jg_type_span_bytes(key->formats[operand].type, k_major ? tile.depth : channels);
    tile.panel_bytes = JG_PANEL_BYTES(tile.line_bytes, swizzle_bytes);
    tile.panels = (tile.line_bytes + tile.panel_bytes - 1) / tile.panel_bytes;
    tile.bytes = tile.parts * tile.panels * tile.panel_bytes * tile.lines;
    tile.scale_bytes = tile.parts * scale_tile_bytes(key, operand, channels, tile.depth);
    return tile;
}

const char *jg_stage_reject_reason(const jg_key *key, const jg_operand_tile tiles[2]) {
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jg_operand_tile *tile = &tiles[input];
        if (tile->line_bytes % 16) return "the lines of a tile are multiples of 16 bytes";
        if (tile->parts > 1 && (jg_key_is_k_major(key, input) ? tile->lines % 8 : tile->line_bytes % tile->panel_bytes))
            return "each half of a gated tile is whole swizzle patterns";
    }
    return jg_weight_bits(key) && tiles[JG_A].line_bytes < 32 ? "the lines of packed weights are 32 bytes or more"
                                                              : NULL;
}

static int lines_per_pass(const jg_operand_tile *tile, int threads) {
    return threads / (tile->panel_bytes / 16);
}

int jg_lines_per_thread(const jg_operand_tile *tile, int threads) {
    return (int)jg_divide_up(tile->lines, lines_per_pass(tile, threads));
}

int jg_chunks_per_thread(const jg_operand_tile *tile, int threads) {
    return tile->parts * tile->panels * jg_lines_per_thread(tile, threads);
}

int jg_elements_per_thread(const jg_key *key, const jg_operand_tile *tile, int threads) {
    const int pass_lines = threads * jg_input_bits(key) / 8 / tile->panel_bytes;
    return tile->panels * (int)jg_divide_up(tile->lines, pass_lines);
}

jg_iterator_arguments jg_describe_iterator(const jg_problem *problem, jg_operand operand, const jg_operand_tile *tile,
                                           int threads) {
    const jg_key *key = &problem->key;
    const jitgemm_type type = key->formats[operand].type;
    const int64_t line_bytes = jg_type_span_bytes(type, problem->storage[operand].ld);
    const int64_t last_k_tile = (key->k - 1) / tile->depth, channels = operand == JG_A ? key->m : key->n;
    const bool k_major = jg_key_is_k_major(key, operand);
    const int64_t k =
        k_major ? jg_key_extent(key, operand).inner : key->k; /* packed weights are read with their padding */
    return (jg_iterator_arguments){
        .span = jg_operand_span(problem, operand),
        .line_bytes = line_bytes,
        .batch_bytes = jg_type_span_bytes(type, problem->storage[operand].batch_stride),
        .pass_bytes = lines_per_pass(tile, threads) * line_bytes,
        .k_tile_bytes = k_major ? tile->line_bytes : tile->depth * line_bytes,
        .part_bytes = k_major ? channels * line_bytes : jg_type_span_bytes(type, channels),
        .mn_extent = (int)channels,
        .last_k_tile = (int)last_k_tile,
        .last_depth = (int)jg_min(k - last_k_tile * tile->depth, tile->depth),
        .gathering = jg_describe_gathering(problem),
    };
}

int jg_accumulator_tile_bytes(const jg_key *key, int rows, int columns) {
    const bool row_major = key->formats[JG_D].order == JITGEMM_ROW_MAJOR;
    const int line_bytes = jg_accumulator_bytes(key) * (row_major ? columns : rows);
    return (int)jg_round_up(line_bytes, JG_PANEL_BYTES(line_bytes, 128)) * (row_major ? rows : columns);
}
