/* The check of fused results, on the operands that the tuner lays out and fills. */
#include "core/public.h"
#include "core/simplify.h"
#include "fixture.h"
#include "tools.h"

#include "verify/contents.h"

#include <stdlib.h>

static void open_without_tuning(void) {
    open_runtime_with(JITGEMM_TUNE_NEVER);
}

TestSuite(fusions, .init = open_without_tuning, .fini = close_runtime);

static jg_key key_of(int64_t m, int64_t n, int64_t k, jitgemm_type a, jitgemm_type b, jitgemm_type d) {
    if (!device_has(a) || !device_has(d)) cr_skip_test("this GPU has no fp8");
    return (jg_key){m, n, k, 1,
                    .formats = {{a, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES},
                                {b, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES},
                                {d, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES}}};
}

/* Makes the check expect something else than was computed, as it would of a kernel with this mistake. */
typedef void (*mistake)(jg_problem *problem);

static jg_verdict verdict_on(const jg_check *check, mistake make) {
    jg_check mistaken = *check;
    if (make) make(&mistaken.problem);
    jg_verdict verdict;
    MUST(jg_check_expect(&mistaken, &error));
    MUST(jg_check_compare(&mistaken, &verdict, &error));
    return verdict;
}

/* On both kinds of data, the library's result passes and each of the mistakes, which end with NULL, is found. C is read
 * only where it is not D, so that the reference can be computed again. */
static void expect_to_find(jg_key key, const mistake *mistakes) {
    jg_rotation operands = jg_rotation_lay_out(&key, INT64_MAX / 2, 2);
    operands.beta = key.c_type ? 3 : 0;
    MUST(jg_memory_allocate(operands.bytes, &operands.memory, &error));
    for (int exact = 0; exact < 2; ++exact) {
        const jg_contents contents = exact ? jg_contents_exact(&key) : jg_contents_for_timing(&key);
        jg_check check = jg_rotation_check(&operands, jg_runtime_kernels(runtime), &stream);
        check.exact = exact;
        MUST(jg_contents_fill(&contents, &operands, check.kernels, &stream, &error));
        MUST(jg_check_poison(&check, &error));
        MUST(jg_contents_refill(&contents, &operands, check.kernels, &stream, &error));
        jg_public holder;
        const jitgemm_problem given = *jg_problem_public(&check.problem, &holder);
        MUST(jitgemm_gemm(runtime, &given, device.stream));

        const jg_verdict right = verdict_on(&check, NULL);
        cr_expect(right.passed, "exact %d: %s", exact, right.reason);
        if (exact && !key.program.node_count) cr_expect_eq(right.is_bit_for_bit, key.activation <= JITGEMM_RELU);
        for (int index = 0; mistakes[index]; ++index)
            cr_expect_not(verdict_on(&check, mistakes[index]).passed, "exact %d: mistake %d passed", exact, index);
    }
    jg_memory_free(operands.memory);
}

static void take_next_activation(jg_problem *problem) {
    problem->key.activation = problem->key.activation % JITGEMM_SILU + 1;
}

static void take_previous_activation(jg_problem *problem) {
    --problem->key.activation;
}

static void swap_factors(jg_problem *problem) {
    const uint64_t alpha_address = problem->storage[JG_ALPHA].address;
    problem->storage[JG_ALPHA].address = problem->storage[JG_BETA].address;
    problem->storage[JG_BETA].address = alpha_address;
}

static void forget_c(jg_problem *problem) {
    problem->beta = 0;
    problem->storage[JG_BETA].address = 0;
}

static void forget_d_scale(jg_problem *problem) {
    problem->storage[JG_D_SCALE].address = 0;
}

static void repeat_scale_across_a(jg_problem *problem) {
    problem->key.fusions[JG_A].scaling = JITGEMM_SCALE_TENSOR;
}

static void forget_scales_of_b(jg_problem *problem) {
    problem->key.fusions[JG_B].scaling = JITGEMM_NO_SCALES;
}

static void repeat_scale_across_b(jg_problem *problem) {
    if (problem->key.fusions[JG_B].scaling == JITGEMM_SCALE_CHANNEL && !jg_key_has_packed_weights(&problem->key))
        problem->key.fusions[JG_B].scaling = JITGEMM_SCALE_TENSOR;
    problem->storage[jg_block_scales_of(&problem->key, JG_B)].ld = 0;
}

static void repeat_scale_along_k(jg_problem *problem) {
    problem->storage[jg_block_scales_of(&problem->key, JG_B)].k_stride = 0;
}

static void repeat_bias_of_first_group(jg_problem *problem) {
    problem->storage[JG_BIAS].batch_stride = 0;
}

static void shift_groups(jg_problem *problem) {
    problem->storage[JG_GROUP_OFFSETS].address += sizeof(int32_t);
    --problem->key.batch;
}

static void forget_gate(jg_problem *problem) {
    problem->key.fusions[JG_B].is_gated = 0;
}

Test(fusions, one_gelu_does_not_pass_for_the_other) {
    jg_key key = key_of(9, 12, 40, JITGEMM_F16, JITGEMM_F16, JITGEMM_F32);
    key.activation = JITGEMM_GELU_ERF;
    key.device_factors = 1;
    expect_to_find(key, (mistake[]){take_previous_activation, take_next_activation, swap_factors, NULL});
}

Test(fusions, scales_by_channel_and_tensor_and_an_fp8_result) {
    jg_key key = key_of(9, 16, 48, JITGEMM_E4M3, JITGEMM_E4M3, JITGEMM_E4M3);
    key.fusions[JG_A].scaling = JITGEMM_SCALE_CHANNEL;
    key.fusions[JG_B].scaling = JITGEMM_SCALE_TENSOR;
    key.c_type = JITGEMM_BF16;
    key.activation = JITGEMM_RELU;
    expect_to_find(key, (mistake[]){repeat_scale_across_a, forget_scales_of_b, forget_c, forget_d_scale,
                                    take_previous_activation, NULL});
}

Test(fusions, scales_of_blocks) {
    jg_key key = key_of(5, 264, 400, JITGEMM_E4M3, JITGEMM_E4M3, JITGEMM_BF16);
    key.fusions[JG_A].scaling = JITGEMM_SCALE_1X128;
    key.fusions[JG_B].scaling = JITGEMM_SCALE_128X128;
    expect_to_find(key, (mistake[]){repeat_scale_across_a, repeat_scale_across_b, repeat_scale_along_k, NULL});
}

static void shift_channel_scales(jg_problem *problem) {
    problem->storage[JG_B_SCALES].address -= sizeof(float);
}

Test(fusions, floating_point_weights) {
    jg_key key = key_of(9, 16, 200, JITGEMM_BF16, JITGEMM_E2M1, JITGEMM_F32);
    key.fusions[JG_B].scaling = JITGEMM_SCALE_1X16;
    expect_to_find(key, (mistake[]){shift_channel_scales, repeat_scale_along_k, NULL});
    key.formats[JG_B].type = JITGEMM_E4M3;
    key.fusions[JG_B].scaling = JITGEMM_SCALE_1X64;
    expect_to_find(key, (mistake[]){shift_channel_scales, repeat_scale_along_k, repeat_scale_across_b, NULL});
}

Test(fusions, packed_weights) {
    for (jitgemm_type weights = JITGEMM_U8; weights <= JITGEMM_I4; ++weights) {
        jg_key key = key_of(5, 16, 168, JITGEMM_BF16, weights, JITGEMM_BF16);
        key.fusions[JG_B].scaling = JITGEMM_SCALE_1X64;
        expect_to_find(key, (mistake[]){repeat_scale_across_b, repeat_scale_along_k, NULL});
    }
}

Test(fusions, gates_and_groups) {
    jg_key key = key_of(30, 8, 40, JITGEMM_BF16, JITGEMM_BF16, JITGEMM_BF16);
    key.batch = 11;
    key.fusions[JG_A].is_grouped = key.fusions[JG_B].is_gated = 1;
    key.activation = JITGEMM_SILU;
    key.bias_type = key.c_type = JITGEMM_F32;
    key.bias_axis = JITGEMM_PER_COLUMN;
    expect_to_find(key, (mistake[]){forget_gate, shift_groups, repeat_bias_of_first_group, forget_c,
                                    take_previous_activation, NULL});
}

/* ---- Programs ---- */

#define PROGRAM(stored, largest, function)                                                                             \
    "x = acc * a:row + b:column; store(h, " stored "); amax(top, " largest "); " function "(x) * c:matrix + d:matrix"
enum { A_ROW = JG_PROGRAM_OPERAND, B_COLUMN, H, TOP, C_MATRIX, D_MATRIX };

static jg_key key_with_program(const char *text) {
    jg_key key = key_of(16, 16, 40, JITGEMM_BF16, JITGEMM_BF16, JITGEMM_F32);
    key.batch = 2;
    MUST(jg_key_read_epilogue(&key, text, &error));
    return key;
}

static void swap_operands(jg_problem *problem, int one, int other) {
    const uint64_t address = problem->storage[one].address;
    problem->storage[one].address = problem->storage[other].address;
    problem->storage[other].address = address;
}

static void swap_row_and_column(jg_problem *problem) {
    swap_operands(problem, A_ROW, B_COLUMN);
}

static void swap_matrices(jg_problem *problem) {
    swap_operands(problem, C_MATRIX, D_MATRIX);
}

static void repeat_matrix_of_first_entry(jg_problem *problem) {
    problem->storage[D_MATRIX].batch_stride = 0;
}

static void store_another_value(jg_problem *problem) {
    problem->key = key_with_program(PROGRAM("-x", "x", "tanh"));
}

static void take_smaller_amax(jg_problem *problem) {
    problem->key = key_with_program(PROGRAM("x", "x * 0.5", "tanh"));
}

static void take_larger_amax(jg_problem *problem) {
    problem->key = key_with_program(PROGRAM("x", "x * 2", "tanh"));
}

static void take_another_function(jg_problem *problem) {
    problem->key = key_with_program(PROGRAM("x", "x", "sigmoid"));
}

Test(fusions, programs_with_a_wrong_operand_store_or_amax) {
    expect_to_find(key_with_program(PROGRAM("x", "x", "tanh")),
                   (mistake[]){swap_row_and_column, swap_matrices, repeat_matrix_of_first_entry, store_another_value,
                               take_smaller_amax, take_larger_amax, take_another_function, NULL});
}

Test(groups, are_uneven_and_cover_all_rows) {
    for (int groups = 8; groups <= 128; groups *= 16) {
        const jg_key key = {.m = 8192, .batch = groups};
        int32_t *offsets = jg_contents_group_offsets(&key);
        int64_t smallest = key.m, largest = 0, empty = 0;
        for (int group = 0; group < groups; ++group) {
            const int64_t rows = offsets[group + 1] - offsets[group];
            empty += rows == 0;
            if (rows) smallest = jg_min(smallest, rows);
            largest = jg_max(largest, rows);
        }
        cr_expect(offsets[0] == 0 && offsets[groups] == key.m);
        cr_expect_float_eq((double)smallest * groups / key.m, 0.25, 0.05);
        cr_expect_float_eq((double)largest * groups / key.m, 2, 0.1);
        cr_expect_eq(empty > 0, groups > 8);
        free(offsets);
    }
}
