/* The public calls that pack weights. */
#include "core/pack.h"
#include "runtime/state.h"

jitgemm_status jitgemm_packed_size(const jitgemm_problem *problem, int64_t *bytes) {
    jg_error error;
    return jg_runtime_report(jg_packed_size(problem, bytes, &error), &error);
}

jitgemm_status jitgemm_pack(const jitgemm_problem *problem, const jitgemm_input *weights, const jitgemm_input *scales,
                            const jitgemm_input *extras, void *packed, int64_t packed_bytes) {
    const jg_pack_request request = {problem, weights, scales, extras, packed, packed_bytes};
    jg_error error;
    return jg_runtime_report(jg_pack(&request, &error), &error);
}

static jitgemm_status pack_on_device(jitgemm_runtime *runtime, const jg_pack_request *request, void *handle,
                                     jg_error *error) {
    if (!runtime) return JG_INVALID(error, "runtime is NULL");
    jg_pack_arguments job;
    JG_TRY(jg_pack_describe(request, &job, error));
    if (!job.packed) return JITGEMM_OK;
    if (job.packed % JG_FULL_ALIGN_BYTES)
        return JG_INVALID(error, "packed is %p: it must be a multiple of %d", request->packed, JG_FULL_ALIGN_BYTES);
    jg_stream stream;
    JG_TRY(jg_gpu_enter(runtime->gpu, handle, job.packed, &stream, error));
    jg_kernel *kernel;
    jitgemm_status status = jg_helpers_get(runtime, &stream, JG_PACK_KERNEL, &kernel, error);
    if (status == JITGEMM_OK) status = jg_pack_launch(kernel, &stream, job, error);
    jg_gpu_leave(&stream);
    return status;
}

jitgemm_status jitgemm_pack_on_device(jitgemm_runtime *runtime, const jitgemm_problem *problem,
                                      const jitgemm_input *weights, const jitgemm_input *scales,
                                      const jitgemm_input *extras, void *packed, int64_t packed_bytes, void *stream) {
    const jg_pack_request request = {problem, weights, scales, extras, packed, packed_bytes};
    jg_error error;
    return jg_runtime_report(pack_on_device(runtime, &request, stream, &error), &error);
}
