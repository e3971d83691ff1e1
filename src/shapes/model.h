/* A transformer's linear layers, and the GEMMs that running it takes. */
#pragma once

#include "shapes/list.h"

/* Bits: how an architecture differs from Llama without biases. */
enum {
    JG_MODEL_QKV_BIAS = 1 << 0,
    JG_MODEL_ATTENTION_OUT_BIAS = 1 << 1,
    JG_MODEL_MLP_BIAS = 1 << 2,
    JG_MODEL_HEAD_BIAS = 1 << 3,
    JG_MODEL_UNGATED = 1 << 4,
    JG_MODEL_ALWAYS_FUSED = 1 << 5, /* q, k and v are one weight, and so are gate and up */
    JG_MODEL_INPUT_MAJOR = 1 << 6,  /* weights but the head's are stored as inputs x outputs */
};

typedef struct jg_model {
    int traits;
    int64_t hidden, vocabulary, heads, key_value_heads, head_width;
    int64_t experts; /* 0 for a dense model */

    /* The widths of the kinds of MLP; 0 for one that the model lacks. */
    int64_t intermediate, expert_intermediate, shared_expert_intermediate;
    const char *type, *scale_a, *scale_b; /* cells; NULL for the default */
    bool is_reproducible;
} jg_model;

/* Appends the GEMMs of one GPU, for each of the workload's token counts. */
jitgemm_status jg_model_append(jg_shapes *shapes, const jg_model *model, const jg_workload *workload, jg_error *error);
