/* The public call that quantises activations. */
#include "core/rows.h"
#include "runtime/state.h"

static jitgemm_status quantise(jitgemm_runtime *runtime, const jg_quantise_request *request, void *handle,
                               jg_error *error) {
    if (!runtime) return JG_INVALID(error, "runtime is NULL");
    jg_gather_arguments job;
    JG_TRY(jg_quantise_describe(request, &job, error));
    if (request->m == 0 || (request->k == 0 && job.has_blocks)) return JITGEMM_OK;
    jg_stream stream;
    JG_TRY(jg_gpu_enter(runtime->gpu, handle, job.scales, &stream, error));
    jg_kernel *kernel;
    jitgemm_status status = jg_helpers_get(runtime, &stream, JG_GATHER_KERNEL, &kernel, error);
    if (status == JITGEMM_OK) status = jg_gather_launch(kernel, &stream, &job, request->m, error);
    jg_gpu_leave(&stream);
    return status;
}

jitgemm_status jitgemm_quantize(jitgemm_runtime *runtime, int64_t m, int64_t k, const jitgemm_input *source,
                                const jitgemm_output *target, jitgemm_scaling scaling, const jitgemm_output *scales,
                                void *stream) {
    const jg_quantise_request request = {m, k, source, target, scaling, scales};
    jg_error error;
    return jg_runtime_report(quantise(runtime, &request, stream, &error), &error);
}
