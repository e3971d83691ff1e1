#include "support/kinds.h"

#include "core/simplify.h"
#include "core/support.h"

enum { FIRST_TYPE = JITGEMM_F16, LAST_TYPE = JITGEMM_E8M0, LAST_MATH = JITGEMM_MATH_XOR };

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

typedef struct input_list {
    int count;
    input_kind kinds[LAST_TYPE * (LAST_MATH + 1)];
} input_list;

static const input_list *supported_inputs(void) {
    static _Thread_local input_list list;
    if (list.count) return &list;
    for (int type = FIRST_TYPE; type <= LAST_TYPE; ++type)
        for (int math = JITGEMM_MATH_DEFAULT; math <= LAST_MATH; ++math) {
            const input_kind input = {(jitgemm_type)type, (jitgemm_math)math};
            const jg_key key = linear_layer(input, input.type, jg_type_of_accumulators(input.type));
            if (is_supported(&key)) list.kinds[list.count++] = input;
        }
    return &list;
}

int input_kind_count(void) {
    return supported_inputs()->count;
}

input_kind input_kind_at(int index) {
    return supported_inputs()->kinds[index];
}

int input_kind_index(input_kind input) {
    int index = 0;
    while (input_kind_at(index).type != input.type || input_kind_at(index).math != input.math) ++index;
    return index;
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

    for (int operand = 0; operand < JG_MATRICES; ++operand) key->formats[operand].type = drawn.formats[operand].type;
    key->math = drawn.math;
    key->bias_type = drawn.bias_type;
}

/* ---- Fusions ---- */

const char *feature_name(feature which) {
    static const char *const names[FEATURES] = {"packed",  "blocks",   "scales", "fp8-out", "gated",
                                                "grouped", "gathered", "c",      "bias",    "activation",
                                                "factors", "pointers", "program"};
    return names[which];
}

static jitgemm_scaling scaling_between(generator *random, jitgemm_scaling low, jitgemm_scaling high) {
    return (jitgemm_scaling)random_between(random, low, high);
}

bool draw_program(generator *random, bool may_use_fp8, jg_key *key, program_text *program) {
    if (key->formats[JG_D].type == JITGEMM_I32 || key->indirect) return false;
    *program = random_program((program_setting){key->formats[JG_D].type, jg_key_is_gated(key), may_use_fp8}, random);
    key->bias_type = key->c_type = 0;
    key->has_addend = 0;
    key->bias_axis = 0;
    key->activation = JITGEMM_NO_ACTIVATION;
    return true;
}

/* It needs no later GPU than the key does already. */
static bool try_program(generator *random, jg_key *key) {
    program_text program;
    jg_error error;
    const bool has_fp8 = jg_type_is_fp8(key->formats[JG_A].type) || jg_type_is_fp8(key->formats[JG_D].type);
    return draw_program(random, has_fp8, key, &program) &&
           jg_key_read_epilogue(key, program.text, &error) == JITGEMM_OK;
}

/* One form of the feature, which may not be supported. False if it is none after all. */
static bool try_feature(feature which, generator *random, jg_key *key) {
    jg_fusion *a = &key->fusions[JG_A], *b = &key->fusions[JG_B];
    jg_format *formats = key->formats;
    if (which <= FEATURE_SCALES && (a->scaling || b->scaling)) return false;
    switch (which) {
    case FEATURE_PACKED:
        formats[JG_B] = (jg_format){any_type(random), JITGEMM_COL_MAJOR, JG_FULL_ALIGN_BYTES};
        b->scaling = scaling_between(random, JITGEMM_SCALE_TENSOR, JITGEMM_SCALE_1X16);
        if (one_in(random, 20)) { /* or few would be of e2m1, which has two scalings */
            formats[JG_B].type = JITGEMM_E2M1;
            b->scaling = one_in(random, 2) ? JITGEMM_SCALE_1X16 : JITGEMM_SCALE_1X32;
        }
        if (jg_type_bits(formats[JG_A].type) == 8) a->scaling = scaling_between(random, 0, JITGEMM_SCALE_CHANNEL);
        return jg_key_is_packed(key, JG_B);
    case FEATURE_BLOCKS:
        a->scaling = one_in(random, 4) ? JITGEMM_SCALE_128X128 : JITGEMM_SCALE_1X128;
        b->scaling = one_in(random, 3) ? JITGEMM_SCALE_1X128 : JITGEMM_SCALE_128X128;
        return true;
    case FEATURE_SCALES:
        a->scaling = scaling_between(random, JITGEMM_NO_SCALES, JITGEMM_SCALE_CHANNEL);
        b->scaling = scaling_between(random, JITGEMM_NO_SCALES, JITGEMM_SCALE_CHANNEL);
        return a->scaling || b->scaling;
    case FEATURE_FP8_OUT: formats[JG_D].type = one_in(random, 2) ? JITGEMM_E4M3 : JITGEMM_E5M2; break;
    case FEATURE_GATED: b->is_gated = 1; break;
    case FEATURE_GATHERED:
    case FEATURE_GROUPED:
        key->is_gathered |= which == FEATURE_GATHERED;
        a->is_grouped = 1;
        formats[JG_A].order = formats[JG_D].order = JITGEMM_ROW_MAJOR;
        break;
    case FEATURE_C:
        key->has_addend = 1;
        key->c_type = any_type(random);
        if (key->c_type == formats[JG_D].type) key->c_type = 0;
        break;
    case FEATURE_BIAS:
        key->bias_type = any_type(random);
        key->bias_axis = one_in(random, 2) ? JITGEMM_PER_ROW : JITGEMM_PER_COLUMN;
        break;
    case FEATURE_ACTIVATION:
        key->activation = (jitgemm_activation)random_between(random, JITGEMM_RELU, JITGEMM_SILU);
        break;
    case FEATURE_POINTERS: key->indirect = JG_ALL_INDIRECT; break;
    case FEATURE_PROGRAM: return try_program(random, key);
    default: key->device_factors = 1;
    }
    return true;
}

bool add_feature(feature which, generator *random, jg_key *key) {
    enum { ATTEMPTS = 400 };
    for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
        jg_key changed = *key;
        if (!try_feature(which, random, &changed) || !is_supported(&changed)) continue;
        *key = changed;
        return true;
    }
    return false;
}

/* ---- Knobs ---- */

int random_knob_value(const jg_knob *knob, generator *random) {
    if (knob->step)
        return knob->min + knob->step * (int)random_between(random, 0, (knob->max - knob->min) / knob->step);
    int doublings = 0;
    while (knob->min << (doublings + 1) <= knob->max) ++doublings;
    return knob->min << random_between(random, 0, doublings);
}
