#include "preload/request.h"

#include "preload/scales.h"

#include <math.h>
#include <string.h>

#define BIT(type) (1U << (type))
#define NARROW_FLOATS (BIT(JITGEMM_F16) | BIT(JITGEMM_BF16) | BIT(JITGEMM_E4M3) | BIT(JITGEMM_E5M2))

/* The inputs that jitgemm multiplies at least as precisely as each compute type demands. Tensor cores truncate their
 * sums of narrow floats, which the pedantic types rule out. */
static const struct compute_type {
    int32_t number;
    jitgemm_type scalar_type;
    unsigned inputs;
    bool allows_tf32;
} compute_types[] = {
    {JG_CUBLAS_COMPUTE_32F, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, false},
    {JG_CUBLAS_COMPUTE_32F_FAST_TF32, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, true},
    {JG_CUBLAS_COMPUTE_32F_FAST_16F, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, true},
    {JG_CUBLAS_COMPUTE_32F_FAST_16BF, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, true},
    {JG_CUBLAS_COMPUTE_32F_PEDANTIC, JITGEMM_F32, BIT(JITGEMM_F32), false},
    {JG_CUBLAS_COMPUTE_16F, JITGEMM_F16, BIT(JITGEMM_F16), false},
    {JG_CUBLAS_COMPUTE_64F, JITGEMM_F64, BIT(JITGEMM_F64), false},
    {JG_CUBLAS_COMPUTE_64F_PEDANTIC, JITGEMM_F64, BIT(JITGEMM_F64), false},
    {JG_CUBLAS_COMPUTE_32I, JITGEMM_I32, BIT(JITGEMM_I8), false},
    {JG_CUBLAS_COMPUTE_32I_PEDANTIC, JITGEMM_I32, BIT(JITGEMM_I8), false},
    {0},
};

jitgemm_type jg_preload_type(int32_t cuda_type) {
    switch (cuda_type) {
    case JG_CUDA_R_16F: return JITGEMM_F16;
    case JG_CUDA_R_16BF: return JITGEMM_BF16;
    case JG_CUDA_R_32F: return JITGEMM_F32;
    case JG_CUDA_R_64F: return JITGEMM_F64;
    case JG_CUDA_R_8F_E4M3: return JITGEMM_E4M3;
    case JG_CUDA_R_8F_E5M2: return JITGEMM_E5M2;
    case JG_CUDA_R_8I: return JITGEMM_I8;
    case JG_CUDA_R_32I: return JITGEMM_I32;
    default: return 0;
    }
}

/* Zero strides mean "packed" to jitgemm, but an error or a repeated matrix to cuBLAS. */
static jg_obstacle translate_matrix(const jg_request_matrix *given, int64_t batch, jitgemm_input *matrix) {
    const jitgemm_type type = jg_preload_type(given->type);
    const bool is_transposed = given->operation == JG_CUBLAS_OP_T || given->operation == JG_CUBLAS_OP_C;
    if (!type) return "a complex or unknown type";
    if (given->order != JG_CUBLASLT_ORDER_COL && given->order != JG_CUBLASLT_ORDER_ROW) return "a tiled order";
    if (!is_transposed && given->operation != JG_CUBLAS_OP_N) return "an unknown transpose operation";
    if (given->ld < 1) return "a leading dimension below 1";
    if (batch > 1 && given->batch_stride < 0) return "a negative batch stride";
    *matrix = (jitgemm_input){
        .data = given->data,
        .type = type,
        .order = (given->order == JG_CUBLASLT_ORDER_ROW) != is_transposed ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR,
        .ld = given->ld,
    };
    if (batch > 1) matrix->batch_stride = given->batch_stride ? given->batch_stride : JITGEMM_BROADCAST;
    return NULL;
}

static double read_f16(const void *address) {
    uint16_t bits;
    memcpy(&bits, address, sizeof bits);
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

static jg_obstacle read_scalar(const void *address, jitgemm_type type, double *value) {
    switch (type) {
    case JITGEMM_F16: *value = read_f16(address); return NULL;
    case JITGEMM_F32: *value = *(const float *)address; return NULL;
    case JITGEMM_F64: *value = *(const double *)address; return NULL;
    case JITGEMM_I32: *value = *(const int32_t *)address; return NULL;
    default: return "an unknown scale type";
    }
}

static jg_obstacle translate_factors(const jg_request *request, jitgemm_type scalar_type, jitgemm_problem *problem) {
    const jitgemm_type d = problem->d.type, applied_in = d == JITGEMM_F64 || d == JITGEMM_I32 ? d : JITGEMM_F32;
    if (request->pointer_mode != JG_CUBLAS_POINTER_MODE_HOST && request->pointer_mode != JG_CUBLAS_POINTER_MODE_DEVICE)
        return "a vector of alphas";
    if (!request->alpha || !request->beta) return "a null alpha or beta";
    if (request->pointer_mode == JG_CUBLAS_POINTER_MODE_DEVICE) {
        problem->device_alpha = request->alpha;
        problem->device_beta = request->beta;
        return scalar_type == applied_in ? NULL : "alpha and beta in device memory that would have to be converted";
    }
    if (scalar_type == JITGEMM_F64 && applied_in != JITGEMM_F64) return "f64 scalars for a narrower result";
    JG_TRY_TO_SERVE(read_scalar(request->alpha, scalar_type, &problem->alpha));
    return read_scalar(request->beta, scalar_type, &problem->beta);
}

static jg_obstacle translate_arithmetic(const jg_request *request, bool allows_tf32, jitgemm_problem *problem) {
    const unsigned inputs = BIT(problem->a.type) | BIT(problem->b.type);
    const struct compute_type *compute = compute_types;
    while (compute->inputs && compute->number != request->compute_type) ++compute;
    if (inputs & ~compute->inputs) return "a compute type that jitgemm lacks for these inputs";
    if (inputs == BIT(JITGEMM_F32) && compute->allows_tf32 && allows_tf32) problem->math = JITGEMM_MATH_TF32;
    if (jg_preload_is_fp8(problem->a.type) && request->allows_fast_sums) problem->math = JITGEMM_MATH_FAST;
    return translate_factors(request, request->scalar_type ? request->scalar_type : compute->scalar_type, problem);
}

/* A C that is not read may have any type and no address, and must not show in the key. */
static jg_obstacle translate_epilogue(const jg_request *request, jitgemm_problem *problem) {
    problem->activation = request->activation;
    if (jg_preload_reads_c(problem)) {
        if (request->c.operation != JG_CUBLAS_OP_N) return "a transposed C";
        JG_TRY_TO_SERVE(translate_matrix(&request->c, request->batch, &problem->c));
    }
    if (!request->has_bias) return NULL;
    problem->bias = (jitgemm_vector){request->bias, jg_preload_type(request->bias_type), JITGEMM_PER_ROW,
                                     request->bias_batch_stride};
    return problem->bias.type ? NULL : "a bias of unknown type";
}

jg_obstacle jg_preload_translate(const jg_request *request, bool allows_tf32, jitgemm_problem *problem) {
    if (request->sm_count_target) return "a target number of SMs";
    *problem = (jitgemm_problem)JITGEMM_PROBLEM_INIT;
    problem->m = request->m;
    problem->n = request->n;
    problem->k = request->k;
    problem->batch = request->batch;
    jitgemm_input d;
    JG_TRY_TO_SERVE(translate_matrix(&request->a, request->batch, &problem->a));
    JG_TRY_TO_SERVE(translate_matrix(&request->b, request->batch, &problem->b));
    JG_TRY_TO_SERVE(translate_matrix(&request->d, request->batch, &d));
    problem->d = (jitgemm_output){(void *)d.data, d.type, d.order, d.ld, d.batch_stride};
    JG_TRY_TO_SERVE(translate_arithmetic(request, allows_tf32, problem));
    JG_TRY_TO_SERVE(translate_epilogue(request, problem));
    return jg_preload_translate_scales(request, problem);
}
