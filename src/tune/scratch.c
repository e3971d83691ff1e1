#include "tune/scratch.h"

#include "plan/emulation.h"
#include "verify/contents.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_SETS = 512,   /* beyond which recording the calls would take longer than racing them */
    SLICE_STEP = 512, /* a slice keeps each size modulo this, and so its alignment and partial tiles */
    MIN_SLICED_SIZE = 4 * SLICE_STEP,
    LEAST_L2_PASSES = 2,
    MOST_L2_PASSES = 16,   /* the rotation's bytes over the L2's */
    WORKSPACE_DIVISOR = 5, /* operands leave this part of a small allowance for workspace */
};
static const int64_t most_bytes = 4096 * JG_MIB;
static const int64_t least_bytes_for_slices = 512 * JG_MIB; /* a smaller slice says little about the whole */
static const double longest_call_us = 5000;

/* Returns the bytes of all. */
static int64_t lay_out(jg_scratch *scratch, int l2_passes, const jg_device *device) {
    scratch->timing = jg_rotation_lay_out(&scratch->key, l2_passes * device->l2_bytes, MAX_SETS);
    scratch->timing.alpha = jg_distribution_fitting_alpha(&scratch->key);
    scratch->exact = jg_rotation_lay_out_after(&scratch->timing);
    scratch->spacer.flush_bytes = jg_spacer_flush_bytes(device);
    return scratch->exact.bytes + jg_spacer_bytes(scratch->spacer.flush_bytes);
}

/* Loads with an eviction hint can leave part of a rotation in the L2, however much they stream. So the rotation grows
 * to what a long turn reads, as far as `limit_bytes` allows. Returns the bytes of all. */
static int64_t lay_out_long_turn(jg_scratch *scratch, double call_us, int64_t limit_bytes, const jg_device *device) {
    const double set_bytes = (double)jg_rotation_lay_out(&scratch->key, 0, 1).bytes;
    const double turn_bytes = set_bytes * floor(JG_LONGEST_COLD_TURN_US / call_us);
    int passes = (int)fmax(fmin(ceil(turn_bytes / (double)device->l2_bytes), MOST_L2_PASSES), LEAST_L2_PASSES);
    while (passes > LEAST_L2_PASSES && lay_out(scratch, passes, device) > limit_bytes) --passes;
    return lay_out(scratch, passes, device);
}

/* Halves the batch, else the longest size. Groups take their rows with them. */
static bool slice(jg_key *key) {
    if (key->batch > 1) {
        const int64_t batch = jg_divide_up(key->batch, 2);
        if (jg_key_is_grouped(key)) key->m = jg_divide_up(key->m * batch, key->batch);
        key->batch = batch;
        return true;
    }
    int64_t *longest = key->m >= key->n ? &key->m : &key->n;
    if (key->k > *longest) longest = &key->k;
    if (*longest < MIN_SLICED_SIZE) return false;
    *longest = *longest / 2 / SLICE_STEP * SLICE_STEP + *longest % SLICE_STEP;
    return true;
}

/* An emulated product cannot do with little workspace. */
static bool lacks_room(const jg_scratch *scratch, int64_t bytes, int64_t operand_limit_bytes, int64_t allowed_bytes) {
    return bytes > operand_limit_bytes || bytes + jg_emulation_assumed_bytes(&scratch->key) > allowed_bytes;
}

jitgemm_status jg_scratch_allocate(jg_scratch *scratch, const jg_key *key, double estimate_us, int64_t limit_bytes,
                                   const jg_device *device, jg_error *error) {
    *scratch = (jg_scratch){.key = *key};
    int64_t free_bytes;
    JG_TRY(jg_memory_available(&free_bytes, error));
    const int64_t allowed_bytes = jg_min(free_bytes / 2, limit_bytes ? limit_bytes : most_bytes);
    const bool may_slice = free_bytes / 2 >= least_bytes_for_slices;
    const int64_t workspace_bytes = jg_min(JG_DEFAULT_WORKSPACE_BYTES, allowed_bytes / WORKSPACE_DIVISOR);
    const int64_t operand_limit_bytes = may_slice ? allowed_bytes - workspace_bytes : allowed_bytes;

    bool is_sliced = may_slice;
    while (is_sliced && estimate_us * jg_key_operations(&scratch->key) / jg_key_operations(key) > longest_call_us)
        is_sliced = slice(&scratch->key);
    int64_t bytes = lay_out(scratch, LEAST_L2_PASSES, device);
    scratch->is_cramped = lacks_room(scratch, bytes, operand_limit_bytes, allowed_bytes) && limit_bytes;
    while (lacks_room(scratch, bytes, operand_limit_bytes, allowed_bytes) && may_slice && slice(&scratch->key))
        bytes = lay_out(scratch, LEAST_L2_PASSES, device);
    if (bytes > operand_limit_bytes)
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY,
                       "timing needs %" PRId64 " MiB, and the GPU has only %" PRId64 " MiB free",
                       jg_divide_up(bytes, JG_MIB), free_bytes / JG_MIB);
    const double call_us = estimate_us * jg_key_operations(&scratch->key) / jg_key_operations(key);
    bytes = lay_out_long_turn(
        scratch, call_us, allowed_bytes - jg_max(workspace_bytes, jg_emulation_assumed_bytes(&scratch->key)), device);
    JG_TRY(jg_memory_allocate(bytes, &scratch->memory, error));
    scratch->timing.memory = scratch->exact.memory = scratch->memory;
    scratch->spacer.memory = scratch->memory + (uint64_t)scratch->exact.bytes;
    scratch->spare_bytes = allowed_bytes - bytes;
    return JITGEMM_OK;
}

void jg_scratch_free(jg_scratch *scratch) {
    jg_memory_free(scratch->workspace);
    jg_memory_free(scratch->memory);
    *scratch = (jg_scratch){0};
}

jitgemm_status jg_scratch_fill(const jg_scratch *scratch, jg_kernels *kernels, const jg_stream *stream,
                               jg_error *error) {
    /* NaNs or ones in the padding show a candidate that lets any of it into a sum. For XOR the two must differ. */
    const jg_problem problem = jg_rotation_problem(&scratch->exact, 0);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const uint8_t padding = scratch->key.math == JITGEMM_MATH_XOR && input == JG_B ? 0x55 : 0xff;
        JG_TRY(jg_memory_set(stream, problem.storage[input].address, padding, jg_problem_span_bytes(&problem, input),
                             error));
    }
    const jg_contents exact = jg_contents_exact(&scratch->key), timing = jg_contents_for_timing(&scratch->key);
    JG_TRY(jg_contents_fill(&exact, &scratch->exact, kernels, stream, error));
    return jg_contents_fill(&timing, &scratch->timing, kernels, stream, error);
}

int64_t jg_scratch_workspace_limit_bytes(const jg_scratch *scratch) {
    return jg_min(scratch->spare_bytes, jg_max(JG_DEFAULT_WORKSPACE_BYTES, jg_emulation_assumed_bytes(&scratch->key)));
}

jitgemm_status jg_scratch_reserve_workspace(jg_scratch *scratch, int64_t bytes, jg_error *error) {
    if (bytes <= scratch->workspace_bytes) return JITGEMM_OK;
    const int64_t roomy_bytes = jg_min(2 * bytes, jg_scratch_workspace_limit_bytes(scratch));
    jg_memory_free(scratch->workspace);
    scratch->workspace = 0;
    scratch->workspace_bytes = 0;
    JG_TRY(jg_memory_allocate(roomy_bytes, &scratch->workspace, error));
    scratch->workspace_bytes = roomy_bytes;
    return JITGEMM_OK;
}
