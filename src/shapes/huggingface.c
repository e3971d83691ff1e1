#include "shapes/huggingface.h"

#include "shapes/cells.h"
#include "shapes/json.h"
#include "shapes/model.h"

#include <string.h>

enum {
    MAX_SIZE = 1 << 24,
    ATTENTION_BIASES = JG_MODEL_QKV_BIAS | JG_MODEL_ATTENTION_OUT_BIAS,
    CLASSIC = ATTENTION_BIASES | JG_MODEL_MLP_BIAS | JG_MODEL_UNGATED,
};

typedef struct architecture {
    const char *model_types;
    int traits;
    int optional_traits; /* those that attention_bias and mlp_bias turn on */
    int head_width;      /* if head_dim is absent; 0 for the hidden size over the heads */

    /* The defaults of Transformers' class, which it leaves out of a text_config. 0 where we know none. */
    struct class_sizes {
        int hidden, intermediate, heads, key_value_heads, vocabulary;
    } nested;
} architecture;

#define QWEN_MIXTURES "qwen2_moe qwen3_moe qwen3_vl_moe_text"

static const architecture architectures[] = {
    {"llama", 0, ATTENTION_BIASES | JG_MODEL_MLP_BIAS, 0, {4096, 11008, 32, 0, 32000}},
    {"mistral mixtral", 0, 0, 0, {4096, 14336, 32, 8, 32000}},
    {"qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", JG_MODEL_QKV_BIAS, 0, 0, {0}},
    {"qwen3 qwen3_vl_text", 0, ATTENTION_BIASES, 128, {0}},
    {"qwen3_moe qwen3_vl_moe_text", 0, ATTENTION_BIASES, 0, {0}},
    {"gemma", 0, ATTENTION_BIASES, 256, {0}},
    {"gemma2", 0, ATTENTION_BIASES, 256, {2304, 9216, 8, 4, 256000}},
    {"gemma3_text", 0, ATTENTION_BIASES, 256, {2304, 9216, 8, 4, 262208}},
    {"phi bert", CLASSIC | JG_MODEL_HEAD_BIAS, 0, 0, {0}},
    {"phi3", JG_MODEL_ALWAYS_FUSED, 0, 0, {0}},
    {"gpt2", CLASSIC | JG_MODEL_ALWAYS_FUSED | JG_MODEL_INPUT_MAJOR, 0, 0, {0}},
};

typedef struct config {
    const jg_json *json;
    bool is_nested;
    const char *path; /* of the language model's object */
    jg_json_value model_type, type;
} config;

static jitgemm_status find_architecture(config *self, const architecture **found, jg_error *error) {
    jg_json_value nested;
    JG_TRY(jg_json_member(self->json, "$", "text_config", &nested, error));
    self->is_nested = nested.text[0] != '\0';
    self->path = self->is_nested ? "$.text_config" : "$";
    JG_TRY(jg_json_member(self->json, self->path, "model_type", &self->model_type, error));
    if (!self->model_type.text[0])
        return JG_INVALID(error, "this JSON has no model_type, as a model's config.json does");

    char known[512] = "";
    for (*found = architectures; *found < architectures + JG_COUNT(architectures); ++*found) {
        if (jg_cell_is_among(self->model_type.text, (*found)->model_types)) return JITGEMM_OK;
        snprintf(known + strlen(known), sizeof known - strlen(known), " %s", (*found)->model_types);
    }
    return JG_INVALID(error, "the model type \"%s\" is not one of:%s", self->model_type.text, known);
}

/* `standard` stands in for a size that is absent or null; 0 makes that an error. */
static jitgemm_status read_size(const config *self, const char *name, int64_t standard, int64_t *size,
                                jg_error *error) {
    jg_json_value value;
    JG_TRY(jg_json_member(self->json, self->path, name, &value, error));
    *size = standard;
    if (!value.text[0]) return standard ? JITGEMM_OK : JG_INVALID(error, "%s is missing", name);
    if (jg_cell_whole_number(value.text, false, size) && *size >= 1 && *size <= MAX_SIZE) return JITGEMM_OK;
    return JG_INVALID(error, "%s is \"%s\", but must be a whole number from 1 to %d", name, value.text, MAX_SIZE);
}

static jitgemm_status read_sizes(const config *self, const architecture *kind, jg_model *model, jg_error *error) {
    const bool is_gpt2 = jg_cell_is_among(self->model_type.text, "gpt2");
    const struct class_sizes standard = self->is_nested ? kind->nested : (struct class_sizes){0};
    JG_TRY(read_size(self, is_gpt2 ? "n_embd" : "hidden_size", standard.hidden, &model->hidden, error));
    JG_TRY(read_size(self, is_gpt2 ? "n_head" : "num_attention_heads", standard.heads, &model->heads, error));
    JG_TRY(read_size(self, is_gpt2 ? "n_inner" : "intermediate_size",
                     is_gpt2 ? 4 * model->hidden : standard.intermediate, &model->intermediate, error));
    JG_TRY(read_size(self, "vocab_size", standard.vocabulary, &model->vocabulary, error));
    JG_TRY(read_size(self, "num_key_value_heads", standard.key_value_heads ? standard.key_value_heads : model->heads,
                     &model->key_value_heads, error));
    const int64_t head_width = kind->head_width ? kind->head_width : model->hidden / jg_max(model->heads, 1);
    return read_size(self, "head_dim", head_width, &model->head_width, error);
}

/* Qwen's experts have a width of their own, and intermediate_size counts only if some layers are dense. */
static jitgemm_status read_experts(const config *self, jg_model *model, jg_error *error) {
    if (!jg_cell_is_among(self->model_type.text, "mixtral " QWEN_MIXTURES)) return JITGEMM_OK;
    jg_json_value experts;
    JG_TRY(jg_json_member(self->json, self->path, "num_experts", &experts, error));
    JG_TRY(read_size(self, experts.text[0] ? "num_experts" : "num_local_experts", 0, &model->experts, error));
    if (!jg_cell_is_among(self->model_type.text, QWEN_MIXTURES)) return JITGEMM_OK;

    JG_TRY(read_size(self, "moe_intermediate_size", 0, &model->expert_intermediate, error));
    if (jg_cell_is_among(self->model_type.text, "qwen2_moe"))
        JG_TRY(read_size(self, "shared_expert_intermediate_size", 0, &model->shared_expert_intermediate, error));
    int64_t sparse_step;
    jg_json_value dense_layer;
    JG_TRY(read_size(self, "decoder_sparse_step", 1, &sparse_step, error));
    JG_TRY(jg_json_member(self->json, self->path, "mlp_only_layers[0]", &dense_layer, error));
    if (sparse_step == 1 && !dense_layer.text[0]) model->intermediate = 0;
    return JITGEMM_OK;
}

static jitgemm_status read_switch(const config *self, const char *name, int traits, jg_model *model, jg_error *error) {
    jg_json_value value;
    JG_TRY(jg_json_member(self->json, self->path, name, &value, error));
    if (value.text[0] && !jg_cell_is_among(value.text, "0 1"))
        return JG_INVALID(error, "%s is \"%s\", but must be true or false", name, value.text);
    if (value.text[0] == '1') model->traits |= traits;
    return JITGEMM_OK;
}

static jitgemm_status read_type(config *self, jg_model *model, jg_error *error) {
    const char *const paths[] = {self->path, "$"};
    for (int index = 0; index < JG_COUNT(paths); ++index) {
        jg_json_value quantization;
        JG_TRY(jg_json_member(self->json, paths[index], "quantization_config", &quantization, error));
        if (quantization.text[0])
            return JG_INVALID(error, "the model is quantized: give the type of its GEMMs with --type");
        if (!self->type.text[0]) JG_TRY(jg_json_member(self->json, paths[index], "dtype", &self->type, error));
        if (!self->type.text[0]) JG_TRY(jg_json_member(self->json, paths[index], "torch_dtype", &self->type, error));
    }
    if (self->type.text[0]) model->type = self->type.text;
    return JITGEMM_OK;
}

static jitgemm_status read_config(const jg_json *json, jg_shapes *shapes, const jg_shape_defaults *defaults,
                                  jg_error *error) {
    config self = {.json = json};
    const architecture *kind = NULL;
    JG_TRY(find_architecture(&self, &kind, error));
    jg_model model = {.traits = kind->traits,
                      .type = defaults->cells[JG_COLUMN_TYPE],
                      .scale_a = defaults->cells[JG_COLUMN_SCALE_A],
                      .scale_b = defaults->cells[JG_COLUMN_SCALE_B],
                      .is_reproducible = defaults->is_reproducible};
    JG_TRY(read_sizes(&self, kind, &model, error));
    JG_TRY(read_experts(&self, &model, error));
    JG_TRY(read_switch(&self, "attention_bias", kind->optional_traits & ATTENTION_BIASES, &model, error));
    JG_TRY(read_switch(&self, "mlp_bias", kind->optional_traits & JG_MODEL_MLP_BIAS, &model, error));
    if (!model.type) JG_TRY(read_type(&self, &model, error));
    shapes->used_defaults |=
        1U << JG_COLUMN_TYPE | 1U << JG_COLUMN_SCALE_A | 1U << JG_COLUMN_SCALE_B | 1U << JG_COLUMN_REPRODUCIBLE;
    return jg_model_append(shapes, &model, &defaults->workload, error);
}

jitgemm_status jg_huggingface_read(jg_records *records, jg_shapes *shapes, const jg_shape_defaults *defaults,
                                   jg_error *error) {
    jg_json json;
    jitgemm_status status = jg_json_open(&json, records, error);
    if (status == JITGEMM_OK) status = read_config(&json, shapes, defaults, error);
    jg_json_close(&json);
    return status;
}
