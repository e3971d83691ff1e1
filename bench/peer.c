#include "peer.h"

static jitgemm_status check(cublasStatus_t status, jg_error *error) {
    if (status == CUBLAS_STATUS_SUCCESS) return JITGEMM_OK;
    return JG_FAIL(error, status == CUBLAS_STATUS_NOT_SUPPORTED ? JITGEMM_UNSUPPORTED : JITGEMM_DEVICE_ERROR,
                   "cuBLASLt: %s", cublasLtGetStatusString(status));
}

/* The setters of all three kinds of descriptor take a value's address and size. */
#define SET(setter, descriptor, attribute, type, value)                                                                \
    JG_TRY(check(setter(descriptor, attribute, &(type){value}, sizeof(type)), error))

static jitgemm_status data_type_of(jitgemm_type type, cudaDataType_t *data_type, jg_error *error) {
    switch (type) {
    case JITGEMM_F16: *data_type = CUDA_R_16F; break;
    case JITGEMM_BF16: *data_type = CUDA_R_16BF; break;
    case JITGEMM_F32: *data_type = CUDA_R_32F; break;
    case JITGEMM_F64: *data_type = CUDA_R_64F; break;
    case JITGEMM_E4M3: *data_type = CUDA_R_8F_E4M3; break;
    case JITGEMM_E5M2: *data_type = CUDA_R_8F_E5M2; break;
    case JITGEMM_I8: *data_type = CUDA_R_8I; break;
    case JITGEMM_I32: *data_type = CUDA_R_32I; break;
    default: return JG_UNSUPPORTED(error, "cuBLASLt has no %s", jg_type_name(type));
    }
    return JITGEMM_OK;
}

static jitgemm_type type_of_sums(const jg_key *key) {
    return jg_type_of_sums(key->formats[JG_A].type);
}

static cublasComputeType_t compute_type_of(const jg_key *key) {
    if (type_of_sums(key) == JITGEMM_I32) return CUBLAS_COMPUTE_32I;
    if (type_of_sums(key) == JITGEMM_F64) return CUBLAS_COMPUTE_64F;
    return key->math == JITGEMM_MATH_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

/* cuBLASLt is at its best with a column-major D, which is how its callers use it. */
static jg_problem column_major_form(const jg_problem *problem) {
    return problem->key.formats[JG_D].order == JITGEMM_COL_MAJOR ? *problem : jg_problem_transposed(problem);
}

static uint32_t true_alignment_bytes(const jg_problem *problem, jg_operand operand) {
    const jg_storage *storage = &problem->storage[operand];
    const uint64_t strides = (uint64_t)(storage->ld | (problem->key.batch > 1 ? storage->batch_stride : 0));
    const uint64_t bits =
        storage->address | strides * (uint64_t)jg_type_bytes(problem->key.formats[operand].type) | 256;
    return (uint32_t)(bits & -bits);
}

static jitgemm_status describe_operand(peer *self, const jg_problem *problem, jg_operand operand, jg_error *error) {
    cudaDataType_t type = CUDA_R_32F;
    JG_TRY(data_type_of(problem->key.formats[operand].type, &type, error));
    const jg_extent extent = jg_key_extent(&problem->key, operand);
    const jg_storage *storage = &problem->storage[operand];
    cublasLtMatrixLayout_t *layout = &self->layouts[operand];
    JG_TRY(check(cublasLtMatrixLayoutCreate(layout, type, (uint64_t)extent.inner, (uint64_t)extent.outer, storage->ld),
                 error));
    if (problem->key.batch == 1) return JITGEMM_OK;
    SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
        (int32_t)problem->key.batch);
    SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
        storage->batch_stride);
    return JITGEMM_OK;
}

static jitgemm_status describe_operation(peer *self, const jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    cudaDataType_t type = CUDA_R_32F;
    JG_TRY(data_type_of(type_of_sums(key), &type, error));
    JG_TRY(check(cublasLtMatmulDescCreate(&self->operation, compute_type_of(key), type), error));
    SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        key->formats[JG_A].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
    SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        key->formats[JG_B].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
    if (key->math == JITGEMM_MATH_FAST)
        SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t, 1);
    if (!key->bias_type) return JITGEMM_OK;

    if (key->bias_axis != JITGEMM_PER_ROW)
        return JG_UNSUPPORTED(error, "cuBLASLt has a bias only along D's consecutive elements");
    JG_TRY(data_type_of(key->bias_type, &type, error));
    SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
        CUBLASLT_EPILOGUE_BIAS);
    SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, int32_t, type);
    SET(cublasLtMatmulDescSetAttribute, self->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, uint64_t,
        problem->bias_address);
    return JITGEMM_OK;
}

static jitgemm_status ask_heuristic(peer *self, const jg_problem *problem, cublasLtMatmulPreference_t preference,
                                    jg_error *error) {
    /* The other schemes add partial sums in D's type. */
    const bool output_is_wide = problem->key.formats[JG_D].type == type_of_sums(&problem->key);
    SET(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
        output_is_wide ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    SET(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
        PEER_WORKSPACE_BYTES);

    static const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        jg_operand operand;
    } alignments[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, JG_A},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, JG_B},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, JG_D},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, JG_D},
    };
    for (int index = 0; index < JG_COUNT(alignments); ++index)
        SET(cublasLtMatmulPreferenceSetAttribute, preference, alignments[index].attribute, uint32_t,
            true_alignment_bytes(problem, alignments[index].operand));

    const cublasLtMatrixLayout_t *layouts = self->layouts;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        self->handle, self->operation, layouts[JG_A], layouts[JG_B], layouts[JG_D], layouts[JG_D], preference,
        PEER_MAX_ALGORITHMS, self->algorithms, &self->algorithm_count);
    return check(status == CUBLAS_STATUS_INVALID_VALUE ? CUBLAS_STATUS_NOT_SUPPORTED : status, error);
}

static void forget_problem(peer *self) {
    if (self->operation) (void)cublasLtMatmulDescDestroy(self->operation);
    for (int operand = 0; operand < JG_OPERANDS; ++operand)
        if (self->layouts[operand]) (void)cublasLtMatrixLayoutDestroy(self->layouts[operand]);
    *self = (peer){.handle = self->handle, .workspace = self->workspace};
}

jitgemm_status peer_open(peer *self, jg_error *error) {
    *self = (peer){0};
    JG_TRY(check(cublasLtCreate(&self->handle), error));
    return jg_memory_allocate(PEER_WORKSPACE_BYTES, &self->workspace, error);
}

void peer_close(peer *self) {
    forget_problem(self);
    jg_memory_free(self->workspace);
    if (self->handle) (void)cublasLtDestroy(self->handle);
}

static jitgemm_status find_algorithms(peer *self, const jg_problem *problem, jg_error *error) {
    if (problem->key.batch > INT32_MAX) return check(CUBLAS_STATUS_NOT_SUPPORTED, error);
    const jg_problem form = column_major_form(problem);
    JG_TRY(describe_operation(self, &form, error));
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand)
        JG_TRY(describe_operand(self, &form, operand, error));

    cublasLtMatmulPreference_t preference = NULL;
    JG_TRY(check(cublasLtMatmulPreferenceCreate(&preference), error));
    const jitgemm_status status = ask_heuristic(self, &form, preference, error);
    (void)cublasLtMatmulPreferenceDestroy(preference);
    return status;
}

jitgemm_status peer_prepare(peer *self, const jg_problem *problem, jg_error *error) {
    forget_problem(self);
    const jitgemm_status status = find_algorithms(self, problem, error);
    if (status != JITGEMM_OK) forget_problem(self);
    return status == JITGEMM_UNSUPPORTED ? JITGEMM_OK : status;
}

jitgemm_status peer_gemm(const peer *self, int algorithm, const jg_problem *problem, const jg_stream *stream,
                         jg_error *error) {
    union scalar {
        double f64;
        float f32;
        int32_t i32;
    };
    const union scalar zero = {.f64 = 0};
    union scalar one = {.f32 = 1};
    if (type_of_sums(&problem->key) == JITGEMM_F64) one.f64 = 1;
    if (type_of_sums(&problem->key) == JITGEMM_I32) one.i32 = 1;

    const jg_problem form = column_major_form(problem);
    void *data[JG_OPERANDS];
    for (int operand = 0; operand < JG_OPERANDS; ++operand) data[operand] = (void *)form.storage[operand].address;
    const cublasLtMatrixLayout_t *layouts = self->layouts;
    return check(cublasLtMatmul(self->handle, self->operation, &one, data[JG_A], layouts[JG_A], data[JG_B],
                                layouts[JG_B], &zero, data[JG_D], layouts[JG_D], data[JG_D], layouts[JG_D],
                                &self->algorithms[algorithm].algo, (void *)self->workspace, PEER_WORKSPACE_BYTES,
                                stream->handle),
                 error);
}
