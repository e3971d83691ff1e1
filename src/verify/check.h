/* Checks a result on the GPU against a plain f64 kernel. */
#pragma once

#include "core/problem.h"
#include "plan/kernels.h"

/* The caller provides JG_CHECK_STATE_BYTES of aligned device memory for the expected values, and JG_GUARD_BYTES on each
 * side of every output's span. */
enum { JG_CHECK_STATE_BYTES = 96 * 1024, JG_GUARD_BYTES = 4096 };

typedef struct jg_check {
    jg_kernels *kernels;
    const jg_stream *stream;
    /* As callers can give it. D's batch entries do not interleave, and groups cover all rows. Nothing is conjugated,
     * and the host's factors are real. */
    jg_problem problem;
    uint64_t state;
    bool exact;   /* the sums are, so the result has one right value, unless an operation is approximate */
    bool foreign; /* another library's result, which may round tf32 inputs in any way, seldom promote fp8 sums, and
                   * round to D's type before an activation */
} jg_check;

typedef struct jg_verdict {
    bool passed;
    bool is_bit_for_bit; /* else the result had to be within the error bound */
    int samples;
    char reason[160]; /* if it failed */
} jg_verdict;

/* The kernel that the functions below fetch. */
jg_recipe jg_check_recipe(const jg_key *key);

/* Fills every output's span and guard bands with bytes that no result holds. Fill those that are updated in place
 * afterwards. */
jitgemm_status jg_check_poison(const jg_check *check, jg_error *error);

/* Computes the reference at a sample of D that includes its corners and every edge. It reads C, which may be D,
 * so call it before the GEMM. */
jitgemm_status jg_check_expect(const jg_check *check, jg_error *error);

/* After the GEMM: the sample is right, every element was written, and nothing else was. Waits for the stream. */
jitgemm_status jg_check_compare(const jg_check *check, jg_verdict *verdict, jg_error *error);
