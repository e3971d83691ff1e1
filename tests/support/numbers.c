#include "support/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct format {
    const char *name;
    int bytes;
    int exponent_bits, fraction_bits; /* 0 for integers */
} formats[] = {
    [JITGEMM_F16] = {"f16", 2, 5, 10},  [JITGEMM_BF16] = {"bf16", 2, 8, 7}, [JITGEMM_F32] = {"f32", 4, 8, 23},
    [JITGEMM_E4M3] = {"e4m3", 1, 4, 3}, [JITGEMM_E5M2] = {"e5m2", 1, 5, 2}, [JITGEMM_I8] = {"i8", 1, 0, 0},
    [JITGEMM_I32] = {"i32", 4, 0, 0},
};

const char *number_name(jitgemm_type type) {
    return formats[type].name;
}
int number_bytes(jitgemm_type type) {
    return formats[type].bytes;
}
bool number_is_integer(jitgemm_type type) {
    return formats[type].exponent_bits == 0;
}

jitgemm_type number_named(const char *name) {
    for (size_t type = 0; type < sizeof formats / sizeof *formats; ++type)
        if (formats[type].name && strcmp(formats[type].name, name) == 0) return (jitgemm_type)type;
    abort();
}

static int lowest_exponent(const struct format *format) {
    return 2 - (1 << (format->exponent_bits - 1));
}
static uint32_t sign_bit(const struct format *format) {
    return 1U << (8 * format->bytes - 1);
}
static uint32_t infinity_bits(const struct format *format) {
    return sign_bit(format) - (1U << format->fraction_bits);
}

uint32_t number_encode(jitgemm_type type, double value) {
    const struct format *format = &formats[type];
    if (number_is_integer(type)) return (uint32_t)(int64_t)value & (2 * sign_bit(format) - 1);

    const uint32_t sign = signbit(value) ? sign_bit(format) : 0;
    if (isinf(value)) return sign | infinity_bits(format);
    const int lowest = lowest_exponent(format);
    const int exponent = value == 0 || ilogb(value) < lowest ? lowest : ilogb(value);

    /* The significand's leading one, and any carry out of it, add to the exponent's field. */
    const uint64_t significand = (uint64_t)rint(ldexp(fabs(value), format->fraction_bits - exponent));
    const uint64_t bits = ((uint64_t)(exponent - lowest) << format->fraction_bits) + significand;
    return sign | (bits < infinity_bits(format) ? (uint32_t)bits : infinity_bits(format));
}

double number_decode(jitgemm_type type, uint32_t bits) {
    const struct format *format = &formats[type];
    const uint32_t rest = bits & (sign_bit(format) - 1);
    const bool negative = bits & sign_bit(format);
    if (number_is_integer(type)) return (double)rest - (negative ? sign_bit(format) : 0);
    if (rest > infinity_bits(format)) return NAN;

    const uint32_t one = 1U << format->fraction_bits;
    const int field = (int)(rest / one);
    const int exponent = lowest_exponent(format) + (field ? field - 1 : 0);
    const double magnitude = ldexp(rest % one + (field ? one : 0), exponent - format->fraction_bits);
    return copysign(rest == infinity_bits(format) ? INFINITY : magnitude, negative ? -1 : 1);
}
