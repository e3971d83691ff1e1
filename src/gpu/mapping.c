#include "gpu/mapping.h"

/* Puts memory behind the mapping's addresses, which then alone keep it. */
static CUresult fill(const jg_mapping *mapping, const CUmemAllocationProp *kind) {
    const size_t bytes = (size_t)mapping->bytes;
    CUmemGenericAllocationHandle memory = 0;
    CUresult result = jg_driver.cuMemCreate(&memory, bytes, kind, 0);
    if (result != CUDA_SUCCESS) return result;
    result = jg_driver.cuMemMap(mapping->address, bytes, 0, memory, 0);
    (void)jg_driver.cuMemRelease(memory);
    if (result != CUDA_SUCCESS) return result;
    const CUmemAccessDesc access = {kind->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    result = jg_driver.cuMemSetAccess(mapping->address, bytes, &access, 1);
    if (result != CUDA_SUCCESS) (void)jg_driver.cuMemUnmap(mapping->address, bytes);
    return result;
}

jitgemm_status jg_mapping_create(CUdevice device, int64_t bytes, jg_mapping *mapping, jg_error *error) {
    const CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
    size_t page_bytes = 0;
    CUresult result = jg_driver.cuMemGetAllocationGranularity(&page_bytes, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result == CUDA_SUCCESS) {
        mapping->bytes = jg_round_up(bytes, (int64_t)page_bytes);
        result = jg_driver.cuMemAddressReserve(&mapping->address, (size_t)mapping->bytes, 0, 0, 0);
    }
    if (result == CUDA_SUCCESS) {
        result = fill(mapping, &kind);
        if (result != CUDA_SUCCESS) (void)jg_driver.cuMemAddressFree(mapping->address, (size_t)mapping->bytes);
    }
    return jg_driver_check(result, "map GPU memory", error) == JITGEMM_OK ? JITGEMM_OK : JITGEMM_OUT_OF_MEMORY;
}

void jg_mapping_destroy(const jg_mapping *mapping) {
    (void)jg_driver.cuMemUnmap(mapping->address, (size_t)mapping->bytes);
    (void)jg_driver.cuMemAddressFree(mapping->address, (size_t)mapping->bytes);
}
