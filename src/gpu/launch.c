/* From a described launch to the driver's. */
#include "gpu/kernel.h"
#include "gpu/recording.h"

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

static CUresult encode_map(const jg_tensor_map_request *request, unsigned char *argument) {
    static const cuuint32_t element_strides[4] = {1, 1, 1, 1};
    const cuuint32_t box[4] = {request->box[0], request->box[1], 1, 1};
    return jg_driver.cuTensorMapEncodeTiled((CUtensorMap *)(argument + request->argument_offset), type_of(request),
                                            request->extents[3] ? 4 : 3, (void *)(uintptr_t)request->address,
                                            request->extents, request->stride_bytes, box, element_strides,
                                            CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of_width(request->swizzle_bytes),
                                            promotion_of(request), CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

static CUlaunchConfig config_along_x(int blocks, int threads, int shared_bytes, CUlaunchAttribute *attributes) {
    return (CUlaunchConfig){
        .gridDimX = (unsigned)blocks,
        .gridDimY = 1,
        .gridDimZ = 1,
        .blockDimX = (unsigned)threads,
        .blockDimY = 1,
        .blockDimZ = 1,
        .sharedMemBytes = (unsigned)shared_bytes,
        .attrs = attributes,
    };
}

static void add_cluster(CUlaunchConfig *config, int cluster_blocks) {
    config->attrs[config->numAttrs++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {.x = (unsigned)cluster_blocks, .y = 1, .z = 1},
    };
}

jitgemm_status jg_kernel_resident_clusters(const jg_kernel *kernel, int threads, int cluster_blocks, int *clusters,
                                           jg_error *error) {
    CUlaunchAttribute attribute;
    CUlaunchConfig config = config_along_x(cluster_blocks, threads, kernel->max_dynamic_shared_bytes, &attribute);
    add_cluster(&config, cluster_blocks);
    return jg_driver_check(jg_driver.cuOccupancyMaxActiveClusters(clusters, kernel->function, &config),
                           "count resident clusters", error);
}

static jitgemm_status queue(jg_kernel *kernel, const jg_stream *stream, CUlaunchConfig *config, const void *argument,
                            jg_error *error) {
    if (stream->capturing) JG_TRY(jg_kernel_hold(kernel, stream, error));
    config->hStream = stream->handle;
    void *parameters[] = {(void *)argument};
    const CUresult result = jg_recording_is_open(stream)
                                ? jg_recording_add(config, kernel->function, parameters)
                                : jg_driver.cuLaunchKernelEx(config, kernel->function, parameters, NULL);
    return jg_driver_check(result, "launch a kernel", error);
}

static jitgemm_status encode_and_launch(jg_kernel *kernel, const jg_stream *stream, jg_launch *launch,
                                        jg_error *error) {
    for (int map = 0; map < launch->map_count; ++map)
        JG_TRY(jg_driver_check(encode_map(&launch->maps[map], launch->argument), "encode a tensor map", error));

    CUlaunchAttribute attributes[2];
    CUlaunchConfig config = config_along_x(launch->blocks, launch->threads, launch->shared_bytes, attributes);
    if (launch->cluster_blocks > 1) add_cluster(&config, launch->cluster_blocks);
    if (launch->uses_pdl)
        attributes[config.numAttrs++] = (CUlaunchAttribute){
            .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
            .value.programmaticStreamSerializationAllowed = 1,
        };
    return queue(kernel, stream, &config, launch->argument, error);
}

jitgemm_status jg_kernel_launch(jg_kernel *kernel, const jg_stream *stream, jg_launch *launch, jg_error *error) {
    /* An earlier launch of the same call may have written part of D, which only this status admits. */
    return encode_and_launch(kernel, stream, launch, error) == JITGEMM_OK ? JITGEMM_OK : JITGEMM_DEVICE_ERROR;
}

jitgemm_status jg_kernel_launch_plainly(jg_kernel *kernel, const jg_stream *stream, int blocks, int threads,
                                        const void *argument, jg_error *error) {
    CUlaunchConfig config = config_along_x(blocks, threads, 0, NULL);
    return queue(kernel, stream, &config, argument, error) == JITGEMM_OK ? JITGEMM_OK : JITGEMM_DEVICE_ERROR;
}
