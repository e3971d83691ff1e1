#include "plan/helpers.h"

enum { OLDEST_PDL_SM = 90, WARP_THREADS = 32 };

static bool has_fp8(const jg_device *device) {
    return device->sm >= jg_types[JITGEMM_E4M3].oldest_sm;
}

jg_recipe jg_helper_recipe(jg_helper helper, const jg_device *device) {
    static const char *const names[] = {"pack", "sort", "gather", "combine"};
    jg_recipe recipe = jg_recipe_start(names[helper]);
    if (helper == JG_GATHER_KERNEL) jg_recipe_define(&recipe, "has_fp8", has_fp8(device));
    return recipe;
}

bool jg_helper_goes_with(jg_helper helper, const jg_key *key) {
    if (helper == JG_PACK_KERNEL) return jg_key_has_packed_weights(key);
    const bool has_scales = key->fusions[JG_A].scaling || key->fusions[JG_B].scaling;
    return jg_key_is_grouped(key) ||
           (helper == JG_GATHER_KERNEL && has_scales && jg_type_bits(key->formats[JG_A].type) == 8);
}

jitgemm_status jg_pack_launch(jg_kernel *kernel, const jg_stream *stream, jg_pack_arguments job, jg_error *error) {
    const int64_t most_blocks = (int64_t)64 * jg_context_device(stream->context)->sm_count;
    for (job.step = 0; job.step < JG_PACK_STEPS; ++job.step) {
        const int64_t runs = job.step == JG_PACK_RUNS ? 8 * job.line_bytes / JG_RUN_BITS : WARP_THREADS;
        const int blocks = (int)jg_min(jg_divide_up(job.batch * job.channels * runs, JG_PACK_THREADS), most_blocks);
        if (blocks) JG_TRY(jg_kernel_launch_plainly(kernel, stream, blocks, JG_PACK_THREADS, &job, error));
    }
    return JITGEMM_OK;
}

static jitgemm_status launch_early(jg_kernel *kernel, const jg_stream *stream, jg_launch *launch, jg_error *error) {
    const bool has_pdl = jg_context_device(stream->context)->sm >= OLDEST_PDL_SM;
    launch->uses_pdl = has_pdl && jg_pdl_may_pay(stream);
    JG_TRY(jg_kernel_launch(kernel, stream, launch, error));
    if (has_pdl) jg_pdl_note_launch(stream);
    return JITGEMM_OK;
}

jitgemm_status jg_sort_launch(jg_kernel *kernel, const jg_stream *stream, jg_sort_arguments job, jg_error *error) {
    enum { THREAD_SLOTS = 4 };
    job.threads = (int)jg_min(jg_round_up(jg_divide_up(job.slots, THREAD_SLOTS), WARP_THREADS), JG_MOST_SORT_THREADS);
    jg_launch launch;
    jg_launch_plainly(&launch, job.experts + 1, job.threads, &job, sizeof job);
    launch.shared_bytes = JG_SORT_SHARED_BYTES;
    return launch_early(kernel, stream, &launch, error);
}

jitgemm_status jg_gather_launch(jg_kernel *kernel, const jg_stream *stream, const jg_gather_arguments *job,
                                int64_t rows, jg_error *error) {
    if (job->target.type == JITGEMM_E4M3 && !has_fp8(jg_context_device(stream->context)))
        return JG_UNSUPPORTED(error, "quantising to e4m3 needs sm_89");
    jg_launch launch;
    jg_launch_plainly(&launch, (int)rows, JG_ROW_THREADS, job, sizeof *job);
    launch.shared_bytes = JG_ROW_SHARED_BYTES;
    return launch_early(kernel, stream, &launch, error);
}

jitgemm_status jg_combine_launch(jg_kernel *kernel, const jg_stream *stream, const jg_combine_arguments *job,
                                 int64_t tokens, jg_error *error) {
    jg_launch launch;
    jg_launch_plainly(&launch, (int)(tokens * job->blocks_per_token), JG_ROW_THREADS, job, sizeof *job);
    return launch_early(kernel, stream, &launch, error);
}
