#include "shapes/model.h"

#include "core/layer.h"
#include "core/support.h"
#include "shapes/cells.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MAX_LAYERS = 32, MAX_TOKENS = 1 << 24 };

/* A bit for each of the model's precisions. */
typedef uint32_t precision_set;
static_assert(JG_MODEL_MAX_PRECISIONS <= 32, "a set has a bit for each");
enum { UNQUANTIZED_ONLY = 1 };

typedef struct layer {
    int64_t outputs, inputs;
    precision_set precisions; /* that it has in one block or another */
    int bias_trait;
    bool is_grouped, is_gated;
} layer;

typedef struct network {
    const jg_model *model;
    const jg_workload *workload;
    int64_t gpus;
    int layer_count;
    layer layers[MAX_LAYERS];
} network;

jg_row jg_precision_row(const jg_precision *precision) {
    return (jg_row){.cells = {[JG_COLUMN_TYPE] = precision->type,
                              [JG_COLUMN_OUT] = precision->out[0] ? precision->out : NULL,
                              [JG_COLUMN_SCALE_A] = precision->scale_a[0] ? precision->scale_a : NULL,
                              [JG_COLUMN_SCALE_B] = precision->scale_b[0] ? precision->scale_b : NULL}};
}

/* ---- The layers ---- */

/* Of the weights from `first` to `last` as one. Those that differ in precision cannot be fused. */
static precision_set precisions_of(const jg_model *model, jg_weight first, jg_weight last) {
    const bool is_mlp = first >= JG_WEIGHT_GATE && first != JG_WEIGHT_HEAD;
    precision_set found = 0;
    for (int index = 0; index < (first == JG_WEIGHT_HEAD ? 1 : model->block_count); ++index) {
        const jg_model_block *block = &model->blocks[index];
        bool is_there = !is_mlp || block->has_experts == (first >= JG_WEIGHT_EXPERT_GATE);
        for (jg_weight weight = first; weight <= last; ++weight)
            is_there &= block->precisions[weight] == block->precisions[first];
        if (is_there) found |= 1U << block->precisions[first];
    }
    return found;
}

static void add_layer(network *self, int64_t outputs, int64_t inputs, precision_set precisions, int bias_trait) {
    self->layers[self->layer_count++] = (layer){outputs, inputs, precisions, bias_trait, false, false};
}

static void add_weights(network *self, jg_weight first, jg_weight last, int64_t outputs, int bias_trait) {
    add_layer(self, outputs, self->model->hidden, precisions_of(self->model, first, last), bias_trait);
}

/* Where the GPUs' results are summed, at most one of them adds the bias. */
static void add_summed_weight(network *self, jg_weight weight, int64_t inputs, int bias_trait) {
    const precision_set precisions = precisions_of(self->model, weight, weight);
    add_layer(self, self->model->hidden, inputs, precisions, bias_trait);
    if (self->gpus > 1) add_layer(self, self->model->hidden, inputs, precisions, 0);
}

static jitgemm_status check_split(const char *what, int64_t count, int64_t gpus, jg_error *error) {
    if (count % gpus == 0) return JITGEMM_OK;
    return JG_INVALID(error, "--tensor-parallel %" PRId64 " does not divide the %" PRId64 " %s", gpus, count, what);
}

static jitgemm_status add_attention(network *self, jg_error *error) {
    const jg_model *model = self->model;
    JG_TRY(check_split("attention heads", model->heads, self->gpus, error));
    if (self->gpus % model->key_value_heads != 0) /* else each is copied to several GPUs */
        JG_TRY(check_split("key-value heads", model->key_value_heads, self->gpus, error));

    const int64_t queries = model->heads / self->gpus * model->head_width;
    const int64_t keys = jg_max(model->key_value_heads / self->gpus, 1) * model->head_width;
    add_weights(self, JG_WEIGHT_Q, JG_WEIGHT_V, queries + 2 * keys, JG_MODEL_QKV_BIAS);
    if (!(model->traits & JG_MODEL_ALWAYS_FUSED))
        for (jg_weight weight = JG_WEIGHT_Q; weight <= JG_WEIGHT_V; ++weight)
            add_weights(self, weight, weight, weight == JG_WEIGHT_Q ? queries : keys, JG_MODEL_QKV_BIAS);
    add_summed_weight(self, JG_WEIGHT_ATTENTION_OUT, queries, JG_MODEL_ATTENTION_OUT_BIAS);
    return JITGEMM_OK;
}

static jitgemm_status add_mlp(network *self, jg_weight gate, int64_t whole_width, jg_error *error) {
    const jg_weight up = gate + 1, down = gate + 2;
    if (!whole_width || !precisions_of(self->model, down, down)) return JITGEMM_OK;
    JG_TRY(check_split("intermediate features", whole_width, self->gpus, error));
    const int64_t width = whole_width / self->gpus;
    const bool is_gated = !(self->model->traits & JG_MODEL_UNGATED);
    add_weights(self, is_gated ? gate : up, up, is_gated ? 2 * width : width, JG_MODEL_MLP_BIAS);
    if (is_gated && !(self->model->traits & JG_MODEL_ALWAYS_FUSED))
        for (jg_weight weight = gate; weight <= up; ++weight)
            add_weights(self, weight, weight, width, JG_MODEL_MLP_BIAS);
    add_summed_weight(self, down, width, JG_MODEL_MLP_BIAS);
    return JITGEMM_OK;
}

/* All experts in one call: gate and up as one weight, the same as jitgemm_moe has it, and down. */
static void add_grouped_experts(network *self) {
    const jg_model *model = self->model;
    const int64_t width = model->expert_intermediate / self->gpus;
    const precision_set gate_up = precisions_of(model, JG_WEIGHT_EXPERT_GATE, JG_WEIGHT_EXPERT_UP);
    const precision_set down = precisions_of(model, JG_WEIGHT_EXPERT_DOWN, JG_WEIGHT_EXPERT_DOWN);
    self->layers[self->layer_count++] =
        (layer){2 * width, model->hidden, gate_up, JG_MODEL_EXPERT_BIAS, .is_grouped = true};
    if (model->expert_activation)
        self->layers[self->layer_count++] =
            (layer){width, model->hidden, gate_up, .is_grouped = true, .is_gated = true};
    self->layers[self->layer_count++] = (layer){model->hidden, width, down, JG_MODEL_EXPERT_BIAS, .is_grouped = true};
}

static jitgemm_status list_layers(network *self, jg_error *error) {
    const jg_model *model = self->model;
    JG_TRY(add_attention(self, error));
    JG_TRY(add_mlp(self, JG_WEIGHT_GATE, model->intermediate, error));
    if (model->experts) {
        add_layer(self, model->experts, model->hidden, UNQUANTIZED_ONLY, JG_MODEL_EXPERT_BIAS); /* the router */
        JG_TRY(check_split("intermediate features", model->expert_intermediate, self->gpus, error));
        if (!(model->traits & JG_MODEL_ONLY_GROUPED))
            JG_TRY(add_mlp(self, JG_WEIGHT_EXPERT_GATE, model->expert_intermediate, error));
        add_grouped_experts(self);
        if (model->shared_expert_intermediate) add_layer(self, 1, model->hidden, UNQUANTIZED_ONLY, 0); /* its gate */
        JG_TRY(add_mlp(self, JG_WEIGHT_SHARED_GATE, model->shared_expert_intermediate, error));
    }
    add_weights(self, JG_WEIGHT_HEAD, JG_WEIGHT_HEAD, jg_divide_up(model->vocabulary, self->gpus), JG_MODEL_HEAD_BIAS);
    return JITGEMM_OK;
}

/* ---- Their GEMMs ---- */

static bool is_packed(const jg_precision *precision) {
    jg_key inputs = {0};
    return jg_cell_inputs(precision->type, &inputs) && jg_key_is_packed(&inputs, JG_B);
}

/* A gated product is only another way to run a layer, so it is left out where the library lacks it. */
static jitgemm_status append_gemm(jg_shapes *shapes, jg_row row, const char *layout, int64_t m, int64_t n, int64_t k,
                                  jg_error *error) {
    const int64_t sizes[] = {m, n, k};
    char texts[JG_COUNT(sizes)][24];
    for (int index = 0; index < JG_COUNT(sizes); ++index) {
        snprintf(texts[index], sizeof texts[index], "%" PRId64, sizes[index]);
        row.cells[JG_COLUMN_M + index] = texts[index];
    }
    row.cells[JG_COLUMN_LAYOUT] = layout;
    jg_shape shape = {0};
    JG_TRY(jg_row_key(&row, &shape.key, error));
    shape.key.is_gathered = jg_key_is_gated(&shape.key) && jg_key_is_grouped(&shape.key) &&
                            jg_layer_gathers_in_loads(shape.key.formats[JG_A].type);
    if (jg_key_is_gated(&shape.key) && jg_validate_support(&shape.key, error) != JITGEMM_OK) return JITGEMM_OK;
    return jg_shapes_add(shapes, &shape, error);
}

static jitgemm_status append_layer(jg_shapes *shapes, const network *self, const layer *weight,
                                   const jg_precision *precision, int64_t tokens, jg_error *error) {
    const jg_model *model = self->model;
    const int64_t outputs = weight->outputs, inputs = weight->inputs;
    const int64_t rows = weight->is_grouped ? tokens * model->experts_per_token : tokens;
    /* Packed weights have one order, however they were stored. */
    const bool input_major =
        (model->traits & JG_MODEL_INPUT_MAJOR) && weight->bias_trait != JG_MODEL_HEAD_BIAS && !is_packed(precision);

    char groups[24];
    snprintf(groups, sizeof groups, "%" PRId64, weight->is_grouped ? model->experts : 1);
    jg_row plain = jg_precision_row(precision);
    plain.cells[JG_COLUMN_BATCH] = groups;
    plain.cells[JG_COLUMN_GROUPED] = weight->is_grouped ? "1" : "0";
    plain.cells[JG_COLUMN_REPRODUCIBLE] = model->is_reproducible ? "1" : "0";
    jg_row forward = plain;
    if (model->traits & weight->bias_trait) forward.cells[JG_COLUMN_BIAS] = "column";
    if (weight->is_gated) {
        forward.cells[JG_COLUMN_GATED] = "1";
        forward.cells[JG_COLUMN_ACTIVATION] = jg_activation_name(model->expert_activation);
    }
    JG_TRY(append_gemm(shapes, forward, input_major ? "rrr" : "rcr", rows, outputs, inputs, error));
    if (!self->workload->is_training || weight->is_gated) return JITGEMM_OK;
    if (is_packed(precision))
        return JG_INVALID(error, "--training is given, but the packed weights of %s have no backward pass",
                          precision->type);

    /* The gradients of the input, and of the weight as it is stored. No shape has groups along K. */
    JG_TRY(append_gemm(shapes, plain, input_major ? "rcr" : "rrr", rows, inputs, outputs, error));
    if (weight->is_grouped) return JITGEMM_OK;
    return append_gemm(shapes, plain, "crr", input_major ? inputs : outputs, input_major ? outputs : inputs, rows,
                       error);
}

static jitgemm_status append_pass(jg_shapes *shapes, const network *self, int64_t tokens, jg_error *error) {
    for (const layer *weight = self->layers; weight < self->layers + self->layer_count; ++weight)
        for (int index = 0; index < self->model->precision_count; ++index)
            if (weight->precisions >> index & 1)
                JG_TRY(append_layer(shapes, self, weight, &self->model->precisions[index], tokens, error));
    return JITGEMM_OK;
}

/* Moves past "N" or "FIRST-LAST". */
static bool take_range(const char **text, int64_t *first, int64_t *last) {
    char *end = NULL;
    *first = *last = strtoll(*text, &end, 10);
    if (*end == '-') *last = strtoll(end + 1, &end, 10);
    *text = end;
    return *first >= 1 && *first <= *last && *last <= MAX_TOKENS && (*end == ',' || *end == '\0');
}

jitgemm_status jg_model_append(jg_shapes *shapes, const jg_model *model, const jg_workload *workload, jg_error *error) {
    if (!workload->tokens)
        return JG_INVALID(error,
                          "a model's config does not tell the token counts: give them, as in --tokens 1,8,64-4096");
    network self = {.model = model, .workload = workload, .gpus = jg_max(workload->tensor_parallel, 1)};
    JG_TRY(list_layers(&self, error));
    const char *rest = workload->tokens;
    do {
        int64_t first = 0, last = 0;
        if (!take_range(&rest, &first, &last))
            return JG_INVALID(
                error, "--tokens is \"%.60s\", but must be counts or rising ranges from 1 to %d, as in 1,8,64-4096",
                workload->tokens, MAX_TOKENS);
        JG_TRY(append_pass(shapes, &self, first, error));
        for (int64_t power = 1; power < last; power *= 2)
            if (power > first) JG_TRY(append_pass(shapes, &self, power, error));
        if (last > first) JG_TRY(append_pass(shapes, &self, last, error));
    } while (*rest++);
    ++shapes->model_count;
    return JITGEMM_OK;
}
