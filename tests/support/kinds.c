#include "support/kinds.h"

#include "core/support.h"

enum { FIRST_TYPE = JITGEMM_F16, LAST_TYPE = JITGEMM_I32, LAST_MATH = JITGEMM_MATH_XOR };

static bool is_supported(const jg_key *key) {
    jg_error error;
    return jg_validate_support(key, &error) == JITGEMM_OK;
}

static jg_key linear_layer(input_kind input, jitgemm_type b, jitgemm_type d) {
    return (jg_key){
        .formats = {{input.type, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES},
                    {b, JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES},
                    {d, JITGEMM_ROW_MAJOR, JG_FULL_ALIGN_BYTES}},
        .math = input.math,
    };
}

/* Counts them all, and finds the one with that index. */
static int enumerate(int index, input_kind *found) {
    int count = 0;
    for (int type = FIRST_TYPE; type <= LAST_TYPE; ++type)
        for (int math = JITGEMM_MATH_DEFAULT; math <= LAST_MATH; ++math) {
            const input_kind input = {(jitgemm_type)type, (jitgemm_math)math};
            const jg_key key = linear_layer(input, input.type, jg_type_of_sums(input.type));
            if (is_supported(&key) && count++ == index) *found = input;
        }
    return count;
}

int input_kind_count(void) {
    input_kind first;
    return enumerate(0, &first);
}

input_kind input_kind_at(int index) {
    input_kind found = {0};
    (void)enumerate(index, &found);
    return found;
}

static jitgemm_type any_type(generator *random) {
    return (jitgemm_type)random_between(random, FIRST_TYPE, LAST_TYPE);
}

void draw_types(input_kind input, generator *random, jg_key *key) {
    jg_key drawn;
    do {
        const jitgemm_type b = any_type(random);
        drawn = linear_layer(input, b, any_type(random));
    } while (!is_supported(&drawn));
    drawn.bias_axis = key->bias_axis;
    while (drawn.bias_axis && !(drawn.bias_type && is_supported(&drawn))) drawn.bias_type = any_type(random);

    for (int operand = 0; operand < JG_OPERANDS; ++operand) key->formats[operand].type = drawn.formats[operand].type;
    key->math = drawn.math;
    key->bias_type = drawn.bias_type;
}
