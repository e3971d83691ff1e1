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

/* Older files have no leading dimensions, and none has batch strides: both are then packed. */
static bool split_parameters(char *rest, operation kind, jg_row *row) {
    row->cells[JG_COLUMN_LAYOUT] = strsep(&rest, "_");
    if (!jg_cell_is_among(row->cells[JG_COLUMN_LAYOUT], "nn nt tn tt")) return false;
    if (!take_cells(&rest, row, JG_COLUMN_M, JG_COLUMN_K)) return false;
    if (kind == BATCHED && !(take_marker(&rest, "B_") && take_cells(&rest, row, JG_COLUMN_BATCH, JG_COLUMN_BATCH)))
        return false;
    if (take_marker(&rest, "ld_") && !take_cells(&rest, row, JG_COLUMN_LDA, JG_COLUMN_LDD)) return false;
    return !rest || (kind == SCALED && take_marker(&rest, "rw_"));
}

static jitgemm_status read_type(const char *type, jg_row *row, jg_call *call, jg_error *error) {
    if (jg_cell_is_among(type, "Half BFloat16 float tf32 double Float8_e4m3fn Float8_e5m2"))
        row->cells[JG_COLUMN_TYPE] = type;
    else if (strstr(type, "complex<") || strstr(type, "Float8_"))
        jg_call_obstruct(call, "the type ", type);
    else
        return JG_INVALID(error, "\"%.60s\" is not one of TunableOp's types", type);
    return JITGEMM_OK;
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

    if (kind == SCALED)
        jg_call_obstruct(call, "scale factors", "");
    else
        JG_TRY(read_type(type, &row, call, error));
    call->has_key = true;
    return jg_row_key(&row, &call->key, error);
}

const jg_importer jg_tunableop_importer = {recognises, read_line, "this TunableOp file records no GEMM"};
