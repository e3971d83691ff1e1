/* A layer of experts, as the steps that compute it in a workspace: sorting the tokens by expert, two grouped
 * products, and combining. Pure. */
#pragma once

#include "core/rows.h"
#include "core/types.h"

/* Whether the first product picks its rows from X itself, given the type of its A. Otherwise they are copied first. */
static inline bool jg_layer_gathers_in_loads(jitgemm_type a_type) {
    return jg_type_bits(a_type) == 16;
}

/* A checked jitgemm_moe_problem. */
typedef struct jg_layer {
    jitgemm_moe_problem given; /* in this version's struct */
    jg_rows x, y;
    jg_byte_strides weight_strides;
} jg_layer;

/* With `has_stand_ins`, only the alignments of its pointers count. The products' own operands are checked by their
 * calls. */
jitgemm_status jg_layer_validate(const jitgemm_moe_problem *given, bool has_stand_ins, jg_layer *layer,
                                 jg_error *error);

typedef enum jg_layer_product { JG_UP, JG_DOWN, JG_LAYER_PRODUCTS } jg_layer_product;

/* Puts the product's name before the message of a failure, and yields the status. */
jitgemm_status jg_layer_blame(jg_layer_product product, jitgemm_status status, jg_error *error);

/* The layer runs in passes of so many tokens, and the last may have fewer. The rest are offsets in the workspace. */
typedef struct jg_layer_layout {
    int64_t tokens;
    int64_t offsets, rows, row_tokens;
    int64_t narrow;    /* the result of the first product */
    int64_t quantised; /* the A of each product in turn */
    int64_t scales;    /* and its scales */
    int64_t wide;      /* any copy of the tokens that is not quantised, and then the experts' results */
    int64_t bytes;
} jg_layer_layout;

/* In the fewest passes, by doubling, that fit. If not even one token does, `bytes` is past the limit. */
jg_layer_layout jg_layer_lay_out(const jg_layer *layer, int64_t limit_bytes);

/* One pass over a workspace, which starts at a multiple of 256. Every pass has the same products. */
typedef struct jg_layer_pass {
    jg_sort_arguments sort;
    jg_gather_arguments moves[JG_LAYER_PRODUCTS]; /* that make each product's A; with no columns where none does */
    jitgemm_problem products[JG_LAYER_PRODUCTS];
    jg_combine_arguments combine;
    int64_t tokens;
} jg_layer_pass;

void jg_layer_describe_pass(const jg_layer *layer, const jg_layer_layout *layout, uint64_t workspace,
                            int64_t first_token, jg_layer_pass *pass);
