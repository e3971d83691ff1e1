#include "gpu/tensor_map.h"

#include <stdatomic.h>

static CUtensorMapDataType type_of(const jg_tensor_map_request *request) {
    switch (request->element_bytes) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4: return request->rounds_to_tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
    default: return CU_TENSOR_MAP_DATA_TYPE_UINT64;
    }
}

static CUtensorMapSwizzle swizzle_of_width(int bytes) {
    switch (bytes) {
    case 32: return CU_TENSOR_MAP_SWIZZLE_32B;
    case 64: return CU_TENSOR_MAP_SWIZZLE_64B;
    case 128: return CU_TENSOR_MAP_SWIZZLE_128B;
    default: return CU_TENSOR_MAP_SWIZZLE_NONE;
    }
}

/* Fetching ahead costs a fifth more where lines start within a sector. */
static CUtensorMapL2promotion promotion_of(const jg_tensor_map_request *request) {
    const bool on_sectors = (request->address | request->stride_bytes[0]) % 32 == 0;
    return request->fetches_ahead && on_sectors ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B
                                                : CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
}

static CUresult encode(const jg_tensor_map_request *request, CUtensorMap *map) {
    static const cuuint32_t element_strides[4] = {1, 1, 1, 1};
    const cuuint32_t box[4] = {request->box[0], request->box[1], 1, 1};
    return jg_driver.cuTensorMapEncodeTiled(
        map, type_of(request), request->extents[3] ? 4 : 3, (void *)(uintptr_t)request->address, request->extents,
        request->stride_bytes, box, element_strides, CU_TENSOR_MAP_INTERLEAVE_NONE,
        swizzle_of_width(request->swizzle_bytes), promotion_of(request), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

/* Encoding a launch's maps is a fifth of a hit, and programs keep to the same weights and buffers. A map is only a
 * function of its request, so none goes stale when memory is freed. */
enum { REMEMBERED_LOG = 10 };
static struct remembered {
    alignas(64) atomic_bool is_in_use; /* no thread waits for it */
    const jg_context *context;
    jg_tensor_map_request request;
    CUtensorMap map;
} remembered[1 << REMEMBERED_LOG];

CUresult jg_tensor_map_encode(const jg_context *context, const jg_tensor_map_request *request,
                              unsigned char *argument) {
    CUtensorMap *map = (CUtensorMap *)(argument + request->argument_offset);
    const uint64_t hash = (request->address + request->argument_offset + request->box[1]) * 0x9e3779b97f4a7c15;
    struct remembered *entry = &remembered[hash >> (64 - REMEMBERED_LOG)];
    if (atomic_exchange_explicit(&entry->is_in_use, true, memory_order_acquire)) return encode(request, map);
    CUresult result = CUDA_SUCCESS;
    if (entry->context != context || memcmp(&entry->request, request, sizeof *request) != 0) {
        result = encode(request, &entry->map);
        entry->context = result == CUDA_SUCCESS ? context : NULL;
        memcpy(&entry->request, request, sizeof *request);
    }
    *map = entry->map;
    atomic_store_explicit(&entry->is_in_use, false, memory_order_release);
    return result;
}
