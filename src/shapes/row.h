/* From the cells of one shape to its key. */
#pragma once

#include "shapes/shapes.h"

/* Columns of one kind are in the order of jg_operand. */
typedef enum jg_column {
    JG_COLUMN_M,
    JG_COLUMN_N,
    JG_COLUMN_K,
    JG_COLUMN_BATCH,
    JG_COLUMN_LAYOUT,
    JG_COLUMN_TYPE,
    JG_COLUMN_OUT,
    JG_COLUMN_TRANSA,
    JG_COLUMN_TRANSB,
    JG_COLUMN_LDA,
    JG_COLUMN_LDB,
    JG_COLUMN_LDD,
    JG_COLUMN_ALIGN_A,
    JG_COLUMN_ALIGN_B,
    JG_COLUMN_ALIGN_D,
    JG_COLUMN_BIAS,
    JG_COLUMN_BIAS_TYPE,
    JG_COLUMN_REPRODUCIBLE,
    JG_COLUMN_LABEL, /* whichever the list's label_column names */
    JG_COLUMNS,
} jg_column;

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

/* Writes a key's cells from m to out, and those of the further columns that are asked for, with no line break. */
typedef struct jg_row_extras {
    bool alignments, bias, reproducible;
} jg_row_extras;
void jg_row_write(FILE *file, const jg_key *key, jg_row_extras extras);
