/* Which types, math modes and fusions go together. */
#pragma once

#include "core/problem.h"

enum { JG_GATED_COLUMN_LIMIT = 1 << 20, JG_GROUPED_ROW_LIMIT = 1 << 22, JG_GROUP_LIMIT = 1 << 12 };
enum { JG_INDIRECT_ELEMENT_LIMIT = 1 << 30 }; /* of one entry of D */
#define JG_GROUPED_GATED_ELEMENT_LIMIT ((int64_t)1 << 31)

/* Takes a key as a caller gives it. Fails with UNSUPPORTED, saying what is supported, unless a family serves it. */
jitgemm_status jg_validate_support(const jg_key *key, jg_error *error);

/* Two parts of jg_validate_support: whether the bias, C and the activation go with D's type, and whether the program
 * suits the rest. */
bool jg_fields_are_supported(const jg_key *key);
jitgemm_status jg_validate_program(const jg_key *key, jg_error *error);

/* Whether both are valid, and the mode is not one of the type's own. */
bool jg_type_lacks_math(jitgemm_type input, jitgemm_math math);
