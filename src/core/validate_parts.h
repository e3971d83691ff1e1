/* What the files behind validate.h share. `owner` names a field of the public struct, for messages. */
#pragma once

#include "core/validate.h"

jitgemm_status jg_validate_type(const char *owner, jitgemm_type type, jg_error *error);
jitgemm_status jg_validate_format(const char *owner, const jitgemm_input *matrix, jg_format *format, jg_error *error);

/* The field's name is `owner` and then `field`. */
jitgemm_status jg_validate_pointer(const char *owner, const char *field, const void *data, jitgemm_type type,
                                   jg_error *error);

/* Makes the strides explicit. One that is never taken becomes aligned, or 0, so any such is harmless. */
jitgemm_status jg_validate_strides(const char *name, const jitgemm_input *matrix, jg_extent extent, int64_t batch,
                                   jg_storage *storage, jg_error *error);

jitgemm_status jg_validate_disjoint(const jg_problem *problem, jg_error *error);

/* The fields after `d`: first what the key holds of them, and then the rest, for a problem that is not empty. */
jitgemm_status jg_validate_fusion_key(const jitgemm_problem *given, jg_key *key, jg_error *error);
jitgemm_status jg_validate_fusion_operands(const jitgemm_problem *given, jg_problem *problem, jg_error *error);
