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
    JG_MODEL_EXPERT_BIAS = 1 << 7,  /* and the router's */
    JG_MODEL_ONLY_GROUPED = 1 << 8, /* no expert is a module of its own */
};

/* The weights that may be quantized, which a router is not. Each kind of MLP has a gate, an up and a down, in a row. */
typedef enum jg_weight {
    JG_WEIGHT_Q,
    JG_WEIGHT_K,
    JG_WEIGHT_V,
    JG_WEIGHT_ATTENTION_OUT,
    JG_WEIGHT_GATE,
    JG_WEIGHT_UP,
    JG_WEIGHT_DOWN,
    JG_WEIGHT_EXPERT_GATE,
    JG_WEIGHT_EXPERT_UP,
    JG_WEIGHT_EXPERT_DOWN,
    JG_WEIGHT_SHARED_GATE,
    JG_WEIGHT_SHARED_UP,
    JG_WEIGHT_SHARED_DOWN,
    JG_WEIGHT_HEAD, /* the first block holds its precision */
    JG_WEIGHTS,
} jg_weight;

/* How a weight is multiplied, as the cells of a shape. An empty one has the column's default. */
typedef struct jg_precision {
    char type[64], out[8], scale_a[16], scale_b[16];
} jg_precision;

/* One of the model's repeated layers of attention and an MLP. */
typedef struct jg_model_block {
    bool has_experts;
    uint8_t precisions[JG_WEIGHTS]; /* indices into the model's */
} jg_model_block;

enum { JG_MODEL_MAX_BLOCKS = 1024, JG_MODEL_MAX_PRECISIONS = 32 };

typedef struct jg_model {
    int traits;
    int64_t hidden, vocabulary, heads, key_value_heads, head_width;
    int64_t intermediate;
    int64_t experts, experts_per_token;                      /* 0 for a dense model */
    int64_t expert_intermediate, shared_expert_intermediate; /* the latter 0 without such an expert */
    jitgemm_activation expert_activation;                    /* 0 for one that we lack */
    bool is_reproducible;

    int block_count, precision_count;
    jg_model_block blocks[JG_MODEL_MAX_BLOCKS];
    jg_precision precisions[JG_MODEL_MAX_PRECISIONS]; /* the first is that of weights that are not quantized */
} jg_model;

/* A row that has the precision's cells and no others. They point into it. */
jg_row jg_precision_row(const jg_precision *precision);

/* Appends the GEMMs of one GPU, for each of the workload's token counts. */
jitgemm_status jg_model_append(jg_shapes *shapes, const jg_model *model, const jg_workload *workload, jg_error *error);
