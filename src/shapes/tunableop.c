/* PyTorch's TunableOp files. A row starts OPERATOR_TYPE_TN,tn_M_N_K and gives the column-major BLAS call. */
#include "shapes/cells.h"
#include "shapes/import.h"
#include "shapes/row.h"

#include <string.h>
#include <strings.h>

/* No field has any of these, so a spreadsheet's quotes and delimiters count as the commas that PyTorch writes. */
static const char gaps[] = ",;\t \"\n";

typedef enum operation { PLAIN, BIASED, BATCHED, SCALED, OPERATIONS } operation;

static const char *const operator_prefixes[OPERATIONS] = {
    [PLAIN] = "GemmTunableOp_",
    [BIASED] = "GemmAndBiasTunableOp_",
    [BATCHED] = "GemmStridedBatchedTunableOp_",
    [SCALED] = "ScaledGemmTunableOp_",
};

/* Moves past the operator's name. OPERATIONS if there is none. */
static operation take_operation(const char **text) {
    operation kind = PLAIN;
    while (kind < OPERATIONS && !jg_cell_skip_prefix(text, operator_prefixes[kind])) ++kind;
    return kind;
}

static bool is_validator(const char *line) {
    return jg_cell_skip_prefix(&line, "Validator") && strspn(line, ",;\t\"") > 0;
}

static bool recognises(const char *line) {
    line += strspn(line, gaps);
    return is_validator(line) || take_operation(&line) != OPERATIONS;
}

static bool take_cells(char **rest, jg_row *row, jg_column first, jg_column last) {
    for (jg_column column = first; column <= last; ++column) row->cells[column] = strsep(rest, "_");
    return row->cells[last] != NULL;
}

static bool take_marker(char **rest, const char *marker) {
    if (!*rest || strncasecmp(*rest, marker, strlen(marker)) != 0) return false;
    *rest += strlen(marker);
    return true;
}

/* As in rw_0_bias_None, which older files lack. The first tells whether rows and columns have their own scales. */
static bool split_fusions(char *rest, jg_row *row) {
    const bool by_channel = take_marker(&rest, "rw_1_bias_");
    row->cells[JG_COLUMN_SCALE_A] = row->cells[JG_COLUMN_SCALE_B] = by_channel ? "channel" : "tensor";
    if (!by_channel && !take_marker(&rest, "rw_0_bias_")) return !rest;
    if (strcasecmp(rest, "None") == 0) return true;
    row->cells[JG_COLUMN_BIAS] = "row";
    row->cells[JG_COLUMN_BIAS_TYPE] = rest;
    return true;
}

/* Older files have no leading dimensions, and none has batch strides: both are then packed. */
static bool split_parameters(char *rest, operation kind, jg_row *row) {
    row->cells[JG_COLUMN_LAYOUT] = strsep(&rest, "_");
    if (!jg_cell_is_among(row->cells[JG_COLUMN_LAYOUT], "nn nt tn tt")) return false;
    if (!take_cells(&rest, row, JG_COLUMN_M, JG_COLUMN_K)) return false;
    if (kind == BATCHED && !(take_marker(&rest, "B_") && take_cells(&rest, row, JG_COLUMN_BATCH, JG_COLUMN_BATCH)))
        return false;
    if (take_marker(&rest, "ld_") && !take_cells(&rest, row, JG_COLUMN_LDA, JG_COLUMN_LDD)) return false;
    return kind == SCALED ? split_fusions(rest, row) : !rest;
}

/* Leaves the cell as it is for a type that we lack. */
static jitgemm_status read_type(const char *type, const char **cell, jg_call *call, jg_error *error) {
    if (jg_cell_is_among(type, "Half BFloat16 float tf32 double Float8_e4m3fn Float8_e5m2"))
        *cell = type;
    else if (strstr(type, "complex<") || strstr(type, "Float8_"))
        jg_call_obstruct(call, "the type ", type);
    else
        return JG_INVALID(error, "\"%.60s\" is not one of TunableOp's types", type);
    return JITGEMM_OK;
}

/* Ends the first of several types, whose own name may have an underscore, and moves past it. */
static const char *take_type(char **rest) {
    const char *type = *rest;
    (void)take_marker(rest, "Float8_");
    strsep(rest, "_");
    return type;
}

/* A scaled operator names the types of PyTorch's first and second matrix, which are BLAS's B and A, and the result's.
 */
static jitgemm_status read_scaled_key(char *types, jg_row row, jg_call *call, jg_error *error) {
    const char *first = take_type(&types), *second = take_type(&types), *a = NULL, *b = NULL;
    if (!types) return JG_INVALID(error, "a ScaledGemmTunableOp must name three types");
    JG_TRY(read_type(first, &b, call, error));
    JG_TRY(read_type(second, &a, call, error));
    JG_TRY(read_type(types, &row.cells[JG_COLUMN_OUT], call, error));
    char inputs[32];
    if (a && b) {
        snprintf(inputs, sizeof inputs, "%sx%s", a, b);
        row.cells[JG_COLUMN_TYPE] = inputs;
    }
    return jg_row_key(&row, &call->key, error);
}

static jitgemm_status read_line(char *line, jg_call *call, jg_error *error) {
    line += strspn(line, gaps);
    if (!*line || is_validator(line) || jg_cell_is_comment(line)) return JITGEMM_OK;
    char *rest = NULL;
    char *name = strtok_r(line, gaps, &rest);
    char *parameters = strtok_r(NULL, gaps, &rest);
    const char *type = name;
    const operation kind = take_operation(&type);
    if (kind == OPERATIONS) return JG_INVALID(error, "\"%.60s\" is not one of TunableOp's GEMM operators", name);

    jg_row row = {.cells = {[JG_COLUMN_BIAS] = kind == BIASED ? "row" : NULL}};
    if (!parameters || !split_parameters(parameters, kind, &row))
        return JG_INVALID(error, "the second field of a TunableOp row must be like tn_M_N_K%s_ld_LDA_LDB_LDC",
                          kind == BATCHED ? "_B_BATCH" : "");
    char *transposes = strrchr(name, '_');
    if (strcasecmp(transposes + 1, row.cells[JG_COLUMN_LAYOUT]) != 0)
        return JG_INVALID(error, "the operator \"%.60s\" does not end in the transposes of its sizes, %s", name,
                          row.cells[JG_COLUMN_LAYOUT]);
    *transposes = '\0';

    call->has_key = true;
    if (kind == SCALED) return read_scaled_key(name + strlen(operator_prefixes[kind]), row, call, error);
    JG_TRY(read_type(type, &row.cells[JG_COLUMN_TYPE], call, error));
    return jg_row_key(&row, &call->key, error);
}

const jg_importer jg_tunableop_importer = {recognises, read_line, "this TunableOp file records no GEMM"};
