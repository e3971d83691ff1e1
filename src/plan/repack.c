#include "plan/repack.h"

#include "families/operands.h"

#include <arguments/repack.h>

#include <string.h>

/* Fitted to times on an H100. */
static const struct {
    double launch_us;
    double memory_share; /* of the peak */
} fit = {
    .launch_us = 2.67,
    .memory_share = 1.05,
};

static int64_t element_bytes(const jg_key *key) {
    return jg_type_bytes(key->formats[JG_A].type);
}

/* Lines that start on cache lines, or at least on sectors, are read faster. */
static int64_t packed_line_bytes(const jg_key *key, jg_operand input) {
    const int64_t bytes = jg_key_extent(key, input).inner * element_bytes(key);
    return jg_round_up(bytes, bytes >= 1024 ? 128 : bytes > 16 ? 32 : 16);
}

static int64_t matrix_bytes(const jg_key *key, jg_operand input) {
    return packed_line_bytes(key, input) * jg_key_extent(key, input).outer;
}

jg_recipe jg_repack_recipe(const jg_key *key) {
    jg_recipe recipe = jg_recipe_start("repack");
    jg_recipe_define(&recipe, "operand_bytes", (int)element_bytes(key));
    return recipe;
}

double jg_repack_estimate_us(const jg_key *key, bool copies_a, bool copies_b, const jg_device *device) {
    const double bytes =
        (double)(copies_a * matrix_bytes(key, JG_A) + copies_b * matrix_bytes(key, JG_B)) * (double)key->batch;
    return bytes > 0 ? fit.launch_us + 2 * bytes / (fit.memory_share * device->memory_bytes_per_us) : 0;
}

int64_t jg_repack_bytes(const jg_problem *problem, jg_operand input) {
    return matrix_bytes(&problem->key, input) * (problem->storage[input].batch_stride ? problem->key.batch : 1);
}

jg_storage jg_repack_storage(const jg_problem *problem, jg_operand input, uint64_t target) {
    const jg_key *key = &problem->key;
    return (jg_storage){
        .address = target,
        .ld = packed_line_bytes(key, input) / element_bytes(key),
        .batch_stride = problem->storage[input].batch_stride ? matrix_bytes(key, input) / element_bytes(key) : 0,
    };
}

static jg_repack_copy describe_copy(const jg_problem *problem, jg_operand input, uint64_t target) {
    if (!target) return (jg_repack_copy){0};
    const jg_key *key = &problem->key;
    const jg_extent extent = jg_key_extent(key, input);
    return (jg_repack_copy){
        .source = jg_operand_span(problem, input),
        .line_bytes = problem->storage[input].ld * element_bytes(key),
        .batch_bytes = problem->storage[input].batch_stride * element_bytes(key),
        .valid_bytes = extent.inner * element_bytes(key),
        .target = target,
        .chunks = (int)(jg_repack_bytes(problem, input) / 16),
        .chunks_per_line = jg_divisor_of(packed_line_bytes(key, input) / 16),
        .lines_per_matrix = jg_divisor_of(extent.outer),
    };
}

static int blocks_for(const jg_repack_copy *copy) {
    return (int)jg_divide_up(copy->chunks, (int64_t)JG_REPACK_THREADS * JG_REPACK_CHUNKS_PER_THREAD);
}

void jg_repack_describe_launch(const jg_problem *problem, const uint64_t targets[2], jg_launch *launch) {
    jg_repack_arguments arguments = {.a = describe_copy(problem, JG_A, targets[JG_A]),
                                     .b = describe_copy(problem, JG_B, targets[JG_B])};
    arguments.a_blocks = blocks_for(&arguments.a);
    *launch = (jg_launch){.blocks = arguments.a_blocks + blocks_for(&arguments.b), .threads = JG_REPACK_THREADS};
    memcpy(launch->argument, &arguments, sizeof arguments);
}
