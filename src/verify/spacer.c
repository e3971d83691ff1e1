#include "verify/spacer.h"

#include <arguments/spacer.h>

enum { FLUSH_BLOCKS_PER_SM = 8 }; /* enough loads in flight to keep memory busy */

jg_recipe jg_spacer_recipe(void) {
    return jg_recipe_start("spacer");
}

int64_t jg_spacer_flush_bytes(const jg_device *device) {
    return jg_round_up(device->l2_bytes * 3 / 2, JG_SPACER_READ_BYTES);
}

int64_t jg_spacer_bytes(int64_t flush_bytes) {
    return JG_SPACER_OUTPUT_BYTES + flush_bytes;
}

jitgemm_status jg_spacer_load(jg_spacer *spacer, jg_kernels *kernels, const jg_stream *stream, jg_error *error) {
    const jg_recipe recipe = jg_spacer_recipe();
    spacer->stream = stream;
    return jg_kernels_load(kernels, stream->context, &recipe, &spacer->kernel, error);
}

void jg_spacer_release(jg_spacer *spacer) {
    jg_kernel_release(spacer->kernel);
    spacer->kernel = NULL;
}

static jitgemm_status launch(const jg_spacer *spacer, int64_t blocks, int64_t input_bytes, jg_error *error) {
    const jg_spacer_arguments arguments = {spacer->memory, spacer->memory + JG_SPACER_OUTPUT_BYTES, input_bytes};
    return jg_kernel_launch_plainly(spacer->kernel, spacer->stream, (int)blocks, JG_SPACER_THREADS, &arguments, error);
}

static int64_t sm_count(const jg_spacer *spacer) {
    return jg_context_device(spacer->stream->context)->sm_count;
}

jitgemm_status jg_spacer_queue(const jg_spacer *spacer, jg_error *error) {
    return launch(spacer, jg_min(JG_SPACER_BLOCKS, jg_divide_up(sm_count(spacer), 4)), 0, error);
}

jitgemm_status jg_spacer_queue_flush(const jg_spacer *spacer, jg_error *error) {
    const int64_t useful_blocks = jg_divide_up(spacer->flush_bytes, (int64_t)JG_SPACER_THREADS * JG_SPACER_READ_BYTES);
    return launch(spacer, jg_min(useful_blocks, FLUSH_BLOCKS_PER_SM * sm_count(spacer)), spacer->flush_bytes, error);
}
