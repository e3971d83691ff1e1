// Entry points, devices and contexts.
#include "driver.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <unistd.h>

static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? std::stoi(text) : otherwise;
}

jg_stand_in jitgemm_stand_in = [] {
    jg_stand_in controls = {};
    controls.memory_bytes = i64{setting("JITGEMM_SIM_MEMORY_MIB", 1024)} << 20;
    return controls;
}();

static const int device_count = setting("JITGEMM_SIM_DEVICES", 1), sm = setting("JITGEMM_SIM_SM", 90);
static constexpr int DRIVER_VERSION = 13000, L2_BYTES = 4096;
static bool initialised;
static thread_local std::vector<CUcontext> context_stack;

int device_sm() {
    return sm;
}
int shared_bytes_per_block() {
    return (sm == 90 || sm == 100 ? 227 : sm == 80 ? 163 : 99) * 1024;
}
CUcontext current_context() {
    return context_stack.empty() ? nullptr : context_stack.back();
}

u64 new_id() {
    static u64 last;
    return ++last;
}

void end_test(const std::string &message) {
    fprintf(stderr, "simulator: %s\n", message.c_str());
    abort();
}

static auto &functions() {
    static std::map<std::pair<std::string, int>, void *> by_name_and_version;
    return by_name_and_version;
}

bool offer_function(const char *name, int version, void *function) {
    return functions().emplace(std::pair(name, version), function).second;
}

extern "C" CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t,
                                        CUdriverProcAddressQueryResult *) {
    REQUIRE(cudaVersion <= DRIVER_VERSION, INVALID_VALUE);
    const auto found = functions().find({symbol, cudaVersion});
    *pfn = found == functions().end() ? nullptr : found->second;
    return CUDA_SUCCESS;
}

extern "C" CUresult cuDriverGetVersion(int *driverVersion) {
    return *driverVersion = DRIVER_VERSION, CUDA_SUCCESS;
}

CUresult serve_call(const char *name, const std::function<CUresult()> &call) {
    static std::mutex lock;
    const std::lock_guard guard(lock);
    const auto is = [=](const char *part) { return strstr(name, part) != nullptr; };
    REQUIRE(initialised || is("cuInit") || is("cuGetError"), NOT_INITIALIZED);
    jitgemm_stand_in.waits += is("cuModule") || is("cuMemFree") || is("Synchronize");
    if (++jitgemm_stand_in.calls != jitgemm_stand_in.failing_call) return call();

    // A caller can do nothing about a failure to give something up, so such a call takes effect all the same.
    jitgemm_stand_in.failed_function = name;
    if (is("Destroy") || is("Free") || is("Unload") || is("Release") || is("Unmap") || is("Pop") || is("EndCapture"))
        call();
    return is("Alloc") ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}

FUNCTION(cuInit, 2000, unsigned) {
    REQUIRE(device_count > 0, NO_DEVICE);
    initialised = true;
    return CUDA_SUCCESS;
}

FUNCTION(cuGetErrorString, 6000, CUresult, const char **text) {
    return *text = "refused by the stand-in", CUDA_SUCCESS;
}
FUNCTION(cuDeviceGetCount, 2000, int *count) {
    return *count = device_count, CUDA_SUCCESS;
}

FUNCTION(cuDeviceGet, 2000, CUdevice *device, int ordinal) {
    REQUIRE(ordinal >= 0 && ordinal < device_count, INVALID_DEVICE);
    return *device = ordinal, CUDA_SUCCESS;
}

FUNCTION(cuDeviceGetName, 2000, char *name, int bytes, CUdevice device) {
    snprintf(name, bytes, "Simulator %d", device);
    return CUDA_SUCCESS;
}

// Each process has GPUs of its own, unless several name the same machine.
FUNCTION(cuDeviceGetUuid, 11040, CUuuid *uuid, CUdevice device) {
    const int words[4] = {setting("JITGEMM_SIM_MACHINE", getpid()), device};
    return memcpy(uuid, words, sizeof words), CUDA_SUCCESS;
}

FUNCTION(cuDeviceGetAttribute, 2000, int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = sm / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = sm % 10; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = SM_COUNT; break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: *value = shared_bytes_per_block(); break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: *value = shared_bytes_per_block() + 1024; break;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: *value = L2_BYTES; break;
    default: return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

static CUresult create_context(CUcontext *context, CUdevice device) {
    REQUIRE(device >= 0 && device < device_count, INVALID_DEVICE);
    const auto created = std::make_shared<CUctx_st>();
    *created = {device, new_id(), {created.get(), new_id(), true}, {}, SM_COUNT};
    live<CUctx_st>()[ *context = created.get()] = created;
    return CUDA_SUCCESS;
}

FUNCTION(cuDevicePrimaryCtxRetain, 7000, CUcontext *context, CUdevice device) {
    static std::map<CUdevice, CUcontext> primaries;
    if (!primaries[device]) TRY(create_context(&primaries[device], device));
    return *context = primaries[device], CUDA_SUCCESS;
}

FUNCTION(cuCtxCreate, 3020, CUcontext *context, unsigned, CUdevice device) {
    TRY(create_context(context, device));
    return context_stack.push_back(*context), CUDA_SUCCESS;
}

FUNCTION(cuCtxDestroy, 4000, CUcontext context) {
    REQUIRE(live<CUctx_st>().erase(context), INVALID_CONTEXT);
    if (current_context() == context) context_stack.pop_back();
    return CUDA_SUCCESS;
}

FUNCTION(cuCtxGetCurrent, 4000, CUcontext *context) {
    return *context = current_context(), CUDA_SUCCESS;
}

FUNCTION(cuCtxSetCurrent, 4000, CUcontext context) {
    REQUIRE(!context || is_live(context), INVALID_CONTEXT);
    if (!context_stack.empty()) context_stack.pop_back();
    if (context) context_stack.push_back(context);
    return CUDA_SUCCESS;
}

FUNCTION(cuCtxPushCurrent, 4000, CUcontext context) {
    REQUIRE(is_live(context), INVALID_CONTEXT);
    return context_stack.push_back(context), CUDA_SUCCESS;
}

FUNCTION(cuCtxPopCurrent, 4000, CUcontext *context) {
    REQUIRE(current_context(), INVALID_CONTEXT);
    if (context) *context = current_context();
    return context_stack.pop_back(), CUDA_SUCCESS;
}

FUNCTION(cuCtxGetId, 12000, CUcontext context, unsigned long long *id) {
    if (!context) context = current_context();
    REQUIRE(is_live(context), INVALID_CONTEXT);
    return *id = context->id, CUDA_SUCCESS;
}

FUNCTION(cuCtxGetDevice, 2000, CUdevice *device) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    return *device = current_context()->device, CUDA_SUCCESS;
}

// ---- Green contexts. A description of resources is its number of SMs. ----

FUNCTION(cuCtxGetDevResource, 12040, CUcontext context, CUdevResource *resource, CUdevResourceType type) {
    REQUIRE(is_live(context) && type == CU_DEV_RESOURCE_TYPE_SM, INVALID_VALUE);
    return resource->sm.smCount = context->sm_count, CUDA_SUCCESS;
}

FUNCTION(cuDeviceGetDevResource, 12040, CUdevice, CUdevResource *resource, CUdevResourceType) {
    return resource->sm.smCount = SM_COUNT, CUDA_SUCCESS;
}

FUNCTION(cuDevSmResourceSplitByCount, 12040, CUdevResource *part, unsigned *, const CUdevResource *, CUdevResource *,
         unsigned, unsigned sm_count) {
    return part->sm.smCount = sm_count, CUDA_SUCCESS;
}

FUNCTION(cuDevResourceGenerateDesc, 12040, CUdevResourceDesc *description, CUdevResource *part, unsigned) {
    return *description = reinterpret_cast<CUdevResourceDesc>(size_t{part->sm.smCount}), CUDA_SUCCESS;
}

FUNCTION(cuGreenCtxCreate, 12040, CUgreenCtx *green, CUdevResourceDesc description, CUdevice device, unsigned) {
    CUcontext context = nullptr;
    TRY(create_context(&context, device));
    context->sm_count = int(reinterpret_cast<size_t>(description));
    return *green = reinterpret_cast<CUgreenCtx>(context), CUDA_SUCCESS;
}

FUNCTION(cuCtxFromGreenCtx, 12040, CUcontext *context, CUgreenCtx green) {
    return *context = reinterpret_cast<CUcontext>(green), CUDA_SUCCESS;
}
