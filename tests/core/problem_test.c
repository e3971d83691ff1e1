/* Transposing, cutting and packing problems, in every layout. */
#include "core/public.h"
#include "core/validate.h"

#include <criterion/criterion.h>

enum { LAYOUTS = 8 };

static jg_problem problem_in_layout(int layout) {
    jg_problem problem = {
        .key = {.m = 48, .n = 80, .k = 24, .batch = 3}, .storage[JG_BIAS].address = 0x4000000, .alpha = 2};
    problem.key.bias_type = JITGEMM_F32;
    problem.key.bias_axis = JITGEMM_PER_ROW;
    for (int operand = 0; operand < JG_MATRICES; ++operand) {
        const jitgemm_order order = layout >> operand & 1 ? JITGEMM_COL_MAJOR : JITGEMM_ROW_MAJOR;
        problem.key.formats[operand] = (jg_format){operand == JG_D ? JITGEMM_F32 : JITGEMM_F16, order, 4};
        problem.storage[operand] =
            (jg_storage){0x1000000UL * (operand + 1) + 4, 100 + 2 * operand, .batch_stride = 20000};
    }
    return problem;
}

static uint64_t address_of(const jg_problem *problem, jg_operand operand, int64_t entry, int64_t row, int64_t column) {
    const jg_storage *storage = &problem->storage[operand];
    const jg_format *format = &problem->key.formats[operand];
    const int64_t within = format->order == JITGEMM_ROW_MAJOR ? row * storage->ld + column : column * storage->ld + row;
    return storage->address + (uint64_t)((entry * storage->batch_stride + within) * jg_type_bytes(format->type));
}

Test(problem, its_transposed_twin_names_the_same_elements) {
    for (int layout = 0; layout < LAYOUTS; ++layout) {
        const jg_problem problem = problem_in_layout(layout), twin = jg_problem_transposed(&problem);
        cr_expect(twin.key.m == 80 && twin.key.n == 48 && twin.key.k == 24);
        cr_expect_eq(address_of(&twin, JG_A, 2, 5, 7), address_of(&problem, JG_B, 2, 7, 5));
        cr_expect_eq(address_of(&twin, JG_B, 2, 5, 7), address_of(&problem, JG_A, 2, 7, 5));
        cr_expect_eq(address_of(&twin, JG_D, 2, 5, 7), address_of(&problem, JG_D, 2, 7, 5));
        cr_expect_eq(twin.key.bias_axis, JITGEMM_PER_COLUMN);
        const jg_problem again = jg_problem_transposed(&twin);
        cr_expect_arr_eq(&again, &problem, sizeof problem);
    }
}

Test(problem, twins_have_one_canonical_key) {
    for (int layout = 0; layout < LAYOUTS; ++layout) {
        const jg_key key = problem_in_layout(layout).key, twin = jg_key_transposed(&key);
        const jg_key canonical = jg_key_canonical(&key), twins = jg_key_canonical(&twin);
        cr_expect_eq(canonical.formats[JG_D].order, JITGEMM_ROW_MAJOR);
        cr_expect_arr_eq(&canonical, &twins, sizeof canonical);
    }
}

Test(problem, a_part_starts_where_it_was_cut) {
    for (int layout = 0; layout < LAYOUTS; ++layout) {
        const jg_problem problem = problem_in_layout(layout);
        const jg_problem part = jg_problem_part(&problem, (jg_block){1, 16, 32}, (jg_block){2, 20, 30});
        cr_expect(part.key.batch == 2 && part.key.m == 20 && part.key.n == 30 && part.key.k == 24);
        cr_expect_eq(address_of(&part, JG_A, 1, 2, 3), address_of(&problem, JG_A, 2, 18, 3));
        cr_expect_eq(address_of(&part, JG_B, 1, 2, 3), address_of(&problem, JG_B, 2, 2, 35));
        cr_expect_eq(address_of(&part, JG_D, 1, 2, 3), address_of(&problem, JG_D, 2, 18, 35));
        cr_expect_eq(part.storage[JG_BIAS].address, problem.storage[JG_BIAS].address + 16 * sizeof(float));
    }
}

Test(problem, a_span_ends_with_the_last_element) {
    for (int layout = 0; layout < LAYOUTS; ++layout) {
        const jg_problem problem = problem_in_layout(layout);
        cr_expect_eq(problem.storage[JG_D].address + (uint64_t)jg_problem_span_bytes(&problem, JG_D),
                     address_of(&problem, JG_D, 2, 47, 79) + sizeof(float));
    }
}

Test(problem, a_packed_problem_passes_through_the_public_form_with_its_key) {
    static const int64_t sizes[] = {1, 7, 64};
    for (int variant = 0; variant < LAYOUTS * 3 * 3 * 3; ++variant) {
        jg_key key = problem_in_layout(variant % LAYOUTS).key;
        key.m = key.batch = sizes[variant / LAYOUTS % 3];
        key.k = sizes[variant / LAYOUTS / 3 % 3];
        for (int operand = 0; operand < JG_MATRICES; ++operand)
            key.formats[operand].align_bytes = 4 << (variant / LAYOUTS / 9 + operand) % 3;

        jg_problem packed = jg_problem_packed(&key), checked;
        packed.storage[JG_BIAS].address = 0x4000000;
        for (int operand = 0; operand < JG_MATRICES; ++operand)
            packed.storage[operand].address += 0x1000000UL * (operand + 1);
        jg_public holder;
        const jitgemm_problem given = *jg_problem_public(&packed, &holder);
        jg_error error;
        cr_assert_eq(jg_validate_problem(&given, &checked, &error), JITGEMM_OK, "%s", error.message);
        cr_expect_arr_eq(&checked.key, &key, sizeof key, "%s", jg_key_describe(&key).text);
    }
}

Test(problem, a_description_has_every_field_of_the_key) {
    const jg_key key = problem_in_layout(2).key;
    cr_expect_str_eq(jg_key_describe(&key).text, "48x80x24 rcr f16>f32 batch 3 f32 row bias align 4,4,4");
}

Test(problem, group_offsets_and_packed_scales_have_no_place_among_the_epilogue_operands) {
    jg_key key = problem_in_layout(0).key;
    key.formats[JG_B].type = JITGEMM_I4;
    key.fusions[JG_B].scaling = JITGEMM_SCALE_1X32;
    key.fusions[JG_A].is_grouped = 1;
    cr_expect_eq(jg_key_operands(&key) ^ jg_key_epilogue_operands(&key),
                 1U << JG_A | 1U << JG_B | 1U << JG_GROUP_OFFSETS | 1U << JG_WEIGHT_SCALES);
}
