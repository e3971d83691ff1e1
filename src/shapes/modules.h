/* The names of a model's weights in a checkpoint, and the patterns by which quantization configs pick among them. */
#pragma once

#include "shapes/model.h"

typedef struct jg_module_naming {
    const char *blocks;              /* what a block's number follows, as in "model.layers" */
    const char *weights[JG_WEIGHTS]; /* what follows that number, or the head's whole name; NULL for Llama's */
} jg_module_naming;

typedef struct jg_modules {
    jg_model *model;
    struct jg_module *items;
    int count;
    int64_t comparisons;
} jg_modules;

/* `is_nested` adds the names that a language model has inside a multimodal one. The caller closes `modules`, even after
 * a failure. */
jitgemm_status jg_modules_open(jg_modules *modules, jg_model *model, const jg_module_naming *naming, bool is_nested,
                               jg_error *error);
void jg_modules_close(jg_modules *modules);

/* Gives that precision to the weights that `pattern` picks. It is a run of whole parts of a name, as in "mlp.gate" or
 * "model.layers.0", with any shell wildcards; or "re:" and a regular expression for the start of a name. */
jitgemm_status jg_modules_assign(jg_modules *modules, const char *pattern, int precision, jg_error *error);

/* Likewise for a regular expression alone, in Python's syntax. One that POSIX cannot express is INVALID_ARGUMENT. */
jitgemm_status jg_modules_assign_by_regex(jg_modules *modules, const char *regex, int precision, jg_error *error);
