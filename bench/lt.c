#include "lt.h"

#include "core/columns.h"
#include "preload/abi.h"

#include <complex.h>

jitgemm_status lt_check(cublasStatus_t status, jg_error *error) {
    if (status == CUBLAS_STATUS_SUCCESS) return JITGEMM_OK;
    return JG_FAIL(error, status == CUBLAS_STATUS_NOT_SUPPORTED ? JITGEMM_UNSUPPORTED : JITGEMM_DEVICE_ERROR,
                   "cuBLAS says: %s", cublasLtGetStatusString(status));
}

/* The setters of all three kinds of descriptor take a value's address and size. */
#define SET(setter, descriptor, attribute, type, value)                                                                \
    JG_TRY(lt_check(setter(descriptor, attribute, &(type){value}, sizeof(type)), error))

jitgemm_status lt_data_type(jitgemm_type type, cudaDataType_t *data_type, jg_error *error) {
    switch (type) {
    case JITGEMM_F16: *data_type = CUDA_R_16F; break;
    case JITGEMM_BF16: *data_type = CUDA_R_16BF; break;
    case JITGEMM_F32: *data_type = CUDA_R_32F; break;
    case JITGEMM_F64: *data_type = CUDA_R_64F; break;
    case JITGEMM_CF32: *data_type = CUDA_C_32F; break;
    case JITGEMM_CF64: *data_type = CUDA_C_64F; break;
    case JITGEMM_E4M3: *data_type = CUDA_R_8F_E4M3; break;
    case JITGEMM_E5M2: *data_type = CUDA_R_8F_E5M2; break;
    case JITGEMM_I8: *data_type = CUDA_R_8I; break;
    case JITGEMM_I32: *data_type = CUDA_R_32I; break;
    default: return JG_UNSUPPORTED(error, "cuBLASLt has no %s", jg_type_name(type));
    }
    return JITGEMM_OK;
}

static jitgemm_type type_of_sums(const jg_key *key) {
    return jg_type_of_accumulators(key->formats[JG_A].type);
}

cublasComputeType_t lt_compute_type(const lt_library *library, const jg_key *key) {
    const bool is_f64 = jg_type_of_parts(type_of_sums(key)) == JITGEMM_F64;
    if (key->math == JITGEMM_MATH_SPLIT && library->asks_for_emulation)
        return (cublasComputeType_t)(is_f64 ? JG_CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT
                                            : JG_CUBLAS_COMPUTE_32F_EMULATED_16BFX9);
    if (type_of_sums(key) == JITGEMM_I32) return CUBLAS_COMPUTE_32I;
    if (is_f64) return CUBLAS_COMPUTE_64F;
    return key->math == JITGEMM_MATH_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

jg_problem lt_column_major_form(const jg_problem *problem) {
    return problem->key.formats[JG_D].order == JITGEMM_COL_MAJOR ? *problem : jg_problem_transposed(problem);
}

/* cuBLASLt always takes a C. Without an addend beta is 0, and D stands in. */
static jg_operand c_of(const jg_key *key) {
    return key->has_addend ? JG_C : JG_D;
}

static uint32_t true_alignment_bytes(const jg_problem *problem, jg_operand operand) {
    const jg_storage *storage = &problem->storage[operand];
    const uint64_t strides = (uint64_t)(storage->ld | (problem->key.batch > 1 ? storage->batch_stride : 0));
    const uint64_t bits =
        storage->address | strides * (uint64_t)jg_type_bytes(jg_key_operand(&problem->key, operand).type) | 256;
    return (uint32_t)(bits & -bits);
}

static jitgemm_status describe_operand(lt_gemm *gemm, const jg_problem *problem, jg_operand operand, jg_error *error) {
    cudaDataType_t type = CUDA_R_32F;
    const jg_operand_facts facts = jg_key_operand(&problem->key, operand);
    JG_TRY(lt_data_type(facts.type, &type, error));
    const jg_extent extent = facts.extent;
    const jg_storage *storage = &problem->storage[operand];
    cublasLtMatrixLayout_t *layout = &gemm->layouts[operand];
    JG_TRY(lt_check(
        cublasLtMatrixLayoutCreate(layout, type, (uint64_t)extent.inner, (uint64_t)extent.outer, storage->ld), error));
    if (problem->key.indirect)
        SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, uint32_t,
            CUBLASLT_BATCH_MODE_POINTER_ARRAY);
    if (problem->key.batch == 1) return JITGEMM_OK;
    SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
        (int32_t)problem->key.batch);
    SET(cublasLtMatrixLayoutSetAttribute, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
        storage->batch_stride);
    return JITGEMM_OK;
}

static jitgemm_status describe_epilogue(lt_gemm *gemm, const jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    if (key->activation > JITGEMM_GELU_TANH)
        return JG_UNSUPPORTED(error, "cuBLASLt has no %s", jg_activation_name(key->activation));
    const uint32_t flags = (key->activation == JITGEMM_RELU ? CUBLASLT_EPILOGUE_RELU : 0) |
                           (key->activation == JITGEMM_GELU_TANH ? CUBLASLT_EPILOGUE_GELU : 0) |
                           (key->bias_type ? CUBLASLT_EPILOGUE_BIAS : 0);
    if (flags) SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, flags);
    if (!key->bias_type) return JITGEMM_OK;

    if (key->bias_axis != JITGEMM_PER_ROW)
        return JG_UNSUPPORTED(error, "cuBLASLt has a bias only along D's consecutive elements");
    cudaDataType_t type = CUDA_R_32F;
    JG_TRY(lt_data_type(key->bias_type, &type, error));
    SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, int32_t, type);
    SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, uint64_t,
        problem->storage[JG_BIAS].address);
    SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, int64_t,
        problem->storage[JG_BIAS].batch_stride);
    return JITGEMM_OK;
}

/* cuBLASLt takes no strides for scales. It wants those of 1x128 consecutive across the channels and those of 128x128
 * along K, as a rotation has them, in lines of a multiple of 4. */
static jitgemm_status describe_scales(lt_gemm *gemm, const jg_key *key, jg_operand input, jg_error *error) {
    static const cublasLtMatmulMatrixScale_t modes[] = {
        [JITGEMM_SCALE_TENSOR] = CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F,
        [JITGEMM_SCALE_CHANNEL] = CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
        [JITGEMM_SCALE_1X128] = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F,
        [JITGEMM_SCALE_128X128] = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F,
    };
    const jitgemm_scaling scaling = key->fusions[input].scaling;
    if (!scaling) return JITGEMM_OK;
    if (!jg_type_is_fp8(key->formats[input].type) || key->batch > 1)
        return JG_UNSUPPORTED(error, "cuBLASLt has such scales only for fp8, and without a batch");
    const jg_scale_counts counts = jg_key_scale_counts(key, input);
    if (jg_scaling_depth(scaling) && (scaling == JITGEMM_SCALE_1X128 ? counts.across_channels : counts.along_k) % 4)
        return JG_UNSUPPORTED(error, "cuBLASLt would need these scales padded");
    SET(cublasLtMatmulDescSetAttribute, gemm->operation,
        input == JG_A ? CUBLASLT_MATMUL_DESC_A_SCALE_MODE : CUBLASLT_MATMUL_DESC_B_SCALE_MODE, int32_t, modes[scaling]);
    return JITGEMM_OK;
}

/* Their addresses belong to the descriptor, which a call copies. */
static jitgemm_status point_at_scales(const lt_gemm *gemm, const jg_problem *problem, jg_error *error) {
    for (jg_operand input = JG_A; input <= JG_B; ++input)
        if (problem->key.fusions[input].scaling)
            SET(cublasLtMatmulDescSetAttribute, gemm->operation,
                input == JG_A ? CUBLASLT_MATMUL_DESC_A_SCALE_POINTER : CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, uint64_t,
                problem->storage[jg_scales_of(input)].address);
    return JITGEMM_OK;
}

static jitgemm_status describe_operation(lt_gemm *gemm, const jg_problem *problem, jg_error *error) {
    const jg_key *key = &problem->key;
    cudaDataType_t type = CUDA_R_32F;
    JG_TRY(lt_data_type(type_of_sums(key), &type, error));
    JG_TRY(lt_check(cublasLtMatmulDescCreate(&gemm->operation, lt_compute_type(gemm->library, key), type), error));
    SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
        key->formats[JG_A].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
    SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
        key->formats[JG_B].order == JITGEMM_COL_MAJOR ? CUBLAS_OP_N : CUBLAS_OP_T);
    if (key->math == JITGEMM_MATH_FAST && !jg_key_has_block_scales(key, JG_B)) /* it refuses the two together */
        SET(cublasLtMatmulDescSetAttribute, gemm->operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t, 1);
    for (jg_operand input = JG_A; input <= JG_B; ++input) JG_TRY(describe_scales(gemm, key, input, error));
    JG_TRY(point_at_scales(gemm, problem, error));
    return describe_epilogue(gemm, problem, error);
}

static jitgemm_status ask_heuristic(lt_gemm *gemm, const jg_problem *problem, cublasLtMatmulPreference_t preference,
                                    jg_error *error) {
    /* The other schemes add partial sums in D's type. */
    const bool output_is_wide = problem->key.formats[JG_D].type == type_of_sums(&problem->key);
    SET(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
        output_is_wide ? CUBLASLT_REDUCTION_SCHEME_MASK : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    SET(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
        (uint64_t)gemm->library->workspace_bytes);

    const jg_operand c = c_of(&problem->key);
    const struct {
        cublasLtMatmulPreferenceAttributes_t attribute;
        jg_operand operand;
    } alignments[] = {
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, JG_A},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, JG_B},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, c},
        {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, JG_D},
    };
    for (int index = 0; index < JG_COUNT(alignments); ++index)
        SET(cublasLtMatmulPreferenceSetAttribute, preference, alignments[index].attribute, uint32_t,
            true_alignment_bytes(problem, alignments[index].operand));

    const cublasLtMatrixLayout_t *layouts = gemm->layouts;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        gemm->library->handle, gemm->operation, layouts[JG_A], layouts[JG_B], layouts[c], layouts[JG_D], preference,
        RACE_MAX_CONTENDERS, gemm->algorithms, &gemm->algorithm_count);
    if (status == CUBLAS_STATUS_INVALID_VALUE || (status == CUBLAS_STATUS_SUCCESS && gemm->algorithm_count == 0))
        return JG_UNSUPPORTED(error, "cuBLASLt's heuristic finds nothing (%s)", cublasLtGetStatusName(status));
    return lt_check(status, error);
}

jitgemm_status lt_open(lt_library *library, jg_error *error) {
    *library = (lt_library){.workspace_bytes = LT_WORKSPACE_BYTES,
                            .matmul = cublasLtMatmul,
                            .gemm_batched = cublasGemmBatchedEx_64,
                            .gemm_strided = cublasGemmStridedBatchedEx_64,
                            .set_workspace = cublasSetWorkspace_v2};
    JG_TRY(lt_check(cublasLtCreate(&library->handle), error));
    return jg_memory_allocate(LT_WORKSPACE_BYTES, &library->workspace, error);
}

void lt_close(lt_library *library) {
    jg_memory_free(library->workspace);
    if (library->handle) (void)cublasLtDestroy(library->handle);
}

bool lt_is_one_call(const jg_key *key) {
    return !jg_key_is_gated(key) && !jg_key_is_grouped(key) && !jg_key_has_packed_weights(key) &&
           !key->program.node_count;
}

jitgemm_status lt_describe(lt_gemm *gemm, const lt_library *library, const jg_problem *problem, jg_error *error) {
    *gemm = (lt_gemm){.library = library};
    const jg_key *key = &problem->key;
    if (key->batch > INT32_MAX) return lt_check(CUBLAS_STATUS_NOT_SUPPORTED, error);
    if (problem->storage[JG_D_SCALE].address || key->device_factors)
        return JG_UNSUPPORTED(error, "the benchmark gives cuBLASLt no factors in device memory");
    if (type_of_sums(key) == JITGEMM_I32 && problem->alpha != 1)
        return JG_UNSUPPORTED(error, "the benchmark gives cuBLASLt no alpha for integers");

    const jg_problem form = lt_column_major_form(problem);
    JG_TRY(describe_operation(gemm, &form, error));
    for (jg_operand operand = JG_A; operand < JG_MATRICES; ++operand)
        JG_TRY(describe_operand(gemm, &form, operand, error));
    return key->has_addend ? describe_operand(gemm, &form, JG_C, error) : JITGEMM_OK;
}

jitgemm_status lt_prepare(lt_gemm *gemm, const lt_library *library, const jg_problem *problem, jg_error *error) {
    JG_TRY(lt_describe(gemm, library, problem, error));
    const jg_problem form = lt_column_major_form(problem);
    cublasLtMatmulPreference_t preference = NULL;
    JG_TRY(lt_check(cublasLtMatmulPreferenceCreate(&preference), error));
    const jitgemm_status status = ask_heuristic(gemm, &form, preference, error);
    (void)cublasLtMatmulPreferenceDestroy(preference);
    return status;
}

void lt_release(lt_gemm *gemm) {
    if (gemm->operation) (void)cublasLtMatmulDescDestroy(gemm->operation);
    for (int operand = 0; operand < JG_OPERANDS; ++operand)
        if (gemm->layouts[operand]) (void)cublasLtMatrixLayoutDestroy(gemm->layouts[operand]);
    *gemm = (lt_gemm){0};
}

lt_factor lt_factor_of(const jg_key *key, double _Complex value) {
    if (jg_type_of_parts(type_of_sums(key)) == JITGEMM_F64) return (lt_factor){.f64 = value};
    return type_of_sums(key) == JITGEMM_I32 ? (lt_factor){.i32 = (int32_t)creal(value)}
                                            : (lt_factor){.f32 = (float complex)value};
}

void *lt_data_of(const jg_problem *problem, jg_operand operand) {
    return (void *)jg_storage_handle(&problem->key, operand, &problem->storage[operand]);
}

jitgemm_status lt_queue(const lt_gemm *gemm, int algorithm, const jg_problem *problem, const jg_stream *stream,
                        jg_error *error) {
    const lt_factor alpha = lt_factor_of(&problem->key, problem->alpha),
                    beta = lt_factor_of(&problem->key, problem->beta);
    const jg_problem form = lt_column_major_form(problem);
    JG_TRY(point_at_scales(gemm, &form, error));
    const jg_operand c = c_of(&form.key);
    const cublasLtMatrixLayout_t *layouts = gemm->layouts;
    const lt_library *library = gemm->library;
    return lt_check(library->matmul(library->handle, gemm->operation, &alpha, lt_data_of(&form, JG_A), layouts[JG_A],
                                    lt_data_of(&form, JG_B), layouts[JG_B], &beta, lt_data_of(&form, c), layouts[c],
                                    lt_data_of(&form, JG_D), layouts[JG_D],
                                    algorithm == LT_NO_ALGORITHM ? NULL : &gemm->algorithms[algorithm].algo,
                                    (void *)library->workspace, (size_t)library->workspace_bytes, stream->handle),
                    error);
}

static jitgemm_status queue_call(const contender *entry, int set, jg_error *error) {
    const jg_problem problem = jg_rotation_problem(entry->operands, set);
    return lt_queue(entry->context, entry->algorithm, &problem, entry->stream, error);
}

contender lt_contender(const lt_gemm *gemm, int algorithm, const jg_rotation *operands, const jg_stream *stream) {
    return (contender){"cuBLASLt", operands, stream, queue_call, gemm, .algorithm = algorithm};
}

int lt_enter(const lt_gemm *gemm, const jg_rotation *operands, const jg_stream *stream, contender *entries) {
    for (int algorithm = 0; algorithm < gemm->algorithm_count; ++algorithm)
        entries[algorithm] = lt_contender(gemm, algorithm, operands, stream);
    return gemm->algorithm_count;
}
