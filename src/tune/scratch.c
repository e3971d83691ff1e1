#include "tune/scratch.h"

#include "plan/plan.h"
#include "tune/check.h"
#include "tune/distribution.h"

#include <inttypes.h>

enum {
    MAX_SETS = 512, /* beyond which recording the calls would take longer than racing them */
    REGION_ALIGN_BYTES = 256,
    SLICE_STEP = 512, /* a slice keeps each size modulo this, and so its alignment and partial tiles */
    MIN_SLICED_SIZE = 4 * SLICE_STEP,
};
static const int64_t limit_bytes = 4096 * JG_MIB;
static const int64_t least_bytes_for_slices = 512 * JG_MIB; /* a smaller slice says little about the whole */
static const double longest_call_us = 5000;

/* Each input's region has one more set than those for timing: the exact one. Returns the bytes of all. */
static int64_t lay_out(jg_scratch *scratch, const jg_device *device) {
    const jg_problem packed = jg_problem_packed(&scratch->key);
    int64_t touched_bytes = 0;
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        const int64_t span_bytes = jg_problem_span_bytes(&packed, operand);
        const int64_t guard_bytes = operand == JG_D ? 2 * JG_GUARD_BYTES : 0;
        scratch->set_bytes[operand] = jg_round_up(span_bytes + JG_FULL_ALIGN_BYTES + guard_bytes, REGION_ALIGN_BYTES);
        touched_bytes += span_bytes;
    }
    scratch->sets = (int)jg_min(2 * device->l2_bytes / touched_bytes + 1, MAX_SETS);
    const int64_t bias_element_bytes = packed.key.bias_type ? jg_type_bytes(packed.key.bias_type) : 0;
    scratch->bias_bytes = jg_round_up(bias_element_bytes * jg_max(packed.key.m, packed.key.n), REGION_ALIGN_BYTES);

    int64_t offset = JG_CHECK_STATE_BYTES;
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        scratch->regions[operand] = (uint64_t)offset;
        offset += scratch->set_bytes[operand] * (scratch->sets + (operand != JG_D));
    }
    scratch->bias = (uint64_t)offset;
    return offset + 2 * scratch->bias_bytes;
}

/* Halves the batch, else the longest size. */
static bool slice(jg_key *key) {
    if (key->batch > 1) {
        key->batch = jg_divide_up(key->batch, 2);
        return true;
    }
    int64_t *longest = key->m >= key->n ? &key->m : &key->n;
    if (key->k > *longest) longest = &key->k;
    if (*longest < MIN_SLICED_SIZE) return false;
    *longest = *longest / 2 / SLICE_STEP * SLICE_STEP + *longest % SLICE_STEP;
    return true;
}

jitgemm_status jg_scratch_allocate(jg_scratch *scratch, const jg_key *key, double estimate_us, const jg_device *device,
                                   jg_error *error) {
    *scratch = (jg_scratch){.key = *key};
    int64_t free_bytes;
    JG_TRY(jg_memory_available(&free_bytes, error));
    const int64_t allowed_bytes = jg_min(free_bytes / 2, limit_bytes);
    const bool may_slice = allowed_bytes >= least_bytes_for_slices;
    const int64_t operand_limit_bytes = may_slice ? allowed_bytes - JG_DEFAULT_WORKSPACE_BYTES : allowed_bytes;

    int64_t bytes = lay_out(scratch, device);
    while ((bytes > operand_limit_bytes ||
            estimate_us * jg_key_operations(&scratch->key) / jg_key_operations(key) > longest_call_us) &&
           may_slice && slice(&scratch->key))
        bytes = lay_out(scratch, device);
    if (bytes > operand_limit_bytes)
        return JG_FAIL(error, JITGEMM_OUT_OF_MEMORY,
                       "timing needs %" PRId64 " MiB, and the GPU has only %" PRId64 " MiB free",
                       jg_divide_up(bytes, JG_MIB), free_bytes / JG_MIB);
    JG_TRY(jg_memory_allocate(bytes, &scratch->memory, error));
    scratch->check_state = scratch->memory;
    scratch->spare_bytes = allowed_bytes - bytes;
    return JITGEMM_OK;
}

void jg_scratch_free(jg_scratch *scratch) {
    jg_memory_free(scratch->workspace);
    jg_memory_free(scratch->memory);
    *scratch = (jg_scratch){0};
}

static jg_problem problem_of(const jg_scratch *scratch, int input_set, int output_set) {
    jg_problem problem = jg_problem_packed(&scratch->key);
    problem.alpha = jg_distribution_fitting_alpha(&scratch->key);
    for (jg_operand operand = JG_A; operand < JG_OPERANDS; ++operand) {
        const int64_t offset = operand == JG_D ? output_set * scratch->set_bytes[JG_D] + JG_GUARD_BYTES
                                               : input_set * scratch->set_bytes[operand];
        problem.storage[operand].address += scratch->memory + scratch->regions[operand] + (uint64_t)offset;
    }
    if (scratch->bias_bytes)
        problem.bias_address =
            scratch->memory + scratch->bias + (input_set == scratch->sets ? (uint64_t)scratch->bias_bytes : 0);
    return problem;
}

jg_problem jg_scratch_timing_problem(const jg_scratch *scratch, int set) {
    return problem_of(scratch, set % scratch->sets, set % scratch->sets);
}

jg_problem jg_scratch_exact_problem(const jg_scratch *scratch) {
    return problem_of(scratch, scratch->sets, 0);
}

/* All of an input's timing sets as one long row. */
static jg_problem timing_region(const jg_scratch *scratch, jg_operand input) {
    const jitgemm_type type = scratch->key.formats[input].type;
    const int64_t elements = scratch->sets * scratch->set_bytes[input] * 8 / jg_type_bits(type);
    return (jg_problem){
        .key = {.m = 1, .k = elements, .batch = 1, .formats[JG_A] = {type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES}},
        .storage[JG_A] = {.address = scratch->memory + scratch->regions[input], .ld = elements},
    };
}

jitgemm_status jg_scratch_fill(const jg_scratch *scratch, jg_kernels *kernels, const jg_stream *stream,
                               jg_error *error) {
    const jg_problem exact = jg_scratch_exact_problem(scratch), timing = jg_scratch_timing_problem(scratch, 0);
    for (jg_operand input = JG_A; input <= JG_B; ++input) {
        const jg_problem region = timing_region(scratch, input);
        const jitgemm_type type = scratch->key.formats[input].type;
        const jg_distribution gaussian = jg_distribution_for_timing(type, input);
        const jg_distribution whole_numbers = jg_type_is_integer(type) ? gaussian : jg_distribution_exact(input);
        JG_TRY(jg_fill_operand(kernels, stream, &region, JG_A, &gaussian, error));

        /* NaNs or ones in the padding show a candidate that lets any of it into a sum. For XOR the two must differ. */
        const uint8_t padding = scratch->key.math == JITGEMM_MATH_XOR && input == JG_B ? 0x55 : 0xff;
        JG_TRY(
            jg_memory_set(stream, exact.storage[input].address, padding, jg_problem_span_bytes(&exact, input), error));
        JG_TRY(jg_fill_operand(kernels, stream, &exact, input, &whole_numbers, error));
    }
    const jg_distribution gaussian = jg_distribution_for_timing(scratch->key.formats[JG_D].type, JG_OPERANDS);
    const jg_distribution whole_numbers = jg_distribution_exact(JG_OPERANDS);
    JG_TRY(jg_fill_bias(kernels, stream, &timing, &gaussian, error));
    return jg_fill_bias(kernels, stream, &exact, &whole_numbers, error);
}

int64_t jg_scratch_workspace_limit_bytes(const jg_scratch *scratch) {
    return jg_min(scratch->spare_bytes, JG_DEFAULT_WORKSPACE_BYTES);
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
