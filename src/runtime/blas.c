/* The calls of jitgemm_blas.h. */
#include "jitgemm_blas.h"

#include "core/support.h"
#include "core/words.h"
#include "runtime/state.h"

#include <inttypes.h>

/* `name` is "a", "b" or "c". */
typedef struct matrix {
    const char *name;
    int operation;
    const void *data;
    jitgemm_type type;
    int64_t ld, stride;
} matrix;

typedef struct call {
    int64_t m, n, k, batch;
    const void *alpha, *beta;
    matrix a, b, c;
    bool has_pointer_arrays;
} call;

static bool is_operation(int given, int number, char letter) {
    return given == number || given == letter || given == jg_lower_case(letter);
}

/* The transpose of a column-major matrix is the same memory, read as row-major. */
static jitgemm_status translate_matrix(const call *c, const matrix *given, jitgemm_input *input, int32_t *is_conjugated,
                                       jg_error *error) {
    *is_conjugated = is_operation(given->operation, JITGEMM_OP_C, 'C');
    const bool is_transposed = *is_conjugated || is_operation(given->operation, JITGEMM_OP_T, 'T');
    if (!is_transposed && !is_operation(given->operation, JITGEMM_OP_N, 'N'))
        return JG_INVALID(error, "trans%s is %d: use JITGEMM_OP_N, _T or _C, or such a letter", given->name,
                          given->operation);
    if (given->ld < 1) return JG_INVALID(error, "ld%s is %" PRId64 ": it must be at least 1", given->name, given->ld);
    const bool is_strided = c->batch > 1 && !c->has_pointer_arrays;
    const int64_t least_stride = given == &c->c && c->m > 0 && c->n > 0;
    if (is_strided && given->stride < least_stride)
        return JG_INVALID(error, "stride_%s is %" PRId64 ": it must be at least %" PRId64, given->name, given->stride,
                          least_stride);
    *input = (jitgemm_input){given->data, given->type, is_transposed ? JITGEMM_ROW_MAJOR : JITGEMM_COL_MAJOR, given->ld,
                             is_strided ? given->stride : 0};
    if (is_strided && given->stride == 0 && given != &c->c) input->batch_stride = JITGEMM_BROADCAST;
    return JITGEMM_OK;
}

static void read_factor(const void *address, jitgemm_type type, double *real, double *imaginary) {
    const float *floats = address;
    const double *doubles = address;
    const bool is_wide = jg_type_of_parts(type) == JITGEMM_F64;
    *real = type == JITGEMM_I32 ? (double)*(const int32_t *)address : is_wide ? doubles[0] : floats[0];
    if (jg_type_is_complex(type)) *imaginary = is_wide ? doubles[1] : floats[1];
}

static jitgemm_status multiply(const jitgemm_blas *blas, const call *c, jg_error *error) {
    if (!blas) return JG_INVALID(error, "blas is NULL");
    if (!c->alpha || !c->beta) return JG_INVALID(error, "%s is NULL", c->alpha ? "beta" : "alpha");
    if (!jg_type_is_valid(c->c.type)) return JG_INVALID(error, "c_type is %d: not a jitgemm_type", (int)c->c.type);
    jitgemm_problem p = JITGEMM_PROBLEM_INIT;
    p.m = c->m, p.n = c->n, p.k = c->k, p.batch = c->batch;
    p.math = jg_type_lacks_math(c->a.type, blas->math) ? JITGEMM_MATH_DEFAULT : blas->math;
    p.pointer_arrays = c->has_pointer_arrays;
    jitgemm_input d;
    JG_TRY(translate_matrix(c, &c->a, &p.a, &p.conjugate_a, error));
    JG_TRY(translate_matrix(c, &c->b, &p.b, &p.conjugate_b, error));
    JG_TRY(translate_matrix(c, &c->c, &d, &(int32_t){0}, error));
    p.d = (jitgemm_output){(void *)d.data, d.type, d.order, d.ld, d.batch_stride};
    if (blas->factors_on_device) {
        p.device_alpha = c->alpha;
        p.device_beta = c->beta;
    } else {
        read_factor(c->alpha, jg_type_of_factors(d.type), &p.alpha, &p.alpha_imaginary);
        read_factor(c->beta, jg_type_of_factors(d.type), &p.beta, &p.beta_imaginary);
    }
    return jg_calls_gemm(blas->runtime, &p, blas->stream, error);
}

static jitgemm_status multiply_and_report(const jitgemm_blas *blas, const call *c) {
    jg_error error;
    return jg_runtime_report(multiply(blas, c, &error), &error);
}

jitgemm_status jitgemm_gemm_strided_batched_ex(const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n,
                                               int64_t k, const void *alpha, const void *a, jitgemm_type a_type,
                                               int64_t lda, int64_t stride_a, const void *b, jitgemm_type b_type,
                                               int64_t ldb, int64_t stride_b, const void *beta, void *c,
                                               jitgemm_type c_type, int64_t ldc, int64_t stride_c, int64_t batch) {
    return multiply_and_report(blas, &(call){m, n, k, batch, alpha, beta, .a = {"a", transa, a, a_type, lda, stride_a},
                                             .b = {"b", transb, b, b_type, ldb, stride_b},
                                             .c = {"c", JITGEMM_OP_N, c, c_type, ldc, stride_c}});
}

jitgemm_status jitgemm_gemm_ex(const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                               const void *alpha, const void *a, jitgemm_type a_type, int64_t lda, const void *b,
                               jitgemm_type b_type, int64_t ldb, const void *beta, void *c, jitgemm_type c_type,
                               int64_t ldc) {
    return jitgemm_gemm_strided_batched_ex(blas, transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
                                           beta, c, c_type, ldc, 0, 1);
}

jitgemm_status jitgemm_gemm_batched_ex(const jitgemm_blas *blas, int transa, int transb, int64_t m, int64_t n,
                                       int64_t k, const void *alpha, const void *a, jitgemm_type a_type, int64_t lda,
                                       const void *b, jitgemm_type b_type, int64_t ldb, const void *beta, const void *c,
                                       jitgemm_type c_type, int64_t ldc, int64_t batch) {
    return multiply_and_report(blas, &(call){m, n, k, batch, alpha, beta, .a = {"a", transa, a, a_type, lda, 0},
                                             .b = {"b", transb, b, b_type, ldb, 0},
                                             .c = {"c", JITGEMM_OP_N, c, c_type, ldc, 0}, .has_pointer_arrays = true});
}
