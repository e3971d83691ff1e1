/* The public calls that pack weights. They need no runtime. */
#include "core/pack.h"
#include "runtime/state.h"

jitgemm_status jitgemm_packed_size(const jitgemm_problem *problem, int64_t *bytes) {
    jg_error error;
    return jg_runtime_report(jg_packed_size(problem, bytes, &error), &error);
}

jitgemm_status jitgemm_pack(const jitgemm_problem *problem, const jitgemm_input *weights, const jitgemm_input *scales,
                            const jitgemm_input *zero_points, void *packed, int64_t packed_bytes) {
    jg_error error;
    return jg_runtime_report(jg_pack(problem, weights, scales, zero_points, packed, packed_bytes, &error), &error);
}
