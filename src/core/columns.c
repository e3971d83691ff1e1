#include "core/columns.h"

#include <inttypes.h>
#include <string.h>

#define COLUMN_FACTS(id, name, off) {name, off},
static const struct { const char *name, *off; } facts[] = {JG_FOR_KEY_COLUMNS(COLUMN_FACTS)};

const char *jg_column_name(jg_column column) {
    return facts[column].name;
}

bool jg_column_is_off(jg_column column, const char *cell) {
    return facts[column].off && strcmp(cell, facts[column].off) == 0;
}

const char *jg_math_suffix(jitgemm_math math) {
    return math == JITGEMM_MATH_SPLIT  ? "split"
           : math == JITGEMM_MATH_FAST ? "fast"
           : math == JITGEMM_MATH_XOR  ? "xor"
                                       : "";
}

static const char *bias_axis_name(jitgemm_axis axis) {
    static const char *const names[] = {"none", "row", "column"};
    return names[axis];
}

const char *jg_activation_name(jitgemm_activation activation) {
    static const char *const names[] = {"none", "relu", "gelu_tanh", "gelu_erf", "silu"};
    return names[activation];
}

const char *jg_scaling_name(jitgemm_scaling scaling) {
    static const char *const names[] = {"none", "tensor", "channel", "1x32", "1x64", "1x128", "128x128", "1x16"};
    return names[scaling];
}

static void put_word(jg_key_cells *cells, jg_column column, const char *word) {
    snprintf(cells->text[column], sizeof cells->text[column], "%s", word ? word : "");
}

static void put_number(jg_key_cells *cells, jg_column column, int64_t number) {
    snprintf(cells->text[column], sizeof cells->text[column], "%" PRId64, number);
}

static void put_inputs(jg_key_cells *cells, const jg_key *key) {
    const jitgemm_type a = key->formats[JG_A].type, b = key->formats[JG_B].type;
    if (key->math == JITGEMM_MATH_TF32)
        put_word(cells, JG_COLUMN_TYPE, JG_TF32_NAME);
    else
        snprintf(cells->text[JG_COLUMN_TYPE], sizeof cells->text[JG_COLUMN_TYPE], "%s%s%s%s", jg_type_name(a),
                 a == b ? "" : "x", a == b ? "" : jg_type_name(b), jg_math_suffix(key->math));
}

jg_key_cells jg_key_spell(const jg_key *key) {
    jg_key_cells cells = {0};
    put_number(&cells, JG_COLUMN_M, key->m);
    put_number(&cells, JG_COLUMN_N, key->n);
    put_number(&cells, JG_COLUMN_K, key->k);
    put_number(&cells, JG_COLUMN_BATCH, key->batch);
    for (int operand = 0; operand < JG_MATRICES; ++operand) {
        cells.text[JG_COLUMN_LAYOUT][operand] = key->formats[operand].order == JITGEMM_ROW_MAJOR ? 'r' : 'c';
        put_number(&cells, JG_COLUMN_ALIGN_A + operand, key->formats[operand].align_bytes);
    }
    put_inputs(&cells, key);
    put_word(&cells, JG_COLUMN_OUT, jg_type_name(key->formats[JG_D].type));
    put_word(&cells, JG_COLUMN_BIAS, bias_axis_name(key->bias_axis));
    put_word(&cells, JG_COLUMN_BIAS_TYPE, jg_type_name(key->bias_type));
    put_word(&cells, JG_COLUMN_ACTIVATION, jg_activation_name(key->activation));
    put_word(&cells, JG_COLUMN_C_TYPE, jg_type_name(key->c_type));
    put_word(&cells, JG_COLUMN_SCALE_A, jg_scaling_name(key->fusions[JG_A].scaling));
    put_word(&cells, JG_COLUMN_SCALE_B, jg_scaling_name(key->fusions[JG_B].scaling));
    put_number(&cells, JG_COLUMN_DEVICE_FACTORS, key->device_factors);
    put_number(&cells, JG_COLUMN_GATED, jg_key_is_gated(key));
    put_number(&cells, JG_COLUMN_GROUPED, jg_key_is_grouped(key));
    put_number(&cells, JG_COLUMN_REPRODUCIBLE, key->reproducible);
    put_number(&cells, JG_COLUMN_ADDEND, key->has_addend);
    put_number(&cells, JG_COLUMN_GATHERED, key->is_gathered);
    put_number(&cells, JG_COLUMN_POINTERS, key->indirect != 0);
    cells.epilogue = jg_program_describe(&key->program);
    return cells;
}

jg_column_set jg_key_columns_in_use(const jg_key *key) {
    const jg_key_cells cells = jg_key_spell(key);
    jg_column_set columns = JG_PLAIN_KEY_COLUMNS;
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column)
        if (facts[column].off && !jg_column_is_off(column, jg_key_cell(&cells, column))) columns |= 1U << column;
    return columns;
}

/* No cell has a quote of its own. */
static void write_cell(FILE *file, jg_column_set columns, jg_column column, const char *text) {
    if (!(columns >> column & 1)) return;
    if (columns & ((1U << column) - 1)) fputc(',', file);
    fprintf(file, strpbrk(text, ",;") ? "\"%s\"" : "%s", text);
}

void jg_key_write_header(FILE *file, jg_column_set columns) {
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column) write_cell(file, columns, column, facts[column].name);
}

void jg_key_write_cells(FILE *file, const jg_key *key, jg_column_set columns) {
    const jg_key_cells cells = jg_key_spell(key);
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column)
        write_cell(file, columns, column, jg_key_cell(&cells, column));
}
