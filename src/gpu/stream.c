/* The library's own streams. */
#include "gpu/driver.h"
#include "gpu/gpu.h"

jitgemm_status jg_stream_create(jg_context *context, jg_stream *stream, jg_error *error) {
    *stream = (jg_stream){0};
    CUstream handle = NULL;
    JG_TRY(jg_driver_check(jg_driver.cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING), "create a stream", error));
    *stream = (jg_stream){.context = context, .handle = handle};
    return JITGEMM_OK;
}

void jg_stream_destroy(jg_stream *stream) {
    if (!stream->handle) return;
    jg_error ignored;
    (void)jg_stream_wait(stream, &ignored);
    (void)jg_driver.cuStreamDestroy(stream->handle);
    *stream = (jg_stream){0};
}

jitgemm_status jg_stream_wait(const jg_stream *stream, jg_error *error) {
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuStreamSynchronize(stream->handle);
    jg_gpu_restore_capture(mode);
    return jg_driver_check(result, "finish the stream's work", error);
}

bool jg_stream_is_busy(const jg_stream *stream) {
    if (stream->capturing) return false; /* asking would invalidate the capture */
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuStreamQuery(stream->handle);
    jg_gpu_restore_capture(mode);
    return result == CUDA_ERROR_NOT_READY;
}
