/* The spellings that one cell may have. Cells come trimmed; letter case does not count. */
#pragma once

#include "core/problem.h"

/* Fails with INVALID_ARGUMENT, in the words that every refusal of a cell has. */
jitgemm_status jg_cell_refuse(const char *name, const char *text, const char *wanted, jg_error *error);

/* Plain digits, or what spreadsheets make of them: "4096.0", "4.096e3", "4 096" and, if `comma_groups`, "4,096". A
 * value too large for 64 bits comes back as INT64_MAX. False for one that may be rounded. */
bool jg_cell_whole_number(const char *text, bool comma_groups, int64_t *value);

/* Whether it is a number whose exponent stands for digits that are not shown, as 5.03E+04 does for 50257. */
bool jg_cell_may_be_rounded(const char *text);

/* A finite number, with a decimal point or comma. "1,234" has none if `comma_groups`. */
bool jg_cell_real_number(const char *text, bool comma_groups, double *value);

/* Our names and those of the frameworks, such as "half" and "torch.bfloat16". 0 if there is no such type. */
jitgemm_type jg_cell_type(const char *text);

/* Sets the types of A and B and the math, from a type, a pair such as "u8xi8", either with a suffix as in "e4m3fast"
 * and "b1xor", "tf32" or "f32split". */
bool jg_cell_inputs(const char *text, jg_key *key);

/* The scaling of B that such a text implies by naming "mxfp4" or "nvfp4"; else 0. */
jitgemm_scaling jg_cell_named_scaling(const char *text);

/* Sets the three orders, from "rcr" and the like, or from BLAS's "TN" and the like. */
bool jg_cell_layout(const char *text, jg_key *key);

/* The order that an operand has under a BLAS transpose flag. 0 if it is none. */
jitgemm_order jg_cell_transpose(const char *text);

/* 1 or 0, true or false, yes or no. */
bool jg_cell_switch(const char *text, bool *is_on);

/* Reads "row", "column" or "none", for which the axis is 0. */
bool jg_cell_bias(const char *text, jitgemm_axis *axis);

/* Our names, "swish" for silu, and "gelu" for gelu_erf, as in PyTorch. */
bool jg_cell_activation(const char *text, jitgemm_activation *activation);

bool jg_cell_scaling(const char *text, jitgemm_scaling *scaling);

/* Whether `text` is one of `words`, which are separated by spaces. */
bool jg_cell_is_among(const char *text, const char *words);

/* Likewise for a column's name, in which spaces and hyphens count as underscores. */
bool jg_cell_names(const char *text, const char *names);

/* Moves *text past `prefix`, if it starts with that. */
bool jg_cell_skip_prefix(const char **text, const char *prefix);

/* Both comments and spreadsheets' errors start with #. From COMMENT on, each kind is more like an error. */
typedef enum jg_hash {
    JG_HASH_NONE,
    JG_HASH_COMMENT, /* "# a note", "#4096" */
    JG_HASH_WORD,    /* "#qkv", "#Fehler" */
    JG_HASH_SUSPECT, /* "#TODO", "#SAKNAS", "#Name?", "######" */
    JG_HASH_ERROR,   /* "#SPILL!", "#NAME?", "#N/A" */
} jg_hash;
jg_hash jg_cell_hash(const char *text);
