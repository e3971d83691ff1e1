#include "core/layer.h"

#include "core/support.h"
#include "core/validate.h"
#include "core/validate_parts.h"

#include <inttypes.h>

enum { LINE_ALIGN_BYTES = 128, BUFFER_ALIGN_BYTES = 256, BLOCK_COLUMNS = 128 };

/* ---- The workspace ---- */

static int64_t line_bytes(jitgemm_type type, int64_t columns) {
    return jg_round_up(columns * jg_type_bytes(type), LINE_ALIGN_BYTES);
}

/* Scales of blocks have their rows side by side, as TMA loads them. */
static int64_t scale_line_bytes(int64_t rows) {
    return line_bytes(JITGEMM_F32, rows);
}

static int64_t append(jg_layer_layout *layout, int64_t bytes) {
    const int64_t offset = layout->bytes;
    layout->bytes += jg_round_up(bytes, BUFFER_ALIGN_BYTES);
    return offset;
}

static jg_layer_layout lay_out(const jitgemm_moe_problem *p, int64_t tokens) {
    const int64_t rows = tokens * p->top_k, widest = jg_max(p->hidden, p->intermediate), word_bytes = sizeof(int32_t);
    jg_layer_layout layout = {.tokens = tokens};
    layout.offsets = append(&layout, (p->experts + 1) * word_bytes);
    layout.rows = append(&layout, rows * word_bytes);
    layout.row_tokens = append(&layout, rows * word_bytes);
    layout.narrow = append(&layout, rows * line_bytes(p->x.type, p->intermediate));
    if (p->a_type) {
        const int64_t blocks = p->a_scaling == JITGEMM_SCALE_1X128 ? jg_divide_up(widest, BLOCK_COLUMNS) : 1;
        layout.quantised = append(&layout, rows * line_bytes(p->a_type, widest));
        layout.scales = append(&layout, blocks * scale_line_bytes(rows));
    }
    layout.wide = append(&layout, rows * line_bytes(p->x.type, p->hidden));
    return layout;
}

static bool fits_one_product(const jitgemm_moe_problem *p, int64_t tokens) {
    const int64_t rows = tokens * p->top_k;
    return rows <= JG_GROUPED_ROW_LIMIT && rows * jg_max(p->hidden, p->intermediate) <= JG_SPAN_LIMIT_BYTES / 8 &&
           (!p->gated || (rows + 8 * p->experts) * p->intermediate <= JG_GROUPED_GATED_ELEMENT_LIMIT);
}

jg_layer_layout jg_layer_lay_out(const jg_layer *layer, int64_t limit_bytes) {
    const jitgemm_moe_problem *p = &layer->given;
    int64_t tokens = p->tokens;
    while (tokens > 1 && !(fits_one_product(p, tokens) && lay_out(p, tokens).bytes <= limit_bytes))
        tokens = jg_divide_up(tokens, 2);
    return lay_out(p, tokens);
}

/* ---- A pass ---- */

static jg_rows buffer(uint64_t workspace, int64_t offset, jitgemm_type type, int64_t columns) {
    return (jg_rows){workspace + (uint64_t)offset, line_bytes(type, columns), (int)type, true};
}

static jg_rows from_row(jg_rows rows, int64_t first) {
    rows.address += (uint64_t)(first * rows.line_bytes);
    return rows;
}

static jitgemm_output as_matrix(jg_rows rows) {
    const jitgemm_type type = (jitgemm_type)rows.type;
    return (jitgemm_output){(void *)(uintptr_t)rows.address, type, JITGEMM_ROW_MAJOR,
                            .ld = rows.line_bytes / jg_type_bytes(type)};
}

/* What gives a product its A: `plain`, or else the quantised rows. */
static jg_gather_arguments describe_move(const jitgemm_moe_problem *p, const jg_layer_layout *layout,
                                         uint64_t workspace, jg_rows source, jg_rows plain, int64_t columns) {
    jg_gather_arguments move = {.source = source, .target = plain, .columns = (int)columns};
    if (!p->a_type) return move;
    move.target = buffer(workspace, layout->quantised, p->a_type, columns);
    move.scales = workspace + (uint64_t)layout->scales;
    move.scale_row_bytes = sizeof(float);
    move.scale_block_bytes = scale_line_bytes(layout->tokens * p->top_k);
    move.has_blocks = p->a_scaling == JITGEMM_SCALE_1X128;
    return move;
}

static jitgemm_problem describe_product(const jitgemm_moe_problem *p, const jitgemm_experts *experts,
                                        const jg_gather_arguments *a, jg_rows d, int64_t n) {
    const jitgemm_output a_matrix = as_matrix(a->target);
    jitgemm_problem product = JITGEMM_PROBLEM_INIT;
    product.math = p->math;
    product.n = n;
    product.k = a->columns;
    product.batch = p->experts;
    product.a = jg_as_input(&a_matrix);
    product.b = experts->b;
    product.d = as_matrix(d);
    product.bias = experts->bias;
    product.a_scales = (jitgemm_scales){(const float *)(uintptr_t)a->scales, p->a_scaling, JITGEMM_COL_MAJOR,
                                        .ld = a->scale_block_bytes / (int64_t)sizeof(float)};
    product.b_scales = experts->b_scales;
    return product;
}

void jg_layer_describe_pass(const jg_layer *layer, const jg_layer_layout *layout, uint64_t workspace,
                            int64_t first_token, jg_layer_pass *pass) {
    const jitgemm_moe_problem *p = &layer->given;
    const jg_rows wide = buffer(workspace, layout->wide, p->x.type, p->hidden);
    const jg_rows narrow = buffer(workspace, layout->narrow, p->x.type, p->intermediate);
    pass->tokens = jg_min(layout->tokens, p->tokens - first_token);
    pass->sort = (jg_sort_arguments){
        .ids = (uintptr_t)p->expert_ids + (uint64_t)(first_token * p->top_k * p->id_bytes),
        .offsets = workspace + (uint64_t)layout->offsets,
        .rows = workspace + (uint64_t)layout->rows,
        .tokens = workspace + (uint64_t)layout->row_tokens,
        .id_bytes = (int)p->id_bytes,
        .slots = (int)(pass->tokens * p->top_k),
        .top_k = (int)p->top_k,
        .experts = (int)p->experts,
    };
    const jg_rows x = from_row(layer->x, first_token);
    const bool is_gathered = jg_layer_gathers_in_loads(p->a_type ? p->a_type : p->x.type);
    jg_gather_arguments *to_up = &pass->moves[JG_UP], *to_down = &pass->moves[JG_DOWN];
    *to_up = describe_move(p, layout, workspace, x, is_gathered ? x : wide, p->hidden);
    *to_down = describe_move(p, layout, workspace, narrow, narrow, p->intermediate);
    to_up->source_rows = pass->sort.tokens;
    to_up->row_count = to_down->row_count = pass->sort.offsets + (uint64_t)p->experts * sizeof(int32_t);

    jitgemm_problem *up = &pass->products[JG_UP], *down = &pass->products[JG_DOWN];
    *up = describe_product(p, &p->up, to_up, narrow, p->intermediate);
    *down = describe_product(p, &p->down, to_down, wide, p->hidden);
    if (!p->a_type) to_down->columns = 0;
    if (is_gathered) { /* a kernel that would rather copy the rows first has room where their results will be */
        to_up->columns = 0;
        up->a_row_indices = (const int32_t *)(uintptr_t)pass->sort.tokens;
        up->a_rows = pass->tokens;
        up->workspace = (void *)(uintptr_t)wide.address;
        up->workspace_bytes = layout->bytes - layout->wide;
    }
    up->m = down->m = layout->tokens * p->top_k;
    up->group_offsets = down->group_offsets = (const int32_t *)(uintptr_t)pass->sort.offsets;
    up->gated = p->gated;
    up->activation = p->activation;
    up->epilogue = p->epilogue;
    up->operands = p->operands;
    up->operand_count = p->operand_count;

    pass->combine = (jg_combine_arguments){
        .source = wide,
        .target = from_row(layer->y, first_token),
        .rows = pass->sort.rows,
        .weights = (uintptr_t)p->expert_weights.data + (uint64_t)(first_token * layer->weight_strides.row),
        .token_weight_bytes = layer->weight_strides.row,
        .slot_weight_bytes = layer->weight_strides.column,
        .weight_type = (int)p->expert_weights.type,
        .top_k = (int)p->top_k,
        .columns = (int)p->hidden,
        .blocks_per_token = (int)jg_divide_up(p->hidden, (int64_t)JG_ROW_THREADS * JG_ROW_LANES),
    };
}

/* ---- Checking ---- */

jitgemm_status jg_layer_blame(jg_layer_product product, jitgemm_status status, jg_error *error) {
    if (status == JITGEMM_OK) return status;
    const jg_error cause = *error;
    return JG_FAIL(error, status, "in the product with %s, %s", product == JG_UP ? "up" : "down", cause.message);
}

static jitgemm_status validate_sizes(const jitgemm_moe_problem *p, jg_error *error) {
    enum { MOST_COLUMNS = 1 << 24, MOST_TOP_K = 4096 };
    JG_TRY(jg_validate_count("tokens", p->tokens, 0, JG_ROWS_SIZE_LIMIT, error));
    JG_TRY(jg_validate_count("hidden", p->hidden, 1, MOST_COLUMNS, error));
    JG_TRY(jg_validate_count("intermediate", p->intermediate, 1, MOST_COLUMNS, error));
    JG_TRY(jg_validate_count("experts", p->experts, 1, JG_GROUP_LIMIT, error));
    JG_TRY(jg_validate_count("top_k", p->top_k, 1, MOST_TOP_K, error));
    JG_TRY(jg_validate_count("workspace_bytes", p->workspace_bytes, 0, INT64_MAX, error));
    if (p->id_bytes == sizeof(int32_t) || p->id_bytes == sizeof(int64_t)) return JITGEMM_OK;
    return JG_INVALID(error, "id_bytes is %" PRId64 ": use 4 or 8", p->id_bytes);
}

static jitgemm_status validate_quantising(const jitgemm_moe_problem *p, jg_error *error) {
    const bool has_scaling = p->a_scaling == JITGEMM_SCALE_CHANNEL || p->a_scaling == JITGEMM_SCALE_1X128;
    const bool has_type = p->a_type == JITGEMM_E4M3 || p->a_type == JITGEMM_I8;
    if ((has_type && has_scaling) || (!p->a_type && !p->a_scaling)) return JITGEMM_OK;
    return JG_UNSUPPORTED(error,
                          "a_type is %d and a_scaling is %d: use JITGEMM_E4M3 or JITGEMM_I8 with JITGEMM_SCALE_CHANNEL "
                          "or JITGEMM_SCALE_1X128, or leave both at 0",
                          (int)p->a_type, (int)p->a_scaling);
}

/* A product's rows are in an order that the caller does not know. */
static jitgemm_status validate_product(const jitgemm_problem *product, jg_error *error) {
    jg_key key;
    JG_TRY(jg_validate_key(product, &key, error));
    if (key.bias_axis == JITGEMM_PER_ROW) return JG_UNSUPPORTED(error, "bias.axis must be JITGEMM_PER_COLUMN");
    for (int index = 0; index < key.program.operand_count; ++index) {
        const jg_program_operand *operand = &key.program.operands[index];
        if (operand->is_written || (operand->extent != JG_PER_COLUMN && operand->extent != JG_SCALAR))
            return JG_UNSUPPORTED(error, "the epilogue may only read, and only columns and scalars");
    }
    return JITGEMM_OK;
}

static const void *stand_in_for(const void *data) {
    return (const void *)(JG_SPAN_LIMIT_BYTES | (uintptr_t)data % JG_FULL_ALIGN_BYTES);
}

static jitgemm_status validate_tokens(jg_layer *layer, bool has_stand_ins, jg_error *error) {
    const jitgemm_moe_problem *p = &layer->given;
    jitgemm_input x = p->x, y = jg_as_input(&p->y), weights = p->expert_weights;
    const void *ids = p->expert_ids;
    const void **pointers[] = {&x.data, &y.data, &weights.data, &ids};
    for (int index = 0; index < JG_COUNT(pointers) && has_stand_ins; ++index)
        *pointers[index] = stand_in_for(*pointers[index]);
    JG_TRY(jg_validate_rows("x", &x, JG_ROW_TYPES, p->tokens, p->hidden, &layer->x, error));
    JG_TRY(jg_validate_rows("y", &y, JG_ROW_TYPES, p->tokens, p->hidden, &layer->y, error));
    JG_TRY(jg_validate_matrix("expert_weights", &weights, JG_ROW_TYPES, p->tokens, p->top_k, &layer->weight_strides,
                              error));
    if (p->tokens == 0 || has_stand_ins) return JITGEMM_OK;
    if (!ids || (uintptr_t)ids % (uintptr_t)p->id_bytes)
        return JG_INVALID(error, "expert_ids is %p: it must point to ids, at a multiple of id_bytes", ids);
    if (x.data == y.data && layer->x.line_bytes != layer->y.line_bytes)
        return JG_INVALID(error, "y.data is x.data, but their rows are not as many bytes apart");
    if (p->workspace_bytes > 0 && !p->workspace)
        return JG_INVALID(error, "workspace is NULL, but workspace_bytes is %" PRId64, p->workspace_bytes);
    return JITGEMM_OK;
}

jitgemm_status jg_layer_validate(const jitgemm_moe_problem *given, bool has_stand_ins, jg_layer *layer,
                                 jg_error *error) {
    if (!given) return JG_INVALID(error, "problem is NULL");
    JG_TRY(jg_validate_struct(given, "JITGEMM_MOE_PROBLEM_INIT", sizeof *given, &layer->given, sizeof *given, error));
    JG_TRY(validate_sizes(&layer->given, error));
    JG_TRY(validate_quantising(&layer->given, error));
    JG_TRY(validate_tokens(layer, has_stand_ins, error));
    const jg_layer_layout layout = lay_out(&layer->given, 1);
    jg_layer_pass pass;
    jg_layer_describe_pass(layer, &layout, JG_SPAN_LIMIT_BYTES, 0, &pass);
    for (jg_layer_product product = JG_UP; product < JG_LAYER_PRODUCTS; ++product)
        JG_TRY(jg_layer_blame(product, validate_product(&pass.products[product], error), error));
    return JITGEMM_OK;
}
