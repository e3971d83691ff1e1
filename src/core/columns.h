/* How a key is spelled in the columns of the database, of shape lists and of exports. */
#pragma once

#include "core/key.h"
#include "core/program_text.h"

#include <stdio.h>

/* Each column in its order, with its name and the cell that means "off", or NULL if it cannot be off. Columns of one
 * kind are in the order of jg_operand. The first list is frozen: it is that of the table `problems` in
 * tuning_db/schema.sql, and of exports in format 1. */
#define JG_FOR_ORIGINAL_KEY_COLUMNS(X)                                                                                 \
    X(M, "m", NULL)                                                                                                    \
    X(N, "n", NULL)                                                                                                    \
    X(K, "k", NULL)                                                                                                    \
    X(BATCH, "batch", NULL)                                                                                            \
    X(LAYOUT, "layout", NULL)                                                                                          \
    X(TYPE, "type", NULL)                                                                                              \
    X(OUT, "out", NULL)                                                                                                \
    X(ALIGN_A, "align_a", NULL)                                                                                        \
    X(ALIGN_B, "align_b", NULL)                                                                                        \
    X(ALIGN_D, "align_d", NULL)                                                                                        \
    X(BIAS, "bias", "none")                                                                                            \
    X(BIAS_TYPE, "bias_type", "")                                                                                      \
    X(ACTIVATION, "activation", "none")                                                                                \
    X(C_TYPE, "c_type", "")                                                                                            \
    X(SCALE_A, "scale_a", "none")                                                                                      \
    X(SCALE_B, "scale_b", "none")                                                                                      \
    X(DEVICE_FACTORS, "device_factors", "0")                                                                           \
    X(GATED, "gated", "0")                                                                                             \
    X(GROUPED, "grouped", "0")                                                                                         \
    X(REPRODUCIBLE, "reproducible", "0")
#define JG_FOR_KEY_COLUMNS(X)                                                                                          \
    JG_FOR_ORIGINAL_KEY_COLUMNS(X)                                                                                     \
    X(ADDEND, "addend", "0")                                                                                           \
    X(GATHERED, "gathered", "0")                                                                                       \
    X(POINTERS, "pointers", "0")                                                                                       \
    X(EPILOGUE, "epilogue", "")

#define JG_COLUMN_ENUMERATOR(id, name, off) JG_COLUMN_##id,
enum { JG_FOR_KEY_COLUMNS(JG_COLUMN_ENUMERATOR) JG_KEY_COLUMNS };
enum { JG_ORIGINAL_KEY_COLUMNS = JG_COLUMN_ADDEND };
typedef int jg_column; /* shape lists have further ones */

const char *jg_column_name(jg_column column);

/* Whether the cell says that the column's feature is not used. */
bool jg_column_is_off(jg_column column, const char *cell);

/* A layout is as in "rcr"; a type as in "bf16", "u8xi8" where A and B differ, "tf32", "e4m3fast" or "b1xor". */
typedef struct jg_key_cells {
    char text[JG_COLUMN_EPILOGUE][24];
    jg_program_text epilogue;
} jg_key_cells;
jg_key_cells jg_key_spell(const jg_key *key);

static inline const char *jg_key_cell(const jg_key_cells *cells, jg_column column) {
    return column == JG_COLUMN_EPILOGUE ? cells->epilogue.text : cells->text[column];
}

/* ---- CSV ---- */

/* A bit for each column. */
typedef uint32_t jg_column_set;
enum {
    JG_PLAIN_KEY_COLUMNS = (2 << JG_COLUMN_OUT) - 1, /* from m to out */
    JG_ORIGINAL_KEY_COLUMN_SET = (1 << JG_ORIGINAL_KEY_COLUMNS) - 1,
    JG_ALL_KEY_COLUMNS = (1 << JG_KEY_COLUMNS) - 1,
};

/* The plain columns, and those that are not off for this key. The alignments are never among them. */
jg_column_set jg_key_columns_in_use(const jg_key *key);

/* Both put commas between the cells, and nothing after the last. A cell with a comma or a semicolon is quoted. */
void jg_key_write_header(FILE *file, jg_column_set columns);
void jg_key_write_cells(FILE *file, const jg_key *key, jg_column_set columns);

/* ---- The words in cells ---- */

/* Stands for f32 inputs with JITGEMM_MATH_TF32. */
#define JG_TF32_NAME "tf32"

/* What follows the types' names under the other modes: "split", "fast", "xor" or nothing. */
const char *jg_math_suffix(jitgemm_math math);

/* Each is "none" for 0. */
const char *jg_activation_name(jitgemm_activation activation);
const char *jg_scaling_name(jitgemm_scaling scaling);
