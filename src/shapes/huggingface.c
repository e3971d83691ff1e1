#include "shapes/huggingface.h"

#include "shapes/cells.h"
#include "shapes/quantization.h"

#include <string.h>

enum {
    MAX_SIZE = 1 << 24,
    STANDARD_BLOCKS = 32, /* their number decides no size, so a config may leave it out */
    ATTENTION_BIASES = JG_MODEL_QKV_BIAS | JG_MODEL_ATTENTION_OUT_BIAS,
    CLASSIC = ATTENTION_BIASES | JG_MODEL_MLP_BIAS | JG_MODEL_UNGATED,
};

typedef struct architecture {
    const char *model_types;
    const jg_module_naming *naming;
    int traits;
    int optional_traits; /* those that attention_bias and mlp_bias turn on */
    int head_width;      /* if head_dim is absent; 0 for the hidden size over the heads */

    /* The defaults of Transformers' class, which it leaves out of a text_config. 0 where we know none. */
    struct class_sizes {
        int hidden, intermediate, heads, key_value_heads, vocabulary;
    } nested;
} architecture;

#define QWEN_MIXTURES "qwen2_moe qwen3_moe qwen3_vl_moe_text"

static const jg_module_naming llama = {.blocks = "model.layers"};
static const jg_module_naming mixtral = {"model.layers",
                                         {[JG_WEIGHT_EXPERT_GATE] = "block_sparse_moe.experts.0.w1",
                                          "block_sparse_moe.experts.0.w3",
                                          "block_sparse_moe.experts.0.w2"}};
static const jg_module_naming phi = {
    "model.layers", {[JG_WEIGHT_ATTENTION_OUT] = "self_attn.dense", [JG_WEIGHT_UP] = "mlp.fc1", "mlp.fc2"}};
static const jg_module_naming phi3 = {"model.layers",
                                      {"self_attn.qkv_proj", "self_attn.qkv_proj",
                                       "self_attn.qkv_proj", [JG_WEIGHT_GATE] = "mlp.gate_up_proj",
                                       "mlp.gate_up_proj"}};
static const jg_module_naming gpt2 = {
    "transformer.h",
    {"attn.c_attn", "attn.c_attn", "attn.c_attn", "attn.c_proj", [JG_WEIGHT_UP] = "mlp.c_fc", "mlp.c_proj"}};
static const jg_module_naming bert = {"bert.encoder.layer",
                                      {"attention.self.query", "attention.self.key", "attention.self.value",
                                       "attention.output.dense", [JG_WEIGHT_UP] = "intermediate.dense",
                                       "output.dense", [JG_WEIGHT_HEAD] = "cls.predictions.decoder"}};

static const architecture architectures[] = {
    {"llama", &llama, 0, ATTENTION_BIASES | JG_MODEL_MLP_BIAS, 0, {4096, 11008, 32, 0, 32000}},
    {"mistral mixtral", &mixtral, 0, 0, 0, {4096, 14336, 32, 8, 32000}},
    {"qwen2 qwen2_moe qwen2_vl qwen2_vl_text qwen2_5_vl qwen2_5_vl_text", &llama, JG_MODEL_QKV_BIAS, 0, 0, {0}},
    {"qwen3 qwen3_vl_text", &llama, 0, ATTENTION_BIASES, 128, {0}},
    {"qwen3_moe qwen3_vl_moe_text", &llama, 0, ATTENTION_BIASES, 0, {0}},
    {"gpt_oss", &llama, ATTENTION_BIASES | JG_MODEL_EXPERT_BIAS | JG_MODEL_ONLY_GROUPED, 0, 64, {0}},
    {"gemma", &llama, 0, ATTENTION_BIASES, 256, {0}},
    {"gemma2", &llama, 0, ATTENTION_BIASES, 256, {2304, 9216, 8, 4, 256000}},
    {"gemma3_text", &llama, 0, ATTENTION_BIASES, 256, {2304, 9216, 8, 4, 262208}},
    {"phi", &phi, CLASSIC | JG_MODEL_HEAD_BIAS, 0, 0, {0}},
    {"bert", &bert, CLASSIC | JG_MODEL_HEAD_BIAS, 0, 0, {0}},
    {"phi3", &phi3, JG_MODEL_ALWAYS_FUSED, 0, 0, {0}},
    {"gpt2", &gpt2, CLASSIC | JG_MODEL_ALWAYS_FUSED | JG_MODEL_INPUT_MAJOR, 0, 0, {0}},
};

typedef struct config {
    const jg_records *records;
    const jg_json *json;
    bool is_nested;
    const char *path; /* of the language model's object */
    jg_json_value model_type;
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
    return JG_INVALID(error,
                      "the model type \"%s\" is not one of:%s. For its shapes, use python -m jitgemm.trace; or run it "
                      "with CUBLASLT_LOG_LEVEL=2 CUBLASLT_LOG_FILE=cublaslt.log and give that log; or write a shape "
                      "list with the columns m,n,k",
                      self->model_type.text, known);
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
    int64_t block_count;
    JG_TRY(read_size(self, is_gpt2 ? "n_layer" : "num_hidden_layers", STANDARD_BLOCKS, &block_count, error));
    if (block_count > JG_MODEL_MAX_BLOCKS)
        return JG_INVALID(error, "the model has more than %d layers", JG_MODEL_MAX_BLOCKS);
    model->block_count = (int)block_count;
    const int64_t head_width = kind->head_width ? kind->head_width : model->hidden / jg_max(model->heads, 1);
    return read_size(self, "head_dim", head_width, &model->head_width, error);
}

static jitgemm_status make_block_dense(void *closure, const char *number, jg_error *error) {
    jg_model *model = closure;
    int64_t block;
    if (!jg_cell_whole_number(number, false, &block))
        return JG_INVALID(error, "mlp_only_layers has \"%.60s\", which is no layer's number", number);
    if (block < model->block_count) model->blocks[block].has_experts = false;
    return JITGEMM_OK;
}

static jitgemm_status read_activation(const config *self, jg_model *model, jg_error *error) {
    jg_json_value name;
    JG_TRY(jg_json_member(self->json, self->path, "hidden_act", &name, error));
    if (!name.text[0])
        model->expert_activation = JITGEMM_SILU;
    else if (jg_cell_is_among(name.text, "gelu_pytorch_tanh gelu_new gelu_fast"))
        model->expert_activation = JITGEMM_GELU_TANH;
    else if (!jg_cell_activation(name.text, &model->expert_activation))
        jg_records_warn(self->records, 0, "leaving out the experts' gated products, since hidden_act is \"%s\"",
                        name.text);
    return JITGEMM_OK;
}

/* Qwen's experts have a width of their own, and some of its blocks may be dense. The defaults are Transformers'. */
static jitgemm_status read_experts(const config *self, jg_model *model, jg_error *error) {
    const char *type = self->model_type.text;
    if (!jg_cell_is_among(type, "mixtral gpt_oss " QWEN_MIXTURES)) return JITGEMM_OK;
    const bool is_qwen = jg_cell_is_among(type, QWEN_MIXTURES);
    jg_json_value experts;
    JG_TRY(jg_json_member(self->json, self->path, "num_experts", &experts, error));
    JG_TRY(read_size(self, experts.text[0] ? "num_experts" : "num_local_experts", 0, &model->experts, error));
    const int64_t per_token = jg_cell_is_among(type, "mixtral") ? 2 : jg_cell_is_among(type, "qwen3_moe") ? 8 : 4;
    JG_TRY(read_size(self, "num_experts_per_tok", jg_min(per_token, model->experts), &model->experts_per_token, error));
    JG_TRY(read_size(self, "moe_intermediate_size", is_qwen ? 0 : model->intermediate, &model->expert_intermediate,
                     error));
    if (jg_cell_is_among(type, "qwen2_moe"))
        JG_TRY(read_size(self, "shared_expert_intermediate_size", 0, &model->shared_expert_intermediate, error));
    /* The gate of gpt-oss is clamped, whatever hidden_act says, which takes an epilogue program. */
    if (!jg_cell_is_among(type, "gpt_oss")) JG_TRY(read_activation(self, model, error));

    int64_t sparse_step;
    JG_TRY(read_size(self, "decoder_sparse_step", 1, &sparse_step, error));
    for (int block = 0; block < model->block_count; ++block)
        model->blocks[block].has_experts = (block + 1) % sparse_step == 0;
    return jg_json_visit_values(self->json, self->path, "mlp_only_layers", make_block_dense, model, error);
}

static jitgemm_status read_switch(const config *self, const char *name, int traits, jg_model *model, jg_error *error) {
    jg_json_value value;
    JG_TRY(jg_json_member(self->json, self->path, name, &value, error));
    if (value.text[0] && !jg_cell_is_among(value.text, "0 1"))
        return JG_INVALID(error, "%s is \"%s\", but must be true or false", name, value.text);
    if (value.text[0] == '1') model->traits |= traits;
    return JITGEMM_OK;
}

/* Empty where the config does not tell. */
static jitgemm_status read_stored_type(const config *self, jg_json_value *type, jg_error *error) {
    const char *const members[][2] = {
        {self->path, "dtype"}, {self->path, "torch_dtype"}, {"$", "dtype"}, {"$", "torch_dtype"}};
    for (int index = 0; index < JG_COUNT(members); ++index) {
        JG_TRY(jg_json_member(self->json, members[index][0], members[index][1], type, error));
        if (jg_cell_is_among(type->text, "auto")) type->text[0] = '\0';
        if (!type->text[0]) continue;
        if (jg_cell_inputs(type->text, &(jg_key){0})) break;
        return jg_cell_refuse(members[index][1], type->text, "a type such as bfloat16, or be replaced with --type",
                              error);
    }
    return JITGEMM_OK;
}

static jitgemm_status read_precisions(const config *self, const architecture *kind, jg_model *model, jg_error *error) {
    jg_json_value stored;
    JG_TRY(read_stored_type(self, &stored, error));
    jg_precision *plain = &model->precisions[0];
    snprintf(plain->type, sizeof plain->type, "%s", stored.text[0] ? stored.text : "bf16");
    JG_TRY(
        jg_quantization_read(&(jg_checkpoint){self->records, self->json, self->is_nested, kind->naming}, model, error));
    if (!stored.text[0])
        jg_records_warn(self->records, 0, "guessing the type %s, since the config has no dtype", plain->type);
    else if (jg_cell_type(stored.text) != jg_cell_type(plain->type))
        jg_records_warn(self->records, 0, "guessing the type %s, since a quantized model is not run in its dtype, %s",
                        plain->type, stored.text);
    return JITGEMM_OK;
}

/* Scales that are given replace those of the quantized weights, or of all if there are none. */
static void apply_scales(const jg_shape_defaults *defaults, jg_model *model) {
    const char *scale_a = defaults->cells[JG_COLUMN_SCALE_A], *scale_b = defaults->cells[JG_COLUMN_SCALE_B];
    for (int index = model->precision_count > 1; index < model->precision_count; ++index) {
        jg_precision *precision = &model->precisions[index];
        if (scale_a) snprintf(precision->scale_a, sizeof precision->scale_a, "%s", scale_a);
        if (scale_b) snprintf(precision->scale_b, sizeof precision->scale_b, "%s", scale_b);
    }
}

static jitgemm_status read_config(config *self, jg_shapes *shapes, const jg_shape_defaults *defaults, jg_error *error) {
    const architecture *kind = NULL;
    JG_TRY(find_architecture(self, &kind, error));
    jg_model model = {.traits = kind->traits, .is_reproducible = defaults->is_reproducible, .precision_count = 1};
    JG_TRY(read_sizes(self, kind, &model, error));
    JG_TRY(read_experts(self, &model, error));
    JG_TRY(read_switch(self, "attention_bias", kind->optional_traits & ATTENTION_BIASES, &model, error));
    JG_TRY(read_switch(self, "mlp_bias", kind->optional_traits & JG_MODEL_MLP_BIAS, &model, error));
    if (defaults->cells[JG_COLUMN_TYPE])
        snprintf(model.precisions[0].type, sizeof model.precisions[0].type, "%s", defaults->cells[JG_COLUMN_TYPE]);
    else
        JG_TRY(read_precisions(self, kind, &model, error));
    apply_scales(defaults, &model);
    shapes->used_defaults |=
        1U << JG_COLUMN_TYPE | 1U << JG_COLUMN_SCALE_A | 1U << JG_COLUMN_SCALE_B | 1U << JG_COLUMN_REPRODUCIBLE;
    return jg_model_append(shapes, &model, &defaults->workload, error);
}

jitgemm_status jg_huggingface_read(jg_records *records, jg_shapes *shapes, const jg_shape_defaults *defaults,
                                   jg_error *error) {
    jg_json json;
    jitgemm_status status = jg_json_open(&json, records, error);
    if (status == JITGEMM_OK)
        status = read_config(&(config){.records = records, .json = &json}, shapes, defaults, error);
    jg_json_close(&json);
    return status;
}
