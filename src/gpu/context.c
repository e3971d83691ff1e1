#include "gpu/context.h"

#include <stdio.h>
#include <stdlib.h>

bool jg_owner_enter(const jg_owner *owner, int *capture_mode) {
    unsigned long long id = 0;
    if (!jg_driver_is_usable() || jg_driver.cuCtxGetId(owner->handle, &id) != CUDA_SUCCESS || id != owner->id ||
        jg_driver.cuCtxPushCurrent(owner->handle) != CUDA_SUCCESS)
        return false;
    *capture_mode = jg_gpu_relax_capture();
    return true;
}

bool jg_context_enter(const jg_context *context, int *capture_mode) {
    return jg_owner_enter(&context->owner, capture_mode);
}

void jg_context_leave(int capture_mode) {
    jg_gpu_restore_capture(capture_mode);
    CUcontext popped = NULL;
    (void)jg_driver.cuCtxPopCurrent(&popped);
}

/* Asks only for what the driver has at hand: a clock rate, for one, takes it milliseconds to read. */
static jitgemm_status describe_current_device(CUcontext context, CUdevice *ordinal, jg_device *device, CUuuid *uuid,
                                              jg_error *error) {
    int major = 0;
    int minor = 0;
    int l2_bytes = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } queries[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->sm_count},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->shared_bytes_per_block},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &device->shared_bytes_per_sm},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &l2_bytes},
    };

    CUdevice handle = 0;
    CUresult result = jg_driver.cuCtxGetDevice(&handle);
    if (result == CUDA_SUCCESS) result = jg_driver.cuDeviceGetName(device->name, sizeof device->name - 1, handle);
    if (result == CUDA_SUCCESS) result = jg_driver.cuDeviceGetUuid(uuid, handle);
    for (int index = 0; index < JG_COUNT(queries) && result == CUDA_SUCCESS; ++index)
        result = jg_driver.cuDeviceGetAttribute(queries[index].value, queries[index].attribute, handle);
    JG_TRY(jg_driver_check(result, "read the GPU's properties", error));
    *ordinal = handle;

    device->sm = 10 * major + minor;
    device->l2_bytes = l2_bytes;
    if (device->sm < JG_OLDEST_SM)
        return JG_UNSUPPORTED(error, "the %s is sm_%d, and jitgemm needs sm_%d or later", device->name, device->sm,
                              JG_OLDEST_SM);
    jg_device_complete(device);

    /* A green context has only some of the SMs. A platform without such contexts may refuse the question. */
    CUdevResource share = {0};
    if (jg_driver.cuCtxGetDevResource(context, &share, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS)
        jg_device_partition(device, (int)share.sm.smCount);
    return JITGEMM_OK;
}

jitgemm_status jg_context_create(const jg_owner *owner, jg_context **context, jg_error *error) {
    jg_device device = {0};
    CUuuid uuid = {0};
    CUdevice ordinal = 0;
    JG_TRY(describe_current_device(owner->handle, &ordinal, &device, &uuid, error));

    jg_context *created = malloc(sizeof *created);
    if (!created) return JG_FAIL_HOST_MEMORY(error);
    *created = (jg_context){.owner = *owner, .ordinal = ordinal, .device = device};
    for (size_t byte = 0; byte < sizeof uuid.bytes; ++byte)
        snprintf(created->uuid + 2 * byte, 3, "%02hhx", (unsigned char)uuid.bytes[byte]);
    pthread_mutex_init(&created->workspace_lock, NULL);
    *context = created;
    return JITGEMM_OK;
}

void jg_context_destroy(jg_context *context) {
    pthread_mutex_destroy(&context->workspace_lock);
    free(context);
}

const jg_device *jg_context_device(const jg_context *context) {
    return &context->device;
}

const char *jg_context_uuid(const jg_context *context) {
    return context->uuid;
}

void jg_context_note_work(jg_context *context) {
    /* Threads share the line without a write. */
    if (!atomic_load_explicit(&context->had_work, memory_order_relaxed)) context->had_work = true;
}

bool jg_context_had_work(jg_context *context) {
    return atomic_exchange(&context->had_work, false);
}
