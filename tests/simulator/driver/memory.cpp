// Device memory.
#include "driver.hpp"

#include <xxhash.h>

#include <cstring>

struct Allocation {
    CUcontext context;
    i64 bytes;
};
static std::map<CUdeviceptr, Allocation> allocations;

FUNCTION(cuMemGetInfo, 3020, size_t *free_bytes, size_t *total_bytes) {
    REQUIRE(is_live(current_context()), INVALID_CONTEXT);
    *total_bytes = jitgemm_stand_in.memory_bytes;
    *free_bytes = std::max<i64>(0, jitgemm_stand_in.memory_bytes - jitgemm_stand_in.allocated_bytes);
    return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes) {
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

static CUresult release(CUdeviceptr address) {
    TRY(check_not_forbidden());
    REQUIRE(allocations.count(address), INVALID_VALUE);
    jitgemm_stand_in.allocated_bytes -= allocations.extract(address).mapped().bytes;
    simulator::release(address);
    return --jitgemm_stand_in.live_objects, CUDA_SUCCESS;
}

FUNCTION(cuMemAlloc, 3020, CUdeviceptr *address, size_t bytes) {
    return allocate(address, bytes);
}

FUNCTION(cuMemFree, 3020, CUdeviceptr address) {
    return release(address);
}

// Mappings. The addresses come with their memory, and the other steps are only counted, so that a missing one shows.

static constexpr size_t PAGE_BYTES = 64 << 10;

static CUresult count_objects(int change) {
    return jitgemm_stand_in.live_objects += change, CUDA_SUCCESS;
}

FUNCTION(cuMemGetAllocationGranularity, 10020, size_t *bytes, const CUmemAllocationProp *,
         CUmemAllocationGranularity_flags) {
    return *bytes = PAGE_BYTES, CUDA_SUCCESS;
}

FUNCTION(cuMemAddressReserve, 10020, CUdeviceptr *address, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
    REQUIRE(bytes % PAGE_BYTES == 0, INVALID_VALUE);
    return allocate(address, bytes);
}
FUNCTION(cuMemAddressFree, 10020, CUdeviceptr address, size_t) {
    return release(address);
}
FUNCTION(cuMemCreate, 10020, CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long) {
    return count_objects(1);
}
FUNCTION(cuMemRelease, 10020, CUmemGenericAllocationHandle) {
    return count_objects(-1);
}
FUNCTION(cuMemMap, 10020, CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long) {
    return count_objects(1);
}
FUNCTION(cuMemUnmap, 10020, CUdeviceptr, size_t) {
    return count_objects(-1);
}
FUNCTION(cuMemSetAccess, 10020, CUdeviceptr address, size_t, const CUmemAccessDesc *, size_t) {
    return allocations.count(address) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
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
