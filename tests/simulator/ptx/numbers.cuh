#pragma once

#include <ptx/mma.cuh>

u32 round_to_f16_pair(float low, float high);
u32 round_to_bf16_pair(float low, float high);
u32 round_to_e4m3_pair(float low, float high);
u32 round_to_e5m2_pair(float low, float high);
int round_to_i8(float value);
float widen_f16(u16 bits);
float widen_e4m3(u8 bits);

// So that the simulator tests the way of the GPUs that lack it.
constexpr bool HAS_NEAREST_TF32 = false;
u32 nearest_tf32(u32 bits);

INLINE u32 round_f16_pairs_to_e4m3(u32 low, u32 high) {
    return round_to_e4m3_pair(widen_f16(low), widen_f16(low >> 16)) |
           round_to_e4m3_pair(widen_f16(high), widen_f16(high >> 16)) << 16;
}

namespace simulator {
u32 multiply_add_pairs(TensorInput input, u32 left, u32 right, u32 addend);
}

template <TensorInput INPUT>
INLINE u32 multiply_add_pairs(u32 left, u32 right, u32 addend) {
    return simulator::multiply_add_pairs(INPUT, left, right, addend);
}

float near_exp2(float exponent);
float near_reciprocal(float value);

// clang-format off
INLINE float quotient(float dividend, float divisor) { return dividend / divisor; }
INLINE float near_quotient(float dividend, float divisor) { return dividend / divisor; }
INLINE float near_log2(float value) { return __builtin_log2f(value); }
INLINE float near_square_root(float value) { return __builtin_sqrtf(value); }
INLINE float near_reciprocal_root(float value) { return 1 / __builtin_sqrtf(value); }
INLINE double near_exp2(double exponent) { return __builtin_exp2(exponent); }
INLINE double near_reciprocal(double value) { return 1 / value; }
INLINE double near_quotient(double dividend, double divisor) { return dividend / divisor; }
INLINE double near_log2(double value) { return __builtin_log2(value); }
INLINE double near_square_root(double value) { return __builtin_sqrt(value); }
INLINE double near_reciprocal_root(double value) { return 1 / __builtin_sqrt(value); }
INLINE double near_erfc(double value) { return __builtin_erfc(value); }
INLINE double near_tanh(double value) { return __builtin_tanh(value); }
INLINE float magnitude(float value) { return __builtin_fabsf(value); }
INLINE double magnitude(double value) { return __builtin_fabs(value); }
// clang-format on

template <typename Number>
INLINE Number least_or_nan(Number left, Number right) {
    return left < right || __builtin_isnan(left) ? left : right;
}
template <typename Number>
INLINE Number greatest_or_nan(Number left, Number right) {
    return left > right || __builtin_isnan(left) ? left : right;
}

INLINE u32 low_twice(u32 pair) {
    return (pair & 0xffff) * 0x1'0001;
}
INLINE u32 high_twice(u32 pair) {
    return (pair >> 16) * 0x1'0001;
}

INLINE u32 select_bits(u32 mask, u32 if_set, u32 if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

INLINE u32 mask_and_flip(u32 bits, u32 mask, u32 flipped) {
    return (bits & mask) ^ flipped;
}

template <typename To, typename From>
INLINE To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// Kernels are compiled with -ffp-contract=off.
INLINE float multiply(float left, float right) {
    return left * right;
}
INLINE float add(float left, float right) {
    return left + right;
}
INLINE float multiply_add(float left, float right, float addend) {
    return __builtin_fmaf(left, right, addend);
}
INLINE double multiply(double left, double right) {
    return left * right;
}
INLINE double add(double left, double right) {
    return left + right;
}
INLINE double multiply_add(double left, double right, double addend) {
    return __builtin_fma(left, right, addend);
}

INLINE u32 multiply_high(u32 left, u32 right) {
    return u64{left} * right >> 32;
}
u32 permute_bytes(u32 low, u32 high, u32 selector);

INLINE float rough_log(float value) {
    return __builtin_logf(value);
}
INLINE float rough_cos(float radians) {
    return __builtin_cosf(radians);
}
INLINE float square_root(float value) {
    return __builtin_sqrtf(value);
}
INLINE double round_to_whole(double value) {
    return __builtin_rint(value);
}
