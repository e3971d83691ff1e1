/* The launch of the Hopper kernel. */
#include "families/hopper.h"

#include <assert.h>
#include <string.h>

int64_t jg_hopper_workspace_bytes(const jg_config *config) {
    if (config->knobs[REDUCE] == JG_REDUCE_NONE) return 0;
    const jg_hopper_block b = jg_hopper_block_of(config);
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    return jg_tiling_workspace_bytes(&tiling, config->key);
}

/* A line of JG_TF32_PAIR is rounded up to 8 elements, since the low parts follow each 8 high ones. */
static void outline_map(jg_launch *launch, size_t argument_offset, const jg_key *key, jg_operand operand, int box_lines,
                        int box_line_bytes) {
    const jg_operand_facts facts = jg_key_operand(key, operand);
    const jitgemm_type type = facts.type;
    const jg_extent extent = facts.extent;
    const int unit_bytes = (int)jg_min(jg_type_bytes(type), JG_WIDEST_MAPPED_BYTES);
    const int64_t units =
        type == JG_TF32_PAIR ? jg_round_up(extent.inner, 8) : jg_type_span_bytes(type, extent.inner) / unit_bytes;
    launch->maps[launch->map_count++] = (jg_tensor_map_request){
        .argument_offset = argument_offset,
        .operand = (int)operand,
        .element_bytes = unit_bytes,
        .rounds_to_tf32 = key->math == JITGEMM_MATH_TF32 && facts.kind == JG_INPUT,
        .fetches_ahead = true,
        .extents = {(uint64_t)units, (uint64_t)extent.outer},
        .box = {(uint32_t)(box_line_bytes / unit_bytes), (uint32_t)box_lines},
        .swizzle_bytes = facts.kind == JG_MATRIX || jg_is_swizzled(key, operand) ? box_line_bytes : 16,
    };
}

/* It streams short lines from memory up to 4% faster, and otherwise costs up to 1%. */
static bool gains_by_fetching_ahead(const jg_config *config, const jg_operand_tile *tile) {
    return tile->line_bytes < 256 && jg_key_input_bytes(config->key) > (double)config->device->l2_bytes;
}

static void outline_input_maps(const jg_config *config, jg_operand input, const jg_operand_tile *tile,
                               jg_launch *launch) {
    const jg_key *key = config->key;
    const size_t offset = input == JG_A ? offsetof(jg_hopper_arguments, a_maps) : offsetof(jg_hopper_arguments, b_maps);
    const int lines = tile->lines / config->knobs[input == JG_A ? CLUSTER_N : CLUSTER_M];
    const int64_t channels = trims_boxes(key, input) ? jg_key_channels(key, input) : lines;
    const int first_map = launch->map_count;
    if (channels >= lines)
        outline_map(launch, offset + offsetof(jg_box_maps, whole), key, input, lines, tile->panel_bytes);
    if (channels % lines)
        outline_map(launch, offset + offsetof(jg_box_maps, last), key, input, (int)(channels % lines),
                    tile->panel_bytes);
    for (int map = first_map; map < launch->map_count; ++map)
        launch->maps[map].fetches_ahead = gains_by_fetching_ahead(config, tile);
}

/* Adds a map for each matrix, from `matrix_maps[place]` on. Returns the next free place. */
static int outline_slab_maps(const jg_config *config, jg_operand_set matrices, int place, jg_launch *launch) {
    const jg_key *key = config->key;
    const bool row_major = key->formats[JG_D].order == JITGEMM_ROW_MAJOR;
    JG_FOR_OPERANDS (operand, matrices) {
        const int64_t line_bytes =
            jg_type_span_bytes(jg_key_operand_type(key, operand), row_major ? slab_columns(config) : JG_WGMMA_ROWS);
        outline_map(launch, offsetof(jg_hopper_arguments, matrix_maps) + place++ * sizeof(jg_tensor_map), key, operand,
                    row_major ? JG_WGMMA_ROWS : slab_columns(config), (int)jg_min(line_bytes, 128));
    }
    return place;
}

/* As arguments/tensor_map.h describes for an indirect matrix. */
static void span_memory(jg_tensor_map_request *map, uint64_t array) {
    map->address = JG_INDIRECT_MAP_BASE(array);
    map->stride_bytes[1] = (uint64_t)1 << JG_FINE_STEP_LOG;
    map->stride_bytes[2] = (uint64_t)1 << JG_COARSE_STEP_LOG;
    map->extents[2] = (uint64_t)1 << (JG_COARSE_STEP_LOG - JG_FINE_STEP_LOG);
    map->extents[3] = (uint64_t)1 << (64 - JG_COARSE_STEP_LOG);
}

/* A batch stride that is never taken is given a harmless value. */
static void bind_map(jg_tensor_map_request *map, const jg_problem *problem) {
    const jg_storage *storage = jg_problem_storage(problem, map->operand);
    const jitgemm_type type = jg_key_operand_type(&problem->key, map->operand);
    map->stride_bytes[0] = (uint64_t)jg_type_span_bytes(type, storage->ld);
    if (jg_key_is_indirect(&problem->key, map->operand)) {
        span_memory(map, storage->pointers);
        return;
    }
    map->address = storage->address;
    map->extents[2] = storage->batch_stride ? (uint64_t)problem->key.batch : 1;
    map->stride_bytes[1] =
        (uint64_t)jg_type_span_bytes(type, storage->batch_stride ? storage->batch_stride : storage->ld);
}

/* The map of a written matrix whose lines are grouped: a window of one box's lines, as parts/slab_writer.cuh uses it.
 */
static void slide_map(jg_tensor_map_request *map) {
    map->extents[2] = map->extents[1];
    map->extents[1] = map->box[1];
    map->stride_bytes[1] = map->stride_bytes[0];
}

/* Slabs that lie over the ring take its oldest stages, so that the first consumer to finish need not wait for the last.
 */
static void place_slabs(const jg_config *config, const jg_hopper_block *b, jg_hopper_arguments *arguments) {
    const int stages = config->knobs[STAGES];
    const int oldest = arguments->schedule.k_tiles.value % stages,
              covered = (int)jg_divide_up(b->slab_bytes, b->stage_bytes);
    int first_stage = 0;
    if (config->knobs[PERSISTENT]) {
        first_stage = stages;
    } else if (config->knobs[REDUCE] == JG_REDUCE_CLUSTER_SPLIT_K || config->knobs[STAGE_OPERANDS]) {
        arguments->reclaimed_stages = stages;
    } else if (oldest + covered > stages) {
        arguments->reclaimed_stages = (int)jg_min(stages, stages - oldest + covered);
    } else {
        first_stage = oldest;
        arguments->reclaimed_stages = covered;
    }
    arguments->slab_offset = JG_BARRIER_BYTES + first_stage * b->stage_bytes;
}

void jg_hopper_outline_launch(const jg_config *config, jg_launch *launch) {
    const int *knob = config->knobs;
    const jg_key *key = config->key;
    const jg_hopper_block b = jg_hopper_block_of(config);
    const jg_tiling tiling = jg_hopper_tiling_of(config, &b);
    jg_hopper_arguments arguments = {
        .schedule = jg_tiling_describe(&tiling, key),
        .stages = knob[STAGES],
        .pdl = (unsigned char)knob[PDL],
        .skips_padding = (unsigned char)knob[SKIP_PADDING],
    };
    place_slabs(config, &b, &arguments);
    arguments.box_options[streamed_input(key)] = (jg_box_options){
        .evicts_first = (unsigned char)knob[EVICT_FIRST], .prefetched_k_tiles = (unsigned short)knob[PREFETCH_K_TILES]};
    *launch = (jg_launch){
        .argument_bytes = offsetof(jg_hopper_arguments, matrix_maps), /* the maps are encoded into their places */
        .blocks = arguments.schedule.workers * b.cluster_blocks,
        .threads = (knob[CONSUMERS] + 1) * JG_WARPGROUP_THREADS,
        .cluster_blocks = b.cluster_blocks,
        .shared_bytes = jg_hopper_shared_bytes(config, &b),
        .uses_pdl = knob[PDL] != JG_PDL_OFF,
        .counter_bytes = (int)arguments.schedule.counter_bytes,
        .lap_tiles = jg_tiling_lap_tiles(
            &arguments.schedule, knob[LAP_WAVES] ? knob[LAP_WAVES] : jg_tiling_lap_waves(&tiling, key, config->device)),
    };

    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (has_boxes(key, input)) outline_input_maps(config, input, &b.tiles[input], launch);
    if (is_aligned(key, JG_D) && JG_STORES_SLABS(knob[REDUCE])) {
        outline_slab_maps(config, staged_matrices(config),
                          outline_slab_maps(config, jg_key_written_matrices(key), 0, launch), launch);
    }
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    static_assert(offsetof(jg_hopper_arguments, stages) % 64 == 0 &&
                      offsetof(jg_hopper_arguments, d.operands[1]) - offsetof(jg_hopper_arguments, stages) == 64,
                  "what the epilogue reads is one line of the constant cache");
    memcpy(launch->argument, &arguments, sizeof arguments);
}

static jg_iterator_arguments describe_iterator(const jg_config *config, const jg_problem *problem, jg_operand input) {
    const jg_operand_tile tile = tile_of(config, input);
    return jg_describe_iterator(problem, input, &tile, JG_WARPGROUP_THREADS);
}

/* Threads walk an input if they load or prefetch it, or may meet a stray entry. */
static bool has_iterator(const jg_config *config, const jg_launch *launch, jg_operand input) {
    const jg_hopper_arguments *arguments = (const jg_hopper_arguments *)launch->argument;
    return !has_boxes(config->key, input) || jg_key_is_indirect(config->key, input) ||
           arguments->box_options[input].prefetched_k_tiles;
}

/* Whether parts/scale_runs.cuh can load an input's scales. It has no zeros for those past K. */
static bool scales_suit_tma(const jg_config *config, jg_operand input, const jg_scale_arguments *scales) {
    const jg_key *key = config->key;
    const jitgemm_scaling scaling = jg_staged_scaling(key, input);
    if (!scaling) return true;
    const int tile_depth = jg_tile_depth(key, config->knobs[TILE_K_BYTES]);
    if (scales->groups % jg_divide_up(tile_depth, jg_scaling_depth(scaling))) return false;
    if (jg_scaling_width(scaling) > 1) return jg_scale_run(key, input) > 1;
    if (key->fusions[input].is_grouped && !jg_shifts_scales(key, input)) return false;
    return scales->channel_bytes == JG_SCALE_BYTES && scales->channels % JG_SCALE_RUN_STEP == 0 &&
           (scales->address | (uint64_t)(scales->group_bytes | scales->batch_bytes)) % JG_FULL_ALIGN_BYTES == 0;
}

static void bind_scales(const jg_config *config, const jg_problem *problem, jg_launch *launch) {
    const jg_scale_arguments a = jg_describe_scales(problem, JG_A), b = jg_describe_scales(problem, JG_B);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, scales[JG_A], a);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, scales[JG_B], b);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, scales_by_tma,
                    scales_suit_tma(config, JG_A, &a) && scales_suit_tma(config, JG_B, &b));
}

static void bind_groups(const jg_problem *problem, jg_launch *launch) {
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, schedule.groups, jg_describe_groups(problem));
    const size_t first = offsetof(jg_hopper_arguments, matrix_maps),
                 end = first + __builtin_popcount(jg_key_written_matrices(&problem->key)) * sizeof(jg_tensor_map);
    for (jg_tensor_map_request *map = launch->maps; map < launch->maps + launch->map_count; ++map)
        if (map->argument_offset >= first && map->argument_offset < end) slide_map(map);
}

void jg_hopper_bind_launch(const jg_config *config, const jg_problem *problem, uint64_t workspace, jg_launch *launch) {
    for (int map = 0; map < launch->map_count; ++map) bind_map(&launch->maps[map], problem);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, schedule.workspace, workspace);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, box_options[JG_A].batch_step,
                    problem->storage[JG_A].batch_stride != 0);
    JG_SET_ARGUMENT(launch, jg_hopper_arguments, box_options[JG_B].batch_step,
                    problem->storage[JG_B].batch_stride != 0);
    jg_describe_output(problem, launch, offsetof(jg_hopper_arguments, d));
    if (jg_key_is_complex(config->key))
        JG_SET_ARGUMENT(launch, jg_hopper_arguments, conjugation, jg_describe_conjugation(problem));
    if (problem->storage[JG_GROUP_OFFSETS].address) bind_groups(problem, launch);
    if (jg_staged_scaling(config->key, JG_A)) bind_scales(config, problem, launch);
    if (has_iterator(config, launch, JG_A))
        JG_SET_ARGUMENT(launch, jg_hopper_arguments, a, describe_iterator(config, problem, JG_A));
    if (has_iterator(config, launch, JG_B))
        JG_SET_ARGUMENT(launch, jg_hopper_arguments, b, describe_iterator(config, problem, JG_B));
}
