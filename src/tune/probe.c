#include "tune/probe.h"

#include <string.h>

jg_probe_matrix jg_probe_operand(const jg_problem *problem, jg_operand operand) {
    const jg_key *key = &problem->key;
    const jg_storage *storage = &problem->storage[operand];
    const bool row_major = key->formats[operand].order == JITGEMM_ROW_MAJOR;
    return (jg_probe_matrix){
        .address = storage->address,
        .rows = operand == JG_B ? key->k : key->m,
        .columns = operand == JG_A ? key->k : key->n,
        .batch = storage->batch_stride ? key->batch : 1,
        .row_stride = row_major ? storage->ld : 1,
        .column_stride = row_major ? 1 : storage->ld,
        .batch_stride = storage->batch_stride,
        .type = (int)key->formats[operand].type,
        .is_row_major = row_major,
    };
}

jg_probe_matrix jg_probe_bias(const jg_problem *problem) {
    const jg_key *key = &problem->key;
    const bool per_row = key->bias_axis == JITGEMM_PER_ROW;
    return (jg_probe_matrix){
        .address = problem->bias_address,
        .rows = per_row ? key->m : 1,
        .columns = per_row ? 1 : key->n,
        .batch = 1,
        .row_stride = per_row,
        .column_stride = !per_row,
        .type = (int)key->bias_type,
        .is_row_major = !per_row,
    };
}

int jg_probe_blocks(const jg_stream *stream, int64_t elements) {
    return (int)jg_max(
        1, jg_min(jg_divide_up(elements, JG_PROBE_RUN), (int64_t)32 * jg_context_device(stream->context)->sm_count));
}

/* The cache keeps the kernel loaded after this reference is gone. */
jitgemm_status jg_probe_launch(jg_kernels *kernels, const jg_stream *stream, const jg_recipe *recipe, int blocks,
                               const void *argument, size_t argument_bytes, jg_error *error) {
    jg_kernel *kernel;
    JG_TRY(jg_kernels_load(kernels, stream->context, recipe, &kernel, error));
    jg_launch launch = {.blocks = blocks, .threads = JG_PROBE_THREADS};
    memcpy(launch.argument, argument, argument_bytes);
    const jitgemm_status status = jg_kernel_launch(kernel, stream, &launch, error);
    jg_kernel_release(kernel);
    return status;
}
