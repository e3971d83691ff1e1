/* From a request of cuBLAS to the jitgemm problem that means the same. */
#pragma once

#include "preload/environment.h"
#include "preload/lt_epilogue.h"
#include "preload/request.h"

typedef struct jg_translation {
    jitgemm_problem problem; /* with its `epilogue` still NULL */
    jg_lt_program program;   /* what that must be, if the problem has operands */
    jitgemm_operand operands[JG_LT_OPERANDS];
    bool overwrites_input; /* C, or an aux matrix that is read, is also an output */
} jg_translation;

static inline bool jg_preload_wants_invariance(const jg_request *request, const jg_environment *environment) {
    return request->wants_invariance || environment->wants_batch_invariance;
}

/* Leaves to jitgemm_gemm the checks that it makes anyway. The problem points into the translation. */
jg_obstacle jg_preload_translate(const jg_request *request, const jg_environment *environment,
                                 jg_translation *translation);
