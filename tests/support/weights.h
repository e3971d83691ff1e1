/* Random quantised weights on the host, as jitgemm_pack takes them. */
#pragma once

#include "support/product_plan.h"

typedef enum weight_source { SOURCE_WEIGHTS, SOURCE_SCALES, SOURCE_EXTRAS, WEIGHT_SOURCES } weight_source;

typedef struct quantised_weights {
    union {
        struct {
            matrix weights, scales,
                extras; /* the last, zero points or a tensor's scales, is zeroed if there are none */
        };
        matrix sources[WEIGHT_SOURCES];
    };
    jitgemm_problem problem; /* what they are packed for; a broadcast B has one batch entry */
} quantised_weights;

/* Each source gets a random order and random strides, and may repeat over the batch. No product of a weight and
 * its scales needs rounding, unless they are integers for a 16-bit A. */
quantised_weights weights_create(const product_plan *plan, generator *random);
void weights_destroy(quantised_weights *self);

/* What an element of B stands for. */
double weights_at(const quantised_weights *self, int64_t batch, int64_t depth, int64_t column);

/* Sets the table of B to that. */
void weights_dequantise(const quantised_weights *self, matrix *b);

/* The packed bytes, for the caller to free. */
unsigned char *weights_pack(const quantised_weights *self, int64_t *bytes);

/* A source as the packing calls take it, given where its allocation starts. */
jitgemm_input weights_input(const matrix *source, const unsigned char *allocation);

/* For an 8-bit A: what an element becomes in that type, by docs/weights.md, and its channel's factor. */
double weights_narrow_at(const quantised_weights *self, int64_t batch, int64_t depth, int64_t column, double *factor);

/* A small layer in one of the two formats. */
product_plan weights_random_layer(bool is_version_2, generator *random);

/* Redraws what has 4 bits or is e4m3 from all their finite values. Other scales get any fraction and
 * sign, and these exponents. */
void weights_use_every_value(quantised_weights *self, int least_exponent, int most_exponent, generator *random);
