#include "preload/translate.h"

#include "preload/scales.h"

#include <math.h>
#include <string.h>

#define BIT(type) (1U << (type))
#define NARROW_FLOATS (BIT(JITGEMM_F16) | BIT(JITGEMM_BF16) | BIT(JITGEMM_E4M3) | BIT(JITGEMM_E5M2))

/* The inputs that jitgemm multiplies at least as precisely as each compute type demands. Tensor cores truncate their
 * sums of narrow floats, which the pedantic types rule out. Where cuBLAS may round or emulate complex inputs, it is far
 * faster. */
static const struct compute_type {
    int32_t number;
    jitgemm_type scalar_type;
    unsigned inputs;
    jitgemm_math math; /* that it allows for inputs of its scalar type */
} compute_types[] = {
    {JG_CUBLAS_COMPUTE_32F, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, 0},
    {JG_CUBLAS_COMPUTE_32F_FAST_TF32, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, JITGEMM_MATH_TF32},
    {JG_CUBLAS_COMPUTE_32F_FAST_16F, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, JITGEMM_MATH_TF32},
    {JG_CUBLAS_COMPUTE_32F_FAST_16BF, JITGEMM_F32, BIT(JITGEMM_F32) | NARROW_FLOATS, JITGEMM_MATH_TF32},
    {JG_CUBLAS_COMPUTE_32F_EMULATED_16BFX9, JITGEMM_F32, BIT(JITGEMM_F32), JITGEMM_MATH_SPLIT},
    {JG_CUBLAS_COMPUTE_32F_PEDANTIC, JITGEMM_F32, BIT(JITGEMM_F32), 0},
    {JG_CUBLAS_COMPUTE_16F, JITGEMM_F16, BIT(JITGEMM_F16), 0},
    {JG_CUBLAS_COMPUTE_64F, JITGEMM_F64, BIT(JITGEMM_F64), 0},
    {JG_CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT, JITGEMM_F64, BIT(JITGEMM_F64), JITGEMM_MATH_SPLIT},
    {JG_CUBLAS_COMPUTE_64F_PEDANTIC, JITGEMM_F64, BIT(JITGEMM_F64), 0},
    {JG_CUBLAS_COMPUTE_32F, JITGEMM_CF32, BIT(JITGEMM_CF32), 0},
    {JG_CUBLAS_COMPUTE_32F_PEDANTIC, JITGEMM_CF32, BIT(JITGEMM_CF32), 0},
    {JG_CUBLAS_COMPUTE_64F, JITGEMM_CF64, BIT(JITGEMM_CF64), 0},
    {JG_CUBLAS_COMPUTE_64F_PEDANTIC, JITGEMM_CF64, BIT(JITGEMM_CF64), 0},
    {JG_CUBLAS_COMPUTE_32I, JITGEMM_I32, BIT(JITGEMM_I8), 0},
    {JG_CUBLAS_COMPUTE_32I_PEDANTIC, JITGEMM_I32, BIT(JITGEMM_I8), 0},
    {0},
};

/* Zero strides mean "packed" to jitgemm, but an error or a repeated matrix to cuBLAS. */
static jg_obstacle translate_matrix(const jg_request *request, const jg_request_matrix *given, jitgemm_input *matrix) {
    const bool is_strided = request->batch > 1 && !request->has_pointer_arrays;
    const jitgemm_type type = jg_preload_type(given->type);
    const bool is_transposed = given->operation == JG_CUBLAS_OP_T || given->operation == JG_CUBLAS_OP_C;
    if (!type) return "an unknown type";
    if (given->order != JG_CUBLASLT_ORDER_COL && given->order != JG_CUBLASLT_ORDER_ROW) return "a tiled order";
    if (!is_transposed && given->operation != JG_CUBLAS_OP_N) return "an unknown transpose operation";
    if (given->ld < 1) return "a leading dimension below 1";
    if (is_strided && given->batch_stride < 0) return "a negative batch stride";
    *matrix = (jitgemm_input){
        .data = given->data,
        .type = type,
        .order = (given->order == JG_CUBLASLT_ORDER_ROW) != is_transposed ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR,
        .ld = given->ld,
    };
    if (is_strided) matrix->batch_stride = given->batch_stride ? given->batch_stride : JITGEMM_BROADCAST;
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

static jg_obstacle read_scalar(const void *address, jitgemm_type type, double *real, double *imaginary) {
    const float *floats = address;
    const double *doubles = address;
    switch (type) {
    case JITGEMM_F16: *real = read_f16(address); return NULL;
    case JITGEMM_F32: *real = floats[0]; return NULL;
    case JITGEMM_F64: *real = doubles[0]; return NULL;
    case JITGEMM_CF32: *real = floats[0], *imaginary = floats[1]; return NULL;
    case JITGEMM_CF64: *real = doubles[0], *imaginary = doubles[1]; return NULL;
    case JITGEMM_I32: *real = *(const int32_t *)address; return NULL;
    default: return "an unknown scale type";
    }
}

static jg_obstacle translate_factors(const jg_request *request, jitgemm_type scalar_type, jitgemm_problem *problem) {
    const jitgemm_type d = problem->d.type,
                       applied_in = d == JITGEMM_F64 || d == JITGEMM_I32 || jg_preload_is_complex(d) ? d : JITGEMM_F32;
    if (request->pointer_mode != JG_CUBLAS_POINTER_MODE_HOST && request->pointer_mode != JG_CUBLAS_POINTER_MODE_DEVICE)
        return "a vector of alphas";
    if (!request->alpha || !request->beta) return "a null alpha or beta";
    if (request->pointer_mode == JG_CUBLAS_POINTER_MODE_DEVICE) {
        problem->device_alpha = request->alpha;
        problem->device_beta = request->beta;
        return scalar_type == applied_in ? NULL : "alpha and beta in device memory that would have to be converted";
    }
    if (scalar_type == JITGEMM_F64 && applied_in != JITGEMM_F64) return "f64 scalars for a narrower result";
    if (jg_preload_is_complex(scalar_type) && scalar_type != applied_in)
        return "complex scalars of another type than D";
    JG_TRY_TO_SERVE(read_scalar(request->alpha, scalar_type, &problem->alpha, &problem->alpha_imaginary));
    return read_scalar(request->beta, scalar_type, &problem->beta, &problem->beta_imaginary);
}

static bool is_worth_splitting(const jg_request *request, const jg_environment *environment) {
    return jg_preload_is_worth_splitting(request->m, request->n, request->k, request->has_pointer_arrays) &&
           !jg_preload_wants_invariance(request, environment);
}

static jg_obstacle translate_arithmetic(const jg_request *request, const jg_environment *environment,
                                        jitgemm_problem *problem) {
    const unsigned inputs = BIT(problem->a.type) | BIT(problem->b.type);
    const int32_t number = jg_preload_emulated(request->compute_type, request->a.type, environment->emulates_f32,
                                               environment->emulates_f64);
    const struct compute_type *compute = compute_types;
    while (compute->inputs && (compute->number != number || inputs & ~compute->inputs)) ++compute;
    if (!compute->inputs) return "a compute type that jitgemm lacks for these inputs";
    const bool is_wanted =
        compute->math == JITGEMM_MATH_TF32 ? environment->allows_tf32 : is_worth_splitting(request, environment);
    if (inputs == BIT(compute->scalar_type) && is_wanted) problem->math = compute->math;
    if (jg_preload_is_fp8(problem->a.type) && request->allows_fast_sums) problem->math = JITGEMM_MATH_FAST;
    return translate_factors(request, request->scalar_type ? request->scalar_type : compute->scalar_type, problem);
}

/* A C that is not read may have any type and no address, and must not show in the key. */
static jg_obstacle translate_epilogue(const jg_request *request, jitgemm_problem *problem) {
    problem->activation = request->activation;
    if (problem->beta != 0 || problem->beta_imaginary != 0 || problem->device_beta) {
        if (request->c.operation != JG_CUBLAS_OP_N) return "a transposed C";
        JG_TRY_TO_SERVE(translate_matrix(request, &request->c, &problem->c));
    }
    if (!request->has_bias) return NULL;
    const jitgemm_type type = request->bias_type == JG_CUBLASLT_TYPE_UNSET
                                  ? jg_lt_default_type(problem->a.type, problem->d.type)
                                  : jg_preload_type(request->bias_type);
    problem->bias = (jitgemm_vector){request->bias, type, JITGEMM_PER_ROW, request->bias_batch_stride};
    return type ? NULL : "a bias of unknown type";
}

static jg_lt_epilogue describe_epilogue(const jg_request *request, const jitgemm_problem *problem) {
    return (jg_lt_epilogue){
        .activation = problem->activation,
        .aux_use = request->aux_use,
        .a = problem->a.type,
        .d = problem->d.type,
        .c = problem->c.type,
        .bias = problem->bias.type,
        .aux = jg_preload_type(request->aux.type),
        .beta = problem->beta,
        .has_bias = request->has_bias,
        .has_device_beta = problem->device_beta,
        .has_d_scale = request->d_scale,
        .has_aux_scale = request->aux_scale,
        .has_d_amax = request->d_amax,
        .has_aux_amax = request->aux_amax,
        .is_row_major = problem->d.order == JITGEMM_ROW_MAJOR,
        .is_batch = request->batch > 1,
    };
}

/* Moves what the problem's fields say of the epilogue into the operands of a program, which takes their place. */
static jg_obstacle translate_program(const jg_request *request, const jg_lt_epilogue *epilogue,
                                     jg_translation *translation) {
    jitgemm_problem *problem = &translation->problem;
    jitgemm_input sources[JG_LT_OPERANDS] = {
        [JG_LT_BIAS] = {.data = problem->bias.data, .batch_stride = problem->bias.batch_stride},
        [JG_LT_C] = problem->c,
        [JG_LT_BETA] = {.data = problem->device_beta},
        [JG_LT_AUX_SCALE] = {.data = request->aux_scale},
        [JG_LT_AUX_AMAX] = {.data = request->aux_amax},
        [JG_LT_D_SCALE] = {.data = request->d_scale},
        [JG_LT_D_AMAX] = {.data = request->d_amax},
    };
    if (problem->c.type && problem->c.order != problem->d.order) return "a C in another order than D";
    if (request->aux_use) {
        jg_request_matrix aux = request->aux;
        if (aux.type == JG_CUBLASLT_TYPE_UNSET) aux.type = request->d.type;
        JG_TRY_TO_SERVE(translate_matrix(request, &aux, &sources[JG_LT_AUX]));
    }
    JG_TRY_TO_SERVE(jg_lt_choose_program(epilogue, &translation->program));

    problem->operands = translation->operands;
    for (jg_lt_operand role = 0; role < JG_LT_OPERANDS; ++role) {
        if (!translation->program.types[role]) continue;
        jitgemm_operand *operand = &translation->operands[problem->operand_count++];
        *operand = jg_lt_operand_outline(role);
        operand->type = translation->program.types[role];
        operand->data = sources[role].data;
        operand->ld = sources[role].ld;
        operand->batch_stride = sources[role].batch_stride;
    }
    problem->beta = 0;
    problem->device_beta = NULL;
    problem->d_scale = NULL;
    problem->c = (jitgemm_input){0};
    problem->bias = (jitgemm_vector){0};
    problem->activation = JITGEMM_NO_ACTIVATION;
    return NULL;
}

static bool overwrites_input(const jg_request *request, bool reads_c) {
    const void *c = request->c.data, *d = request->d.data, *aux = request->aux.data;
    if (reads_c && (c == d || (request->aux_use == JG_WRITES_AUX && c == aux))) return true;
    return request->aux_use == JG_READS_AUX && aux == d;
}

jg_obstacle jg_preload_translate(const jg_request *request, const jg_environment *environment,
                                 jg_translation *translation) {
    if (request->sm_count_target) return "a target number of SMs";
    jitgemm_problem *problem = &translation->problem;
    *problem = (jitgemm_problem)JITGEMM_PROBLEM_INIT;
    problem->m = request->m;
    problem->n = request->n;
    problem->k = request->k;
    problem->batch = request->batch;
    problem->pointer_arrays = request->has_pointer_arrays;
    problem->conjugate_a = request->a.operation == JG_CUBLAS_OP_C;
    problem->conjugate_b = request->b.operation == JG_CUBLAS_OP_C;
    jitgemm_input d;
    JG_TRY_TO_SERVE(translate_matrix(request, &request->a, &problem->a));
    JG_TRY_TO_SERVE(translate_matrix(request, &request->b, &problem->b));
    JG_TRY_TO_SERVE(translate_matrix(request, &request->d, &d));
    problem->d = (jitgemm_output){(void *)d.data, d.type, d.order, d.ld, d.batch_stride};
    JG_TRY_TO_SERVE(translate_arithmetic(request, environment, problem));
    JG_TRY_TO_SERVE(translate_epilogue(request, problem));
    JG_TRY_TO_SERVE(jg_preload_translate_scales(request, problem));
    translation->overwrites_input = overwrites_input(request, problem->c.type);
    const jg_lt_epilogue epilogue = describe_epilogue(request, problem);
    return jg_lt_needs_program(&epilogue) ? translate_program(request, &epilogue, translation) : NULL;
}
