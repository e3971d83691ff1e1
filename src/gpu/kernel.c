/* The life of a kernel. */
#include "gpu/kernel.h"

#include "gpu/capture.h"

#include <stdio.h>
#include <stdlib.h>

/* Kernels without references that are still loaded, because a graph's destructor may not call CUDA. */
static _Atomic(jg_kernel *) abandoned;

static bool is_refusal(CUresult result) {
    return result == CUDA_ERROR_INVALID_IMAGE || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
           result == CUDA_ERROR_INVALID_SOURCE || result == CUDA_ERROR_INVALID_PTX ||
           result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION || result == CUDA_ERROR_NOT_FOUND;
}

static CUresult load_module(jg_kernel *kernel, const jg_cubin *cubin, const jg_device *device) {
    CUmodule module = NULL;
    CUresult result = jg_driver.cuModuleLoadData(&module, cubin->image);
    if (result != CUDA_SUCCESS) return result;
    kernel->module = module;

    /* Under lazy loading it is this call that loads the code, so that the first launch does not. */
    const jg_entry_name entry = jg_recipe_entry(&cubin->id.recipe);
    result = jg_driver.cuModuleGetFunction(&kernel->function, module, entry.text);
    if (result != CUDA_SUCCESS) return result;

    int static_bytes = 0;
    result = jg_driver.cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel->function);
    if (result != CUDA_SUCCESS) return result;
    kernel->max_dynamic_shared_bytes = device->shared_bytes_per_block - static_bytes;
    return jg_driver.cuFuncSetAttribute(kernel->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                        kernel->max_dynamic_shared_bytes);
}

/* The driver lets the module's queued launches finish first. */
static void unload(jg_kernel *kernel) {
    int mode = 0;
    if (kernel->module && jg_owner_enter(&kernel->owner, &mode)) {
        (void)jg_driver.cuModuleUnload(kernel->module);
        jg_context_leave(mode);
    }
    free(kernel);
}

jitgemm_status jg_kernel_load(jg_context *context, const jg_cubin *cubin, jg_kernel **kernel, jg_error *error) {
    jg_kernel *loaded = malloc(sizeof *loaded);
    if (!loaded) return JG_FAIL_HOST_MEMORY(error);
    *loaded = (jg_kernel){.references = 1, .holding_capture = JG_NO_CAPTURE, .owner = context->owner};

    const int mode = jg_gpu_relax_capture();
    const CUresult result = load_module(loaded, cubin, &context->device);
    jg_gpu_restore_capture(mode);
    if (result == CUDA_SUCCESS) {
        *kernel = loaded;
        return JITGEMM_OK;
    }
    unload(loaded);
    char action[96];
    const int version = jg_gpu_driver_version();
    snprintf(action, sizeof action, "load a kernel of %s into a driver for CUDA %d.%d", cubin->compiler, version / 1000,
             version % 1000 / 10);
    const jitgemm_status status = jg_driver_check(result, action, error);
    return is_refusal(result) ? JITGEMM_UNSUPPORTED : status;
}

jg_kernel *jg_kernel_retain(jg_kernel *kernel) {
    atomic_fetch_add(&kernel->references, 1);
    return kernel;
}

bool jg_kernel_is_shared(const jg_kernel *kernel) {
    return atomic_load(&kernel->references) > 1;
}

void jg_kernel_release(jg_kernel *kernel) {
    if (kernel && atomic_fetch_sub(&kernel->references, 1) == 1) unload(kernel);
}

static void abandon(jg_kernel *kernel) {
    jg_kernel *head = atomic_load(&abandoned);
    do kernel->next_abandoned = head;
    while (!atomic_compare_exchange_weak(&abandoned, &head, kernel));
}

static void let_go(void *resource) {
    jg_kernel *kernel = resource;
    if (atomic_fetch_sub(&kernel->references, 1) == 1) abandon(kernel);
}

jitgemm_status jg_kernel_hold(jg_kernel *kernel, const jg_stream *stream, jg_error *error) {
    jg_capture capture;
    JG_TRY(jg_capture_of(stream, &capture, error));
    if (atomic_load(&kernel->holding_capture) == capture.id) return JITGEMM_OK;
    JG_TRY(jg_capture_hold(&capture, jg_kernel_retain(kernel), let_go, error));
    atomic_store(&kernel->holding_capture, capture.id);
    return JITGEMM_OK;
}

void jg_kernel_collect(const jg_owner *owner) {
    for (jg_kernel *kernel = atomic_exchange(&abandoned, NULL), *next = NULL; kernel; kernel = next) {
        next = kernel->next_abandoned;
        /* Another context may have been destroyed since, and then its handle must not be used. */
        if (kernel->owner.id == owner->id)
            unload(kernel);
        else
            abandon(kernel);
    }
}
