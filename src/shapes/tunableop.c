/* PyTorch's TunableOp files. A row has the fields OPERATOR_TYPE_TN and tn_M_N_K_..., which give the column-major BLAS
 * call. An operator, a type or a parameter that we do not know is an obstacle, and only damage is an error. */
#include "core/words.h"
#include "shapes/call.h"
#include "shapes/cells.h"
#include "shapes/row.h"

#include <string.h>

#define TAG "TunableOp_"

/* No field has any of these, so a spreadsheet's quotes and delimiters count as the commas that PyTorch writes. */
static const char gaps[] = ",;\t \"\n[";

typedef enum operation { PLAIN, BIASED, BATCHED, SCALED, OPERATIONS } operation;

static const char *const operator_prefixes[OPERATIONS] = {
    [PLAIN] = "Gemm" TAG,
    [BIASED] = "GemmAndBias" TAG,
    [BATCHED] = "GemmStridedBatched" TAG,
    [SCALED] = "ScaledGemm" TAG,
};

/* One row, as far as it is read. */
typedef struct reader {
    operation kind;
    jg_row row;
    const char *input_types[2]; /* of a scaled operator */
    bool is_fast;
    jg_call *call;
} reader;

/* ---- Fields ---- */

static bool is_validator(const char *text) {
    return jg_cell_skip_prefix(&text, "Validator") && strspn(text, ",;\t\"") > 0;
}

static bool starts_with_transposes(const char *field) {
    return strspn(field, "ntcNTC") == 2;
}

/* No key tells a conjugate transpose from a plain one. */
static void drop_conjugates(char *transposes) {
    for (char *letter = transposes; letter < transposes + 2; ++letter)
        if (jg_lower_case(*letter) == 'c') *letter = 't';
}

static char *find_parameters(char *text) {
    for (; *(text += strspn(text, gaps)); text += strcspn(text, gaps))
        if (starts_with_transposes(text) && text[2] == '_') return text;
    return NULL;
}

/* The operator's name, up to its types. */
static jg_tag find_operator(char *text) {
    const size_t stem_length = strlen(TAG) - 1;
    for (char *end = text; (end = strchr(end, '_')); ++end) {
        if ((size_t)(end - text) < stem_length || (end[-1] != 'p' && end[-1] != 'P')) continue;
        char *start = end - stem_length;
        if (!jg_starts_with_word(start, TAG)) continue;
        while (start > text && jg_is_letter(start[-1])) --start;
        if (start < end - stem_length) return (jg_tag){start, end + 1};
    }
    return (jg_tag){0};
}

/* An operator is the first field, unless a spreadsheet has moved it. Text that only mentions one has no parameters. */
static jg_tag find_tag(char *text) {
    text += strspn(text, gaps);
    if (*text == '#') return (jg_tag){0};
    if (is_validator(text)) return (jg_tag){text, text + 1};
    const jg_tag tag = find_operator(text);
    return !tag.start || tag.start == text || find_parameters(text) ? tag : (jg_tag){0};
}

/* Under PYTORCH_TUNABLEOP_BLAS_LOG=1 a row ends in "BLAS_PARAMS: - { ..., beta: 1.000000, ... }". NULL for a row that
 * does not tell its beta. */
static char *find_beta(char *text) {
    static const char name[] = "beta: ";
    char *list = jg_find_word(text, "BLAS_PARAMS:"), *beta = list ? jg_find_word(list, name) : NULL;
    return beta ? beta + strlen(name) : NULL;
}

static bool take_marker(char **rest, const char *marker) {
    if (!*rest || !jg_starts_with_word(*rest, marker)) return false;
    *rest += strlen(marker);
    return true;
}

/* Ends the next word and moves past it. The name of a narrow type is one word, though it has underscores. */
static const char *take_word(char **rest) {
    const char *word = *rest;
    if (!take_marker(rest, "Float8_")) (void)take_marker(rest, "Float4_e2m1fn_");
    strsep(rest, "_");
    return word;
}

/* ---- The operator ---- */

static const char *known_type(const char *type, jg_call *call) {
    if (!jg_cell_is_among(
            type, "Half BFloat16 float tf32 double Float8_e4m3fn Float8_e5m2 c10::complex<float> c10::complex<double>"))
        jg_call_obstruct(call, "the type ", type);
    return type;
}

/* A scaled operator names the types of PyTorch's first and second matrix, which are BLAS's B and A, and the result's.
 */
static void read_types(reader *self, char *types) {
    if (self->kind != SCALED) {
        self->row.cells[JG_COLUMN_TYPE] = known_type(types, self->call);
        return;
    }
    for (int input = JG_B; input >= JG_A && types; --input)
        self->input_types[input] = known_type(take_word(&types), self->call);
    if (types) self->row.cells[JG_COLUMN_OUT] = known_type(types, self->call);
    self->row.cells[JG_COLUMN_SCALE_A] = self->row.cells[JG_COLUMN_SCALE_B] = "tensor";
}

/* Gives the transposes that the operator ends in, or "". */
static const char *read_operator(reader *self, jg_tag name) {
    char *types = name.start;
    while (self->kind < OPERATIONS && !take_marker(&types, operator_prefixes[self->kind])) ++self->kind;
    if (self->kind == OPERATIONS) {
        name.end[-1] = '\0';
        jg_call_obstruct(self->call, "the operator ", name.start);
        return "";
    }
    if (self->kind == BIASED) self->row.cells[JG_COLUMN_BIAS] = "row";
    char *last = strrchr(types, '_');
    const bool has_transposes = last && starts_with_transposes(last + 1) && !last[3];
    if (has_transposes) *last = '\0', drop_conjugates(last + 1);
    read_types(self, types);
    return has_transposes ? last + 1 : "";
}

/* ---- The parameters ---- */

/* PyTorch's numbers 2 and 3 are blocks of 16 and 32, whose scales have 8 bits. */
static void read_scaling(reader *self, jg_operand input, const char *number) {
    static const char *const scalings[][2] = {{"0", "tensor"}, {"1", "channel"}, {"4", "1x128"}, {"5", "128x128"}};
    const char **cell = &self->row.cells[JG_COLUMN_SCALE_A + input];
    *cell = NULL;
    for (int index = 0; index < JG_COUNT(scalings); ++index)
        if (strcmp(number, scalings[index][0]) == 0) *cell = scalings[index][1];
    if (!*cell) jg_call_obstruct(self->call, "the scaling type ", number);
}

/* ROCm builds write rw. CUDA builds write the others, in which a and b are BLAS's. No key tells if D has a scale. */
static bool read_scaled_parameter(reader *self, const char *name, const char *value) {
    const jg_operand input = jg_lower_case(name[0]) == 'a' ? JG_A : JG_B;
    if (jg_cell_is_among(name, "a b")) {
        self->input_types[input] = known_type(value, self->call);
    } else if (jg_cell_is_among(name, "c")) {
        self->row.cells[JG_COLUMN_OUT] = known_type(value, self->call);
    } else if (jg_cell_is_among(name, "as bs")) {
        if (!jg_cell_is_among(value, "Float")) jg_call_obstruct(self->call, "scales of the type ", value);
    } else if (jg_cell_is_among(name, "ast bst")) {
        read_scaling(self, input, value);
    } else if (!jg_cell_is_among(name, "rw fast dscale") || !jg_cell_is_among(value, "0 1")) {
        return false;
    } else if (jg_cell_is_among(name, "rw")) {
        read_scaling(self, JG_A, value);
        read_scaling(self, JG_B, value);
    } else if (jg_cell_is_among(name, "fast")) {
        self->is_fast = value[0] == '1';
    }
    return true;
}

/* False for a parameter that we do not know. The GELU is cuBLASLt's. */
static bool read_parameter(reader *self, const char *name, const char *value) {
    const char **cells = self->row.cells;
    const bool is_none = jg_cell_is_among(value, "None");
    if (jg_cell_is_among(name, "bias")) {
        cells[JG_COLUMN_BIAS] = is_none ? NULL : "row";
        cells[JG_COLUMN_BIAS_TYPE] = is_none ? NULL : known_type(value, self->call);
    } else if (jg_cell_is_among(name, "act")) {
        cells[JG_COLUMN_ACTIVATION] = jg_cell_is_among(value, "GELU") ? jg_activation_name(JITGEMM_GELU_TANH) : value;
        if (!jg_cell_activation(value, &(jitgemm_activation){0}))
            jg_call_obstruct(self->call, "the activation ", value);
    } else {
        return self->kind == SCALED && read_scaled_parameter(self, name, value);
    }
    return true;
}

static bool take_cells(char **rest, jg_row *row, jg_column first, jg_column last) {
    for (jg_column column = first; column <= last; ++column) row->cells[column] = strsep(rest, "_");
    return row->cells[last] != NULL;
}

/* The sizes, and then pairs of a name and a value. Older files have no leading dimensions, and none has batch strides:
 * both are then packed. False if the field is damaged. */
static bool read_parameters(reader *self, char *rest) {
    jg_row *row = &self->row;
    if (strchr(rest, '*')) jg_call_obstruct(self->call, "wildcard sizes", "");
    row->cells[JG_COLUMN_LAYOUT] = strsep(&rest, "_");
    if (!take_cells(&rest, row, JG_COLUMN_M, JG_COLUMN_K)) return false;
    if (self->kind == BATCHED &&
        !(take_marker(&rest, "B_") && take_cells(&rest, row, JG_COLUMN_BATCH, JG_COLUMN_BATCH)))
        return false;
    if (take_marker(&rest, "ld_") && !take_cells(&rest, row, JG_COLUMN_LDA, JG_COLUMN_LDD)) return false;
    while (rest && !self->call->obstacle[0]) {
        const char *name = strsep(&rest, "_");
        if (!read_parameter(self, name, rest ? take_word(&rest) : ""))
            jg_call_obstruct(self->call, "the parameter ", name);
    }
    return true;
}

/* ---- A row ---- */

static jitgemm_status make_key(const reader *self, jg_error *error) {
    jg_row row = self->row;
    char inputs[48];
    if (self->kind == SCALED) {
        if (!self->input_types[JG_A] || !row.cells[JG_COLUMN_OUT])
            return JG_INVALID(error, "a ScaledGemmTunableOp must name three types");
        snprintf(inputs, sizeof inputs, "%sx%s%s", self->input_types[JG_A], self->input_types[JG_B],
                 self->is_fast ? jg_math_suffix(JITGEMM_MATH_FAST) : "");
        row.cells[JG_COLUMN_TYPE] = inputs;
    }
    self->call->has_key = true;
    return jg_row_key(&row, &self->call->key, error);
}

static jitgemm_status read_record(char *text, jg_call *call, jg_error *error) {
    const jg_tag name = find_operator(text);
    if (!name.start) return JITGEMM_OK; /* a validator */
    char *parameters = find_parameters(text), *beta = find_beta(text);
    if (beta) beta[strcspn(beta, gaps)] = '\0';
    name.end[strcspn(name.end, gaps)] = '\0';
    if (parameters) parameters[strcspn(parameters, gaps)] = '\0';

    reader self = {.row = {.cells[JG_COLUMN_BETA] = beta, .is_recorded = true}, .call = call};
    const char *transposes = read_operator(&self, name);
    if (call->obstacle[0]) return JITGEMM_OK;
    if (!parameters || !read_parameters(&self, parameters))
        return JG_INVALID(error, "the second field of a TunableOp row must be like tn_M_N_K%s_ld_LDA_LDB_LDC",
                          self.kind == BATCHED ? "_B_BATCH" : "");
    if (call->obstacle[0]) return JITGEMM_OK;
    drop_conjugates(parameters);
    if (!jg_is_word(transposes, self.row.cells[JG_COLUMN_LAYOUT]))
        return JG_INVALID(error, "the operator \"%.60s\" does not end in the transposes of its sizes, %s", name.start,
                          self.row.cells[JG_COLUMN_LAYOUT]);
    return make_key(&self, error);
}

const jg_importer jg_tunableop_importer = {find_tag, read_record, "this TunableOp file records no GEMM"};
