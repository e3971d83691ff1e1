#include "core/graph.h"

#include <assert.h>

int jg_activation_operation(jitgemm_activation activation) {
    static const int operations[] = {[JITGEMM_RELU] = JG_OP_RELU,
                                     [JITGEMM_GELU_TANH] = JG_OP_GELU_TANH,
                                     [JITGEMM_GELU_ERF] = JG_OP_GELU,
                                     [JITGEMM_SILU] = JG_OP_SILU};
    return operations[activation];
}

int jg_key_epilogue_issue_slots(const jg_key *key) {
    int slots = key->activation ? jg_operations[jg_activation_operation(key->activation)].issue_slots : 0;
    for (const jg_node *node = key->program.nodes; node < key->program.nodes + key->program.node_count; ++node)
        slots += node->code < JG_OPERATIONS ? jg_operations[node->code].issue_slots : node->code != JG_NODE_LITERAL;
    return slots;
}

enum { NONE = -1 };

typedef struct builder {
    const jg_key *key;
    jg_graph graph;
} builder;

static int add(builder *b, jg_node node) {
    const int place = jg_node_find(b->graph.nodes, b->graph.node_count, node);
    assert(place < JG_MAX_GRAPH_NODES);
    if (place == b->graph.node_count) b->graph.nodes[b->graph.node_count++] = node;
    return place;
}

static int add_literal(builder *b, double value) {
    const int index = jg_literal_find(b->graph.literals, b->graph.literal_count, value);
    if (index == b->graph.literal_count) b->graph.literals[b->graph.literal_count++] = value;
    return add(b, (jg_node){JG_NODE_LITERAL, {index}});
}

/* Only a vector along the gated side has a second half. */
static int add_operand(builder *b, jg_operand operand, int half) {
    const jg_operand_kind kind = jg_key_operand(b->key, operand).kind;
    const bool has_halves = (kind == JG_PER_ROW && b->key->fusions[JG_A].is_gated) ||
                            (kind == JG_PER_COLUMN && b->key->fusions[JG_B].is_gated);
    return add(b, (jg_node){JG_NODE_OPERAND, {operand, has_halves ? half : 0}});
}

/* Either side may be NONE. */
static int multiply(builder *b, int left, int right) {
    return left == NONE ? right : right == NONE ? left : add(b, (jg_node){JG_OP_MULTIPLY, {left, right}});
}

static int add_scale(builder *b, jg_operand input, int half) {
    const jg_key *key = b->key;
    return key->k > 0 && jg_key_has_epilogue_scales(key, input) ? add_operand(b, jg_scales_of(input), half) : NONE;
}

/* alpha * scales * accumulator, plus a node unless that is NONE. The two scales meet first, so that swapping the inputs
 * changes no bit. An alpha in device memory that is 0 hides whatever the product and its scales hold. */
static int add_term(builder *b, int half, int addend) {
    const int alpha = add_operand(b, JG_ALPHA, 0), a_scale = add_scale(b, JG_A, half);
    int factor = multiply(b, alpha, multiply(b, a_scale, add_scale(b, JG_B, half)));
    int accumulator = add(b, (jg_node){JG_NODE_ACCUMULATOR, {half}});
    if (b->key->device_factors) {
        const int zero = add_literal(b, 0);
        factor = add(b, (jg_node){JG_OP_SELECT, {alpha, factor, zero}});
        accumulator = add(b, (jg_node){JG_OP_SELECT, {alpha, accumulator, zero}});
    }
    return addend == NONE ? multiply(b, factor, accumulator)
                          : add(b, (jg_node){JG_OP_FMA, {factor, accumulator, addend}});
}

/* ---- The fields ---- */

static int add_biased_term(builder *b, int half) {
    return add_term(b, half, b->key->bias_type ? add_operand(b, JG_BIAS, half) : NONE);
}

static int activate(builder *b, int value) {
    return b->key->activation ? add(b, (jg_node){jg_activation_operation(b->key->activation), {value}}) : value;
}

static int add_c(builder *b, int value) {
    const int beta = add_operand(b, JG_BETA, 0), c = add_operand(b, JG_C, 0);
    const int sum = add(b, (jg_node){JG_OP_FMA, {beta, c, value}});
    return add(b, (jg_node){JG_OP_SELECT, {add(b, (jg_node){.code = JG_NODE_READS_C}), sum, value}});
}

static void lower_fields(builder *b) {
    int value = add_biased_term(b, 0);
    if (jg_key_is_gated(b->key)) {
        value = activate(b, value);
        value = add_c(b, multiply(b, value, add_biased_term(b, 1)));
    } else {
        value = activate(b, add_c(b, value));
    }
    if (jg_operand_set_has(jg_key_operands(b->key), JG_D_SCALE))
        value = multiply(b, value, add_operand(b, JG_D_SCALE, 0));
    add(b, (jg_node){JG_NODE_STORE, {JG_D, value}});
}

/* ---- A program ---- */

/* The side of an addition that is an accumulator, if the other is an operand that can be a bias; else NONE. */
static int biased_side(const jg_program *program, jg_node node) {
    for (int side = 0; side < 2 && node.code == JG_OP_ADD; ++side) {
        const jg_node other = program->nodes[node.arguments[1 - side]];
        if (program->nodes[node.arguments[side]].code == JG_NODE_ACCUMULATOR && other.code == JG_NODE_OPERAND &&
            program->operands[other.arguments[0] - JG_PROGRAM_OPERAND].extent != JG_MATRIX)
            return side;
    }
    return NONE;
}

static void lower_program(builder *b) {
    const jg_program *program = &b->key->program;
    int places[JG_COUNT(program->nodes)] = {0};
    for (int index = 0; index < program->node_count; ++index) {
        jg_node node = program->nodes[index];
        const int side = biased_side(program, node);
        if (side != NONE) {
            places[index] =
                add_term(b, program->nodes[node.arguments[side]].arguments[0], places[node.arguments[1 - side]]);
        } else if (node.code == JG_NODE_ACCUMULATOR) {
            places[index] = add_term(b, node.arguments[0], NONE);
        } else if (node.code == JG_NODE_LITERAL) {
            places[index] = add_literal(b, program->literals[node.arguments[0]]);
        } else {
            for (int argument = 0; argument < jg_node_arity(node); ++argument)
                node.arguments[argument] = places[node.arguments[argument]];
            if (jg_node_is_output(node)) node.arguments[1] = places[node.arguments[1]];
            places[index] = add(b, node);
        }
    }
}

jg_graph jg_key_graph(const jg_key *key) {
    builder b = {.key = key};
    (key->program.node_count ? lower_program : lower_fields)(&b);
    return b.graph;
}

void jg_graph_define(const jg_graph *graph, jg_recipe *recipe) {
    uint64_t nodes[JG_MAX_GRAPH_NODES];
    for (int index = 0; index < graph->node_count; ++index) {
        const jg_node node = graph->nodes[index];
        nodes[index] = jg_pack_fields(node.code, node.arguments[0], node.arguments[1], node.arguments[2]);
    }
    jg_recipe_define_list(recipe, "graph_nodes", nodes, graph->node_count);
}
