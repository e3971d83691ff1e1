/* The runtime's helper kernels, which stay loaded until it closes and are found without a lock. */
#include "core/exit.h"
#include "runtime/state.h"

#include <stdlib.h>

struct jg_loaded_helper {
    jg_loaded_helper *next;
    const jg_context *context;
    jg_helper helper;
    jg_kernel *kernel;
};

static jitgemm_status load(jitgemm_runtime *runtime, jg_context *context, jg_helper helper, jg_kernel **kernel,
                           jg_error *error) {
    const jg_recipe recipe = jg_helper_recipe(helper, jg_context_device(context));
    const int capture_mode = jg_gpu_relax_capture();
    jg_exit_hold();
    const jitgemm_status status = jg_kernels_load(runtime->chooser.search.kernels, context, &recipe, kernel, error);
    jg_exit_release();
    jg_exit_linger();
    jg_gpu_restore_capture(capture_mode);
    return status;
}

/* Two threads may each list the same helper, which is harmless. */
jitgemm_status jg_helpers_get(jitgemm_runtime *runtime, const jg_stream *stream, jg_helper helper, jg_kernel **kernel,
                              jg_error *error) {
    for (const jg_loaded_helper *loaded = runtime->helpers; loaded; loaded = loaded->next) {
        *kernel = loaded->kernel;
        if (loaded->context == stream->context && loaded->helper == helper) return JITGEMM_OK;
    }
    jg_loaded_helper *added = malloc(sizeof *added);
    if (!added) return JG_FAIL_HOST_MEMORY(error);
    const jitgemm_status status = load(runtime, stream->context, helper, kernel, error);
    if (status != JITGEMM_OK) {
        free(added);
        return status;
    }
    *added = (jg_loaded_helper){runtime->helpers, stream->context, helper, *kernel};
    while (!atomic_compare_exchange_weak(&runtime->helpers, &added->next, added)) {
    }
    return JITGEMM_OK;
}

void jg_helpers_release(jitgemm_runtime *runtime) {
    for (jg_loaded_helper *loaded = runtime->helpers, *next; loaded; loaded = next) {
        next = loaded->next;
        jg_kernel_release(loaded->kernel);
        free(loaded);
    }
}
