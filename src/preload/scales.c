#include "preload/scales.h"

enum { BLOCK = 128, LINE_MULTIPLE = 4 }; /* a line of block scales has a multiple of four */

/* `across` is the order of the input's scales in which those of neighbouring channels are consecutive. */
static jg_obstacle translate_input(jg_request_scale given, int64_t channels, int64_t k, jitgemm_order across,
                                   jitgemm_scales *scales) {
    if (!given.data) return given.mode ? "a scale mode without scales" : NULL;
    const jitgemm_order along_k = across == JITGEMM_ROW_MAJOR ? JITGEMM_COL_MAJOR : JITGEMM_ROW_MAJOR;
    const int64_t step = (int64_t)BLOCK * LINE_MULTIPLE, padded_blocks = (k / step + (k % step != 0)) * LINE_MULTIPLE;
    switch (given.mode) {
    case JG_CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F:
        *scales = (jitgemm_scales){.data = given.data, .scaling = JITGEMM_SCALE_TENSOR};
        return NULL;
    case JG_CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F:
        *scales = (jitgemm_scales){.data = given.data, .scaling = JITGEMM_SCALE_CHANNEL};
        return NULL;
    case JG_CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F:
        *scales = (jitgemm_scales){.data = given.data, .scaling = JITGEMM_SCALE_1X128, .order = across, .ld = channels};
        return NULL;
    case JG_CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
        *scales = (jitgemm_scales){
            .data = given.data, .scaling = JITGEMM_SCALE_128X128, .order = along_k, .ld = padded_blocks};
        return NULL;
    default: return "an unknown scale mode";
    }
}

/* cuBLASLt says where the scales of blocks lie only for these. */
static bool has_known_block_layout(const jg_request *request) {
    return request->a.order == JG_CUBLASLT_ORDER_COL && request->a.operation == JG_CUBLAS_OP_T &&
           request->b.order == JG_CUBLASLT_ORDER_COL && request->b.operation == JG_CUBLAS_OP_N &&
           request->m % LINE_MULTIPLE == 0 && request->n % LINE_MULTIPLE == 0;
}

jg_obstacle jg_preload_translate_scales(const jg_request *request, jitgemm_problem *problem) {
    JG_TRY_TO_SERVE(translate_input(request->a_scale, request->m, request->k, JITGEMM_COL_MAJOR, &problem->a_scales));
    JG_TRY_TO_SERVE(translate_input(request->b_scale, request->n, request->k, JITGEMM_ROW_MAJOR, &problem->b_scales));
    const jitgemm_scaling a = problem->a_scales.scaling, b = problem->b_scales.scaling, finest = a > b ? a : b;
    if ((finest || request->d_scale) && !jg_preload_is_fp8(problem->a.type)) return "scales for inputs other than fp8";
    if (finest > JITGEMM_SCALE_TENSOR && request->batch > 1) return "a batch with scales of channels or blocks";
    if (finest > JITGEMM_SCALE_CHANNEL && !has_known_block_layout(request))
        return "scales of blocks in an unknown layout";
    if (request->d_scale && !jg_preload_is_fp8(problem->d.type)) return "a scale for a D that is not fp8";
    problem->d_scale = request->d_scale;
    return NULL;
}
