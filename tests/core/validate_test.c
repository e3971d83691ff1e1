/* What a caller may pass, and what they are told otherwise. */
#include "core/validate.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

static jg_problem problem;
static jg_error error;

static void *at(uintptr_t address) {
    return (void *)address;
}

/* 8x24x16, rcr. */
static jitgemm_problem valid_problem(void) {
    jitgemm_problem p = JITGEMM_PROBLEM_INIT;
    p.m = 8, p.n = 24, p.k = 16;
    p.a = (jitgemm_input){.data = at(0x100000), .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    p.b = (jitgemm_input){.data = at(0x200000), .type = JITGEMM_BF16, .order = JITGEMM_COL_MAJOR};
    p.d = (jitgemm_output){.data = at(0x300000), .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    return p;
}

static void expect_status(const jitgemm_problem *given, jitgemm_status status, const char *words, const char *change) {
    error.message[0] = '\0';
    cr_expect_eq(jg_validate_problem(given, &problem, &error), status, "%s: %s", change, error.message);
    cr_expect(strstr(error.message, words), "%s: \"%s\" lacks \"%s\"", change, error.message, words);
}

/* The last arguments change `p`, a valid problem. */
#define EXPECT(status, words, ...)                                                                                     \
    do {                                                                                                               \
        jitgemm_problem p = valid_problem();                                                                           \
        __VA_ARGS__;                                                                                                   \
        expect_status(&p, status, words, #__VA_ARGS__);                                                                \
    } while (0)
#define INVALID(words, ...) EXPECT(JITGEMM_INVALID_ARGUMENT, words, __VA_ARGS__)
#define UNSUPPORTED(words, ...) EXPECT(JITGEMM_UNSUPPORTED, words, __VA_ARGS__)
#define ACCEPTED(...) EXPECT(JITGEMM_OK, "", __VA_ARGS__)
#define INTEGERS p.a.type = p.b.type = JITGEMM_I8, p.d.type = JITGEMM_I32
#define NIBBLES p.a.type = p.b.type = JITGEMM_I4, p.d.type = JITGEMM_I32
#define BITS p.a.type = p.b.type = JITGEMM_B1, p.d.type = JITGEMM_I32

Test(validate, sizes) {
    INVALID("m is -1", p.m = -1);
    INVALID("n is -2", p.n = -2);
    INVALID("k is -3", p.k = -3);
    INVALID("batch is -4", p.batch = -4);
    INVALID("m is 17179869185", p.m = JG_SIZE_LIMIT + 1);
    INVALID("k is 9223372036854775807", p.k = INT64_MAX);
    INVALID("2^40 bytes", p.m = p.n = p.k = p.batch = JG_SIZE_LIMIT);
}

Test(validate, enums) {
    INVALID("a.type is 0", p.a.type = 0);
    INVALID("b.type is 17", p.b.type = 17);
    INVALID("d.type is -1", p.d.type = (jitgemm_type)-1);
    INVALID("a.order is 0", p.a.order = 0);
    INVALID("b.order is 5", p.b.order = 5);
    INVALID("a.order is 3", p.a.order = JITGEMM_PACKED_V1);
    INVALID("d.order is 0", p.d.order = 0);
    INVALID("math is 5", p.math = 5);
    INVALID("bias.type is 0", p.bias.data = at(0x400000));
    INVALID("bias.axis is 0", p.bias.data = at(0x400000), p.bias.type = JITGEMM_F32);
}

Test(validate, pointers) {
    expect_status(NULL, JITGEMM_INVALID_ARGUMENT, "problem is NULL", "no problem");
    INVALID("a.data is NULL", p.a.data = NULL);
    INVALID("b.data is NULL", p.b.data = NULL);
    INVALID("d.data is NULL", p.d.data = NULL);
    INVALID("bias.data is NULL", p.bias.type = JITGEMM_F32, p.bias.axis = JITGEMM_PER_ROW);
    INVALID("a.data is 0x100001", p.a.data = at(0x100001));
    INVALID("d.data is 0x300002", p.d.data = at(0x300002), p.d.type = JITGEMM_F32);
    INVALID("bias.data is 0x400002", p.bias = (jitgemm_vector){at(0x400002), JITGEMM_F32, JITGEMM_PER_ROW, 0});
    INVALID("workspace is NULL", p.workspace_bytes = 64);
    INVALID("workspace_bytes is -1", p.workspace = at(0x500000), p.workspace_bytes = -1);
}

Test(validate, strides) {
    INVALID("a.ld is 15", p.a.ld = 15);
    INVALID("b.ld is -16", p.b.ld = -16);
    INVALID("d.ld is 23", p.d.ld = 23);
    INVALID("a.ld is 9223372036854775807", p.a.ld = INT64_MAX);
    INVALID("b.batch_stride is -1", p.b.batch_stride = -1);
    INVALID("b.batch_stride is 9223372036854775807", p.batch = 2, p.b.batch_stride = INT64_MAX);
    INVALID("d.batch_stride is JITGEMM_BROADCAST", p.d.batch_stride = JITGEMM_BROADCAST);

    ACCEPTED(p.batch = 3, p.a.ld = 20, p.b.batch_stride = JITGEMM_BROADCAST);
    cr_expect_eq(problem.storage[JG_A].batch_stride, 160);
    cr_expect_eq(problem.storage[JG_B].batch_stride, 0);
    cr_expect_eq(problem.storage[JG_D].ld, 24);
}

Test(validate, factors) {
    INVALID("alpha is 0.5", INTEGERS, p.alpha = 0.5);
    INVALID("beta is 3e+09", INTEGERS, p.beta = 3e9);
    INVALID("alpha is nan", INTEGERS, p.alpha = NAN);
    ACCEPTED(INTEGERS, p.alpha = INT32_MIN);
    ACCEPTED(INTEGERS, p.d.type = JITGEMM_I8, p.alpha = 0.5);
    ACCEPTED(p.a.type = p.b.type = p.d.type = JITGEMM_F64, p.beta = 1e-60);
    cr_expect_eq(problem.beta, 1e-60);
}

Test(validate, what_is_not_served_is_unsupported) {
    UNSUPPORTED("a.type is f64", p.a.type = p.b.type = JITGEMM_F64);
    UNSUPPORTED(
        "cf64 to cf64; e4m3/e5m2 to f16/bf16/f32/e4m3/e5m2; i8/u8 to f16/bf16/f32/i8/i32; i4/u4 to i32; b1 to i32",
        INTEGERS, p.a.type = JITGEMM_U8, p.b.type = JITGEMM_I4);
    UNSUPPORTED("b.type is f16", p.b.type = JITGEMM_F16);
    UNSUPPORTED("d.type is i32", p.d.type = JITGEMM_I32);
    UNSUPPORTED("math is JITGEMM_MATH_TF32: bf16 inputs support JITGEMM_MATH_DEFAULT", p.math = JITGEMM_MATH_TF32);
    UNSUPPORTED("b1 inputs support JITGEMM_MATH_DEFAULT, JITGEMM_MATH_XOR", BITS, p.math = JITGEMM_MATH_FAST);
    ACCEPTED(INTEGERS, p.b.type = JITGEMM_U8, p.b.order = JITGEMM_ROW_MAJOR);
    UNSUPPORTED("bias.type is f16", p.bias = (jitgemm_vector){at(0x400000), JITGEMM_F16, JITGEMM_PER_ROW, 0});
}

Test(validate, blas_rules) {
    ACCEPTED(p.m = 0, p.a.data = p.b.data = p.d.data = NULL);
    cr_expect(jg_key_is_empty(&problem.key));
    INVALID("b.ld is 1", p.m = 0, p.b.ld = 1); /* arguments are checked first */
    ACCEPTED(p.alpha = 0, p.a.data = p.b.data = NULL);
    cr_expect_eq(problem.key.k, 0);
    ACCEPTED(p.k = 0, p.alpha = INFINITY, p.a.data = p.b.data = NULL);
    cr_expect_eq(problem.alpha, 0);
    ACCEPTED(p.beta = 1e-60); /* zero as an f32, so D must not be read */
    cr_expect_eq(problem.beta, 0);
}

Test(validate, matrices_may_interleave_but_not_overlap) {
    INVALID("shares elements with a.data", p.d.data = at(0x100000));
    INVALID("shares elements with b.data", p.b.data = at(0x300010));
    ACCEPTED(p.a.ld = p.d.ld = 40, p.d.data = at(0x100000 + 16 * 2)); /* two panels of one matrix */
    ACCEPTED(p.batch = 4, p.d.ld = 96, p.d.batch_stride = 24);        /* attention heads */
    INVALID("d.batch_stride is 24", p.batch = 5, p.d.ld = 96, p.d.batch_stride = 24);
}

static bool entries_share_an_element(const jitgemm_problem *p) {
    bool taken[256] = {false};
    for (int64_t entry = 0; entry < p->batch; ++entry)
        for (int64_t element = 0; element < p->m * p->n; ++element) {
            bool *place = &taken[entry * p->d.batch_stride + element / p->n * p->d.ld + element % p->n];
            if (*place) return true;
            *place = true;
        }
    return false;
}

Test(validate, overlap_in_a_batch_agrees_with_marking_every_element) {
    jitgemm_problem p = valid_problem();
    for (p.batch = 1; p.batch <= 5; ++p.batch)
        for (p.m = 1; p.m <= 4; ++p.m)
            for (p.n = 1; p.n <= 3; ++p.n)
                for (p.d.ld = p.n; p.d.ld <= 12; ++p.d.ld)
                    for (p.d.batch_stride = 1; p.d.batch_stride <= 40; ++p.d.batch_stride)
                        if ((jg_validate_problem(&p, &problem, &error) != JITGEMM_OK) != entries_share_an_element(&p))
                            cr_assert_fail("batch %ld of %ldx%ld, ld %ld, batch_stride %ld", p.batch, p.m, p.n, p.d.ld,
                                           p.d.batch_stride);
}

static int align_bytes(jg_operand operand) {
    return problem.key.formats[operand].align_bytes;
}

Test(validate, an_alignment_class_covers_the_pointer_and_the_strides_taken) {
    ACCEPTED(p.a.data = at(0x100008), p.b.ld = 18, p.d.ld = 25);
    cr_expect(align_bytes(JG_A) == 8 && align_bytes(JG_B) == 4 && align_bytes(JG_D) == 2);
    ACCEPTED(p.batch = 2, p.a.batch_stride = 129, p.b.batch_stride = JITGEMM_BROADCAST);
    cr_expect(align_bytes(JG_A) == 2 && align_bytes(JG_B) == 16 && align_bytes(JG_D) == 16);
    ACCEPTED(p.m = 1, p.a.ld = 17, p.b.batch_stride = 1);
    cr_expect(align_bytes(JG_A) == 16 && align_bytes(JG_B) == 16);
}

Test(validate, strides_of_packed_elements_end_on_a_byte) {
    INVALID("a.ld is 0: a stride of 17 elements of i4 does not end on a byte", NIBBLES, p.k = 17);
    INVALID("b.ld is 20", BITS, p.b.ld = 20);
    INVALID("a.batch_stride is 132", BITS, p.batch = 2, p.a.batch_stride = 132);
    ACCEPTED(NIBBLES, p.m = p.n = 1, p.k = 17); /* no stride is taken */

    ACCEPTED(NIBBLES, p.k = 64, p.b.ld = 72);
    cr_expect(align_bytes(JG_A) == 16 && align_bytes(JG_B) == 4);
    ACCEPTED(BITS, p.n = 21, p.k = 101, p.a.ld = p.b.ld = 128, p.b.order = JITGEMM_ROW_MAJOR);
    cr_expect(align_bytes(JG_A) == 1 && align_bytes(JG_B) == 16, "only spare bits along K need clearing");
    cr_expect_eq(jg_problem_span_bytes(&problem, JG_A), 7 * 16 + 13);
}

Test(validate, factors_and_exact_strides_are_not_in_the_key) {
    ACCEPTED(p.beta = 0);
    const jg_key key = problem.key;
    ACCEPTED(p.alpha = 2, p.beta = 3, p.a.ld = 64, p.d.data = at(0x300010));
    cr_expect(problem.key.has_addend, "only whether beta is 0 counts");
    problem.key.has_addend = 0;
    cr_expect_arr_eq(&problem.key, &key, sizeof key);
}

/* ---- Fusions ---- */

#define FP8 p.a.type = p.b.type = JITGEMM_E4M3
#define WITH_C                                                                                                         \
    p.beta = 1, p.c = (jitgemm_input) {                                                                                \
        at(0x400000), JITGEMM_BF16, JITGEMM_ROW_MAJOR, 0, 0                                                            \
    }
#define WITH_BIAS                                                                                                      \
    p.bias = (jitgemm_vector) {                                                                                        \
        at(0x500000), JITGEMM_F32, JITGEMM_PER_COLUMN, 0                                                               \
    }
#define SCALED(a, b) FP8, p.a_scales = scales(JITGEMM_SCALE_##a), p.b_scales = scales(JITGEMM_SCALE_##b)
#define PACKED p.b.type = JITGEMM_I4, p.b.order = JITGEMM_PACKED_V1, p.b_scales.scaling = JITGEMM_SCALE_1X64
#define GROUPED p.batch = 4, p.group_offsets = at(0x700000)

static jitgemm_scales scales(jitgemm_scaling scaling) {
    return (jitgemm_scales){at(0x600000), scaling, JITGEMM_ROW_MAJOR, 0, 0};
}

Test(fusions, a_separate_c) {
    INVALID("c.type is 0", p.c.data = at(0x400000));
    INVALID("c.order is 0", WITH_C, p.c.order = 0);
    INVALID("c.data is NULL", WITH_C, p.c.data = NULL);
    INVALID("c.data is 0x400002", WITH_C, p.c.type = JITGEMM_F32, p.c.data = at(0x400002));
    INVALID("c.ld is 23", WITH_C, p.c.ld = 23);
    INVALID("shares elements with c.data", WITH_C, p.c.data = at(0x300002));
    INVALID("shares elements with c.data", WITH_C, p.c.data = p.d.data, p.c.ld = 32);
    INVALID("shares elements with c.data", WITH_C, p.c.data = p.d.data, p.c.type = JITGEMM_F32);
    UNSUPPORTED("c.order is 2", WITH_C, p.c.order = JITGEMM_COL_MAJOR);
    UNSUPPORTED("c.type is f16: with d.type bf16, supported are bf16/f32", WITH_C, p.c.type = JITGEMM_F16);
    ACCEPTED(WITH_C, p.beta = 0, p.c.data = NULL);
    ACCEPTED(WITH_C, p.c.data = p.d.data);
    cr_expect_eq(problem.storage[JG_C].address, 0, "C is D");
    ACCEPTED(WITH_C, p.c.ld = 26);
    cr_expect_eq(align_bytes(JG_D), 4);
}

Test(fusions, biases_and_activations) {
    INVALID("bias.batch_stride is -1", WITH_BIAS, p.batch = 2, p.bias.batch_stride = -1);
    INVALID("bias.batch_stride is 9223372036854775807", WITH_BIAS, p.batch = 2, p.bias.batch_stride = INT64_MAX);
    UNSUPPORTED("bias.type is e4m3", WITH_BIAS, p.d.type = p.bias.type = JITGEMM_E4M3);
    INVALID("activation is 5", p.activation = 5);
    UNSUPPORTED("with d.type i32, only JITGEMM_RELU", INTEGERS, p.activation = JITGEMM_SILU);
    UNSUPPORTED("with d.type f64", p.a.type = p.b.type = p.d.type = JITGEMM_F64, p.activation = JITGEMM_GELU_ERF);
    ACCEPTED(INTEGERS, p.activation = JITGEMM_RELU);
}

Test(fusions, numbers_in_device_memory) {
    UNSUPPORTED("d_scale is set and d.type is bf16", p.d_scale = at(0x400000));
    UNSUPPORTED("d.type is e4m3", INTEGERS, p.d.type = JITGEMM_E4M3);
    INVALID("d_scale is 0x400002", p.d.type = JITGEMM_E5M2, p.d_scale = at(0x400002));
    INVALID("device_alpha is 0x400001", p.device_alpha = at(0x400001));
    INVALID("device_beta is 0x400004", p.a.type = p.b.type = p.d.type = JITGEMM_F64, p.device_beta = at(0x400004));
    INVALID("a.data is NULL", p.alpha = 0, p.device_alpha = at(0x400000), p.a.data = NULL);
    INVALID("c.data is NULL", WITH_C, p.beta = 0, p.device_beta = at(0x500000), p.c.data = NULL);
    ACCEPTED(INTEGERS, p.alpha = 0.5, p.device_alpha = at(0x400000));
}

Test(fusions, scales) {
    INVALID("a_scales.scaling is 0", FP8, p.a_scales = scales(JITGEMM_NO_SCALES));
    INVALID("b_scales.scaling is 8", FP8, p.b_scales = scales(8));
    INVALID("a_scales.data is NULL", SCALED(TENSOR, CHANNEL), p.a_scales.data = NULL);
    INVALID("b_scales.data is 0x600002", SCALED(TENSOR, CHANNEL), p.b_scales.data = at(0x600002));
    INVALID("b_scales.batch_stride is -2", SCALED(TENSOR, TENSOR), p.batch = 2, p.b_scales.batch_stride = -2);
    INVALID("a_scales.order is 0", SCALED(1X128, 128X128), p.a_scales.order = 0);
    INVALID("a_scales.ld is 2", SCALED(1X128, 128X128), p.k = 257, p.a_scales.ld = 2);
    UNSUPPORTED("scales are for 8-bit inputs", p.a_scales = scales(JITGEMM_SCALE_TENSOR));
    UNSUPPORTED("a D that is not i32", SCALED(TENSOR, TENSOR), INTEGERS);
    UNSUPPORTED("scales of blocks are for fp8", SCALED(1X128, 128X128), p.a.type = p.b.type = JITGEMM_I8);
    UNSUPPORTED("scales of blocks are for fp8", SCALED(1X128, 1X16));
    UNSUPPORTED("a_scales.scaling is 2 and b_scales.scaling is 6", SCALED(CHANNEL, 128X128));
    UNSUPPORTED("a_scales.scaling is 3", SCALED(1X32, 1X128));
    ACCEPTED(SCALED(1X128, 128X128), p.alpha = 0, p.a_scales.data = p.b_scales.data = NULL);
}

Test(fusions, packed_weights) {
    ACCEPTED(PACKED, p.batch = 2, p.b.batch_stride = JITGEMM_BROADCAST);
    INVALID("b.ld is 128", PACKED, p.b.ld = 128);
    INVALID("b.batch_stride is 4096", PACKED, p.b.batch_stride = 4096);
    INVALID("b.data is 0x200008", PACKED, p.b.data = at(0x200008));
    INVALID("packed weights hold their own scales", PACKED, p.b_scales.data = at(0x600000));
    UNSUPPORTED("pack such weights with jitgemm_pack", PACKED, p.b.order = JITGEMM_COL_MAJOR);
    UNSUPPORTED("a.type is bf16 and b.type is bf16", PACKED, p.b.type = JITGEMM_BF16);
    UNSUPPORTED("a.type is e4m3", PACKED, p.a.type = JITGEMM_E4M3);
    UNSUPPORTED("b.type is b1", PACKED, p.b.type = JITGEMM_B1);
    UNSUPPORTED("a.type is i4, b.type is bf16", p.a.type = JITGEMM_I4);
    UNSUPPORTED("b_scales.scaling is 0", PACKED, p.b_scales.scaling = JITGEMM_NO_SCALES);
    UNSUPPORTED("b_scales.scaling is 1", PACKED, p.b_scales.scaling = JITGEMM_SCALE_TENSOR);
    UNSUPPORTED("b_scales.scaling is 6", PACKED, p.b_scales.scaling = JITGEMM_SCALE_128X128);
    UNSUPPORTED("A then has none", PACKED, p.a_scales = scales(JITGEMM_SCALE_CHANNEL));
}

Test(fusions, gates) {
    INVALID("gated is 2", p.gated = 2);
    INVALID("the 48 elements of a row", p.gated = 1, p.b.order = JITGEMM_ROW_MAJOR, p.b.ld = 24);
    UNSUPPORTED("gated is 1 and a.type is i8", INTEGERS, p.gated = 1);
    UNSUPPORTED("gated is 1 and n is 1048577", p.gated = 1, p.n = JG_GATED_COLUMN_LIMIT + 1);
    ACCEPTED(SCALED(1X128, 128X128), p.gated = 1);
    ACCEPTED(p.gated = 1, p.n = 20, p.b.order = JITGEMM_ROW_MAJOR);
    cr_expect_eq(align_bytes(JG_B), 8, "the up projection starts 40 bytes into a row");
}

Test(fusions, groups) {
    ACCEPTED(GROUPED, p.d.batch_stride = 1); /* D is one matrix */
    INVALID("group_offsets is 0x700002", GROUPED, p.group_offsets = at(0x700002));
    INVALID("group_offsets_are_ends is 2", GROUPED, p.group_offsets_are_ends = 2);
    INVALID("but group_offsets is NULL", p.group_offsets_are_ends = 1);
    UNSUPPORTED("A and D must be row-major", GROUPED, p.a.order = JITGEMM_COL_MAJOR);
    UNSUPPORTED("A and D must be row-major", GROUPED, p.d.order = JITGEMM_COL_MAJOR);
    UNSUPPORTED("the scales of A cannot be of 128x128", GROUPED, SCALED(128X128, 128X128));
    UNSUPPORTED("batch is 4097", GROUPED, p.batch = JG_GROUP_LIMIT + 1);
    UNSUPPORTED("m is 4194305", GROUPED, p.m = JG_GROUPED_ROW_LIMIT + 1);
    UNSUPPORTED("the limit of (m + 8 * batch) * n is 2^31", GROUPED, p.gated = 1, p.m = 1 << 16, p.n = (1 << 15) + 1);
}

/* ---- Structs ---- */

Test(structs, one_that_did_not_start_from_its_initializer_is_refused) {
    INVALID("struct_size is 0: start from JITGEMM_PROBLEM_INIT", p.struct_size = 0);
    INVALID("struct_size is 8", p.struct_size = 8);
    INVALID("struct_size is 4294967295", p.struct_size = UINT32_MAX);
}

Test(structs, a_newer_callers_fields_must_be_off) {
    struct {
        jitgemm_problem known;
        int64_t added;
    } newer = {valid_problem(), 0};
    newer.known.struct_size = sizeof newer;
    expect_status((const void *)&newer, JITGEMM_OK, "", "a new field that is zero");
    newer.added = 1;
    expect_status((const void *)&newer, JITGEMM_UNSUPPORTED, "struct_size", "a new field that is set");
}

Test(structs, an_older_caller_lacks_fields_that_read_as_zero) {
    const uint32_t older[] = {8, 5};
    uint32_t copy[] = {1, 1, 1, 1};
    cr_assert_eq(jg_validate_struct(older, "INIT", sizeof older, copy, sizeof copy, &error), JITGEMM_OK);
    cr_expect_arr_eq(copy, ((uint32_t[]){8, 5, 0, 0}), sizeof copy);
}

#define COMPLEX p.a.type = p.b.type = p.d.type = JITGEMM_CF64

Test(validate, complex_products) {
    ACCEPTED(COMPLEX, p.alpha = 0, p.alpha_imaginary = 1, p.beta_imaginary = 2, p.conjugate_b = 1);
    cr_expect(problem.key.k == 16 && problem.key.has_addend, "an imaginary factor is not zero");
    ACCEPTED(p.conjugate_a = 1);
    INVALID("alpha_imaginary is 1, but D is not complex", p.alpha_imaginary = 1);
    INVALID("conjugate_b is 2", COMPLEX, p.conjugate_b = 2);
    INVALID("cf64 needs a multiple of 16", COMPLEX, p.a.data = at(0x100008));
    UNSUPPORTED("d.type is f64", COMPLEX, p.d.type = JITGEMM_F64);
    UNSUPPORTED("cannot have an activation", COMPLEX, p.activation = JITGEMM_RELU);
    UNSUPPORTED("cannot have group_offsets", COMPLEX, p.group_offsets = at(0x400000));
    UNSUPPORTED("math is JITGEMM_MATH_TF32", COMPLEX, p.math = JITGEMM_MATH_TF32);
}

#define POINTERS p.pointer_arrays = 1, p.batch = 4

Test(validate, arrays_of_pointers) {
    ACCEPTED(POINTERS, p.b.data = at(0x100020), p.d.data = at(0x100040)); /* side by side in one allocation */
    cr_expect_eq(problem.key.formats[JG_A].align_bytes, 16);
    ACCEPTED(POINTERS, p.a.data = at(0x100008), p.a.ld = 1002); /* the array's own address does not count */
    cr_expect_eq(problem.key.formats[JG_A].align_bytes, 4);
    ACCEPTED(POINTERS, p.beta = 1, p.c = (jitgemm_input){p.d.data, JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR});
    INVALID("pointer_arrays is 2", p.pointer_arrays = 2);
    INVALID("b.batch_stride is 384: with pointer_arrays", POINTERS, p.b.batch_stride = 384);
    INVALID("an array of pointers needs a multiple of 8", POINTERS, p.a.data = at(0x100004));
    INVALID("d.data is NULL", POINTERS, p.d.data = NULL);
    INVALID("D shares elements with a.data", POINTERS, p.d.data = at(0x100000));
    UNSUPPORTED("cannot have gated", POINTERS, p.gated = 1);
    UNSUPPORTED("cannot have elements of under 8 bits", POINTERS, NIBBLES);
    UNSUPPORTED("the limit of m * n is 2^30", POINTERS, p.m = 1 << 15, p.n = (1 << 15) + 1);
}

/* Programs are compiled against these. */
Test(structs, the_first_releases_fields_stay_where_they_are) {
    cr_expect_eq(sizeof(jitgemm_input), 32);
    cr_expect_eq(sizeof(jitgemm_output), 32);
    cr_expect_eq(offsetof(jitgemm_problem, a), 56);
    cr_expect_eq(offsetof(jitgemm_problem, c), 152);
    cr_expect_eq(offsetof(jitgemm_problem, bias), 184);
    cr_expect_eq(offsetof(jitgemm_problem, activation), 208);
    cr_expect_eq(offsetof(jitgemm_problem, a_scales), 216);
    cr_expect_eq(offsetof(jitgemm_problem, b_scales), 248);
    cr_expect_eq(offsetof(jitgemm_problem, d_scale), 280);
    cr_expect_eq(offsetof(jitgemm_problem, group_offsets), 304);
    cr_expect_eq(offsetof(jitgemm_problem, workspace_bytes), 320);
    cr_expect_eq(offsetof(jitgemm_options, workspace_limit_bytes), 32);
}
