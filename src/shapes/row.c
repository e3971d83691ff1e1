#include "shapes/row.h"

#include "core/simplify.h"
#include "core/validate.h"
#include "shapes/cells.h"

#include <inttypes.h>
#include <string.h>

static const char *name_of(jg_column column) {
    static const char *const further_names[] = {"transa", "transb", "lda", "ldb", "ldd", "beta"};
    return column < JG_KEY_COLUMNS ? jg_column_name(column) : further_names[column - JG_KEY_COLUMNS];
}

static const char *const other_names[JG_COLUMNS] = {
    [JG_COLUMN_BATCH] = "batch_count",        [JG_COLUMN_TYPE] = "dtype",
    [JG_COLUMN_OUT] = "out_type out_dtype",   [JG_COLUMN_ALIGN_D] = "align_c",
    [JG_COLUMN_BIAS_TYPE] = "bias_dtype",     [JG_COLUMN_C_TYPE] = "c_dtype",
    [JG_COLUMN_SCALE_A] = "a_scale a_scales", [JG_COLUMN_SCALE_B] = "b_scale b_scales",
    [JG_COLUMN_POINTERS] = "pointer_arrays",  [JG_COLUMN_TRANSA] = "trans_a",
    [JG_COLUMN_TRANSB] = "trans_b",           [JG_COLUMN_LDD] = "ldc",
};

jg_column jg_column_named(const char *name) {
    for (jg_column column = 0; column < JG_COLUMNS; ++column)
        if (jg_cell_names(name, name_of(column)) || (other_names[column] && jg_cell_names(name, other_names[column])))
            return column;
    return JG_COLUMNS;
}

#define TYPE_NAMES "f16, bf16, f32, f64, cf32, cf64, e4m3, e5m2, i8, u8, i4, u4, b1 or i32"

static jitgemm_status refuse(const jg_row *row, jg_column column, const char *wanted, jg_error *error) {
    return jg_cell_refuse(name_of(column), row->cells[column], wanted, error);
}

/* Leaves *value as it is where there is no cell. */
static jitgemm_status read_number(const jg_row *row, jg_column column, int64_t *value, jg_error *error) {
    if (!row->cells[column]) return JITGEMM_OK;
    if (!jg_cell_whole_number(row->cells[column], row->comma_groups, value))
        return refuse(row, column,
                      jg_cell_may_be_rounded(row->cells[column])
                          ? "written with all its digits, since a spreadsheet may have rounded it"
                          : "a whole number in plain digits, 0 or more",
                      error);
    if (*value <= JG_SIZE_LIMIT) return JITGEMM_OK;
    char wanted[32];
    snprintf(wanted, sizeof wanted, "at most %" PRId64, JG_SIZE_LIMIT);
    return refuse(row, column, wanted, error);
}

static jitgemm_status read_sizes(const jg_row *row, jg_key *key, jg_error *error) {
    int64_t *const sizes[] = {&key->m, &key->n, &key->k, &key->batch};
    for (jg_column column = JG_COLUMN_M; column <= JG_COLUMN_BATCH; ++column) {
        if (!row->cells[column]) return JG_INVALID(error, "%s is missing", name_of(column));
        JG_TRY(read_number(row, column, sizes[column - JG_COLUMN_M], error));
    }
    return JITGEMM_OK;
}

static jitgemm_status read_orders(const jg_row *row, jg_key *key, jg_error *error) {
    const char *layout = row->cells[JG_COLUMN_LAYOUT];
    if (!jg_cell_layout(layout ? layout : "nn", key))
        return refuse(row, JG_COLUMN_LAYOUT, "r or c for each of A, B and D, as in rcr, or NN, NT, TN or TT", error);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jg_column column = JG_COLUMN_TRANSA + input;
        if (!row->cells[column]) continue;
        const jitgemm_order order = jg_cell_transpose(row->cells[column]);
        if (!order) return refuse(row, column, "N or T", error);
        if (layout && order != key->formats[input].order)
            return refuse(row, column, "T where the layout has r, and N where it has c", error);
        key->formats[input].order = order;
    }
    return JITGEMM_OK;
}

static jitgemm_type default_output(const jg_key *key) {
    const jitgemm_type input = key->formats[JG_A].type;
    if (jg_key_has_narrow_weights(key, JG_B)) return JITGEMM_BF16;
    if (jg_type_is_integer(input)) return JITGEMM_I32;
    return jg_type_is_fp8(input) ? JITGEMM_BF16 : input;
}

static jitgemm_status read_type(const jg_row *row, jg_column column, jitgemm_type absent, jitgemm_type *type,
                                jg_error *error) {
    *type = row->cells[column] ? jg_cell_type(row->cells[column]) : absent;
    return *type ? JITGEMM_OK : refuse(row, column, TYPE_NAMES, error);
}

static jitgemm_status read_types(const jg_row *row, jg_key *key, jg_error *error) {
    if (!jg_cell_inputs(row->cells[JG_COLUMN_TYPE], key))
        return refuse(row, JG_COLUMN_TYPE,
                      TYPE_NAMES "; a pair such as u8xi8 or bf16xmxfp4; or tf32, f32split, f64split, e4m3fast or b1xor",
                      error);
    if (jg_key_is_packed(key, JG_B) && !jg_key_is_k_major(key, JG_B))
        return JG_INVALID(error,
                          "type is \"%.60s\", whose B is packed weights: the layout must have c for B, as in rcr",
                          row->cells[JG_COLUMN_TYPE]);
    return read_type(row, JG_COLUMN_OUT, default_output(key), &key->formats[JG_D].type, error);
}

static jitgemm_status read_fixed_epilogue(const jg_row *row, jg_key *key, jg_error *error) {
    const jitgemm_type d = key->formats[JG_D].type;
    const char *bias = row->cells[JG_COLUMN_BIAS], *activation = row->cells[JG_COLUMN_ACTIVATION];
    if (bias && !jg_cell_bias(bias, &key->bias_axis)) return refuse(row, JG_COLUMN_BIAS, "none, row or column", error);
    if (key->bias_axis)
        JG_TRY(read_type(row, JG_COLUMN_BIAS_TYPE, jg_type_is_fp8(d) ? JITGEMM_BF16 : d, &key->bias_type, error));
    if (activation && !jg_cell_activation(activation, &key->activation))
        return refuse(row, JG_COLUMN_ACTIVATION, "none, relu, gelu_tanh, gelu_erf or silu", error);
    JG_TRY(read_type(row, JG_COLUMN_C_TYPE, d, &key->c_type, error));
    if (key->c_type == d) key->c_type = 0;
    return JITGEMM_OK;
}

/* The names MXFP4 and NVFP4 each stand for e2m1 with one scaling. */
static jitgemm_status read_scalings(const jg_row *row, jg_key *key, jg_error *error) {
    const jitgemm_scaling named = jg_cell_named_scaling(row->cells[JG_COLUMN_TYPE]);
    jitgemm_scaling *b = &key->fusions[JG_B].scaling;
    if (jg_key_is_packed(key, JG_B))
        *b = named ? named : key->formats[JG_B].type == JITGEMM_E2M1 ? JITGEMM_SCALE_1X32 : JITGEMM_SCALE_1X128;
    for (int input = JG_A; input <= JG_B; ++input) {
        const char *cell = row->cells[JG_COLUMN_SCALE_A + input];
        if (cell && !jg_cell_scaling(cell, &key->fusions[input].scaling))
            return refuse(row, JG_COLUMN_SCALE_A + input, "none, tensor, channel, 1x16, 1x32, 1x64, 1x128 or 128x128",
                          error);
    }
    if (!named || *b == named) return JITGEMM_OK;
    return JG_INVALID(error, "type is \"%.60s\", whose scales are of %s, but scale_b is %s", row->cells[JG_COLUMN_TYPE],
                      jg_scaling_name(named), jg_scaling_name(*b));
}

static jitgemm_status read_switch(const jg_row *row, jg_column column, int32_t *flag, jg_error *error) {
    bool is_on = false;
    if (row->cells[column] && !jg_cell_switch(row->cells[column], &is_on)) return refuse(row, column, "0 or 1", error);
    *flag = is_on;
    return JITGEMM_OK;
}

static jitgemm_status read_addend(const jg_row *row, jg_key *key, jg_error *error) {
    JG_TRY(read_switch(row, JG_COLUMN_ADDEND, &key->has_addend, error));
    if (!row->cells[JG_COLUMN_BETA]) return JITGEMM_OK;
    double beta;
    if (!jg_cell_real_number(row->cells[JG_COLUMN_BETA], row->comma_groups, &beta))
        return refuse(row, JG_COLUMN_BETA, "a number", error);
    if (beta != 0 && row->cells[JG_COLUMN_ADDEND] && !key->has_addend)
        return refuse(row, JG_COLUMN_BETA, "0 where addend is 0", error);
    key->has_addend |= beta != 0;
    return JITGEMM_OK;
}

/* A spreadsheet takes a program that starts with a minus for a formula, and saves its error. An apostrophe in front
 * prevents that, and some keep it in the file. */
static jitgemm_status read_program(const jg_row *row, jg_key *key, jg_error *error) {
    const char *text = row->cells[JG_COLUMN_EPILOGUE];
    if (!text || jg_cell_is_among(text, "none")) return JITGEMM_OK;
    if (jg_cell_hash(text) > JG_HASH_COMMENT)
        return refuse(row, JG_COLUMN_EPILOGUE, "a program, not a spreadsheet's error: write a leading -x as (-x)",
                      error);
    return jg_key_read_epilogue(key, text + (text[0] == '\''), error);
}

static int elements_a_byte(const jg_key *key, jg_operand operand) {
    return (int)jg_divide_up(8, jg_type_bits(key->formats[operand].type));
}

/* Of a matrix at an aligned address, with this leading dimension, or for 0 with the shortest lines that end on a byte.
 */
static int align_bytes_with(const jg_key *key, jg_operand operand, int64_t ld) {
    const jg_extent extent = jg_key_extent(key, operand);
    jg_storage storage = {.ld = ld ? ld : jg_round_up(extent.inner, elements_a_byte(key, operand))};
    if (jg_key_matrices(key, operand) > 1) storage.batch_stride = storage.ld * extent.outer;
    return jg_storage_align_bytes(key, operand, &storage);
}

/* The program's matrices share D's class, down to the size of D's elements. Each has the leading dimension
 * `program_ld`, or is packed for 0. */
static int align_class(const jg_key *key, jg_operand operand, int64_t ld, int64_t program_ld) {
    int align_bytes = align_bytes_with(key, operand, ld);
    for (int index = 0; operand == JG_D && index < key->program.operand_count; ++index) {
        if (key->program.operands[index].extent != JITGEMM_EXTENT_MATRIX) continue;
        jg_key retyped = *key;
        retyped.formats[JG_D].type = key->program.operands[index].type;
        align_bytes = (int)jg_min(align_bytes, align_bytes_with(&retyped, JG_D, program_ld));
    }
    return (int)jg_max(align_bytes, jg_type_bytes(key->formats[operand].type));
}

int jg_row_default_align_bytes(const jg_key *key, jg_operand operand) {
    return align_class(key, operand, 0, 0);
}

static jitgemm_status check_span(const jg_key *key, jg_operand operand, int64_t ld, jg_error *error) {
    const double elements =
        (double)ld * (double)jg_key_extent(key, operand).outer * (double)jg_max(jg_key_matrices(key, operand), 1);
    const double bytes = elements * jg_type_bits(key->formats[operand].type) / 8;
    if (bytes <= (double)JG_SPAN_LIMIT_BYTES) return JITGEMM_OK;
    return JG_INVALID(error, "%c would take %.3g bytes, and the limit is %" PRId64, "ABD"[operand], bytes,
                      JG_SPAN_LIMIT_BYTES);
}

/* A row's alignment implies that the leading dimensions which it does not give are padded to that alignment. Beside a
 * leading dimension, an alignment can only lower the class. */
static jitgemm_status read_alignment(const jg_row *row, jg_operand operand, jg_key *key, jg_error *error) {
    const jg_column ld_column = JG_COLUMN_LDA + operand;
    const jg_column align_column = JG_COLUMN_ALIGN_A + operand;
    const int64_t inner = jg_key_extent(key, operand).inner;
    const int least_bytes =
        jg_key_is_packed(key, operand) ? JG_FULL_ALIGN_BYTES : jg_type_bytes(key->formats[operand].type);
    char wanted[64];

    int64_t ld = 0;
    JG_TRY(read_number(row, ld_column, &ld, error));
    if (ld && jg_key_is_packed(key, operand)) return refuse(row, ld_column, "empty for packed weights", error);
    if (row->is_recorded && ld < inner && jg_key_extent(key, operand).outer <= 1) ld = 0;
    if (ld && ld < inner) {
        snprintf(wanted, sizeof wanted, "at least %" PRId64 " in this layout", inner);
        return refuse(row, ld_column, wanted, error);
    }
    if (ld % elements_a_byte(key, operand)) {
        snprintf(wanted, sizeof wanted, "a multiple of %d, to end on a byte", elements_a_byte(key, operand));
        return refuse(row, ld_column, wanted, error);
    }
    JG_TRY(check_span(key, operand, jg_max(ld, inner), error));

    int64_t align_bytes = JG_FULL_ALIGN_BYTES;
    JG_TRY(read_number(row, align_column, &align_bytes, error));
    if (align_bytes < least_bytes || (align_bytes & (align_bytes - 1))) {
        snprintf(wanted, sizeof wanted, "a power of two, in bytes, of %d or more", least_bytes);
        return refuse(row, align_column, wanted, error);
    }
    const int64_t padded_ld = row->cells[align_column] ? jg_round_up(inner, (int64_t)8 * JG_FULL_ALIGN_BYTES) : 0;
    key->formats[operand].align_bytes =
        (int32_t)jg_min(align_bytes, align_class(key, operand, ld ? ld : padded_ld, padded_ld));
    return JITGEMM_OK;
}

/* Transposes count as a cell for the layout, and beta as one for the addend. */
jg_column_set jg_row_fill(jg_row *row, const char *const *cells) {
    const bool has_transposes = row->cells[JG_COLUMN_TRANSA] || row->cells[JG_COLUMN_TRANSB];
    jg_column_set filled = 0;
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column) {
        const bool is_implied =
            column == JG_COLUMN_LAYOUT ? has_transposes : column == JG_COLUMN_ADDEND && row->cells[JG_COLUMN_BETA];
        if (row->cells[column] || !cells[column] || is_implied) continue;
        row->cells[column] = cells[column];
        filled |= 1U << column;
    }
    return filled;
}

/* Alignments come last, since they depend on the operands' extents and on the program. */
static jitgemm_status read_key(const jg_row *row, jg_key *key, jg_error *error) {
    JG_TRY(read_sizes(row, key, error));
    JG_TRY(read_orders(row, key, error));
    JG_TRY(read_types(row, key, error));
    JG_TRY(read_fixed_epilogue(row, key, error));
    JG_TRY(read_scalings(row, key, error));
    JG_TRY(read_switch(row, JG_COLUMN_DEVICE_FACTORS, &key->device_factors, error));
    JG_TRY(read_switch(row, JG_COLUMN_GATED, &key->fusions[JG_B].is_gated, error));
    JG_TRY(read_switch(row, JG_COLUMN_GROUPED, &key->fusions[JG_A].is_grouped, error));
    JG_TRY(read_switch(row, JG_COLUMN_GATHERED, &key->is_gathered, error));
    JG_TRY(read_switch(row, JG_COLUMN_POINTERS, &key->indirect, error));
    key->indirect *= JG_ALL_INDIRECT;
    JG_TRY(read_switch(row, JG_COLUMN_REPRODUCIBLE, &key->reproducible, error));
    JG_TRY(read_addend(row, key, error));
    JG_TRY(read_program(row, key, error));
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand) JG_TRY(read_alignment(row, operand, key, error));
    return JITGEMM_OK;
}

jitgemm_status jg_row_key(const jg_row *row, jg_key *key, jg_error *error) {
    static const char *const standard_cells[JG_KEY_COLUMNS] = {
        [JG_COLUMN_BATCH] = "1", [JG_COLUMN_LAYOUT] = "rcr", [JG_COLUMN_TYPE] = "bf16"};
    jg_row full = *row;
    jg_row_fill(&full, standard_cells);
    *key = (jg_key){0};
    return read_key(&full, key, error);
}

jitgemm_status jg_row_stored_key(const jg_row *row, jg_key *key, jg_error *error) {
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column)
        if (!row->cells[column] && !jg_column_is_off(column, ""))
            return JG_INVALID(error, "%s is missing", name_of(column));
    JG_TRY(jg_row_key(row, key, error));
    const bool lacks_type = key->bias_axis && !row->cells[JG_COLUMN_BIAS_TYPE];
    return lacks_type ? JG_INVALID(error, "%s is missing", name_of(JG_COLUMN_BIAS_TYPE)) : JITGEMM_OK;
}

jitgemm_status jg_shapes_read_key(const char *const *cells, jg_key *key, jg_error *error) {
    jg_row row = {0};
    for (jg_column column = 0; column < JG_KEY_COLUMNS; ++column)
        if (*cells[column]) row.cells[column] = cells[column];
    return jg_row_stored_key(&row, key, error);
}
