/* What is timed in place of a problem that is too large or too slow to race. */
#include "expect.h"

#include "tune/scratch.h"
#include "verify/check.h"

STAND_IN_SUITE(scratch);

static jg_device h100;
static jg_error error;
static int64_t limit_bytes;

static jg_key key_of(int64_t m, int64_t n, int64_t k, int64_t batch) {
    jg_key key = usual_key();
    key.m = m, key.n = n, key.k = k, key.batch = batch;
    return key;
}

static jitgemm_status allocate(jg_scratch *scratch, jg_key key, double estimate_us, int64_t free_mib) {
    MUST(jg_device_named("h100", &h100, &error));
    stand_in->memory_bytes = free_mib * JG_MIB;
    return jg_scratch_allocate(scratch, &key, estimate_us, limit_bytes, &h100, &error);
}

Test(scratch, a_problem_that_fits_is_whole_and_rotates_past_twice_the_l2) {
    jg_scratch scratch;
    const jg_key key = key_of(1024, 1024, 1024, 2);
    MUST(allocate(&scratch, key, 10, 1024));
    cr_expect_arr_eq(&scratch.key, &key, sizeof key);
    cr_expect_gt(scratch.timing.sets * (12 * JG_MIB), 2 * h100.l2_bytes);
    jg_scratch_free(&scratch);
    cr_expect_eq(stand_in->allocated_bytes, 0);
}

Test(scratch, weights_rotate_as_far_past_the_l2_as_the_limit_allows) {
    const int64_t limits_mib[] = {0, 448}, least_mib[] = {800, 200};
    for (int index = 0; index < JG_COUNT(limits_mib); ++index) {
        jg_scratch scratch;
        limit_bytes = limits_mib[index] * JG_MIB;
        MUST(allocate(&scratch, key_of(8, 4096, 4096, 1), 12, 80000));
        cr_expect_geq(scratch.timing.sets * INT64_C(32), least_mib[index]);
        cr_expect_not(scratch.is_cramped);
        cr_expect_gt(scratch.spacer.flush_bytes, h100.l2_bytes);
        cr_expect_eq(scratch.spacer.memory + jg_spacer_bytes(scratch.spacer.flush_bytes),
                     scratch.memory + stand_in->allocated_bytes);
        if (limit_bytes) cr_expect_leq(stand_in->allocated_bytes + limit_bytes / 5, limit_bytes);
        jg_scratch_free(&scratch);
    }
}

Test(scratch, a_slice_fits_half_of_memory_and_keeps_the_partial_tiles) {
    const jg_key keys[] = {key_of(100003, 70001, 9000, 1), key_of(17, 33, 4000000007, 1), key_of(3, 2147483905, 8, 1),
                           key_of(520, 264, 72, 1000001)};
    for (const jg_key *key = keys; key < keys + JG_COUNT(keys); ++key) {
        jg_scratch scratch;
        MUST(allocate(&scratch, *key, 10, 1024));
        const jg_key *slice = &scratch.key;
        const jg_key_text text = jg_key_describe(slice);
        cr_expect_lt(jg_key_operations(slice), jg_key_operations(key), "%s", text.text);
        cr_expect(slice->m % 512 == key->m % 512 && slice->n % 512 == key->n % 512 && slice->k % 512 == key->k % 512,
                  "%s", text.text);
        cr_expect_arr_eq(slice->formats, key->formats, sizeof key->formats);
        cr_expect_leq(stand_in->allocated_bytes + jg_scratch_workspace_limit_bytes(&scratch), 512 * JG_MIB);

        const jg_problem last = jg_rotation_problem(&scratch.timing, scratch.timing.sets - 1);
        cr_expect_leq(last.storage[JG_D].address + jg_problem_span_bytes(&last, JG_D) + JG_GUARD_BYTES,
                      scratch.memory + stand_in->allocated_bytes, "%s", text.text);
        jg_scratch_free(&scratch);
    }
}

Test(scratch, a_limit_holds_with_the_workspace_and_slices_only_what_exceeds_it) {
    limit_bytes = 448 * JG_MIB;
    for (int64_t size = 4096; size <= 16384; size *= 2) {
        jg_scratch scratch;
        MUST(allocate(&scratch, key_of(size, size, size, 1), 10, 80000));
        cr_expect_leq(stand_in->allocated_bytes + jg_scratch_workspace_limit_bytes(&scratch), limit_bytes);
        cr_expect_eq(scratch.is_cramped, size > 4096);
        cr_expect_eq(scratch.key.m == size && scratch.key.n == size && scratch.key.k == size, size == 4096);
        jg_scratch_free(&scratch);
    }
}

Test(scratch, a_slow_problem_is_sliced_by_its_batch_first) {
    jg_scratch scratch;
    MUST(allocate(&scratch, key_of(4096, 64, 64, 64), 1e5, 1024));
    cr_expect(scratch.key.batch < 64 && scratch.key.m == 4096, "%s", jg_key_describe(&scratch.key).text);
    jg_scratch_free(&scratch);
}

Test(scratch, a_slice_of_groups_keeps_their_mean_size) {
    jg_scratch scratch;
    jg_key key = key_of(6400, 64, 64, 64);
    key.fusions[JG_A].is_grouped = 1;
    MUST(allocate(&scratch, key, 3e4, 1024));
    cr_expect(scratch.key.batch == 8 && scratch.key.m == 800, "%s", jg_key_describe(&scratch.key).text);
    jg_scratch_free(&scratch);
}

Test(scratch, too_little_memory_for_a_telling_slice_is_a_failure) {
    jg_scratch scratch;
    cr_expect_eq(allocate(&scratch, key_of(16384, 16384, 16384, 1), 10, 900), JITGEMM_OUT_OF_MEMORY);
    cr_expect_eq(stand_in->allocated_bytes, 0);
}
