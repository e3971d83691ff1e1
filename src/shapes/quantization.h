/* The precision of each of a checkpoint's weights, from its quantization_config or NVIDIA's hf_quant_config.json. */
#pragma once

#include "shapes/json.h"
#include "shapes/modules.h"

typedef struct jg_checkpoint {
    const jg_records *records; /* of the config */
    const jg_json *config;
    bool is_nested; /* the language model is the config's text_config */
    const jg_module_naming *naming;
} jg_checkpoint;

/* Adds the quantized precisions to a model that has only its first, and gives them to its weights. The first becomes
 * bf16 unless it has 16 bits, as servers make it. A format that we lack is INVALID_ARGUMENT, by its name. */
jitgemm_status jg_quantization_read(const jg_checkpoint *checkpoint, jg_model *model, jg_error *error);
