/* The CUDA driver's functions, resolved at first use. Of the library, only src/gpu calls them. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#include <cuda.h>
#include <cudaTypedefs.h>

/* Each function with the version whose signature we call. Later versions of several take other arguments. */
#define JG_DRIVER_FUNCTIONS(X)                                                                                         \
    X(cuInit, 2000)                                                                                                    \
    X(cuGetErrorString, 6000)                                                                                          \
    X(cuDeviceGet, 2000)                                                                                               \
    X(cuDeviceGetName, 2000)                                                                                           \
    X(cuDeviceGetUuid, 11040)                                                                                          \
    X(cuDeviceGetAttribute, 2000)                                                                                      \
    X(cuDevicePrimaryCtxRetain, 7000)                                                                                  \
    X(cuCtxGetCurrent, 4000)                                                                                           \
    X(cuCtxSetCurrent, 4000)                                                                                           \
    X(cuCtxPushCurrent, 4000)                                                                                          \
    X(cuCtxPopCurrent, 4000)                                                                                           \
    X(cuCtxGetId, 12000)                                                                                               \
    X(cuCtxGetDevice, 2000)                                                                                            \
    X(cuCtxGetDevResource, 12040)                                                                                      \
    X(cuPointerGetAttribute, 4000)                                                                                     \
    X(cuStreamCreate, 2000)                                                                                            \
    X(cuStreamDestroy, 4000)                                                                                           \
    X(cuStreamGetCtx, 9020)                                                                                            \
    X(cuStreamGetId, 12000)                                                                                            \
    X(cuStreamQuery, 2000)                                                                                             \
    X(cuStreamSynchronize, 2000)                                                                                       \
    X(cuStreamIsCapturing, 10000)                                                                                      \
    X(cuStreamGetCaptureInfo, 12030)                                                                                   \
    X(cuThreadExchangeStreamCaptureMode, 10010)                                                                        \
    X(cuEventCreate, 2000)                                                                                             \
    X(cuEventDestroy, 4000)                                                                                            \
    X(cuEventRecord, 2000)                                                                                             \
    X(cuEventQuery, 2000)                                                                                              \
    X(cuEventSynchronize, 2000)                                                                                        \
    X(cuEventElapsedTime, 2000)                                                                                        \
    X(cuModuleLoadData, 2000)                                                                                          \
    X(cuModuleUnload, 2000)                                                                                            \
    X(cuModuleGetFunction, 2000)                                                                                       \
    X(cuFuncGetAttribute, 2020)                                                                                        \
    X(cuFuncSetAttribute, 9000)                                                                                        \
    X(cuOccupancyMaxActiveClusters, 11070)                                                                             \
    X(cuTensorMapEncodeTiled, 12000)                                                                                   \
    X(cuLaunchKernelEx, 11060)                                                                                         \
    X(cuMemAlloc, 3020)                                                                                                \
    X(cuMemFree, 3020)                                                                                                 \
    X(cuMemGetInfo, 3020)                                                                                              \
    X(cuMemGetAllocationGranularity, 10020)                                                                            \
    X(cuMemCreate, 10020)                                                                                              \
    X(cuMemRelease, 10020)                                                                                             \
    X(cuMemAddressReserve, 10020)                                                                                      \
    X(cuMemAddressFree, 10020)                                                                                         \
    X(cuMemMap, 10020)                                                                                                 \
    X(cuMemUnmap, 10020)                                                                                               \
    X(cuMemSetAccess, 10020)                                                                                           \
    X(cuMemsetD8Async, 3020)                                                                                           \
    X(cuMemcpyHtoDAsync, 3020)                                                                                         \
    X(cuMemcpyDtoHAsync, 3020)                                                                                         \
    X(cuGraphCreate, 10000)                                                                                            \
    X(cuGraphAddKernelNode, 12000)                                                                                     \
    X(cuGraphKernelNodeSetAttribute, 11000)                                                                            \
    X(cuGraphAddDependencies, 12030)                                                                                   \
    X(cuGraphNodeGetDependencies, 12030)                                                                               \
    X(cuGraphInstantiateWithFlags, 11040)                                                                              \
    X(cuGraphUpload, 11010)                                                                                            \
    X(cuGraphLaunch, 10000)                                                                                            \
    X(cuGraphExecDestroy, 10000)                                                                                       \
    X(cuGraphDestroy, 10000)                                                                                           \
    X(cuGraphRetainUserObject, 11030)                                                                                  \
    X(cuUserObjectCreate, 11030)                                                                                       \
    X(cuUserObjectRelease, 11030)

/* cuda.h renames some of these members by macro, alike wherever they are named. */
#define JG_DRIVER_MEMBER(name, version) PFN_##name##_v##version name;
typedef struct jg_driver_functions {
    JG_DRIVER_FUNCTIONS(JG_DRIVER_MEMBER)
} jg_driver_functions;

/* Valid once jg_driver_load has succeeded. */
extern jg_driver_functions jg_driver;

/* Opens and initialises the driver, or fails with NO_DEVICE. Cheap once it has succeeded. */
jitgemm_status jg_driver_load(jg_error *error);

typedef struct jg_driver_symbol {
    const char *name;
    int version;
    void *slot; /* the address of a function pointer */
} jg_driver_symbol;

/* Fills the slots from the loaded driver, or fails with NO_DEVICE. */
jitgemm_status jg_driver_resolve(const jg_driver_symbol *symbols, int count, jg_error *error);

/* The driver is loaded, and not by the parent of this process. */
bool jg_driver_is_usable(void);

/* Sets a message of the form "cannot ACTION: the driver's reason". */
void jg_driver_explain(CUresult result, const char *action, jg_error *error);

/* Turns the driver's result into a status. */
static inline jitgemm_status jg_driver_check(CUresult result, const char *action, jg_error *error) {
    if (result == CUDA_SUCCESS) return JITGEMM_OK;
    jg_driver_explain(result, action, error);
    return result == CUDA_ERROR_OUT_OF_MEMORY ? JITGEMM_OUT_OF_MEMORY : JITGEMM_DEVICE_ERROR;
}
