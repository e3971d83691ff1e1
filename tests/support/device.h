/* The GPU that a test runs on, real or simulated. Functions here and in the files beside this one abort on a failure
 * that is not the test's subject, so they serve any thread, with or without Criterion. */
#pragma once

#include "gpu/driver.h"
#include "gpu/gpu.h"

/* What tests call beyond the library's jg_driver. */
#define TEST_DRIVER_FUNCTIONS(X)                                                                                       \
    X(cuDeviceGetCount, 2000)                                                                                          \
    X(cuCtxCreate, 3020)                                                                                               \
    X(cuCtxDestroy, 4000)                                                                                              \
    X(cuCtxSynchronize, 2000)                                                                                          \
    X(cuStreamBeginCapture, 10010)                                                                                     \
    X(cuStreamEndCapture, 10000)                                                                                       \
    X(cuStreamWaitEvent, 3020)                                                                                         \
    X(cuStreamUpdateCaptureDependencies, 11030)                                                                        \
    X(cuDeviceGetDevResource, 12040)                                                                                   \
    X(cuDevSmResourceSplitByCount, 12040)                                                                              \
    X(cuDevResourceGenerateDesc, 12040)                                                                                \
    X(cuGreenCtxCreate, 12040)                                                                                         \
    X(cuCtxFromGreenCtx, 12040)                                                                                        \
    X(cuMemcpyHtoDAsync, 3020)

typedef struct test_device {
    jg_device facts;
    bool simulated;
    int count;         /* of devices; this is the first */
    CUcontext context; /* its primary one */
    CUstream stream;   /* non-blocking */
    char folder[256];  /* empty at the start, and removed at the end */
    TEST_DRIVER_FUNCTIONS(JG_DRIVER_MEMBER)
} test_device;

extern test_device device;

/* Fills `device` and makes its context current. Returns NULL, or why there is no GPU. */
const char *device_open(void);
void device_close(void);

static inline bool device_has(jitgemm_type type) {
    return (type != JITGEMM_E4M3 && type != JITGEMM_E5M2) || device.facts.sm >= 89;
}

/* For a call that returns 0 on success. */
#define MUST(call) must_be_zero((int)(call), #call, __FILE__, __LINE__)
void must_be_zero(int result, const char *call, const char *file, int line);

/* Zeroed. */
void *must_allocate(int64_t bytes);

/* Non-blocking, in the current context. */
CUstream stream_create(void);

/* Of the current context's GPU. */
int64_t free_bytes(void);

/* Non-blocking, in a new green context that has so many of the GPU's SMs. */
CUstream green_stream_create(int sm_count);

/* In the strictest mode, which forbids the most. */
void capture_begin(CUstream stream);
CUgraphExec capture_end(CUstream stream);
