/* The functions of CUDA's driver and runtime that the examples call, on the stand-in driver, which exports none. */
#include "support/device.h"

#include <cuda_runtime_api.h>

CUresult cuInit(unsigned flags) {
    return flags || (!device.stream && device_open()) ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

/* As the runtime does, it starts the driver where that is still to do. */
#define FUNCTION(result, name, parameters, call)                                                                       \
    result name parameters {                                                                                           \
        MUST(cuInit(0));                                                                                               \
        return (result)(call);                                                                                         \
    }
#define DRIVER(name, parameters, arguments) FUNCTION(CUresult, name, parameters, jg_driver.name arguments)
#define RUNTIME(name, parameters, call) FUNCTION(cudaError_t, name, parameters, call)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the others are NVIDIA's */
/* clang-format off */
DRIVER(cuDeviceGet, (CUdevice *gpu, int index), (gpu, index))
DRIVER(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice gpu), (context, gpu))
DRIVER(cuCtxSetCurrent, (CUcontext context), (context))
DRIVER(cuStreamCreate, (CUstream *stream, unsigned flags), (stream, flags))
DRIVER(cuStreamSynchronize, (CUstream stream), (stream))
DRIVER(cuMemAlloc, (CUdeviceptr *address, size_t bytes), (address, bytes))
DRIVER(cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t bytes, CUstream stream), (to, from, bytes, stream))
FUNCTION(CUresult, cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),
         device.cuMemcpyHtoDAsync(to, from, bytes, stream))

RUNTIME(cudaMalloc, (void **address, size_t bytes), cuMemAlloc((CUdeviceptr *)address, bytes))
RUNTIME(cudaFree, (void *address), jg_driver.cuMemFree((CUdeviceptr)address))
RUNTIME(cudaMemcpyAsync, (void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind, cudaStream_t stream),
        kind == cudaMemcpyHostToDevice ? cuMemcpyHtoDAsync((CUdeviceptr)to, from, bytes, stream)
                                       : cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream))
RUNTIME(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags), cuStreamCreate(stream, flags))
RUNTIME(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
RUNTIME(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        device.cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
RUNTIME(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), device.cuStreamEndCapture(stream, graph))
RUNTIME(cudaGraphInstantiateWithFlags, (cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags),
        jg_driver.cuGraphInstantiateWithFlags(executable, graph, flags))
RUNTIME(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), jg_driver.cuGraphLaunch(executable, stream))
RUNTIME(cudaGraphDestroy, (cudaGraph_t graph), jg_driver.cuGraphDestroy(graph))
RUNTIME(cudaGraphExecDestroy, (cudaGraphExec_t executable), jg_driver.cuGraphExecDestroy(executable))
/* clang-format on */

const char *cudaGetErrorString(cudaError_t error) {
    const char *text = "an unknown error";
    (void)jg_driver.cuGetErrorString((CUresult)error, &text);
    return text;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
