#include "shapes/row.h"

#include "core/columns.h"
#include "core/validate.h"
#include "shapes/cells.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *name, *other_names;
} columns[JG_COLUMN_LABEL] = {
    [JG_COLUMN_M] = {"m", ""},
    [JG_COLUMN_N] = {"n", ""},
    [JG_COLUMN_K] = {"k", ""},
    [JG_COLUMN_BATCH] = {"batch", "batch_count"},
    [JG_COLUMN_LAYOUT] = {"layout", ""},
    [JG_COLUMN_TYPE] = {"type", "dtype"},
    [JG_COLUMN_OUT] = {"out", "out_type out_dtype"},
    [JG_COLUMN_TRANSA] = {"transa", "trans_a"},
    [JG_COLUMN_TRANSB] = {"transb", "trans_b"},
    [JG_COLUMN_LDA] = {"lda", ""},
    [JG_COLUMN_LDB] = {"ldb", ""},
    [JG_COLUMN_LDD] = {"ldd", "ldc"},
    [JG_COLUMN_ALIGN_A] = {"align_a", ""},
    [JG_COLUMN_ALIGN_B] = {"align_b", ""},
    [JG_COLUMN_ALIGN_D] = {"align_d", "align_c"},
    [JG_COLUMN_BIAS] = {"bias", ""},
    [JG_COLUMN_BIAS_TYPE] = {"bias_type", "bias_dtype"},
    [JG_COLUMN_REPRODUCIBLE] = {"reproducible", ""},
};

jg_column jg_column_named(const char *name) {
    char joined[32];
    snprintf(joined, sizeof joined, "%s", name);
    for (char *gap = joined; (gap = strpbrk(gap, " -"));) *gap = '_';
    for (jg_column column = 0; column < JG_COLUMN_LABEL; ++column)
        if (jg_cell_is_among(joined, columns[column].name) || jg_cell_is_among(joined, columns[column].other_names))
            return column;
    return JG_COLUMNS;
}

#define TYPE_NAMES "f16, bf16, f32, f64, e4m3, e5m2, i8, u8, i4, u4, b1 or i32"

static jitgemm_status refuse(const jg_row *row, jg_column column, const char *wanted, jg_error *error) {
    return JG_INVALID(error, "%s is \"%.60s\", but must be %s", columns[column].name, row->cells[column], wanted);
}

/* Leaves *value as it is where there is no cell. */
static jitgemm_status read_number(const jg_row *row, jg_column column, int64_t *value, jg_error *error) {
    if (!row->cells[column]) return JITGEMM_OK;
    if (!jg_cell_whole_number(row->cells[column], row->comma_groups, value))
        return refuse(row, column, "a whole number in plain digits, 0 or more", error);
    if (*value <= JG_SIZE_LIMIT) return JITGEMM_OK;
    char wanted[32];
    snprintf(wanted, sizeof wanted, "at most %" PRId64, JG_SIZE_LIMIT);
    return refuse(row, column, wanted, error);
}

static jitgemm_status read_sizes(const jg_row *row, jg_key *key, jg_error *error) {
    int64_t *const sizes[] = {&key->m, &key->n, &key->k, &key->batch};
    for (jg_column column = JG_COLUMN_M; column <= JG_COLUMN_BATCH; ++column) {
        if (!row->cells[column]) return JG_INVALID(error, "%s is missing", columns[column].name);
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

static jitgemm_type default_output(jitgemm_type input) {
    if (jg_type_is_integer(input)) return JITGEMM_I32;
    return jg_type_bits(input) == 8 ? JITGEMM_BF16 : input;
}

static jitgemm_status read_type(const jg_row *row, jg_column column, jitgemm_type absent, jitgemm_type *type,
                                jg_error *error) {
    *type = row->cells[column] ? jg_cell_type(row->cells[column]) : absent;
    return *type ? JITGEMM_OK : refuse(row, column, TYPE_NAMES, error);
}

static jitgemm_status read_types(const jg_row *row, jg_key *key, jg_error *error) {
    if (!jg_cell_inputs(row->cells[JG_COLUMN_TYPE], key))
        return refuse(row, JG_COLUMN_TYPE, TYPE_NAMES "; a pair such as u8xi8; or tf32, f32split, e4m3fast or b1xor",
                      error);
    JG_TRY(read_type(row, JG_COLUMN_OUT, default_output(key->formats[JG_A].type), &key->formats[JG_D].type, error));
    if (!jg_cell_bias(row->cells[JG_COLUMN_BIAS], &key->bias_axis))
        return refuse(row, JG_COLUMN_BIAS, "none, row or column", error);
    if (!key->bias_axis) return JITGEMM_OK;
    return read_type(row, JG_COLUMN_BIAS_TYPE, key->formats[JG_D].type, &key->bias_type, error);
}

static int elements_a_byte(const jg_key *key, jg_operand operand) {
    return (int)jg_divide_up(8, jg_type_bits(key->formats[operand].type));
}

int jg_row_align_bytes(const jg_key *key, jg_operand operand, int64_t ld) {
    const jg_extent extent = jg_key_extent(key, operand);
    jg_storage storage = {.ld = ld ? ld : jg_round_up(extent.inner, elements_a_byte(key, operand))};
    storage.batch_stride = storage.ld * extent.outer;
    return jg_storage_align_bytes(key, operand, &storage);
}

static jitgemm_status check_span(const jg_key *key, jg_operand operand, int64_t ld, jg_error *error) {
    const double elements = (double)ld * (double)jg_key_extent(key, operand).outer * (double)jg_max(key->batch, 1);
    const double bytes = elements * jg_type_bits(key->formats[operand].type) / 8;
    if (bytes <= (double)JG_SPAN_LIMIT_BYTES) return JITGEMM_OK;
    return JG_INVALID(error, "%c would take %.3g bytes, and the limit is %" PRId64, "ABD"[operand], bytes,
                      JG_SPAN_LIMIT_BYTES);
}

/* An alignment alone implies a leading dimension padded to it. Beside one it can only lower the class. */
static jitgemm_status read_alignment(const jg_row *row, jg_operand operand, jg_key *key, jg_error *error) {
    const jg_column ld_column = JG_COLUMN_LDA + operand;
    const jg_column align_column = JG_COLUMN_ALIGN_A + operand;
    const int64_t inner = jg_key_extent(key, operand).inner;
    const int element_bytes = jg_type_bytes(key->formats[operand].type);
    char wanted[64];

    int64_t ld = 0;
    JG_TRY(read_number(row, ld_column, &ld, error));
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
    if (align_bytes < element_bytes || (align_bytes & (align_bytes - 1))) {
        snprintf(wanted, sizeof wanted, "a power of two, in bytes, of %d or more", element_bytes);
        return refuse(row, align_column, wanted, error);
    }
    const bool is_padded = row->cells[align_column] && !ld;
    key->formats[operand].align_bytes =
        (int32_t)jg_min(align_bytes, is_padded ? JG_FULL_ALIGN_BYTES : jg_row_align_bytes(key, operand, ld));
    return JITGEMM_OK;
}

static void fill_cell(jg_row *row, jg_column column, const char *given, const char *standard) {
    if (!row->cells[column]) row->cells[column] = given ? given : standard;
}

static jg_row with_defaults(const jg_row *given, const jg_shape_defaults *defaults) {
    jg_row row = *given;
    fill_cell(&row, JG_COLUMN_BATCH, defaults->batch, "1");
    fill_cell(&row, JG_COLUMN_TYPE, defaults->type, "bf16");
    fill_cell(&row, JG_COLUMN_OUT, defaults->out, NULL);
    fill_cell(&row, JG_COLUMN_BIAS, defaults->bias, "none");
    fill_cell(&row, JG_COLUMN_BIAS_TYPE, defaults->bias_type, NULL);
    fill_cell(&row, JG_COLUMN_REPRODUCIBLE, defaults->is_reproducible ? "1" : NULL, "0");
    fill_cell(&row, JG_COLUMN_LABEL, NULL, "");
    if (!row.cells[JG_COLUMN_TRANSA] && !row.cells[JG_COLUMN_TRANSB])
        fill_cell(&row, JG_COLUMN_LAYOUT, defaults->layout, "rcr");
    return row;
}

static jitgemm_status read_key(const jg_row *row, jg_key *key, jg_error *error) {
    JG_TRY(read_sizes(row, key, error));
    JG_TRY(read_orders(row, key, error));
    JG_TRY(read_types(row, key, error));
    for (jg_operand operand = 0; operand < JG_OPERANDS; ++operand) JG_TRY(read_alignment(row, operand, key, error));
    bool is_reproducible;
    if (!jg_cell_switch(row->cells[JG_COLUMN_REPRODUCIBLE], &is_reproducible))
        return refuse(row, JG_COLUMN_REPRODUCIBLE, "0 or 1", error);
    key->reproducible = is_reproducible;
    return JITGEMM_OK;
}

jitgemm_status jg_shapes_check_defaults(const jg_shape_defaults *defaults, jg_error *error) {
    const jg_row smallest = {.cells = {[JG_COLUMN_M] = "1", [JG_COLUMN_N] = "1", [JG_COLUMN_K] = "1"}};
    const jg_row row = with_defaults(&smallest, defaults);
    return read_key(&row, &(jg_key){0}, error);
}

jitgemm_status jg_row_key(const jg_row *row, jg_key *key, jg_error *error) {
    const jg_row full = with_defaults(row, &(jg_shape_defaults){0});
    *key = (jg_key){0};
    return read_key(&full, key, error);
}

jitgemm_status jg_shapes_read_key(const char *const *cells, jg_key *key, jg_error *error) {
    static const jg_column order[JG_KEY_CELLS] = {
        JG_COLUMN_M,    JG_COLUMN_N,         JG_COLUMN_K,           JG_COLUMN_BATCH,   JG_COLUMN_LAYOUT,
        JG_COLUMN_TYPE, JG_COLUMN_OUT,       JG_COLUMN_ALIGN_A,     JG_COLUMN_ALIGN_B, JG_COLUMN_ALIGN_D,
        JG_COLUMN_BIAS, JG_COLUMN_BIAS_TYPE, JG_COLUMN_REPRODUCIBLE};
    jg_row row = {0};
    for (int place = 0; place < JG_KEY_CELLS; ++place) {
        if (*cells[place])
            row.cells[order[place]] = cells[place];
        else if (order[place] != JG_COLUMN_BIAS_TYPE || !jg_cell_is_among(cells[place - 1], "none"))
            return JG_INVALID(error, "%s is missing", columns[order[place]].name);
    }
    return jg_row_key(&row, key, error);
}

jitgemm_status jg_row_append(jg_shapes *shapes, const jg_row *row, const jg_shape_defaults *defaults, jg_error *error) {
    const jg_row full = with_defaults(row, defaults ? defaults : &(jg_shape_defaults){0});
    jg_shape shape = {0};
    JG_TRY(read_key(&full, &shape.key, error));
    if ((size_t)snprintf(shape.label, sizeof shape.label, "%s", full.cells[JG_COLUMN_LABEL]) >= sizeof shape.label)
        return JG_INVALID(error, "%s is longer than %zu bytes", shapes->label_column, sizeof shape.label - 1);
    return jg_shapes_add(shapes, &shape, error);
}

void jg_row_write(FILE *file, const jg_key *key, jg_row_extras extras) {
    const jg_key_columns spelled = jg_key_spell(key);
    fprintf(file, "%" PRId64 ",%" PRId64 ",%" PRId64 ",%" PRId64 ",%s,%s,%s", key->m, key->n, key->k, key->batch,
            spelled.layout, spelled.type, spelled.out);
    for (int operand = 0; extras.alignments && operand < JG_OPERANDS; ++operand)
        fprintf(file, ",%d", key->formats[operand].align_bytes);
    if (extras.bias) fprintf(file, ",%s,%s", spelled.bias, spelled.bias_type ? spelled.bias_type : "");
    if (extras.reproducible) fprintf(file, ",%d", key->reproducible);
}
