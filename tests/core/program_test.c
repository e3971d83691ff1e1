/* Epilogue programs as text, and their operands: what is accepted, and what a caller is told otherwise. */
#include "core/program_text.h"
#include "core/validate.h"
#include "scratch/scratch.h"
#include "support/programs.h"

#include <criterion/criterion.h>

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES = 8192 };

static jg_program parsed(const char *text) {
    jitgemm_epilogue *epilogue = NULL;
    cr_assert_eq(jitgemm_epilogue_create(text, &epilogue), JITGEMM_OK, "%s: %s", text, jitgemm_last_error());
    const jg_program program = epilogue->program;
    jitgemm_epilogue_destroy(epilogue);
    return program;
}

static bool are_same(const char *one, const char *other) {
    const jg_program programs[] = {parsed(one), parsed(other)};
    return memcmp((const char *)&programs[0], (const char *)&programs[1], sizeof(jg_program)) == 0;
}

static void expect_round_trip(const char *text) {
    const jg_program program = parsed(text);
    const jg_program_text spelling = jg_program_describe(&program);
    cr_assert(are_same(text, spelling.text), "%s is spelled %s", text, spelling.text);
}

/* ---- Bad programs ---- */

/* The text has a ^ before the character at which it must be refused. */
static void expect_refused(const char *marked, const char *cause) {
    char text[TEXT_BYTES], start[64];
    const int position = (int)strcspn(marked, "^");
    cr_assert(marked[position]);
    snprintf(text, sizeof text, "%.*s%s", position, marked, marked + position + 1);
    snprintf(start, sizeof start, "epilogue, at character %d: ", position + 1);
    jitgemm_epilogue *epilogue = (jitgemm_epilogue *)text;
    cr_expect_eq(jitgemm_epilogue_create(text, &epilogue), JITGEMM_INVALID_ARGUMENT, "%s", marked);
    cr_expect_null(epilogue, "%s", marked);
    const char *message = jitgemm_last_error();
    cr_expect(strncmp(message, start, strlen(start)) == 0 && strstr(message, cause), "%s: %s", marked, message);
}

Test(program, a_bad_one_is_refused_with_its_position_and_cause) {
    static const char *const cases[][2] = {
        {"^", "D gets no value"},
        {" ;\n^", "D gets no value"},
        {"store(h, acc)^", "D gets no value"},
        {"acc; ^acc", "D has its value already"},
        {"acc\n^- x", "D has its value already"},
        {"^bias + 1", "does not use the product"},
        {"2 * ^gleu(acc)", "there is no function 'gleu'"},
        {"^gelu()", "gelu takes 1 argument"},
        {"^gelu(acc, 1)", "gelu takes 1 argument"},
        {"^clamp(acc, 1)", "clamp takes 3 arguments"},
        {"min(acc, ^)", "expected a value, not ')'"},
        {"gelu(acc^", "the text ends"},
        {"(acc^", "')'"},
        {"acc^)", "not ')'"},
        {"acc +^", "expected a value, but the text ends"},
        {"acc * ^* 2", "expected a value, not '*'"},
        {"acc ^x", "expected an operator"},
        {"acc ^% 2", "not '%'"},
        {"acc ^\xc3\x97 2", "the byte 0xc3"},
        {"acc ^\x1b[2J", "the byte 0x1b"},
        {"acc * 1^,5", "not ','"},
        {"acc * 2^x", "a number cannot go on with 'x'"},
        {"acc * 1.5^.2", "a number cannot go on with '.'"},
        {"acc * ^1e999", "too large"},
        {"0 < acc ^< 1", "comparisons do not chain"},
        {"acc + ^acc_up", "either acc, or acc_gate and acc_up"},
        {"^x = acc; acc", "'x' is never used"},
        {"^acc = 1; acc", "'acc' has a meaning already"},
        {"^x = x + acc; x", "'x' has a meaning already"},
        {"acc + x:^vector", "not 'vector'"},
        {"acc + x:^i8", "a floating type"},
        {"acc + x:row + x:^column", "'x' cannot be both a row and a column"},
        {"acc + x:f16 + x:^f32", "'x' cannot be both f16 and f32"},
        {"store(^h:row, acc); acc", "'h' cannot be both a row and a matrix"},
        {"amax(^top:f16, acc); acc", "'top' cannot be both f16 and f32"},
        {"store(^acc, 1); acc", "only an operand can be written"},
        {"x = acc; store(^x, 1); x", "only an operand can be written"},
        {"store(^1, acc); acc", "expected an operand's name"},
        {"store(h^); acc", "expected ','"},
        {"store(h, acc); store(^h, acc); acc", "'h' is written twice"},
        {"acc + ^store(h, acc)", "store is a statement of its own"},
        {"amax(top, acc); acc / ^top", "'top' is overwritten by amax"},
        {"acc / top; amax(^top, acc)", "'top' is overwritten by amax"},
    };
    for (int index = 0; index < JG_COUNT(cases); ++index) expect_refused(cases[index][0], cases[index][1]);
}

Test(program, null_is_refused_or_ignored) {
    jitgemm_epilogue *epilogue = NULL;
    cr_expect_eq(jitgemm_epilogue_create(NULL, &epilogue), JITGEMM_INVALID_ARGUMENT);
    assert_contains(jitgemm_last_error(), "NULL");
    cr_expect_eq(jitgemm_epilogue_create("acc", NULL), JITGEMM_INVALID_ARGUMENT);
    assert_contains(jitgemm_last_error(), "NULL");
    jitgemm_epilogue_destroy(NULL);
}

/* ---- Limits ---- */

/* `start`, then `count` times the piece, in which # counts from 1, and then `end` as often as the piece has a '('. */
typedef struct growing_text {
    const char *start, *piece, *end;
} growing_text;

static const char *grown(growing_text shape, int count) {
    static char text[TEXT_BYTES];
    char *at = stpcpy(text, shape.start);
    for (int number = 1; number <= count; ++number)
        for (const char *from = shape.piece; *from; ++from)
            at += *from == '#' ? sprintf(at, "%d", number) : sprintf(at, "%c", *from);
    at = stpcpy(at, shape.end);
    for (int open = 0, index = 0; text[index] || open > 0; ++index) {
        if (!text[index]) at = stpcpy(at, ")");
        open += (text[index] == '(') - (text[index] == ')');
    }
    return text;
}

Test(program, each_limit_is_reached_and_not_passed) {
    static const struct {
        growing_text shape;
        int most;
        const char *cause;
    } limits[] = {
        {{"acc", " ", ""}, 4093, "at most 4096 characters"},
        {{"", "(", "acc"}, 64, "nested at most 64 deep"},
        {{"acc + ", "x", ""}, 31, "a name has at most 31 characters"},
        {{"", "abs(", "acc"}, 39, "at most 40 distinct values"},
        {{"acc", " + #", ""}, 12, "at most 12 distinct literals"},
        {{"acc", " + x#", ""}, 8, "at most 8 operands"},
        {{"store(h, acc); amax(top, acc); acc", " + x#", ""}, 6, "at most 8 operands"},
        {{"", "store(h#, acc); ", "acc"}, 2, "at most 2 of store"},
        {{"", "amax(top#, acc); ", "acc"}, 1, "at most 1 of amax"},
    };
    for (int index = 0; index < JG_COUNT(limits); ++index) {
        expect_round_trip(grown(limits[index].shape, limits[index].most));
        jitgemm_epilogue *epilogue = NULL;
        cr_expect_eq(jitgemm_epilogue_create(grown(limits[index].shape, limits[index].most + 1), &epilogue),
                     JITGEMM_INVALID_ARGUMENT, "%s", limits[index].cause);
        assert_contains(jitgemm_last_error(), limits[index].cause);
        assert_contains(jitgemm_last_error(), "epilogue, at character ");
    }
}

/* Written out without names, the first would have 2^39 terms. */
Test(program, the_largest_ones_have_spellings_that_fit) {
    expect_round_trip(grown((growing_text){"x = acc; ", "x = x * x; ", "x"}, 39));
    expect_round_trip(grown((growing_text){"x = acc_gate; ", "x = select(x, acc_gate, acc_gate); ", "x"}, 39));
    expect_round_trip(grown((growing_text){"x = acc; ", "x = dgelu_tanh(x) - -#.2345678901234567e-100; ", "x"}, 12));
    expect_round_trip(grown((growing_text){"x = acc; ", "x = clamp(x, x, x); ", "store(h, x); amax(top, x); x"}, 39));
}

/* ---- One spelling ---- */

Test(program, operators_bind_as_the_manual_says) {
    static const char *const same[][2] = {
        {"acc - a - b", "(acc - a) - b"},
        {"acc / a * b", "(acc / a) * b"},
        {"acc + a * b", "acc + (a * b)"},
        {"-acc * a", "(-acc) * a"},
        {"acc - -a", "acc - (-a)"},
        {"acc + a < b * c", "(acc + a) < (b * c)"},
        {"acc * 0.5", "acc * 5E-1"},
        {"acc * -2", "acc * -(2.0)"},
        {"x = acc + a; x * x", "(acc + a) * (acc + a)"},
        {"x = acc\r\nstore(h, x)\r\n\r\nmin(x,\r\n 1)\r\n", "store(h, acc); min(acc, 1)"},
        {"acc; store(h, a)", "store(h, a); acc"},
    };
    static const char *const different[][2] = {
        {"acc + a + b", "acc + (a + b)"},  {"acc + a + a", "acc + a + A"},  {"acc * 0.1", "acc * 0.10000001"},
        {"acc + a:row", "acc + a:column"}, {"acc + a:f16", "acc + a:bf16"}, {"acc_gate - acc_up", "acc_up - acc_gate"},
    };
    for (int index = 0; index < JG_COUNT(same); ++index)
        cr_expect(are_same(same[index][0], same[index][1]), "%s", same[index][0]);
    for (int index = 0; index < JG_COUNT(different); ++index) {
        cr_expect_not(are_same(different[index][0], different[index][1]), "%s", different[index][0]);
        expect_round_trip(different[index][1]);
    }
}

Test(program, is_spelled_as_in_the_manual) {
    const jg_program program = parsed("GELU(acc+bias:column:bf16)*gate:bf16:matrix + (residual:matrix:bf16)");
    cr_expect_str_eq(jg_program_describe(&program).text,
                     "gelu(acc + x0:column:bf16) * x1:matrix:bf16 + x2:matrix:bf16");
}

/* An expression with every operator in every place, and a parenthesis wherever chance puts one. */
static char *write_expression(char *at, int depth, generator *random) {
    static const char *const leaves[] = {"acc", "a", "b:row", "2", "0.1", "1e-30", "inf", "0"};
    static const char *const signs[] = {"+", "-", "*", "/"}, *const comparisons[] = {"<", "<=", ">", ">=", "==", "!="};
    if (depth == 0) return stpcpy(at, RANDOM_ITEM(random, leaves));
    if (one_in(random, 5)) return write_expression(stpcpy(at, "-"), depth - 1, random);
    const bool compares = one_in(random, 4), is_enclosed = compares || one_in(random, 2);
    at = write_expression(stpcpy(at, is_enclosed ? "(" : ""), depth - 1, random);
    at = stpcpy(at, compares ? RANDOM_ITEM(random, comparisons) : RANDOM_ITEM(random, signs));
    return stpcpy(write_expression(at, (int)random_between(random, 0, depth - 1), random), is_enclosed ? ")" : "");
}

static program_text any_program(generator *random) {
    if (one_in(random, 2)) return random_program((program_setting){JITGEMM_BF16, one_in(random, 4), true}, random);
    program_text program;
    write_expression(stpcpy(program.text, "amax(top, acc); "), 4, random);
    return program;
}

/* The same program with other names, other spacing, the language's words in any case, and further parentheses. */
static void disguise(const char *text, char *out, generator *random) {
    for (const char *at = text; *at;) {
        const int length = (int)strspn(at, "abcdefghijklmnopqrstuvwxyz_0123456789.");
        const bool is_attribute = at > text && at[-1] == ':', is_accumulator = strncmp(at, "acc", 3) == 0;
        if (length == 0) {
            out += sprintf(out, "%c", *at == ';' && one_in(random, 2) ? '\n' : *at);
            if (strchr(" (,", *at++) && one_in(random, 3)) out = stpcpy(out, one_in(random, 2) ? "\t" : "  ");
        } else if (is_attribute || is_accumulator || at[length] == '(' || isdigit(*at) || !strncmp(at, "inf", 3)) {
            const bool is_enclosed = is_accumulator && one_in(random, 2);
            out = stpcpy(out, is_enclosed ? "((" : "");
            for (int index = 0; index < length; ++index)
                *out++ = (char)(one_in(random, 2) ? toupper(at[index]) : at[index]);
            out = stpcpy(out, is_enclosed ? "))" : "");
        } else {
            out += sprintf(out, "My_%.*s_9", length, at);
        }
        at += length;
    }
}

Test(program, its_spelling_reads_back_and_no_disguise_changes_it) {
    generator random = {1};
    for (int round = 0; round < 5000; ++round) {
        const program_text program = any_program(&random);
        char disguised[TEXT_BYTES];
        disguise(program.text, disguised, &random);
        expect_round_trip(program.text);
        cr_assert(are_same(program.text, disguised), "%s differs from %s", disguised, program.text);
    }
}

Test(program, damaged_text_is_accepted_whole_or_refused_in_plain_words) {
    generator random = {2};
    int accepted = 0;
    for (int round = 0; round < 20000; ++round) {
        program_text program = any_program(&random);
        const int64_t last = (int64_t)strlen(program.text) - 1;
        for (int64_t changes = round % 8 ? random_between(&random, 1, 3) : last; changes > 0; --changes) {
            const char moved = program.text[random_between(&random, 0, last)];
            program.text[random_between(&random, 0, last)] = (char)(round % 2 ? moved : (char)random_bits(&random));
        }
        jitgemm_epilogue *epilogue = NULL;
        const jitgemm_status status = jitgemm_epilogue_create(program.text, &epilogue);
        jitgemm_epilogue_destroy(epilogue);
        accepted += status == JITGEMM_OK;
        if (status == JITGEMM_OK) {
            expect_round_trip(program.text);
            continue;
        }
        const char *message = jitgemm_last_error();
        bool is_plain = status == JITGEMM_INVALID_ARGUMENT && strstr(message, "epilogue, at character ") == message;
        for (const char *at = message; *at; ++at) is_plain &= *at >= ' ' && *at <= '~';
        if (!is_plain) cr_assert_fail("round %d: %s", round, message);
    }
    cr_expect(accepted > 100 && accepted < 10000, "%d", accepted);
}

Test(program, the_hosts_locale_changes_nothing, .init = scratch_create, .fini = scratch_remove) {
    static const char text[] = "MIN(acc * 1.702, INF) + SIGMOID(x:MATRIX) * 1e-6";
    const jg_program plain = parsed(text);
    scratch_use_turkish_locale();

    const jg_program program = parsed(text);
    cr_expect_arr_eq(&program, &plain, sizeof plain);
    cr_expect_str_eq(jg_program_describe(&program).text, "min(acc * 1.702, inf) + sigmoid(x0:matrix) * 1e-06");
    expect_refused("acc * 1^,5", "not ','");
}

/* ---- Operands ---- */

enum { BIAS, GATE, AUX, TOP, SPARE, OPERANDS = JG_MAX_PROGRAM_OPERANDS };

typedef struct call {
    const char *text;
    jitgemm_problem p;
    jitgemm_operand list[OPERANDS];
} call;

static char *region(uintptr_t number) {
    return (char *)(number << 20);
}

static jitgemm_operand matrix_named(const char *name, uintptr_t number) {
    return (jitgemm_operand){name, region(number), JITGEMM_BF16, JITGEMM_EXTENT_MATRIX, 0, 0};
}

/* 8x24x16, rcr. */
static call valid_call(void) {
    call c = {"x = acc + bias; store(aux, x); amax(top, x); x * gate:matrix:bf16", JITGEMM_PROBLEM_INIT,
              .list = {[BIAS] = {"bias", region(4), JITGEMM_F32, JITGEMM_EXTENT_COLUMN, 0, 0},
                       [GATE] = matrix_named("gate", 5),
                       [AUX] = matrix_named("aux", 6),
                       [TOP] = {"top", region(7), JITGEMM_F32, JITGEMM_EXTENT_SCALAR, 0, 0}}};
    c.p.m = 8, c.p.n = 24, c.p.k = 16;
    c.p.a = (jitgemm_input){.data = region(1), .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    c.p.b = (jitgemm_input){.data = region(2), .type = JITGEMM_BF16, .order = JITGEMM_COL_MAJOR};
    c.p.d = (jitgemm_output){.data = region(3), .type = JITGEMM_BF16, .order = JITGEMM_ROW_MAJOR};
    c.p.operand_count = SPARE;
    return c;
}

static jg_key key;

static void expect_status(call *c, jitgemm_status status, const char *words, const char *change) {
    jitgemm_epilogue *epilogue = NULL;
    cr_assert(!c->text || jitgemm_epilogue_create(c->text, &epilogue) == JITGEMM_OK, "%s", jitgemm_last_error());
    c->p.epilogue = epilogue;
    jg_problem problem = {0};
    jg_error error = {""};
    cr_expect_eq(jg_validate_problem(&c->p, &problem, &error), status, "%s: %s", change, error.message);
    cr_expect(strstr(error.message, words), "%s: \"%s\" lacks \"%s\"", change, error.message, words);
    key = problem.key;
    jitgemm_epilogue_destroy(epilogue);
}

/* The last arguments change `c`, a valid call. Afterwards `key` is its key. */
#define EXPECT(status, words, ...)                                                                                     \
    do {                                                                                                               \
        call c = valid_call();                                                                                         \
        c.p.operands = c.list;                                                                                         \
        __VA_ARGS__;                                                                                                   \
        expect_status(&c, status, words, #__VA_ARGS__);                                                                \
    } while (0)
#define INVALID(words, ...) EXPECT(JITGEMM_INVALID_ARGUMENT, words, __VA_ARGS__)
#define UNSUPPORTED(words, ...) EXPECT(JITGEMM_UNSUPPORTED, words, __VA_ARGS__)
#define ACCEPTED(...) EXPECT(JITGEMM_OK, "", __VA_ARGS__)

Test(program_operands, each_name_is_given_once) {
    INVALID("'top' is missing", --c.p.operand_count);
    INVALID("\"Bias\": the epilogue has no such operand", c.list[BIAS].name = "Bias");
    INVALID("\"extra\": the epilogue has no such operand", c.list[c.p.operand_count++] = matrix_named("extra", 8));
    INVALID("\"gate\": it is given twice", c.list[c.p.operand_count++] = c.list[GATE]);
    INVALID("operands[1].name is NULL", c.list[GATE].name = NULL);
    INVALID("operands is NULL", c.p.operands = NULL);
    INVALID("operand_count is -1", c.p.operand_count = -1);
    INVALID("epilogue is NULL", c.text = NULL);
}

Test(program_operands, have_the_extents_and_types_that_the_text_needs) {
    INVALID("bias.extent is 0", c.list[BIAS].extent = 0);
    INVALID("bias.extent is 5", c.list[BIAS].extent = 5);
    INVALID("bias.type is 0", c.list[BIAS].type = 0);
    UNSUPPORTED("bias.type is i8", c.list[BIAS].type = JITGEMM_I8);
    INVALID("gate.extent is that of a row: the epilogue needs a matrix", c.list[GATE].extent = JITGEMM_EXTENT_ROW);
    INVALID("gate.type is f16: the epilogue needs bf16", c.list[GATE].type = JITGEMM_F16);
    INVALID("aux.extent is that of a column", c.list[AUX].extent = JITGEMM_EXTENT_COLUMN);
    INVALID("top.extent is that of a row", c.list[TOP].extent = JITGEMM_EXTENT_ROW);
    INVALID("top.type is f64", c.list[TOP].type = JITGEMM_F64);
}

Test(program_operands, have_addresses_and_strides_that_can_be) {
    INVALID("bias.data is NULL", c.list[BIAS].data = NULL);
    INVALID("top.data is NULL", c.list[TOP].data = NULL, c.p.m = 0);
    INVALID("bias.data is 0x400002", c.list[BIAS].data = region(4) + 2);
    INVALID("gate.ld is 23", c.list[GATE].ld = 23);
    INVALID("bias.batch_stride is -1", c.p.batch = 2, c.list[BIAS].batch_stride = -1);
    INVALID("aux.batch_stride is JITGEMM_BROADCAST", c.p.batch = 2, c.list[AUX].batch_stride = JITGEMM_BROADCAST);
    INVALID("batch entries of aux overlap", c.p.batch = 2, c.list[AUX].batch_stride = 24);
    ACCEPTED(c.p.batch = 2, c.list[GATE].batch_stride = JITGEMM_BROADCAST);
}

Test(program_operands, only_a_matrix_that_is_read_may_be_an_output) {
    ACCEPTED(c.list[GATE].data = c.p.d.data);
    ACCEPTED(c.list[GATE].data = c.list[AUX].data);
    ACCEPTED(c.list[GATE].data = c.list[BIAS].data);
    ACCEPTED(c.p.d.ld = c.list[AUX].ld = 48, c.list[AUX].data = region(3) + 48);
    INVALID("D shares elements with gate", c.list[GATE].data = region(3) + 2);
    INVALID("D shares elements with gate", c.list[GATE].data = c.p.d.data, c.list[GATE].ld = 32);
    INVALID("D shares elements with aux", c.list[AUX].data = c.p.d.data);
    INVALID("D shares elements with bias", c.list[BIAS].data = c.p.d.data);
    INVALID("D shares elements with top", c.list[TOP].data = region(3) + 16);
    INVALID("shares elements with a.data", c.list[AUX].data = c.p.a.data);
    INVALID("shares elements with bias", c.list[TOP].data = region(4) + 8);
}

Test(program_operands, the_fields_that_a_program_replaces_must_be_off) {
    INVALID("epilogue and beta", c.p.beta = 1);
    INVALID("epilogue and device_beta", c.p.device_beta = region(8));
    INVALID("epilogue and c ", c.p.c = (jitgemm_input){region(8), JITGEMM_BF16, JITGEMM_ROW_MAJOR, 0, 0});
    INVALID("epilogue and bias", c.p.bias = (jitgemm_vector){region(8), JITGEMM_BF16, JITGEMM_PER_ROW, 0});
    INVALID("epilogue and activation", c.p.activation = JITGEMM_RELU);
    INVALID("epilogue and d_scale", c.p.d.type = JITGEMM_E4M3, c.p.d_scale = (const float *)region(8));
    ACCEPTED(c.p.device_alpha = region(8));
}

Test(program_operands, the_program_suits_the_product) {
    INVALID("gated", c.p.gated = 1);
    INVALID("gated", c.text = "acc_gate + acc_up", c.p.operand_count = 0);
    UNSUPPORTED("i32", c.p.a.type = c.p.b.type = JITGEMM_I8, c.p.d.type = JITGEMM_I32);
}

static void read_matrices(call *c, int count) {
    static const char *const names[] = {"x1", "x2", "x3", "x4", "x5"};
    c->text = grown((growing_text){"acc", " * x#", ""}, count);
    c->p.operand_count = count;
    for (int index = 0; index < count; ++index) c->list[index] = matrix_named(names[index], 4 + index);
}

Test(program_operands, at_most_four_matrices_are_read) {
    ACCEPTED(read_matrices(&c, 4));
    UNSUPPORTED("reads 5 matrices: the limit is 4", read_matrices(&c, 5));
}

Test(program_operands, the_key_has_their_types_extents_and_alignment_but_not_their_names_or_order) {
    ACCEPTED((void)c);
    const jg_key usual = key;
    ACCEPTED(c.text = "y = (ACC + b); amax(top, y); store(aux, y); y * gate", c.list[BIAS] = c.list[TOP],
             c.list[TOP] = valid_call().list[BIAS], c.list[TOP].name = "b");
    cr_expect_arr_eq(&key, &usual, sizeof key);
    ACCEPTED(c.list[BIAS].type = JITGEMM_F16);
    cr_expect_arr_neq(&key, &usual, sizeof key);
    ACCEPTED(c.list[BIAS].extent = JITGEMM_EXTENT_ROW);
    cr_expect_arr_neq(&key, &usual, sizeof key);
    ACCEPTED(c.list[AUX].ld = 28);
    cr_expect_eq(key.formats[JG_D].align_bytes, 8);
}
