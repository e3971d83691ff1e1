/* From the cells of one shape to its key. */
#pragma once

#include "shapes/shapes.h"

/* What a list may have besides the key's columns. Those of one kind are in the order of jg_operand. */
enum {
    JG_COLUMN_TRANSA = JG_KEY_COLUMNS,
    JG_COLUMN_TRANSB,
    JG_COLUMN_LDA,
    JG_COLUMN_LDB,
    JG_COLUMN_LDD,
    JG_COLUMN_LABEL, /* whichever the list's label_column names */
    JG_COLUMNS,
};

/* The column that a header's cell names, or JG_COLUMNS. */
jg_column jg_column_named(const char *name);

typedef struct jg_row {
    const char *cells[JG_COLUMNS]; /* NULL where there is none, or an empty one */
    bool comma_groups;             /* a comma within a number cannot be a decimal one */
} jg_row;

/* Fails with INVALID_ARGUMENT, naming the column and its cell. `defaults` may be NULL. */
jitgemm_status jg_row_append(jg_shapes *shapes, const jg_row *row, const jg_shape_defaults *defaults, jg_error *error);

/* The key alone, under the format's own defaults. */
jitgemm_status jg_row_key(const jg_row *row, jg_key *key, jg_error *error);

/* The alignment class of an operand at an aligned address, with this leading dimension, or for 0 with the shortest
 * lines that end on a byte. */
int jg_row_align_bytes(const jg_key *key, jg_operand operand, int64_t ld);
