/* The sweep's random problems. */
#pragma once

#include "plan/candidate.h"
#include "support/kinds.h"
#include "support/product_plan.h"

/* All of a problem that a compiled kernel depends on. Problems of one kind share a candidate's compile. */
typedef struct problem_kind {
    jg_key key; /* as the caller gives it, without sizes and without the program */
    bool has_c; /* apart from D */
    program_text program;
} problem_kind;

/* With nothing fused, but at times a bias or an addend. */
problem_kind random_plain_kind(generator *random);

/* With this feature, if the device has it, alone or among others. */
problem_kind random_fused_kind(feature which, generator *random);

/* Sizes may grow a little, to stay within the kind. With groups, d.batch is their number. */
product_plan random_plan(const problem_kind *kind, matrix_shape d, int64_t k, generator *random);

/* With sides that the tiny family takes, and that are multiples of `lanes`. */
product_plan random_tiny_plan(const problem_kind *kind, int64_t lanes, int64_t batch, generator *random);

/* The canonical key of a plan of this kind. */
jg_key key_in_kind(const problem_kind *kind, const product_plan *plan);

/* Small sizes hide missing waits, so sizes are set against the candidate's own tiles and stages. */
typedef enum problem_style {
    STYLE_DEEP,    /* a few tiles, each block's share of which goes more than twice round the ring of stages */
    STYLE_WIDE,    /* more tiles than blocks, so that a block goes on to another */
    STYLE_BATCHED, /* likewise, but from a batch of small matrices */
    STYLE_TINY,    /* less than a tile of D, and for each block a tile or two of K, or none */
    STYLES
} problem_style;

product_plan plan_in_style(const problem_kind *kind, const jg_candidate *candidate, problem_style style,
                           generator *random);
