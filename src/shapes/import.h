/* Files in which another program has recorded its calls, one a line. */
#pragma once

#include "shapes/records.h"

/* What one line holds: a call with a key, a call that no key can describe, or neither. */
typedef struct jg_call {
    bool has_key;
    jg_key key;
    char obstacle[64]; /* what a key cannot describe, such as "the epilogue EPILOGUE_DGELU" */
} jg_call;

typedef struct jg_importer {
    bool (*recognises)(const char *line);
    /* May overwrite the line. `call` starts as zero. A bad line is INVALID_ARGUMENT, with the cause alone. */
    jitgemm_status (*read_line)(char *line, jg_call *call, jg_error *error);
    const char *no_calls_message;
} jg_importer;

extern const jg_importer jg_cublaslt_importer, jg_tunableop_importer;

/* Sets the call's obstacle to `kind` followed by `name`, unless it has one. */
void jg_call_obstruct(jg_call *call, const char *kind, const char *name);

/* The importer for a file that has this line, or NULL. */
const jg_importer *jg_import_recognise(const char *line);

/* Appends the calls from the current line to the end of the file, and warns of those that have no key. */
jitgemm_status jg_import_read(const jg_importer *importer, jg_records *records, bool is_reproducible, jg_shapes *shapes,
                              jg_error *error);
