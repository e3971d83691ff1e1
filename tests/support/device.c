#include "support/device.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

test_device device;

void must_be_zero(int result, const char *call, const char *file, int line) {
    if (result == 0) return;
    fprintf(stderr, "%s:%d: %s gave %d\n", file, line, call, result);
    abort();
}

void *must_allocate(int64_t bytes) {
    void *memory = calloc((size_t)jg_max(bytes, 1), 1);
    if (!memory) abort();
    return memory;
}

static jitgemm_status read_facts(jg_error *error) {
    jg_gpu *gpu = NULL;
    jg_stream legacy;
    JG_TRY(jg_gpu_open(&gpu, error));
    const jitgemm_status status = jg_gpu_enter(gpu, NULL, 0, &legacy, error);
    if (status == JITGEMM_OK) device.facts = *jg_context_device(legacy.context);
    jg_gpu_close(gpu);
    return status;
}

const char *device_open(void) {
    static jg_error error;
    jitgemm_status status = jg_gpu_use_first_device(&error);
    if (status == JITGEMM_OK) status = read_facts(&error);
    if (status == JITGEMM_NO_DEVICE || status == JITGEMM_UNSUPPORTED) return error.message;
    if (status != JITGEMM_OK) fprintf(stderr, "%s\n", error.message);
    MUST(status);

#define SYMBOL(name, version) {#name, version, &device.name},
    const jg_driver_symbol symbols[] = {TEST_DRIVER_FUNCTIONS(SYMBOL)};
    MUST(jg_driver_resolve(symbols, JG_COUNT(symbols), &error));
    MUST(device.cuDeviceGetCount(&device.count));
    MUST(jg_driver.cuCtxGetCurrent(&device.context));
    device.simulated = strstr(device.facts.name, "Simulator") != NULL;
    device.stream = stream_create();

    const char *temporary = getenv("TMPDIR");
    snprintf(device.folder, sizeof device.folder, "%s/jitgemm-test-XXXXXX", temporary ? temporary : "/tmp");
    MUST(!mkdtemp(device.folder));
    return NULL;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

void device_close(void) {
    if (!device.stream) return;
    MUST(nftw(device.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
    MUST(jg_driver.cuStreamDestroy(device.stream));
    device.stream = NULL;
}

CUstream stream_create(void) {
    CUstream stream = NULL;
    MUST(jg_driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

int64_t free_bytes(void) {
    int64_t bytes = 0;
    jg_error error;
    MUST(jg_memory_available(&bytes, &error));
    return bytes;
}

CUstream green_stream_create(int sm_count) {
    CUdevResource all, part;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    CUcontext context = NULL;
    MUST(device.cuDeviceGetDevResource(0, &all, CU_DEV_RESOURCE_TYPE_SM));
    MUST(device.cuDevSmResourceSplitByCount(&part, &(unsigned){1}, &all, NULL, 0, (unsigned)sm_count));
    MUST(device.cuDevResourceGenerateDesc(&description, &part, 1));
    MUST(device.cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    MUST(device.cuCtxFromGreenCtx(&context, green) || jg_driver.cuCtxPushCurrent(context));
    CUstream stream = stream_create();
    MUST(jg_driver.cuCtxPopCurrent(&context));
    return stream;
}

void capture_begin(CUstream stream) {
    MUST(device.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraphExec capture_end(CUstream stream) {
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    MUST(device.cuStreamEndCapture(stream, &graph));
    MUST(jg_driver.cuGraphInstantiateWithFlags(&executable, graph, 0));
    MUST(jg_driver.cuGraphDestroy(graph));
    return executable;
}
