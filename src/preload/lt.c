/* cublasLtMatmul, whose descriptors are read back through cuBLASLt. */
#include "preload/algorithms.h"
#include "preload/serve.h"

enum { FIRST_VERSION_WITH_SCALE_MODES = 120800 };

typedef struct operand {
    const void *data, *layout;
} operand;

typedef struct arguments {
    const void *handle, *matmul, *alpha, *beta;
    operand a, b, c, d;
    const void *algorithm;
    jg_request_workspace workspace;
    void *stream;
} arguments;

typedef struct descriptor {
    jg_attribute_getter get;
    const void *address;
} descriptor;

static jg_obstacle read_attribute(descriptor source, int attribute, void *value, size_t bytes) {
    size_t written;
    return source.get(source.address, attribute, value, bytes, &written) ? "a descriptor that cannot be read" : NULL;
}

/* The variable must have the attribute's size, or cuBLASLt refuses. */
#define READ(source, attribute, variable)                                                                              \
    JG_TRY_TO_SERVE(read_attribute(source, JG_CUBLASLT_##attribute, (void *)&(variable), sizeof(variable)))

/* For an attribute that only some versions have: the variable stays as it is in the others. */
#define READ_IF_KNOWN(source, attribute, variable)                                                                     \
    (void)read_attribute(source, JG_CUBLASLT_##attribute, (void *)&(variable), sizeof(variable))

typedef struct shape {
    int64_t rows, columns; /* after the transpose, if any */
    int32_t batch;
} shape;

static bool has_shape(shape given, int64_t rows, int64_t columns, int64_t batch) {
    return given.rows == rows && given.columns == columns && given.batch == batch;
}

static jg_obstacle read_matrix(const jg_cublas *cublas, operand given, jg_request_matrix *matrix, shape *size) {
    const descriptor layout = {cublas->get_layout_attribute, given.layout};
    matrix->data = given.data;
    READ(layout, MATRIX_LAYOUT_TYPE, matrix->type);
    READ(layout, MATRIX_LAYOUT_ORDER, matrix->order);
    READ(layout, MATRIX_LAYOUT_ROWS, size->rows);
    READ(layout, MATRIX_LAYOUT_COLS, size->columns);
    READ(layout, MATRIX_LAYOUT_LD, matrix->ld);
    READ(layout, MATRIX_LAYOUT_BATCH_COUNT, size->batch);
    if (size->batch > 1) READ(layout, MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix->batch_stride);
    if (matrix->operation != JG_CUBLAS_OP_N) *size = (shape){size->columns, size->rows, size->batch};
    uint32_t batch_mode = 0;
    READ_IF_KNOWN(layout, MATRIX_LAYOUT_BATCH_MODE, batch_mode);
    return batch_mode ? "arrays of pointers" : NULL;
}

static jg_obstacle read_matrices(const jg_cublas *cublas, descriptor matmul, const arguments *call,
                                 jg_request *request) {
    READ(matmul, MATMUL_DESC_TRANSA, request->a.operation);
    READ(matmul, MATMUL_DESC_TRANSB, request->b.operation);
    READ(matmul, MATMUL_DESC_TRANSC, request->c.operation);
    shape a, b, c, d;
    JG_TRY_TO_SERVE(read_matrix(cublas, call->a, &request->a, &a));
    JG_TRY_TO_SERVE(read_matrix(cublas, call->b, &request->b, &b));
    JG_TRY_TO_SERVE(read_matrix(cublas, call->c, &request->c, &c));
    JG_TRY_TO_SERVE(read_matrix(cublas, call->d, &request->d, &d));
    if (!has_shape(a, d.rows, a.columns, d.batch) || !has_shape(b, a.columns, d.columns, d.batch) ||
        !has_shape(c, d.rows, d.columns, d.batch))
        return "layouts whose sizes differ";
    request->m = d.rows;
    request->n = d.columns;
    request->k = a.columns;
    request->batch = d.batch;
    return NULL;
}

static jg_obstacle read_arithmetic(descriptor matmul, jg_request *request) {
    int32_t scale_type;
    int8_t fast_accumulation;
    READ(matmul, MATMUL_DESC_COMPUTE_TYPE, request->compute_type);
    READ(matmul, MATMUL_DESC_SCALE_TYPE, scale_type);
    READ(matmul, MATMUL_DESC_POINTER_MODE, request->pointer_mode);
    READ(matmul, MATMUL_DESC_FAST_ACCUM, fast_accumulation);
    READ(matmul, MATMUL_DESC_SM_COUNT_TARGET, request->sm_count_target);
    request->allows_fast_sums = fast_accumulation;
    request->scalar_type = jg_preload_type(scale_type);
    return request->scalar_type ? NULL : "an unknown scale type";
}

static jg_obstacle read_scales(const jg_cublas *cublas, descriptor matmul, jg_request *request) {
    const void *c_scale, *computed_scales = NULL;
    int32_t d_mode = JG_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
    READ(matmul, MATMUL_DESC_A_SCALE_POINTER, request->a_scale.data);
    READ(matmul, MATMUL_DESC_B_SCALE_POINTER, request->b_scale.data);
    READ(matmul, MATMUL_DESC_C_SCALE_POINTER, c_scale);
    READ(matmul, MATMUL_DESC_D_SCALE_POINTER, request->d_scale);
    if (cublas->version >= FIRST_VERSION_WITH_SCALE_MODES) {
        READ(matmul, MATMUL_DESC_A_SCALE_MODE, request->a_scale.mode);
        READ(matmul, MATMUL_DESC_B_SCALE_MODE, request->b_scale.mode);
        READ(matmul, MATMUL_DESC_D_SCALE_MODE, d_mode);
        READ(matmul, MATMUL_DESC_D_OUT_SCALE_POINTER, computed_scales);
    }
    if (computed_scales || d_mode != JG_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F) return "scales for parts of D";
    return c_scale ? "a scale for C" : NULL;
}

static jg_obstacle read_bias(descriptor matmul, jg_request *request) {
    READ(matmul, MATMUL_DESC_BIAS_POINTER, request->bias);
    READ(matmul, MATMUL_DESC_BIAS_DATA_TYPE, request->bias_type);
    if (request->batch > 1) READ(matmul, MATMUL_DESC_BIAS_BATCH_STRIDE, request->bias_batch_stride);
    return request->d.order == JG_CUBLASLT_ORDER_COL ? NULL : "a bias for a D that is not column-major";
}

static jg_obstacle read_aux(const jg_cublas *cublas, descriptor matmul, jg_request *request) {
    int32_t scale_mode = JG_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F;
    READ(matmul, MATMUL_DESC_EPILOGUE_AUX_POINTER, request->aux.data);
    READ(matmul, MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE, request->aux.type);
    READ(matmul, MATMUL_DESC_EPILOGUE_AUX_LD, request->aux.ld);
    if (request->batch > 1) READ(matmul, MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE, request->aux.batch_stride);
    READ(matmul, MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER, request->aux_scale);
    READ(matmul, MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER, request->aux_amax);
    if (cublas->version >= FIRST_VERSION_WITH_SCALE_MODES)
        READ(matmul, MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE, scale_mode);
    return scale_mode == JG_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F ? NULL : "scales for parts of the aux matrix";
}

static jg_obstacle decode_epilogue(int32_t epilogue, jg_request *request) {
    enum { BIAS = JG_CUBLASLT_EPILOGUE_BIAS };
    request->has_bias = epilogue & BIAS;
    switch (epilogue) {
    case JG_CUBLASLT_EPILOGUE_DEFAULT:
    case BIAS: return NULL;
    case JG_CUBLASLT_EPILOGUE_RELU:
    case JG_CUBLASLT_EPILOGUE_RELU | BIAS: request->activation = JITGEMM_RELU; return NULL;
    case JG_CUBLASLT_EPILOGUE_GELU:
    case JG_CUBLASLT_EPILOGUE_GELU | BIAS: break;
    case JG_CUBLASLT_EPILOGUE_GELU_AUX:
    case JG_CUBLASLT_EPILOGUE_GELU_AUX | BIAS: request->aux_use = JG_WRITES_AUX; break;
    case JG_CUBLASLT_EPILOGUE_DGELU: request->aux_use = JG_READS_AUX; break;
    case JG_CUBLASLT_EPILOGUE_RELU_AUX:
    case JG_CUBLASLT_EPILOGUE_RELU_AUX | BIAS:
    case JG_CUBLASLT_EPILOGUE_DRELU: return "ReLU's bit mask";
    case JG_CUBLASLT_EPILOGUE_DRELU_BGRAD:
    case JG_CUBLASLT_EPILOGUE_DGELU_BGRAD:
    case JG_CUBLASLT_EPILOGUE_BGRADA:
    case JG_CUBLASLT_EPILOGUE_BGRADB: return "a bias gradient";
    default: return "an unknown epilogue";
    }
    request->activation = JITGEMM_GELU_TANH;
    return NULL;
}

static jg_obstacle read_epilogue(const jg_cublas *cublas, descriptor matmul, jg_request *request) {
    int32_t epilogue;
    READ(matmul, MATMUL_DESC_EPILOGUE, epilogue);
    READ(matmul, MATMUL_DESC_AMAX_D_POINTER, request->d_amax);
    JG_TRY_TO_SERVE(decode_epilogue(epilogue, request));
    if (request->has_bias) JG_TRY_TO_SERVE(read_bias(matmul, request));
    return request->aux_use ? read_aux(cublas, matmul, request) : NULL;
}

static jg_obstacle refuse_side_effects(const jg_cublas *cublas, descriptor matmul) {
    int32_t fill_mode;
    const void *counters_in = NULL, *counters_out = NULL;
    READ(matmul, MATMUL_DESC_FILL_MODE, fill_mode);
    if (cublas->version < 130000) {
        READ_IF_KNOWN(matmul, MATMUL_DESC_ATOMIC_SYNC_IN_COUNTERS_POINTER, counters_in);
        READ_IF_KNOWN(matmul, MATMUL_DESC_ATOMIC_SYNC_OUT_COUNTERS_POINTER, counters_out);
    }
    if (fill_mode != JG_CUBLAS_FILL_MODE_FULL) return "a triangular fill mode";
    return counters_in || counters_out ? "atomic synchronisation" : NULL;
}

/* A token workspace asks for batch invariance. None at all does not, since simple programs call that way. */
static bool wants_invariance(const jg_cublas *cublas, descriptor matmul, const arguments *call) {
    uint32_t flags = JG_CUBLASLT_BATCH_INVARIANCE_UNSET;
    READ_IF_KNOWN(matmul, MATMUL_DESC_BATCH_INVARIANCE_FLAGS, flags);
    return (flags != JG_CUBLASLT_BATCH_INVARIANCE_UNSET && flags != JG_CUBLASLT_BATCH_INVARIANCE_DISABLED) ||
           (call->workspace.bytes > 0 && call->workspace.bytes <= JG_TOKEN_WORKSPACE_BYTES) ||
           (call->algorithm && jg_preload_algorithm_forbids_split_k(cublas, call->algorithm));
}

static jg_obstacle read_call(const jg_cublas *cublas, const void *given, jg_request *request) {
    const arguments *call = given;
    if (!call->handle || !call->matmul || !call->a.layout || !call->b.layout || !call->c.layout || !call->d.layout)
        return "a null handle or descriptor";
    const descriptor matmul = {cublas->get_matmul_attribute, call->matmul};
    request->alpha = call->alpha;
    request->beta = call->beta;
    request->stream = call->stream;
    request->workspace = call->workspace;
    request->wants_invariance = wants_invariance(cublas, matmul, call);
    JG_TRY_TO_SERVE(read_matrices(cublas, matmul, call, request));
    JG_TRY_TO_SERVE(read_arithmetic(matmul, request));
    JG_TRY_TO_SERVE(read_scales(cublas, matmul, request));
    JG_TRY_TO_SERVE(read_epilogue(cublas, matmul, request));
    return refuse_side_effects(cublas, matmul);
}

JG_INTERPOSED int cublasLtMatmul(void *handle, void *matmul, const void *alpha, const void *a, void *a_layout,
                                 const void *b, void *b_layout, const void *beta, const void *c, void *c_layout,
                                 void *d, void *d_layout, const void *algorithm, void *workspace,
                                 size_t workspace_bytes, void *stream) {
    const arguments call = {handle,        matmul,        alpha,         beta,      {a, a_layout},
                            {b, b_layout}, {c, c_layout}, {d, d_layout}, algorithm, {workspace, workspace_bytes, NULL},
                            stream};
    JG_SERVE_OR_FORWARD(cublasLtMatmul, read_call, &call, handle, matmul, alpha, a, a_layout, b, b_layout, beta, c,
                        c_layout, d, d_layout, algorithm, workspace, workspace_bytes, stream);
}

JG_INTERPOSED int cublasLtCreate(void **handle) {
    JG_FIND_CUBLAS(cublas);
    JG_FORWARD(status, cublas, cublasLtCreate, handle);
    if (status == JG_CUBLAS_STATUS_SUCCESS) jg_preload_note_new_handle(cublas);
    return status;
}
