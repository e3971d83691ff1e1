#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct format {
    const char *name;
    int bits;
    bool is_signed;
    int exponent_bits, fraction_bits; /* 0 for integers */
} formats[] = {
    [JITGEMM_F16] = {"f16", 16, true, 5, 10}, [JITGEMM_BF16] = {"bf16", 16, true, 8, 7},
    [JITGEMM_F32] = {"f32", 32, true, 8, 23}, [JITGEMM_F64] = {"f64", 64, true, 11, 52},
    [JITGEMM_E4M3] = {"e4m3", 8, true, 4, 3}, [JITGEMM_E5M2] = {"e5m2", 8, true, 5, 2},
    [JITGEMM_I8] = {"i8", 8, true, 0, 0},     [JITGEMM_U8] = {"u8", 8, false, 0, 0},
    [JITGEMM_I4] = {"i4", 4, true, 0, 0},     [JITGEMM_U4] = {"u4", 4, false, 0, 0},
    [JITGEMM_B1] = {"b1", 1, false, 0, 0},    [JITGEMM_I32] = {"i32", 32, true, 0, 0},
    [JITGEMM_E2M1] = {"e2m1", 4, true, 2, 1}, [JITGEMM_E8M0] = {"e8m0", 8, false, 8, 0},
};

const char *number_name(jitgemm_type type) {
    return formats[type].name;
}
int number_bits(jitgemm_type type) {
    return formats[type].bits;
}
bool number_is_integer(jitgemm_type type) {
    return formats[type].exponent_bits == 0;
}

jitgemm_type number_named(const char *name) {
    for (size_t type = 0; type < sizeof formats / sizeof *formats; ++type)
        if (formats[type].name && strcmp(formats[type].name, name) == 0) return (jitgemm_type)type;
    abort();
}

static uint64_t top_bit(jitgemm_type type) {
    return (uint64_t)1 << (formats[type].bits - 1);
}

double number_lowest(jitgemm_type type) {
    return formats[type].is_signed ? -(double)top_bit(type) : 0;
}
double number_highest(jitgemm_type type) {
    return number_lowest(type) + (double)(2 * top_bit(type) - 1);
}

static int lowest_exponent(jitgemm_type type) {
    return 2 - (1 << (formats[type].exponent_bits - 1));
}

/* Those of the first magnitude that is not finite. */
static uint64_t overflow_bits(jitgemm_type type) {
    if (type == JITGEMM_E2M1) return top_bit(type);
    return top_bit(type) - (type == JITGEMM_E4M3 ? 1 : (uint64_t)1 << formats[type].fraction_bits);
}

static int exponent_of(jitgemm_type type, double value) {
    return value == 0 || ilogb(value) < lowest_exponent(type) ? lowest_exponent(type) : ilogb(value);
}

uint64_t number_encode(jitgemm_type type, double value) {
    if (number_is_integer(type))
        return (uint64_t)llrint(fmin(fmax(value, number_lowest(type)), number_highest(type))) & (2 * top_bit(type) - 1);

    if (type == JITGEMM_E8M0) return isnan(value) ? 255 : (uint64_t)(ilogb(value) + 127);
    const uint64_t sign = signbit(value) ? top_bit(type) : 0;
    if (isnan(value)) return top_bit(type) - 1;
    if (isinf(value)) return sign | overflow_bits(type);

    /* The significand's leading one, and any carry out of it, add to the exponent's field. */
    const int exponent = exponent_of(type, value), fraction_bits = formats[type].fraction_bits;
    const uint64_t significand = (uint64_t)rint(ldexp(fabs(value), fraction_bits - exponent));
    const uint64_t bits = ((uint64_t)(exponent - lowest_exponent(type)) << fraction_bits) + significand;
    return sign | (bits < overflow_bits(type) ? bits : overflow_bits(type));
}

double number_decode(jitgemm_type type, uint64_t bits) {
    const uint64_t rest = bits & (top_bit(type) - 1);
    const bool has_top_bit = bits & top_bit(type);
    if (number_is_integer(type)) return (double)bits + (has_top_bit ? 2 * number_lowest(type) : 0);
    if (type == JITGEMM_E8M0) return bits == 255 ? NAN : ldexp(1, (int)bits - 127);
    if (rest + (type == JITGEMM_E4M3) > overflow_bits(type)) return NAN;

    const uint64_t one = (uint64_t)1 << formats[type].fraction_bits;
    const int field = (int)(rest / one), exponent = lowest_exponent(type) + (field ? field - 1 : 0);
    const double magnitude = ldexp((double)(rest % one + (field ? one : 0)), exponent - formats[type].fraction_bits);
    return copysign(rest == overflow_bits(type) ? INFINITY : magnitude, has_top_bit ? -1 : 1);
}

double number_largest(jitgemm_type type) {
    return number_decode(type, overflow_bits(type) - 1);
}

double number_store(jitgemm_type type, double value) {
    if (type == JITGEMM_F64 || type == JITGEMM_I32) return value;
    const bool saturates = type == JITGEMM_E4M3 || type == JITGEMM_E5M2;
    if (saturates && fabs(value) > number_largest(type)) return copysign(number_largest(type), value);
    return type == JITGEMM_F32 ? (float)value : number_round(type, (float)value);
}

double number_round_to_tf32(double value) {
    if (!isfinite(value)) return value;
    const double unit = ldexp(1, exponent_of(JITGEMM_F32, value) - 10);
    return (float)(rint(value / unit) * unit);
}
