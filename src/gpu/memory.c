#include "gpu/driver.h"
#include "gpu/gpu.h"

#include <inttypes.h>

jitgemm_status jg_memory_allocate(int64_t bytes, uint64_t *address, jg_error *error) {
    CUdeviceptr allocated = 0;
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuMemAlloc(&allocated, (size_t)jg_max(bytes, 1));
    jg_gpu_restore_capture(mode);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY, "out of GPU memory: cannot allocate %" PRId64 " bytes", bytes);
    JG_TRY(jg_driver_check(result, "allocate GPU memory", error));
    *address = allocated;
    return JITGEMM_OK;
}

void jg_memory_free(uint64_t address) {
    if (!address) return;
    const int mode = jg_gpu_relax_capture();
    (void)jg_driver.cuMemFree(address);
    jg_gpu_restore_capture(mode);
}

jitgemm_status jg_memory_available(int64_t *bytes, jg_error *error) {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    JG_TRY(jg_driver_check(jg_driver.cuMemGetInfo(&free_bytes, &total_bytes), "measure free GPU memory", error));
    *bytes = (int64_t)free_bytes;
    return JITGEMM_OK;
}

jitgemm_status jg_memory_set(const jg_stream *stream, uint64_t address, uint8_t byte, int64_t bytes, jg_error *error) {
    if (bytes == 0) return JITGEMM_OK;
    return jg_driver_check(jg_driver.cuMemsetD8Async(address, byte, (size_t)bytes, stream->handle), "set GPU memory",
                           error);
}

/* A copy to or from pageable memory blocks, which another thread's capture could forbid. */

jitgemm_status jg_memory_write(const jg_stream *stream, uint64_t address, const void *host, size_t bytes,
                               jg_error *error) {
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuMemcpyHtoDAsync(address, host, bytes, stream->handle);
    jg_gpu_restore_capture(mode);
    JG_TRY(jg_driver_check(result, "write GPU memory", error));
    return jg_stream_wait(stream, error);
}

jitgemm_status jg_memory_read(const jg_stream *stream, uint64_t address, void *host, size_t bytes, jg_error *error) {
    const int mode = jg_gpu_relax_capture();
    const CUresult result = jg_driver.cuMemcpyDtoHAsync(host, address, bytes, stream->handle);
    jg_gpu_restore_capture(mode);
    JG_TRY(jg_driver_check(result, "read GPU memory", error));
    return jg_stream_wait(stream, error);
}
