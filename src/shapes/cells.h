/* The spellings that one cell may have. Cells come trimmed; letter case does not count. */
#pragma once

#include "core/problem.h"

/* Plain digits, or what spreadsheets make of them: "4096.0", "4.096e3", "4 096" and, if `comma_groups`, "4,096". A
 * value too large for 64 bits comes back as INT64_MAX. */
bool jg_cell_whole_number(const char *text, bool comma_groups, int64_t *value);

/* Our names and those of the frameworks, such as "half" and "torch.bfloat16". 0 if there is no such type. */
jitgemm_type jg_cell_type(const char *text);

/* Sets the types of A and B and the math, from a type, a pair such as "u8xi8", either with a suffix as in "e4m3fast"
 * and "b1xor", "tf32" or "f32split". */
bool jg_cell_inputs(const char *text, jg_key *key);

/* Sets the three orders, from "rcr" and the like, or from BLAS's "TN" and the like. */
bool jg_cell_layout(const char *text, jg_key *key);

/* The order that an operand has under a BLAS transpose flag. 0 if it is none. */
jitgemm_order jg_cell_transpose(const char *text);

/* 1 or 0, true or false, yes or no. */
bool jg_cell_switch(const char *text, bool *is_on);

/* The axis is 0 for no bias. */
bool jg_cell_bias(const char *text, jitgemm_axis *axis);

/* Our names, "swish" for silu, and "gelu" for gelu_erf, as in PyTorch. */
bool jg_cell_activation(const char *text, jitgemm_activation *activation);

bool jg_cell_scaling(const char *text, jitgemm_scaling *scaling);

/* Whether `text` is one of `words`, which are separated by spaces. */
bool jg_cell_is_among(const char *text, const char *words);

/* Moves *text past `prefix`, if it starts with that. */
bool jg_cell_skip_prefix(const char **text, const char *prefix);

/* Whether it starts with #. So does a spreadsheet's failed formula, which must not drop its row unseen. */
bool jg_cell_is_comment(const char *text);
