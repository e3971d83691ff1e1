/* cuBLASLt's logs. A call is a Trace line of NAME=VALUE pairs, some of whose values are further pairs in brackets.
 * Defaults are left out. The library's other lines are passed over. */
#include "core/columns.h"
#include "core/real.h"
#include "preload/lt_epilogue.h"
#include "shapes/call.h"
#include "shapes/cells.h"
#include "shapes/row.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY_TAG "[cublasLt]["
#define TRACE_TAG "][Trace]["

enum { MAX_PAIRS = 64 };
enum { MATRIX_C = JG_MATRICES, MATRIX_AUX, MATRICES };

typedef struct pairs {
    const char *owner; /* for messages */
    int count;
    char *names[MAX_PAIRS], *values[MAX_PAIRS];
} pairs;

typedef struct matrix {
    const char *type;           /* in our spelling */
    const char *rows, *columns; /* after the transpose, if any */
    const char *ld, *batch;
    bool is_row_major, is_indirect;
    jg_storage storage;
} matrix;

/* hipBLASLt's lines are found too, to be refused by name. */
static jg_tag find_tag(char *text) {
    char *start = strstr(text, LIBRARY_TAG);
    if (!start) start = strstr(text, "[HIPBLASLT]");
    if (!start) start = strstr(text, "hipblaslt-bench ");
    return (jg_tag){start, start ? start + 1 : NULL};
}

static char *closing_bracket(char *text) {
    for (int depth = 0; (text = strpbrk(text, "[]")); ++text)
        if ((depth += *text == '[' ? 1 : -1) == 0) break;
    return text;
}

/* Ends each name and value with a NUL, and drops the brackets around a value. */
static jitgemm_status split_pairs(char *text, const char *owner, pairs *list, jg_error *error) {
    list->owner = owner;
    list->count = 0;
    while (*(text += strspn(text, " \n"))) {
        char *name = text;
        text += strcspn(text, "= \n");
        if (*text != '=') continue;
        if (list->count == MAX_PAIRS) return JG_INVALID(error, "%s has more than %d fields", owner, MAX_PAIRS);
        *text++ = '\0';
        char *end = *text == '[' ? closing_bracket(text++) : text + strcspn(text, " \n");
        if (!end) return JG_INVALID(error, "the line is cut short in %.40s", name);
        list->names[list->count] = name;
        list->values[list->count++] = text;
        text = end + (*end != '\0');
        *end = '\0';
    }
    return JITGEMM_OK;
}

static char *find(const pairs *list, const char *name) {
    for (int index = 0; index < list->count; ++index)
        if (strcmp(list->names[index], name) == 0) return list->values[index];
    return NULL;
}

static const char *find_or(const pairs *list, const char *name, const char *standard) {
    const char *value = find(list, name);
    return value ? value : standard;
}

static jitgemm_status require(const pairs *list, const char *name, const char **value, jg_error *error) {
    *value = find(list, name);
    return *value ? JITGEMM_OK : JG_INVALID(error, "%s has no %s", list->owner, name);
}

static jitgemm_status open_descriptor(const pairs *line, const char *name, pairs *descriptor, jg_error *error) {
    char *text = find(line, name);
    return text ? split_pairs(text, name, descriptor, error) : JG_INVALID(error, "%s has no %s", line->owner, name);
}

static jitgemm_status read_integer(const char *name, const char *text, int base, int64_t *value, jg_error *error) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, base);
    return end != text && !*end && !errno ? JITGEMM_OK
                                          : JG_INVALID(error, "%s is \"%.60s\", but must be a number", name, text);
}

/* A type that we have no name for becomes an obstacle, and NULL. A bias's type is logged as its number. */
static jitgemm_status read_type(const char *name, const char **type, jg_call *call, jg_error *error) {
    static const char *const types[][2] = {
        {"R_16F 2", "f16"},       {"R_16BF 14", "bf16"},    {"R_32F 0", "f32"},  {"R_64F 1", "f64"},
        {"R_8F_E4M3 28", "e4m3"}, {"R_8F_E5M2 29", "e5m2"}, {"R_8I 3", "i8"},    {"R_8U 8", "u8"},
        {"R_32I 10", "i32"},      {"C_32F 4", "cf32"},      {"C_64F 5", "cf64"},
    };
    *type = NULL;
    for (int index = 0; index < JG_COUNT(types) && !*type; ++index)
        if (jg_cell_is_among(name, types[index][0])) *type = types[index][1];
    if (*type) return JITGEMM_OK;
    if (strncmp(name, "R_", 2) != 0 && strncmp(name, "C_", 2) != 0 && !jg_cell_whole_number(name, false, &(int64_t){0}))
        return JG_INVALID(error, "\"%.60s\" is not one of CUDA's types", name);
    jg_call_obstruct(call, "the type ", name);
    return JITGEMM_OK;
}

static jitgemm_status read_storage(const pairs *line, const pairs *layout, const char *name, matrix *self,
                                   jg_error *error) {
    const char *pointer = NULL;
    int64_t address = 0;
    JG_TRY(require(line, name, &pointer, error));
    JG_TRY(read_integer(name, pointer, 16, &address, error));
    self->storage.address = (uint64_t)address;
    JG_TRY(require(layout, "ld", &self->ld, error));
    JG_TRY(read_integer("ld", self->ld, 10, &self->storage.ld, error));
    self->batch = find_or(layout, "batchCount", "1");
    const char *stride = find_or(layout, "stridedBatchOffset", "0");
    return read_integer("stridedBatchOffset", stride, 10, &self->storage.batch_stride, error);
}

static jitgemm_status read_matrix(const pairs *line, const pairs *compute, int operand, matrix *self, jg_call *call,
                                  jg_error *error) {
    static const struct {
        const char *pointer, *layout, *transpose;
    } names[] = {{"A", "Adesc", "transa"}, {"B", "Bdesc", "transb"}, {"D", "Ddesc", NULL}, {"C", "Cdesc", "transc"}};
    pairs layout;
    JG_TRY(open_descriptor(line, names[operand].layout, &layout, error));
    JG_TRY(read_storage(line, &layout, names[operand].pointer, self, error));
    if (self->storage.batch_stride < 0) jg_call_obstruct(call, "a negative batch stride", "");
    self->is_indirect = strstr(find_or(&layout, "batchMode", ""), "POINTER");

    const char *type = NULL;
    JG_TRY(require(&layout, "type", &type, error));
    JG_TRY(read_type(type, &self->type, call, error));

    const char *transpose = operand == JG_D ? "OP_N" : find_or(compute, names[operand].transpose, "OP_N");
    const bool is_transposed = jg_cell_is_among(transpose, "OP_T OP_C");
    if (strcmp(transpose, "OP_CONJG") == 0)
        jg_call_obstruct(call, "a conjugate", "");
    else if (!is_transposed && strcmp(transpose, "OP_N") != 0)
        return JG_INVALID(error, "%s is \"%.60s\", but must be OP_N, OP_T or OP_C", names[operand].transpose,
                          transpose);
    const char *order = find_or(&layout, "order", "ORDER_COL");
    if (!jg_cell_is_among(order, "ORDER_COL ORDER_ROW")) jg_call_obstruct(call, "the order ", order);
    self->is_row_major = (strcmp(order, "ORDER_ROW") == 0) != is_transposed;
    JG_TRY(require(&layout, "rows", is_transposed ? &self->columns : &self->rows, error));
    JG_TRY(require(&layout, "cols", is_transposed ? &self->rows : &self->columns, error));
    /* The sizes of a grouped layout are in device memory. */
    if (strcmp(self->rows, "0") == 0 && strcmp(self->columns, "0") == 0)
        jg_call_obstruct(call, "a grouped layout, or one without sizes", "");
    return JITGEMM_OK;
}

static bool has_pointer(const pairs *compute, const char *name) {
    return strtoull(find_or(compute, name, "0"), NULL, 16) != 0;
}

static void read_scales(const pairs *compute, jg_row *row, jg_call *call) {
    static const char *const names[][2] = {{"aScalePointer", "aScaleMode"}, {"bScalePointer", "bScaleMode"}};
    static const char *const modes[][2] = {
        {"SCALAR_32F", "tensor"}, {"OUTER_VEC_32F", "channel"}, {"VEC128_32F", "1x128"}, {"BLK128x128_32F", "128x128"}};
    for (int input = JG_A; input <= JG_B; ++input) {
        if (!has_pointer(compute, names[input][0])) continue;
        const char *mode = find_or(compute, names[input][1], modes[0][0]);
        const char **cell = &row->cells[JG_COLUMN_SCALE_A + input];
        for (int index = 0; index < JG_COUNT(modes); ++index)
            if (strcmp(mode, modes[index][0]) == 0) *cell = modes[index][1];
        if (!*cell) jg_call_obstruct(call, "the scale mode ", mode);
    }
    if (has_pointer(compute, "cScalePointer")) jg_call_obstruct(call, "a scale for C", "");
    if (has_pointer(compute, "dOutScalePointer") || find(compute, "dScaleMode"))
        jg_call_obstruct(call, "scales for parts of D", "");
}

/* A beta in device memory is logged as a question mark, and counts as 1. */
static double read_beta(const pairs *line) {
    char *end = NULL;
    const double beta = jg_read_real(find_or(line, "beta", "0"), &end);
    return *end ? 1 : beta;
}

static void read_modes(const pairs *compute, jg_row *row, jg_call *call) {
    const char *pointer_mode = find_or(compute, "pointerMode", "MODE_HOST");
    if (!jg_cell_is_among(pointer_mode, "MODE_HOST MODE_DEVICE")) jg_call_obstruct(call, "a vector of alphas", "");
    if (strcmp(pointer_mode, "MODE_DEVICE") == 0) row->cells[JG_COLUMN_DEVICE_FACTORS] = "1";

    const char *fill_mode = find_or(compute, "fillMode", "MODE_FULL");
    if (!strstr(fill_mode, "MODE_FULL")) jg_call_obstruct(call, "the fill mode ", fill_mode);
}

static jitgemm_type type_named(const char *name) {
    return name ? jg_type_named(name) : 0;
}

/* *type is 0 if the descriptor has no such field. */
static jitgemm_status read_optional_type(const pairs *compute, const char *field, jitgemm_type *type, jg_call *call,
                                         jg_error *error) {
    const char *logged = find(compute, field), *name = NULL;
    if (logged) JG_TRY(read_type(logged, &name, call, error));
    *type = type_named(name);
    return JITGEMM_OK;
}

static jitgemm_status read_aux(const pairs *compute, jg_lt_epilogue *epilogue, jg_storage *aux, jg_call *call,
                               jg_error *error) {
    int64_t address = 0;
    JG_TRY(read_integer("epilogueAuxPointer", find_or(compute, "epilogueAuxPointer", "0"), 16, &address, error));
    aux->address = (uint64_t)address;
    JG_TRY(read_integer("epilogueAuxLd", find_or(compute, "epilogueAuxLd", "0"), 10, &aux->ld, error));
    JG_TRY(read_integer("epilogueAuxBatchStride", find_or(compute, "epilogueAuxBatchStride", "0"), 10,
                        &aux->batch_stride, error));
    if (aux->ld < 1) jg_call_obstruct(call, "an aux matrix without a leading dimension", "");
    if (aux->batch_stride < 0) jg_call_obstruct(call, "a negative batch stride", "");
    if (find(compute, "epilogueAuxScaleMode")) jg_call_obstruct(call, "scales for parts of the aux matrix", "");
    epilogue->has_aux_scale = has_pointer(compute, "epilogueAuxScalePointer");
    epilogue->has_aux_amax = has_pointer(compute, "epilogueAuxAmaxPointer");
    return read_optional_type(compute, "epilogueAuxDataType", &epilogue->aux, call, error);
}

/* Sets what the compute descriptor says of the epilogue, and the storage of its aux matrix. */
static jitgemm_status read_epilogue(const pairs *compute, jg_lt_epilogue *epilogue, jg_storage *aux, jg_call *call,
                                    jg_error *error) {
    const char *name = find_or(compute, "epilogue", "EPILOGUE_DEFAULT");
    if (jg_cell_is_among(name, "EPILOGUE_GELU_AUX EPILOGUE_GELU_AUX_BIAS")) epilogue->aux_use = JG_WRITES_AUX;
    if (jg_cell_is_among(name, "EPILOGUE_DGELU")) epilogue->aux_use = JG_READS_AUX;
    if (jg_cell_is_among(name, "EPILOGUE_RELU EPILOGUE_RELU_BIAS"))
        epilogue->activation = JITGEMM_RELU;
    else if (epilogue->aux_use || jg_cell_is_among(name, "EPILOGUE_GELU EPILOGUE_GELU_BIAS"))
        epilogue->activation = JITGEMM_GELU_TANH;
    else if (!jg_cell_is_among(name, "EPILOGUE_DEFAULT EPILOGUE_BIAS"))
        jg_call_obstruct(call, "the epilogue ", name);
    epilogue->has_bias = strstr(name, "_BIAS");
    epilogue->has_d_scale = has_pointer(compute, "dScalePointer");
    epilogue->has_d_amax = has_pointer(compute, "amaxDPointer");
    if (epilogue->has_bias) JG_TRY(read_optional_type(compute, "biasDataType", &epilogue->bias, call, error));
    return epilogue->aux_use ? read_aux(compute, epilogue, aux, call, error) : JITGEMM_OK;
}

static void spell_fields(const jg_lt_epilogue *epilogue, jg_row *row) {
    if (epilogue->activation) row->cells[JG_COLUMN_ACTIVATION] = jg_activation_name(epilogue->activation);
    if (epilogue->has_bias) row->cells[JG_COLUMN_BIAS] = "row";
    if (epilogue->bias) row->cells[JG_COLUMN_BIAS_TYPE] = jg_type_name(epilogue->bias);
    if (epilogue->c) row->cells[JG_COLUMN_C_TYPE] = jg_type_name(epilogue->c);
}

/* The row points to `text`. Sets the type of the aux matrix, if there is one. */
static void spell_program(const jg_lt_epilogue *epilogue, jg_lt_text *text, jg_row *row, matrix *aux, jg_call *call) {
    jg_lt_program program;
    const jg_obstacle obstacle = jg_lt_choose_program(epilogue, &program);
    if (obstacle) {
        jg_call_obstruct(call, obstacle, "");
        return;
    }
    *text = jg_lt_program_text(&program, jg_type_name);
    row->cells[JG_COLUMN_EPILOGUE] = text->text;
    if (epilogue->aux_use) aux->type = jg_type_name(program.types[JG_LT_AUX]);
}

static bool asks_for_emulation(const matrix *matrices, const pairs *compute) {
    const char *type = matrices[JG_A].type, *compute_type = find_or(compute, "computeType", "");
    return (strcmp(type, "f32") == 0 && jg_cell_is_among(compute_type, "COMPUTE_32F_EMULATED_16BFX9")) ||
           (strcmp(type, "f64") == 0 && jg_cell_is_among(compute_type, "COMPUTE_64F_EMULATED_FIXEDPOINT"));
}

/* Otherwise the compute type counts only for f32 inputs, which it may round, and fast accumulation only for fp8. */
static void spell_inputs(const matrix *matrices, const pairs *compute, char *text, size_t bytes, jg_call *call) {
    const bool is_fast = jg_cell_is_among(matrices[JG_A].type, "e4m3 e5m2") &&
                         strcmp(find_or(compute, "fastAccumulationFlag", "0"), "0") != 0;
    snprintf(text, bytes, "%sx%s%s", matrices[JG_A].type, matrices[JG_B].type,
             is_fast ? jg_math_suffix(JITGEMM_MATH_FAST) : "");
    const bool is_real = strcmp(text, "f32xf32") == 0;
    if (!is_real && strcmp(text, "cf32xcf32") != 0) return;
    const char *compute_type = find_or(compute, "computeType", "COMPUTE_32F");
    if (is_real && jg_cell_is_among(compute_type, "COMPUTE_32F_FAST_TF32 COMPUTE_32F_FAST_16F COMPUTE_32F_FAST_16BF"))
        snprintf(text, bytes, "tf32");
    else if (!jg_cell_is_among(compute_type, "COMPUTE_32F COMPUTE_32F_PEDANTIC") &&
             !asks_for_emulation(matrices, compute))
        jg_call_obstruct(call, "the compute type ", compute_type);
}

/* The alignment class of a matrix of D's size and order, or of A or B. */
static jitgemm_status classify(const jg_key *key, const matrix *matrices, int index, int *align_bytes,
                               jg_error *error) {
    static const char *const names[MATRICES] = {"A", "B", "D", "C", "the aux matrix"};
    const jg_operand operand = index < JG_MATRICES ? (jg_operand)index : JG_D;
    jg_key retyped = *key;
    const jitgemm_type type = retyped.formats[operand].type = type_named(matrices[index].type);
    *align_bytes = jg_storage_align_bytes(&retyped, operand, &matrices[index].storage);
    if (*align_bytes >= jg_type_bytes(type)) return JITGEMM_OK;
    return JG_INVALID(error, "the address of %s is not a multiple of its element's size", names[index]);
}

/* As for a call: D's class covers a program's matrices and a C of D's type. A C of another type is an addend only if it
 * is as well aligned. */
static jitgemm_status set_alignments(const matrix *matrices, jg_key *key, jg_error *error) {
    int align_bytes[MATRICES];
    for (int index = 0; index < MATRICES; ++index) {
        align_bytes[index] = JG_FULL_ALIGN_BYTES;
        if (matrices[index].type) JG_TRY(classify(key, matrices, index, &align_bytes[index], error));
    }
    int64_t shared_bytes = jg_min(align_bytes[JG_D], align_bytes[MATRIX_AUX]);
    if (!key->c_type) shared_bytes = jg_min(shared_bytes, align_bytes[MATRIX_C]);
    align_bytes[JG_D] = (int)jg_max(shared_bytes, jg_type_bytes(key->formats[JG_D].type));
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand)
        key->formats[operand].align_bytes = align_bytes[operand];
    key->has_addend = matrices[MATRIX_C].type && key->program.node_count == 0 && key->k > 0 &&
                      align_bytes[MATRIX_C] >= align_bytes[JG_D];
    return JITGEMM_OK;
}

static jitgemm_status make_key(const matrix *matrices, jg_row row, jg_key *key, jg_error *error) {
    const matrix *a = &matrices[JG_A], *b = &matrices[JG_B], *d = &matrices[JG_D];
    if (strcmp(a->rows, d->rows) != 0 || strcmp(b->columns, d->columns) != 0 || strcmp(a->columns, b->rows) != 0)
        return JG_INVALID(error, "the sizes do not fit: %.20sx%.20s times %.20sx%.20s into %.20sx%.20s", a->rows,
                          a->columns, b->rows, b->columns, d->rows, d->columns);
    char layout[JG_MATRICES + 1] = "";
    for (jg_operand operand = 0; operand < JG_MATRICES; ++operand) {
        layout[operand] = matrices[operand].is_row_major ? 'r' : 'c';
        row.cells[JG_COLUMN_LDA + operand] = matrices[operand].ld;
    }
    row.cells[JG_COLUMN_M] = d->rows;
    row.cells[JG_COLUMN_N] = d->columns;
    row.cells[JG_COLUMN_K] = a->columns;
    row.cells[JG_COLUMN_BATCH] = d->batch;
    row.cells[JG_COLUMN_LAYOUT] = layout;
    row.cells[JG_COLUMN_OUT] = d->type;
    JG_TRY(jg_row_key(&row, key, error));
    return set_alignments(matrices, key, error);
}

static jitgemm_status read_call(char *text, jg_call *call, jg_error *error) {
    pairs line, compute;
    JG_TRY(split_pairs(text, "the call", &line, error));
    JG_TRY(open_descriptor(&line, "computeDesc", &compute, error));
    matrix matrices[MATRICES] = {0};
    const double beta = read_beta(&line);
    for (int operand = 0; operand <= (beta != 0 ? MATRIX_C : JG_D); ++operand)
        JG_TRY(read_matrix(&line, &compute, operand, &matrices[operand], call, error));
    if (matrices[MATRIX_C].type && matrices[MATRIX_C].is_row_major != matrices[JG_D].is_row_major)
        jg_call_obstruct(call, "a C in another order than D", "");

    char inputs[16];
    jg_row row = {.cells = {[JG_COLUMN_TYPE] = inputs}, .is_recorded = true};
    for (int operand = 0; operand <= MATRIX_C; ++operand)
        if (matrices[operand].type && matrices[operand].is_indirect != matrices[JG_D].is_indirect)
            jg_call_obstruct(call, "arrays of pointers for only some matrices", "");
    if (matrices[JG_D].is_indirect) row.cells[JG_COLUMN_POINTERS] = "1";
    read_scales(&compute, &row, call);
    read_modes(&compute, &row, call);
    jg_lt_epilogue epilogue = {
        .a = type_named(matrices[JG_A].type),
        .d = type_named(matrices[JG_D].type),
        .c = type_named(matrices[MATRIX_C].type),
        .beta = beta,
        .has_device_beta = beta != 0 && row.cells[JG_COLUMN_DEVICE_FACTORS],
        .is_row_major = matrices[JG_D].is_row_major,
        .is_batch = strcmp(matrices[JG_D].batch, "1") != 0,
    };
    JG_TRY(read_epilogue(&compute, &epilogue, &matrices[MATRIX_AUX].storage, call, error));
    jg_lt_text program;
    if (jg_lt_needs_program(&epilogue))
        spell_program(&epilogue, &program, &row, &matrices[MATRIX_AUX], call);
    else
        spell_fields(&epilogue, &row);
    if (call->obstacle[0]) return JITGEMM_OK;
    spell_inputs(matrices, &compute, inputs, sizeof inputs, call);
    call->has_key = true;
    jg_key *key = &call->key;
    JG_TRY(make_key(matrices, row, key, error));
    if (asks_for_emulation(matrices, &compute) && jg_preload_is_worth_splitting(key->m, key->n, key->k, key->indirect))
        key->math = JITGEMM_MATH_SPLIT;
    return JITGEMM_OK;
}

static jitgemm_status read_record(char *text, jg_call *call, jg_error *error) {
    char *tag = strstr(text, LIBRARY_TAG);
    if (!tag) return JG_INVALID(error, "this is a hipBLASLt log: only cuBLASLt's are read");
    char *rest = strstr(tag, TRACE_TAG);
    if (!rest) return JITGEMM_OK;
    rest += strlen(TRACE_TAG);

    /* cublasLtMatmul, or for a call of classic cuBLAS the like of cublasLtHSHMatmul. */
    const char *suffix = strstr(strsep(&rest, "]"), "Matmul");
    if (!rest) return JG_INVALID(error, "the line is cut short in the function's name");
    return suffix && strcmp(suffix, "Matmul") == 0 ? read_call(rest, call, error) : JITGEMM_OK;
}

const jg_importer jg_cublaslt_importer = {
    find_tag, read_record, "this cuBLASLt log has no Trace line of a matmul: record it with CUBLASLT_LOG_LEVEL=2"};
