#include "shapes/quantization.h"

#include "core/support.h"
#include "shapes/cells.h"

#include <stdlib.h>
#include <sys/stat.h>

#define SIDE_FILE "hf_quant_config.json"

enum { UNQUANTIZED = 0, MAX_PATH_BYTES = 256 };

typedef struct reader {
    const jg_checkpoint *checkpoint;
    jg_model *model;
    const jg_json *json;
    const char *path; /* of the object that tells the quantization */
    jg_modules modules;
    int precision;    /* what the patterns that are being visited give */
    bool has_targets; /* some of those patterns were there */
    int group_count;  /* each adds one precision at most, and other methods have only one */
} reader;

/* A format, in the words of cells. Without a type for A, only the weights are quantized. */
typedef struct scheme {
    const char *a, *b, *scale_a, *scale_b;
} scheme;

/* ---- Precisions and patterns ---- */

static jitgemm_status refuse(const char *format, jg_error *error) {
    return JG_INVALID(error, "the model is quantized as %s, which jitgemm lacks", format);
}

/* Makes it the current one. `format` names it, should the library lack it. */
static jitgemm_status add_precision(reader *self, scheme kind, const char *format, jg_error *error) {
    jg_model *model = self->model;
    jg_precision *plain = &model->precisions[UNQUANTIZED], *added = &model->precisions[model->precision_count];
    if (jg_cell_type(plain->type) != JITGEMM_F16) snprintf(plain->type, sizeof plain->type, "bf16");
    const char *plain_type = jg_type_name(jg_cell_type(plain->type));
    snprintf(added->type, sizeof added->type, "%.24sx%.24s", kind.a ? kind.a : plain_type, kind.b);
    snprintf(added->out, sizeof added->out, "%s", plain_type);
    snprintf(added->scale_a, sizeof added->scale_a, "%s", kind.a ? kind.scale_a : "none");
    snprintf(added->scale_b, sizeof added->scale_b, "%s", kind.scale_b);

    jg_row row = jg_precision_row(added);
    row.cells[JG_COLUMN_M] = row.cells[JG_COLUMN_N] = row.cells[JG_COLUMN_K] = "128";
    jg_key key;
    if (jg_row_key(&row, &key, error) != JITGEMM_OK || jg_validate_support(&key, error) != JITGEMM_OK)
        return refuse(format, error);
    self->precision = model->precision_count++;
    return JITGEMM_OK;
}

static void assign_all_but_head(const reader *self) {
    for (jg_model_block *block = self->model->blocks; block < self->model->blocks + self->model->block_count; ++block)
        memset(block->precisions, self->precision, JG_WEIGHT_HEAD);
}

static jitgemm_status assign_pattern(void *closure, const char *pattern, jg_error *error) {
    reader *self = closure;
    self->has_targets = true;
    return jg_modules_assign(&self->modules, pattern, self->precision, error);
}

/* Each tool has its own word for the list, and servers take them all. */
static jitgemm_status read_exemptions(reader *self, jg_error *error) {
    static const char *const lists[] = {"modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules"};
    self->precision = UNQUANTIZED;
    for (int index = 0; index < JG_COUNT(lists); ++index)
        JG_TRY(jg_json_visit_values(self->json, self->path, lists[index], assign_pattern, self, error));
    return JITGEMM_OK;
}

/* The first of the members that is there, or else `standard`. Their `names` are separated by spaces. */
static jitgemm_status read_member(const reader *self, const char *path, const char *names, const char *standard,
                                  jg_json_value *value, jg_error *error) {
    for (const char *name = names; *name; name += strspn(name, " ")) {
        char one[32];
        name += snprintf(one, sizeof one, "%.*s", (int)strcspn(name, " "), name);
        JG_TRY(jg_json_member(self->json, path, one, value, error));
        int64_t number;
        if (jg_cell_whole_number(value->text, false, &number))
            snprintf(value->text, sizeof value->text, "%lld", (long long)number);
        if (value->text[0]) return JITGEMM_OK;
    }
    snprintf(value->text, sizeof value->text, "%s", standard);
    return JITGEMM_OK;
}

/* A size of -1 is the whole channel. */
static jitgemm_status read_group_scaling(const reader *self, const char *path, const char *standard_size,
                                         jg_json_value *scaling, jg_error *error) {
    jg_json_value size;
    JG_TRY(read_member(self, path, "group_size q_group_size", standard_size, &size, error));
    if (jg_cell_is_among(size.text, "-1 -1.0"))
        snprintf(scaling->text, sizeof scaling->text, "channel");
    else
        snprintf(scaling->text, sizeof scaling->text, "1x%.12s", size.text);
    return JITGEMM_OK;
}

/* From a pair of sides. Empty if the member is absent. */
static jitgemm_status read_block_scaling(const reader *self, const char *path, const char *name, jg_json_value *scaling,
                                         jg_error *error) {
    jg_json_value sides[2];
    for (int side = 0; side < JG_COUNT(sides); ++side) {
        char element[32];
        snprintf(element, sizeof element, "%s[%d]", name, side);
        JG_TRY(read_member(self, path, element, "", &sides[side], error));
    }
    snprintf(scaling->text, sizeof scaling->text, "%.6s%s%.6s", sides[0].text, sides[0].text[0] ? "x" : "",
             sides[1].text);
    return JITGEMM_OK;
}

/* ---- The methods ---- */

static jitgemm_status read_fp8(reader *self, jg_error *error) {
    jg_json_value type, blocks;
    JG_TRY(read_member(self, self->path, "fmt", "e4m3", &type, error));
    JG_TRY(read_block_scaling(self, self->path, "weight_block_size", &blocks, error));
    const char *scale_b = blocks.text[0] ? blocks.text : "tensor";
    char format[160];
    snprintf(format, sizeof format, "fp8 (%s, scales by %s)", type.text, scale_b);
    JG_TRY(add_precision(self, (scheme){type.text, type.text, blocks.text[0] ? "1x128" : "tensor", scale_b}, format,
                         error));
    assign_all_but_head(self);
    return JITGEMM_OK;
}

/* Transformers quantizes only experts so. */
static jitgemm_status read_mxfp4(reader *self, jg_error *error) {
    if (!self->model->experts) return JG_INVALID(error, "the model is quantized as mxfp4, but has no experts");
    JG_TRY(add_precision(self, (scheme){.b = "e2m1", .scale_b = "1x32"}, "mxfp4", error));
    for (jg_model_block *block = self->model->blocks; block < self->model->blocks + self->model->block_count; ++block)
        memset(block->precisions + JG_WEIGHT_EXPERT_GATE, self->precision,
               JG_WEIGHT_SHARED_GATE - JG_WEIGHT_EXPERT_GATE);
    return JITGEMM_OK;
}

static jitgemm_status read_fbgemm_fp8(reader *self, jg_error *error) {
    JG_TRY(add_precision(self, (scheme){"e4m3", "e4m3", "channel", "channel"}, "fbgemm_fp8", error));
    assign_all_but_head(self);
    return JITGEMM_OK;
}

/* GPTQModel's rules are regular expressions: -: exempts what one picks, and any other gives it settings of its own. */
static jitgemm_status read_dynamic_rule(void *closure, const char *rule, jg_error *error) {
    reader *self = closure;
    if (!jg_cell_skip_prefix(&rule, "-:")) return refuse("gptq with dynamic settings for some layers", error);
    return jg_modules_assign_by_regex(&self->modules, rule, UNQUANTIZED, error);
}

/* AWQ and GPTQ both store unsigned integers with zero points. */
static jitgemm_status read_awq_or_gptq(reader *self, jg_error *error) {
    jg_json_value method, bits, scaling, with_head;
    JG_TRY(read_member(self, self->path, "quant_method", "", &method, error));
    JG_TRY(read_member(self, self->path, "bits w_bit", "4", &bits, error));
    JG_TRY(read_group_scaling(self, self->path, "128", &scaling, error));
    JG_TRY(read_member(self, self->path, "lm_head", "0", &with_head, error));
    char type[16], format[256];
    snprintf(type, sizeof type, "u%.8s", bits.text);
    snprintf(format, sizeof format, "%s (%s bits, scales by %s)", method.text, bits.text, scaling.text);
    JG_TRY(add_precision(self, (scheme){.b = type, .scale_b = scaling.text}, format, error));
    JG_TRY(jg_json_visit_values(self->json, self->path, "modules_in_block_to_quantize", assign_pattern, self, error));
    if (!self->has_targets) assign_all_but_head(self);
    if (strcmp(with_head.text, "1") == 0) self->model->blocks[0].precisions[JG_WEIGHT_HEAD] = (uint8_t)self->precision;
    return jg_json_visit_names(self->json, self->path, "dynamic", read_dynamic_rule, self, error);
}

/* NVIDIA's Model Optimizer. Without an algorithm, only the key-value cache is quantized. */
static jitgemm_status read_modelopt(reader *self, jg_error *error) {
    static const struct {
        const char *algorithms;
        scheme kind; /* without scales for B, those of its groups */
    } known[] = {
        {"FP8", {"e4m3", "e4m3", "tensor", "tensor"}},
        {"FP8_PER_CHANNEL_PER_TOKEN", {"e4m3", "e4m3", "channel", "channel"}},
        {"FP8_BLOCK_SCALES FP8_PB_WO", {"e4m3", "e4m3", "1x128", "128x128"}},
        {"W8A8_SQ_PER_CHANNEL", {"i8", "i8", "tensor", "channel"}},
        {"W8A16", {.b = "i8", .scale_b = "channel"}},
        {"W4A16", {.b = "i4", .scale_b = "channel"}},
        {"W4A16_AWQ", {.b = "i4"}},
        {"NVFP4 NVFP4_AWQ W4A16_NVFP4", {.b = "e2m1", .scale_b = "1x16"}},
        {"W4A8_AWQ", {"e4m3", "i4", "tensor", NULL}},
        {"W4A8_NVFP4_FP8", {"e4m3", "e2m1", "tensor", "1x16"}},
        {"W4A8_MXFP4_FP8", {"e4m3", "e2m1", "tensor", "1x32"}},
        {"MXFP4", {.b = "e2m1", .scale_b = "1x32"}},
    };
    jg_json_value algorithm, groups;
    JG_TRY(read_member(self, self->path, "quant_algo", "", &algorithm, error));
    JG_TRY(read_group_scaling(self, self->path, "128", &groups, error));
    if (!algorithm.text[0]) return JITGEMM_OK;
    for (int index = 0; index < JG_COUNT(known); ++index) {
        if (!jg_cell_is_among(algorithm.text, known[index].algorithms)) continue;
        scheme kind = known[index].kind;
        if (!kind.scale_b) kind.scale_b = groups.text;
        char format[160];
        snprintf(format, sizeof format, "%s (scales by %s)", algorithm.text, kind.scale_b);
        JG_TRY(add_precision(self, kind, format, error));
        assign_all_but_head(self);
        return JITGEMM_OK;
    }
    return refuse(algorithm.text, error);
}

/* ---- compressed-tensors ---- */

/* The weights or the input activations of a group. The type is empty if they are not quantized. */
typedef struct operand {
    jg_json_value type, scaling;
} operand;

static jitgemm_status read_operand(const reader *self, const char *group, const char *name, operand *found,
                                   jg_error *error) {
    JG_TRY(jg_json_member(self->json, group, name, &found->type, error));
    if (!found->type.text[0]) return JITGEMM_OK;
    char path[2 * MAX_PATH_BYTES];
    snprintf(path, sizeof path, "%s.%s", group, name);
    jg_json_value kind, bits, strategy;
    JG_TRY(read_member(self, path, "type", "int", &kind, error));
    JG_TRY(read_member(self, path, "num_bits", "8", &bits, error));
    snprintf(found->type.text, sizeof found->type.text, "%.16s%.8s", kind.text, bits.text);
    if (jg_cell_is_among(found->type.text, "float8")) found->type = (jg_json_value){"e4m3"};
    if (jg_cell_is_among(found->type.text, "float4")) found->type = (jg_json_value){"e2m1"};

    JG_TRY(read_member(self, path, "group_size", "", &strategy, error));
    JG_TRY(read_member(self, path, "strategy", strategy.text[0] ? "group" : "tensor", &strategy, error));
    if (jg_cell_is_among(strategy.text, "group tensor_group"))
        return read_group_scaling(self, path, "?", &found->scaling, error);
    if (jg_cell_is_among(strategy.text, "block"))
        return read_block_scaling(self, path, "block_structure", &found->scaling, error);
    found->scaling = jg_cell_is_among(strategy.text, "token") ? (jg_json_value){"channel"} : strategy;
    return JITGEMM_OK;
}

/* A target is a pattern or a class of modules. A pattern outranks the class, in whichever group it is. */
static jitgemm_status assign_target(void *closure, const char *target, jg_error *error) {
    reader *self = closure;
    if (strcmp(target, "Linear") != 0) return assign_pattern(self, target, error);
    for (jg_model_block *block = self->model->blocks; block < self->model->blocks + self->model->block_count; ++block)
        for (jg_weight weight = 0; weight < JG_WEIGHTS; ++weight)
            if (block->precisions[weight] == UNQUANTIZED) block->precisions[weight] = (uint8_t)self->precision;
    return JITGEMM_OK;
}

static jitgemm_status read_group(void *closure, const char *name, jg_error *error) {
    reader *self = closure;
    if (++self->group_count == JG_MODEL_MAX_PRECISIONS)
        return JG_INVALID(error, "compressed-tensors has more than %d config_groups", JG_MODEL_MAX_PRECISIONS - 1);
    char path[MAX_PATH_BYTES], format[512];
    snprintf(path, sizeof path, "%s.config_groups.\"%.128s\"", self->path, name);
    operand weights = {0}, inputs = {0};
    jg_json_value storage;
    JG_TRY(read_operand(self, path, "weights", &weights, error));
    JG_TRY(read_operand(self, path, "input_activations", &inputs, error));
    JG_TRY(read_member(self, self->path, "format", "dense", &storage, error));
    if (!weights.type.text[0] && !inputs.type.text[0])
        return JG_INVALID(error, "the group %.60s of compressed-tensors has no weights", name);
    if (!weights.type.text[0]) return JITGEMM_OK; /* attention's own inputs */
    if (strcmp(inputs.type.text, "e2m1") == 0)
        inputs = (operand){0}; /* as servers run them without such tensor cores */
    snprintf(format, sizeof format, "compressed-tensors (%s: %s weights with scales by %s, and %s activations)",
             storage.text, weights.type.text, weights.scaling.text, inputs.type.text[0] ? inputs.type.text : "16-bit");
    const scheme kind = {inputs.type.text[0] ? inputs.type.text : NULL, weights.type.text, inputs.scaling.text,
                         weights.scaling.text};
    JG_TRY(add_precision(self, kind, format, error));
    return jg_json_visit_values(self->json, path, "targets", assign_target, self, error);
}

/* A config without groups may still quantize the key-value cache. */
static jitgemm_status read_compressed_tensors(reader *self, jg_error *error) {
    jg_json_value sparsity, cache;
    JG_TRY(read_member(self, self->path, "sparsity_config.format", "dense", &sparsity, error));
    if (!jg_cell_is_among(sparsity.text, "dense")) return refuse(sparsity.text, error);
    JG_TRY(read_member(self, self->path, "kv_cache_scheme", "", &cache, error));
    JG_TRY(jg_json_visit_names(self->json, self->path, "config_groups", read_group, self, error));
    return self->group_count || cache.text[0] ? JITGEMM_OK
                                              : JG_INVALID(error, "compressed-tensors has no config_groups");
}

/* ---- Where the quantization is told ---- */

static jitgemm_status read_method(reader *self, const char *standard, jg_error *error) {
    static const struct {
        const char *names;
        jitgemm_status (*read)(reader *, jg_error *);
    } methods[] = {
        {"fp8", read_fp8},
        {"fbgemm_fp8", read_fbgemm_fp8},
        {"mxfp4", read_mxfp4},
        {"awq gptq", read_awq_or_gptq},
        {"modelopt modelopt_fp4", read_modelopt},
        {"compressed-tensors compressed_tensors", read_compressed_tensors},
    };
    jg_json_value algorithm, method;
    JG_TRY(read_member(self, self->path, "quant_algo", "", &algorithm, error));
    JG_TRY(read_member(self, self->path, "quant_method", algorithm.text[0] ? "modelopt" : standard, &method, error));
    if (!method.text[0]) return JG_INVALID(error, "the model is quantized, but names no quant_method or quant_algo");
    for (int index = 0; index < JG_COUNT(methods); ++index) {
        if (!jg_cell_is_among(method.text, methods[index].names)) continue;
        JG_TRY(methods[index].read(self, error));
        return read_exemptions(self, error);
    }
    return refuse(method.text, error);
}

/* `standard_method` stands in for one that is not named. */
static jitgemm_status read_object(reader *self, const jg_json *json, const char *path, const char *standard_method,
                                  jg_error *error) {
    self->json = json;
    self->path = path;
    jg_error cause;
    jitgemm_status status =
        jg_modules_open(&self->modules, self->model, self->checkpoint->naming, self->checkpoint->is_nested, &cause);
    if (status == JITGEMM_OK) status = read_method(self, standard_method, &cause);
    jg_modules_close(&self->modules);
    if (status == JITGEMM_OK) return status;
    return JG_FAIL(error, status, "%s: give the type that you run it in with --type, --scale-a and --scale-b",
                   cause.message);
}

static jitgemm_status read_side_file(void *closure, jg_records *records, jg_error *error) {
    jg_json json = {0};
    jg_json_value nested, cache;
    jitgemm_status status = jg_records_read_line(records, error);
    if (status == JITGEMM_OK) status = jg_json_open(&json, records, error);
    if (status == JITGEMM_OK) status = jg_json_member(&json, "$", "quantization", &nested, error);
    const char *path = status == JITGEMM_OK && nested.text[0] ? "$.quantization" : "$";
    if (status == JITGEMM_OK) status = jg_json_member(&json, path, "kv_cache_quant_algo", &cache, error);
    if (status == JITGEMM_OK) status = read_object(closure, &json, path, cache.text[0] ? "modelopt" : "", error);
    jg_json_close(&json);
    return status;
}

jitgemm_status jg_quantization_read(const jg_checkpoint *checkpoint, jg_model *model, jg_error *error) {
    static const char *const paths[][2] = {{"$.text_config", "$.text_config.quantization_config"},
                                           {"$", "$.quantization_config"}};
    reader self = {.checkpoint = checkpoint, .model = model};
    for (int index = 0; index < JG_COUNT(paths); ++index) {
        jg_json_value object;
        JG_TRY(jg_json_member(checkpoint->config, paths[index][0], "quantization_config", &object, error));
        if (object.text[0]) return read_object(&self, checkpoint->config, paths[index][1], "", error);
    }

    const jg_records *records = checkpoint->records;
    if (records->file == stdin) return JITGEMM_OK;
    const char *slash = strrchr(records->name, '/');
    char *path;
    if (asprintf(&path, "%.*s" SIDE_FILE, slash ? (int)(slash + 1 - records->name) : 0, records->name) < 0)
        return JG_FAIL_HOST_MEMORY(error);
    const jitgemm_status status = lstat(path, &(struct stat){0}) == 0
                                      ? jg_records_read_file(path, records->logger, read_side_file, &self, error)
                                      : JITGEMM_OK;
    free(path);
    return status;
}
