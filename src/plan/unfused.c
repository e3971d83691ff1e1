#include "plan/unfused.h"

#include "core/graph.h"
#include "families/operands.h"

#include <arguments/interpreter.h>

#include <assert.h>

enum { WARP_THREADS = 32, OLDEST_SM = 89 };

/* Counted from the kernel's instructions, and not measured. */
static const struct {
    double launch_us;
    double thread_slots, node_slots; /* of an SM's issue slots, for each element */
    double issue_rate;               /* in slots a microsecond, for one SM */
} counted = {
    .launch_us = 2.5,
    .thread_slots = 20,
    .node_slots = 12,
    .issue_rate = 224000,
};

const char *jg_unfused_reject_reason(const jg_key *key, const jg_device *device) {
    if (jg_key_is_gated(key) || jg_key_is_grouped(key)) return "gated and grouped products are always fused";
    if (jg_key_is_complex(key)) return "the interpreter has no complex numbers";
    if (jg_key_has_factored_weights(key, JG_B)) return "the channel scales of packed weights are always fused";
    return device->sm < OLDEST_SM ? "the interpreter converts fp8, which needs sm_89" : NULL;
}

void jg_unfused_strip(jg_key *key) {
    jg_key bare = {key->m, key->n, key->k, key->batch, .math = key->math, .reproducible = key->reproducible};
    bare.indirect = key->indirect & ~(1 << JG_D);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        bare.formats[input] = key->formats[input];
        if (jg_key_has_block_scales(key, input)) bare.fusions[input] = key->fusions[input];
    }
    bare.formats[JG_D] = (jg_format){jg_key_accumulator_type(key), key->formats[JG_D].order, JG_FULL_ALIGN_BYTES};
    *key = bare;
}

int64_t jg_unfused_bytes(const jg_key *key) {
    return jg_describe_partials(key).split_bytes;
}

double jg_unfused_estimate_us(const jg_key *key, const jg_device *device) {
    const double elements = (double)key->m * (double)key->n * (double)key->batch;
    const int bytes = jg_accumulator_bytes(key) + jg_matrix_set_of(key, jg_key_read_matrices(key)).all_bytes +
                      jg_matrix_set_of(key, jg_key_written_matrices(key)).all_bytes;
    const double slots =
        counted.thread_slots + counted.node_slots * jg_key_graph(key).node_count + jg_key_epilogue_issue_slots(key);
    return counted.launch_us +
           elements * (bytes / device->memory_bytes_per_us + slots / (counted.issue_rate * device->sm_count));
}

jg_recipe jg_unfused_recipe(const jg_key *key) {
    jg_recipe recipe = jg_recipe_start("interpreter");
    jg_recipe_define(&recipe, "accumulator_type", (int)jg_key_accumulator_type(key));
    jg_recipe_define(&recipe, "factor_type", (int)jg_type_of_factors(key->formats[JG_D].type));
    jg_recipe_define(&recipe, "indirect", key->indirect != 0);
    return recipe;
}

static void describe_graph(const jg_key *key, jg_interpreter_arguments *arguments) {
    const jg_graph graph = jg_key_graph(key);
    arguments->node_count = graph.node_count;
    memcpy(arguments->nodes, graph.nodes, sizeof graph.nodes);
    for (int index = 0; index < graph.literal_count; ++index)
        arguments->literal_bits[index] = jg_factor_bits(graph.literals[index], key->formats[JG_D].type);
    JG_FOR_OPERANDS (operand, jg_key_epilogue_operands(key)) {
        const jg_operand_facts facts = jg_key_operand(key, operand);
        arguments->operands[operand - JG_D] = (jg_operand_form){(unsigned char)facts.type, (unsigned char)facts.kind};
    }
}

static void describe_launch(const jg_problem *problem, uint64_t product, jg_launch *launch) {
    const jg_key *key = &problem->key;
    const jg_extent extent = jg_key_extent(key, JG_D);
    const int lanes = JG_INTERPRETER_BYTES / jg_type_bytes(jg_type_of_factors(key->formats[JG_D].type));
    const int64_t runs_per_line = jg_divide_up(extent.inner, (int64_t)lanes * WARP_THREADS);
    jg_interpreter_arguments arguments = {
        .product = product,
        .product_line_bytes = jg_describe_partials(key).line_bytes,
        .is_row_major = key->formats[JG_D].order == JITGEMM_ROW_MAJOR,
        .runs = (unsigned)(key->batch * extent.outer * runs_per_line),
        .runs_per_line = jg_divisor_of(runs_per_line),
        .lines_per_matrix = jg_divisor_of(extent.outer),
    };
    describe_graph(key, &arguments);
    static_assert(sizeof arguments <= JG_MAX_ARGUMENT_BYTES, "the argument fits");
    jg_launch_plainly(launch, (int)jg_divide_up(arguments.runs, JG_INTERPRETER_THREADS / WARP_THREADS),
                      JG_INTERPRETER_THREADS, &arguments, sizeof arguments);
    launch->shared_bytes = arguments.node_count * JG_INTERPRETER_THREADS * JG_INTERPRETER_BYTES;
    jg_describe_output(problem, launch, offsetof(jg_interpreter_arguments, d));
}

void jg_unfused_split(jg_problem *problem, uint64_t target, jg_launch *launch) {
    describe_launch(problem, target, launch);
    const jg_key *key = &problem->key;
    const int64_t ld = jg_describe_partials(key).line_bytes / jg_accumulator_bytes(key);
    jg_unfused_strip(&problem->key);
    problem->storage[JG_D] = (jg_storage){
        .address = target, .ld = ld, .batch_stride = key->batch > 1 ? ld * jg_key_extent(key, JG_D).outer : 0};
    problem->storage[JG_C] = problem->storage[JG_ALPHA] = problem->storage[JG_BETA] = (jg_storage){0};
    problem->alpha = 1;
    problem->beta = 0;
}
