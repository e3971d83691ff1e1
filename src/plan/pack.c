#include "plan/pack.h"

jg_recipe jg_pack_recipe(void) {
    return jg_recipe_start("pack");
}

jitgemm_status jg_pack_launch(jg_kernel *kernel, const jg_stream *stream, jg_pack_arguments job, jg_error *error) {
    const int64_t most_blocks = (int64_t)64 * jg_context_device(stream->context)->sm_count;
    for (job.step = 0; job.step < JG_PACK_STEPS; ++job.step) {
        const int64_t tasks =
            job.batch * job.channels * (job.step == JG_PACK_RUNS ? 8 * job.line_bytes / JG_RUN_BITS : 1);
        const int blocks = (int)jg_min(jg_divide_up(tasks, JG_PACK_THREADS), most_blocks);
        if (blocks) JG_TRY(jg_kernel_launch_plainly(kernel, stream, blocks, JG_PACK_THREADS, &job, error));
    }
    return JITGEMM_OK;
}
