/* Checks the matrices whose rows gather.cu and combine.cu move, and a request to quantise one. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#include <arguments/rows.h>

enum { JG_ROWS_SIZE_LIMIT = 1 << 30 }; /* of either side */

jitgemm_status jg_validate_count(const char *name, int64_t count, int64_t least, int64_t most, jg_error *error);

/* A matrix with a type of the set, which has a bit for each, and either order. Gives its strides in bytes. */
typedef struct jg_byte_strides {
    int64_t row, column;
} jg_byte_strides;
jitgemm_status jg_validate_matrix(const char *name, const jitgemm_input *given, unsigned types, int64_t rows,
                                  int64_t columns, jg_byte_strides *strides, jg_error *error);

/* Likewise, and it must be row-major. */
jitgemm_status jg_validate_rows(const char *name, const jitgemm_input *given, unsigned types, int64_t rows,
                                int64_t columns, jg_rows *checked, jg_error *error);

#define JG_ROW_TYPES (1U << JITGEMM_F16 | 1U << JITGEMM_BF16 | 1U << JITGEMM_F32)
#define JG_QUANTISED_TYPES (1U << JITGEMM_E4M3 | 1U << JITGEMM_I8)

/* The arguments of jitgemm_quantize. */
typedef struct jg_quantise_request {
    int64_t m, k;
    const jitgemm_input *source;
    const jitgemm_output *target;
    jitgemm_scaling scaling;
    const jitgemm_output *scales;
} jg_quantise_request;

jitgemm_status jg_quantise_describe(const jg_quantise_request *request, jg_gather_arguments *job, jg_error *error);
