/* The benchmark's rotation, its spaced turns, and the plain GEMMs that stand for a grouped one. */
#include "bench/groups.h"
#include "bench/race.h"
#include "core/public.h"
#include "simulator/driver/stand_in.h"
#include "tune/tools.h"

static void open_without_tuning(void) {
    open_runtime_with(JITGEMM_TUNE_NEVER);
}

TestSuite(bench, .init = open_without_tuning, .fini = close_runtime);

static jg_key key_of(int64_t m, int64_t n, int64_t k, jitgemm_type input) {
    return (jg_key){m, n, k, 1,
                    .formats = {{input, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES},
                                {input, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES},
                                {JITGEMM_BF16, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES}}};
}

static int calls_on[64];

static jitgemm_status count_call(const contender *entry, int set, jg_error *cause) {
    (void)entry, (void)cause;
    ++calls_on[set];
    return JITGEMM_OK;
}

/* The calls launch nothing, so every launch is the spacer's. */
Test(bench, a_spaced_final_walks_a_gibibyte_with_a_kernel_before_each_call) {
    const jg_stand_in *driver = jg_stand_in_find();
    if (!driver) cr_skip_test("only the stand-in driver counts launches");
    jg_stream own;
    jg_spacer spacer = {0};
    MUST(jg_stream_create(stream.context, &own, &error));
    MUST(jg_memory_allocate(jg_spacer_bytes(0), &spacer.memory, &error));
    MUST(jg_spacer_load(&spacer, jg_runtime_kernels(runtime), &own, &error));
    const jg_key key = key_of(8, 4096, 4096, JITGEMM_BF16);
    const jg_rotation operands = race_lay_out(&key);
    cr_assert_eq(operands.sets, 32);

    contender entry = {"counter", &operands, &own, count_call, .spacer = &spacer, .turn.call_us = 1000};
    MUST(race_final(&(contender *){&entry}, 1, &error));
    for (int set = 0; set < operands.sets; ++set) cr_expect_eq(calls_on[set], 1, "set %d", set);
    const int64_t launches = driver->launches;
    MUST(race_replay(&entry, &error));
    cr_expect_eq(driver->launches - launches, operands.sets);

    race_release(&entry, 1);
    jg_stream_destroy(&own);
    jg_spacer_release(&spacer);
    jg_memory_free(spacer.memory);
}

Test(bench, block_scaled_groups_become_gemms_of_whole_fours_of_rows_with_the_same_product) {
    if (!device_has(JITGEMM_E4M3)) cr_skip_test("this GPU has no fp8");
    jg_key key = key_of(47, 128, 256, JITGEMM_E4M3);
    key.batch = 3;
    key.fusions[JG_A] = (jg_fusion){.scaling = JITGEMM_SCALE_1X128, .is_grouped = 1};
    key.fusions[JG_B].scaling = JITGEMM_SCALE_128X128;
    jg_rotation operands = jg_rotation_lay_out(&key, INT64_MAX / 2, 2);
    MUST(jg_memory_allocate(operands.bytes, &operands.memory, &error));
    MUST(race_fill(&operands, jg_runtime_kernels(runtime), &stream, &error));
    groups list;
    MUST(groups_list(&operands, &stream, &list, &error));
    cr_expect_eq(list.count, 4);

    for (int set = 0; set < operands.sets; ++set) {
        jg_check check = jg_rotation_check(&operands, jg_runtime_kernels(runtime), &stream);
        check.problem = jg_rotation_problem(&operands, set);
        MUST(jg_check_poison(&check, &error));
        MUST(jg_check_expect(&check, &error));
        for (const group *part = list.items; part < list.items + list.count; ++part) {
            const jg_problem problem = group_problem(&list, part, &operands, set);
            cr_expect(part->rows % 4 == 0 && problem.storage[JG_A_SCALES].address % 16 == 0);
            jg_public holder;
            MUST(jitgemm_gemm(runtime, jg_problem_public(&problem, &holder), device.stream));
        }
        jg_verdict verdict;
        MUST(jg_check_compare(&check, &verdict, &error));
        cr_expect(verdict.passed, "set %d: %s", set, verdict.reason);
    }
    groups_release(&list);
    jg_memory_free(operands.memory);
}
