#include "shapes/modules.h"

#include "shapes/cells.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PATTERN_BYTES = 512,
    MAX_PLUSES = 8,              /* regcomp doubles what each one repeats */
    MAX_COMPARISONS = 100000000, /* of names with plain patterns, which take a second or two */
    COMPARISONS_PER_MATCH = 20,  /* what a wildcard or a regular expression costs instead */
};

typedef struct jg_module {
    char name[96]; /* between two dots, so that every part has one on each side */
    int block;
    jg_weight weight;
    bool is_fused; /* a server's name for several weights, which no checkpoint's regular expression is written for */
} jg_module;

/* One expert stands for all, since a grouped product has one type. */
static const char *const llama_names[JG_WEIGHTS] = {
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.o_proj",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.down_proj",
    "mlp.experts.0.gate_proj",
    "mlp.experts.0.up_proj",
    "mlp.experts.0.down_proj",
    "mlp.shared_expert.gate_proj",
    "mlp.shared_expert.up_proj",
    "mlp.shared_expert.down_proj",
    "lm_head",
};

static const char *const fused_names[JG_WEIGHTS] = {
    [JG_WEIGHT_Q] = "self_attn.qkv_proj",
    [JG_WEIGHT_K] = "self_attn.qkv_proj",
    [JG_WEIGHT_V] = "self_attn.qkv_proj",
    [JG_WEIGHT_GATE] = "mlp.gate_up_proj",
    [JG_WEIGHT_UP] = "mlp.gate_up_proj",
    [JG_WEIGHT_EXPERT_GATE] = "mlp.experts.gate_up_proj",
    [JG_WEIGHT_EXPERT_UP] = "mlp.experts.gate_up_proj",
    [JG_WEIGHT_EXPERT_DOWN] = "mlp.experts.down_proj",
};

static void add_block(jg_modules *modules, const jg_module_naming *naming, const char *prefix, int block) {
    for (jg_weight weight = 0; weight < JG_WEIGHT_HEAD; ++weight) {
        const char *own_name = naming->weights[weight] ? naming->weights[weight] : llama_names[weight];
        for (int is_fused = 0; is_fused <= (fused_names[weight] != NULL); ++is_fused) {
            jg_module *module = &modules->items[modules->count++];
            *module = (jg_module){.block = block, .weight = weight, .is_fused = is_fused};
            snprintf(module->name, sizeof module->name, ".%s.%d.%s.", prefix, block,
                     is_fused ? fused_names[weight] : own_name);
        }
    }
}

jitgemm_status jg_modules_open(jg_modules *modules, jg_model *model, const jg_module_naming *naming, bool is_nested,
                               jg_error *error) {
    const char *const prefixes[] = {naming->blocks, "model.language_model.layers", "language_model.model.layers"};
    const char *const heads[] = {naming->weights[JG_WEIGHT_HEAD] ? naming->weights[JG_WEIGHT_HEAD]
                                                                 : llama_names[JG_WEIGHT_HEAD],
                                 "model.lm_head", "language_model.lm_head"};
    const int form_count = is_nested ? JG_COUNT(prefixes) : 1;
    const size_t capacity = (size_t)form_count * (size_t)model->block_count * 2 * JG_WEIGHTS;
    *modules = (jg_modules){.model = model, .items = malloc(capacity * sizeof(jg_module))};
    if (!modules->items) return JG_FAIL_HOST_MEMORY(error);
    for (int form = 0; form < form_count; ++form) {
        for (int block = 0; block < model->block_count; ++block) add_block(modules, naming, prefixes[form], block);
        jg_module *head = &modules->items[modules->count++];
        *head = (jg_module){.weight = JG_WEIGHT_HEAD};
        snprintf(head->name, sizeof head->name, ".%s.", heads[form]);
    }
    return JITGEMM_OK;
}

void jg_modules_close(jg_modules *modules) {
    free(modules->items);
}

static void assign(const jg_modules *modules, const jg_module *module, int precision) {
    modules->model->blocks[module->block].precisions[module->weight] = (uint8_t)precision;
}

static jitgemm_status count_work(jg_modules *modules, const char *pattern, int cost, jg_error *error) {
    if (strlen(pattern) > MAX_PATTERN_BYTES)
        return JG_INVALID(error, "the pattern \"%.60s\" has more than %d bytes", pattern, MAX_PATTERN_BYTES);
    modules->comparisons += (int64_t)modules->count * cost;
    return modules->comparisons <= MAX_COMPARISONS
               ? JITGEMM_OK
               : JG_INVALID(error, "the quantization names too many modules to go through");
}

jitgemm_status jg_modules_assign(jg_modules *modules, const char *pattern, int precision, jg_error *error) {
    if (jg_cell_skip_prefix(&pattern, "re:")) return jg_modules_assign_by_regex(modules, pattern, precision, error);
    const bool has_wildcards = strpbrk(pattern, "*?[") != NULL;
    JG_TRY(count_work(modules, pattern, has_wildcards ? COMPARISONS_PER_MATCH : 1, error));

    /* Dots at the pattern's ends, and wildcards beyond them, say no more than that its parts are whole. */
    if (!jg_cell_skip_prefix(&pattern, "*.")) jg_cell_skip_prefix(&pattern, ".");
    size_t length = strlen(pattern);
    if (length >= 2 && strcmp(pattern + length - 2, ".*") == 0) --length;
    if (length >= 1 && pattern[length - 1] == '.') --length;
    char parts[MAX_PATTERN_BYTES + sizeof "*..*"];
    snprintf(parts, sizeof parts, has_wildcards ? "*.%.*s.*" : ".%.*s.", (int)length, pattern);

    for (const jg_module *module = modules->items; module < modules->items + modules->count; ++module)
        if (has_wildcards ? !module->is_fused && fnmatch(parts, module->name, 0) == 0
                          : strstr(module->name, parts) != NULL)
            assign(modules, module, precision);
    return JITGEMM_OK;
}

/* Whether a name matches does not depend on a repeat's being lazy, nor on a group's capturing. Lookarounds, counted
 * repeats and back references give false. */
static bool translate_regex(const char *python, char *posix) {
    bool is_in_set = false;
    int plus_count = 0;
    posix = stpcpy(posix, "^(");
    while (*python) {
        if (strncmp(python, "\\d", 2) == 0) {
            posix = stpcpy(posix, is_in_set ? "0-9" : "[0-9]");
            python += 2;
        } else if (*python == '\\') {
            if (!python[1] || !strchr(is_in_set ? "._" : "._-bw", python[1])) return false;
            posix = mempcpy(posix, python, 2);
            python += 2;
        } else if (!is_in_set && jg_cell_skip_prefix(&python, "(?")) {
            if (*python++ != ':') return false;
            *posix++ = '(';
        } else {
            const char symbol = *posix++ = *python++;
            if (symbol == '{' || (plus_count += symbol == '+') > MAX_PLUSES) return false;
            if (!is_in_set && strchr("*+?", symbol)) jg_cell_skip_prefix(&python, "?");
            is_in_set = symbol == '[' || (is_in_set && symbol != ']');
        }
    }
    memcpy(posix, ")", sizeof ")");
    return true;
}

jitgemm_status jg_modules_assign_by_regex(jg_modules *modules, const char *regex, int precision, jg_error *error) {
    JG_TRY(count_work(modules, regex, COMPARISONS_PER_MATCH, error));
    char posix[3 * MAX_PATTERN_BYTES];
    regex_t compiled;
    if (!translate_regex(regex, posix) || regcomp(&compiled, posix, REG_EXTENDED | REG_NOSUB) != 0)
        return JG_INVALID(error, "cannot follow the regular expression \"%.100s\"", regex);
    for (const jg_module *module = modules->items; module < modules->items + modules->count; ++module) {
        char bare[sizeof module->name];
        snprintf(bare, sizeof bare, "%.*s", (int)strlen(module->name) - 2, module->name + 1);
        if (!module->is_fused && regexec(&compiled, bare, 0, NULL, 0) == 0) assign(modules, module, precision);
    }
    regfree(&compiled);
    return JITGEMM_OK;
}
