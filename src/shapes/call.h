/* What an importer makes of the record that another program wrote of one call. */
#pragma once

#include "core/problem.h"

#include <stdio.h>

/* A call with a key, a call that no key can describe, or neither. */
typedef struct jg_call {
    bool has_key;
    jg_key key;
    char obstacle[64]; /* what a key cannot describe, such as "the epilogue EPILOGUE_DGELU" */
} jg_call;

/* Sets the call's obstacle to `kind` followed by `name`, unless it has one. */
static inline void jg_call_obstruct(jg_call *call, const char *kind, const char *name) {
    if (!call->obstacle[0]) snprintf(call->obstacle, sizeof call->obstacle, "%s%s", kind, name);
}

/* The part of a line that tells a record's format. `start` is NULL for none. */
typedef struct jg_tag {
    char *start, *end;
} jg_tag;

typedef struct jg_importer {
    jg_tag (*find_tag)(char *text);
    /* May overwrite the text. `call` starts as zero. A damaged record is INVALID_ARGUMENT, with the cause alone. */
    jitgemm_status (*read_record)(char *text, jg_call *call, jg_error *error);
    const char *no_calls_message;
} jg_importer;

extern const jg_importer jg_cublaslt_importer, jg_tunableop_importer;
