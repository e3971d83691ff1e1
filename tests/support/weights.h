/* Random quantised weights on the host, as jitgemm_pack takes them. */
#pragma once

#include "support/product_plan.h"

typedef struct quantised_weights {
    matrix integers, scales, zero_points; /* the last is zeroed if the plan has none */
    jitgemm_problem problem;              /* what they are packed for; a broadcast B has one batch entry */
} quantised_weights;

/* Each source gets a random order and random strides, and may repeat over the batch. */
quantised_weights weights_create(const product_plan *plan, generator *random);
void weights_destroy(quantised_weights *self);

/* Sets the table of B to what the weights stand for, in A's type. */
void weights_dequantise(const quantised_weights *self, matrix *b);

/* The packed bytes, for the caller to free. */
unsigned char *weights_pack(const quantised_weights *self, int64_t *bytes);
