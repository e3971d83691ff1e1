/* From a described launch to the driver's. */
#include "gpu/kernel.h"
#include "gpu/recording.h"
#include "gpu/tensor_map.h"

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
        JG_TRY(jg_driver_check(jg_tensor_map_encode(stream->context, &launch->maps[map], launch->argument),
                               "encode a tensor map", error));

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
