/* Element types, written out from their definitions so that the reference shares nothing with the library. */
#pragma once

#include "jitgemm.h"

#include <stdbool.h>

const char *number_name(jitgemm_type type);
jitgemm_type number_named(const char *name); /* aborts if there is none */
int number_bits(jitgemm_type type);
bool number_is_integer(jitgemm_type type);

/* What so many elements take, with a last byte that may be partly spare. */
static inline int64_t number_bytes(jitgemm_type type, int64_t count) {
    return (count * number_bits(type) + 7) / 8;
}

/* The fewest elements that fill whole bytes. */
static inline int number_per_byte(jitgemm_type type) {
    return number_bits(type) < 8 ? 8 / number_bits(type) : 1;
}

/* Of an integer type. */
double number_lowest(jitgemm_type type);
double number_highest(jitgemm_type type);

/* To the nearest, with ties to even. Integers saturate, and floats overflow to infinity, or for e4m3 to NaN. A value
 * for e2m1 or e8m0 must be in its range. */
uint64_t number_encode(jitgemm_type type, double value);
double number_decode(jitgemm_type type, uint64_t bits);

static inline double number_round(jitgemm_type type, double value) {
    return number_decode(type, number_encode(type, value));
}

/* As an epilogue stores it: what is narrower than f32 is reached through f32, and fp8 saturates. */
double number_store(jitgemm_type type, double value);

/* The largest finite value of a floating-point type. */
double number_largest(jitgemm_type type);

/* To the nearest value with 11 significant bits in f32's range, with ties to even. */
double number_round_to_tf32(double value);
