// Entry points, devices, contexts and memory.
#include "driver.hpp"

#include <xxhash.h>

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

struct Allocation {
    CUcontext context;
    i64 bytes;
};
static std::map<CUdeviceptr, Allocation> allocations;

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
    jitgemm_stand_in.waits += is("cuModule") || is("Free") || is("Synchronize");
    if (++jitgemm_stand_in.calls != jitgemm_stand_in.failing_call) return call();

    // A caller can do nothing about a failure to give something up, so such a call takes effect all the same.
    jitgemm_stand_in.failed_function = name;
    if (is("Destroy") || is("Free") || is("Unload") || is("Release") || is("Pop") || is("EndCapture")) call();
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
    *created = {device, new_id(), {created.get(), new_id(), true}, {}};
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

FUNCTION(cuMemGetInfo, 3020, size_t *free_bytes, size_t *total_bytes) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    *total_bytes = jitgemm_stand_in.memory_bytes;
    *free_bytes = std::max<i64>(0, jitgemm_stand_in.memory_bytes - jitgemm_stand_in.allocated_bytes);
    return CUDA_SUCCESS;
}

FUNCTION(cuMemAlloc, 3020, CUdeviceptr *address, size_t bytes) {
    size_t free_bytes = 0, total_bytes = 0;
    TRY(stand_in_cuMemGetInfo(&free_bytes, &total_bytes));
    TRY(check_not_forbidden());
    REQUIRE(bytes > 0, INVALID_VALUE);
    REQUIRE(bytes <= free_bytes, OUT_OF_MEMORY);
    allocations[ *address = simulator::allocate(bytes)] = {current_context(), i64(bytes)};
    jg_stand_in &counts = jitgemm_stand_in;
    counts.peak_allocated_bytes = std::max(counts.peak_allocated_bytes, counts.allocated_bytes += i64(bytes));
    return ++counts.live_objects, CUDA_SUCCESS;
}

FUNCTION(cuMemFree, 3020, CUdeviceptr address) {
    TRY(check_not_forbidden());
    REQUIRE(allocations.count(address), INVALID_VALUE);
    jitgemm_stand_in.allocated_bytes -= allocations.extract(address).mapped().bytes;
    simulator::release(address);
    return --jitgemm_stand_in.live_objects, CUDA_SUCCESS;
}

FUNCTION(cuPointerGetAttribute, 4000, void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    REQUIRE(simulator::host_view(address, 1), INVALID_VALUE);
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_CONTEXT, NOT_SUPPORTED);
    *static_cast<CUcontext *>(value) = allocations.at(simulator::allocation_near(address)).context;
    return CUDA_SUCCESS;
}

// Work finds its memory when it runs, which in a graph may be after that was freed.
static u8 *view(CUdeviceptr address, size_t bytes) {
    u8 *place = simulator::host_view(address, bytes);
    if (!place) end_test("a copy or a fill is outside every allocation");
    return place;
}

u64 hash_memory(u64 seed) {
    for (const auto &[address, allocation] : allocations)
        seed = XXH3_64bits_withSeed(view(address, allocation.bytes), allocation.bytes, seed ^ address);
    return seed;
}

FUNCTION(cuMemsetD8Async, 3020, CUdeviceptr target, unsigned char byte, size_t bytes, CUstream stream) {
    return queue(stream, [=] {
        if (bytes > 0) memset(view(target, bytes), byte, bytes);
    });
}

FUNCTION(cuMemcpyHtoDAsync, 3020, CUdeviceptr target, const void *source, size_t bytes, CUstream stream) {
    return queue(stream, [=] {
        if (bytes > 0) memcpy(view(target, bytes), source, bytes);
    });
}

FUNCTION(cuMemcpyDtoHAsync, 3020, void *target, CUdeviceptr source, size_t bytes, CUstream stream) {
    return queue(stream, [=] {
        if (bytes > 0) memcpy(target, view(source, bytes), bytes);
    });
}
