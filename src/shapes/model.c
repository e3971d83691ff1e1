#include "shapes/model.h"

#include "shapes/cells.h"
#include "shapes/row.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_LAYERS = 24, MAX_TOKENS = 1 << 24 };

typedef struct layer {
    int64_t outputs, inputs;
    bool has_bias, is_input_major;
} layer;

typedef struct network {
    const jg_model *model;
    const jg_workload *workload;
    bool is_packed; /* packed weights have one order, however they were stored */
    int layer_count;
    layer layers[MAX_LAYERS];
} network;

static void add_layer(network *self, int64_t outputs, int64_t inputs, int bias_trait) {
    const int traits = self->model->traits;
    self->layers[self->layer_count++] = (layer){outputs, inputs, traits & bias_trait,
                                                (traits & JG_MODEL_INPUT_MAJOR) && bias_trait != JG_MODEL_HEAD_BIAS};
}

/* Where the GPUs' results are summed, at most one of them adds the bias. */
static void add_summed_layer(network *self, int64_t inputs, int bias_trait) {
    add_layer(self, self->model->hidden, inputs, bias_trait);
    if (self->workload->tensor_parallel > 1) add_layer(self, self->model->hidden, inputs, 0);
}

static jitgemm_status check_split(const char *what, int64_t count, int64_t gpus, jg_error *error) {
    if (count % gpus == 0) return JITGEMM_OK;
    return JG_INVALID(error, "--tensor-parallel %" PRId64 " does not divide the %" PRId64 " %s", gpus, count, what);
}

static jitgemm_status add_mlp(network *self, int64_t width, int64_t gpus, jg_error *error) {
    if (!width) return JITGEMM_OK;
    JG_TRY(check_split("intermediate features", width, gpus, error));
    const jg_model *model = self->model;
    if (!(model->traits & JG_MODEL_UNGATED)) add_layer(self, 2 * width / gpus, model->hidden, JG_MODEL_MLP_BIAS);
    if (model->traits & JG_MODEL_UNGATED || !(model->traits & JG_MODEL_ALWAYS_FUSED))
        add_layer(self, width / gpus, model->hidden, JG_MODEL_MLP_BIAS);
    add_summed_layer(self, width / gpus, JG_MODEL_MLP_BIAS);
    return JITGEMM_OK;
}

static jitgemm_status list_layers(network *self, jg_error *error) {
    const jg_model *model = self->model;
    const int64_t gpus = jg_max(self->workload->tensor_parallel, 1);
    JG_TRY(check_split("attention heads", model->heads, gpus, error));
    if (gpus % model->key_value_heads != 0) /* else each is copied to several GPUs */
        JG_TRY(check_split("key-value heads", model->key_value_heads, gpus, error));

    const int64_t queries = model->heads / gpus * model->head_width;
    const int64_t keys = jg_max(model->key_value_heads / gpus, 1) * model->head_width;
    add_layer(self, queries + 2 * keys, model->hidden, JG_MODEL_QKV_BIAS);
    if (!(model->traits & JG_MODEL_ALWAYS_FUSED)) {
        add_layer(self, queries, model->hidden, JG_MODEL_QKV_BIAS);
        add_layer(self, keys, model->hidden, JG_MODEL_QKV_BIAS);
    }
    add_summed_layer(self, queries, JG_MODEL_ATTENTION_OUT_BIAS);

    JG_TRY(add_mlp(self, model->intermediate, gpus, error));
    if (model->experts) add_layer(self, model->experts, model->hidden, 0); /* the router */
    JG_TRY(add_mlp(self, model->expert_intermediate, gpus, error));
    if (model->shared_expert_intermediate) add_layer(self, 1, model->hidden, 0); /* its gate */
    JG_TRY(add_mlp(self, model->shared_expert_intermediate, gpus, error));
    add_layer(self, jg_divide_up(model->vocabulary, gpus), model->hidden, JG_MODEL_HEAD_BIAS);
    return JITGEMM_OK;
}

static jitgemm_status append_gemm(jg_shapes *shapes, jg_row row, const char *layout, int64_t m, int64_t n, int64_t k,
                                  jg_error *error) {
    const int64_t sizes[] = {m, n, k};
    char texts[JG_COUNT(sizes)][24];
    for (int index = 0; index < JG_COUNT(sizes); ++index) {
        snprintf(texts[index], sizeof texts[index], "%" PRId64, sizes[index]);
        row.cells[JG_COLUMN_M + index] = texts[index];
    }
    row.cells[JG_COLUMN_LAYOUT] = layout;
    return jg_shapes_add_row(shapes, &row, NULL, NULL, error);
}

static jitgemm_status append_pass(jg_shapes *shapes, const network *self, int64_t tokens, jg_error *error) {
    for (const layer *weight = self->layers; weight < self->layers + self->layer_count; ++weight) {
        const int64_t outputs = weight->outputs, inputs = weight->inputs;
        const bool input_major = weight->is_input_major && !self->is_packed;
        const jg_row plain = {.cells = {[JG_COLUMN_TYPE] = self->model->type,
                                        [JG_COLUMN_SCALE_A] = self->model->scale_a,
                                        [JG_COLUMN_SCALE_B] = self->model->scale_b,
                                        [JG_COLUMN_REPRODUCIBLE] = self->model->is_reproducible ? "1" : "0"}};
        jg_row forward = plain;
        if (weight->has_bias) forward.cells[JG_COLUMN_BIAS] = "column";
        JG_TRY(append_gemm(shapes, forward, input_major ? "rrr" : "rcr", tokens, outputs, inputs, error));
        if (!self->workload->is_training) continue;

        /* The gradients of the input, and of the weight as it is stored. */
        JG_TRY(append_gemm(shapes, plain, input_major ? "rcr" : "rrr", tokens, inputs, outputs, error));
        JG_TRY(append_gemm(shapes, plain, "crr", input_major ? inputs : outputs, input_major ? outputs : inputs, tokens,
                           error));
    }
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
    network self = {.model = model, .workload = workload};
    jg_key inputs = {0};
    self.is_packed = model->type && jg_cell_inputs(model->type, &inputs) && jg_key_is_packed(&inputs, JG_B);
    if (self.is_packed && workload->is_training)
        return JG_INVALID(error, "--training is given, but the packed weights of %.60s have no backward pass",
                          model->type);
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
