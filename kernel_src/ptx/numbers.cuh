// Conversions, and arithmetic that the compiler must not rearrange.
#pragma once

#include <ptx/mma.cuh>

// Round to nearest even, with the first value in the low half.
INLINE u32 round_to_f16_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE u32 round_to_bf16_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Likewise into 16 bits, and what is too large becomes the largest finite value. sm_89 and later.
INLINE u32 round_to_e4m3_pair(float low, float high) {
    u16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

INLINE u32 round_to_e5m2_pair(float low, float high) {
    u16 pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

// Likewise from two pairs of f16, into the four bytes of a word.
INLINE u32 round_f16_pairs_to_e4m3(u32 low, u32 high) {
    u32 word;
    asm("{ .reg .b16 low, high; cvt.rn.satfinite.e4m3x2.f16x2 low, %1; cvt.rn.satfinite.e4m3x2.f16x2 high, %2;"
        " mov.b32 %0, {low, high}; }"
        : "=r"(word)
        : "r"(low), "r"(high));
    return word;
}

// The bits of an f32, rounded to nearest even.
constexpr bool HAS_NEAREST_TF32 = __CUDA_ARCH__ >= 900;
INLINE u32 nearest_tf32(u32 bits) {
    asm("cvt.rn.tf32.f32 %0, %0;" : "+r"(bits));
    return bits;
}

// Rounds to nearest even and saturates. NaN gives 0.
INLINE int round_to_i8(float value) {
    int whole;
    asm("cvt.rni.sat.s8.f32 %0, %1;" : "=r"(whole) : "f"(value));
    return whole;
}

INLINE float widen_f16(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// sm_89 and later.
INLINE float widen_e4m3(u8 bits) {
    u32 pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(u16{bits}));
    return widen_f16(static_cast<u16>(pair));
}

// The same bits as another type of the same size.
template <typename To, typename From>
INLINE To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// Each rounds exactly once, and is never fused with a neighbour.
INLINE float multiply(float left, float right) {
    return __fmul_rn(left, right);
}
INLINE float add(float left, float right) {
    return __fadd_rn(left, right);
}
INLINE float multiply_add(float left, float right, float addend) {
    return __fmaf_rn(left, right, addend);
}
INLINE float quotient(float dividend, float divisor) {
    return __fdiv_rn(dividend, divisor);
}
INLINE double multiply(double left, double right) {
    return __dmul_rn(left, right);
}
INLINE double add(double left, double right) {
    return __dadd_rn(left, right);
}
INLINE double multiply_add(double left, double right, double addend) {
    return __fma_rn(left, right, addend);
}

// For two f16 or bf16 in each word.
template <TensorInput INPUT>
INLINE u32 multiply_add_pairs(u32 left, u32 right, u32 addend) {
    u32 pair;
    if constexpr (INPUT == TensorInput::f16)
        asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(left), "r"(right), "r"(addend));
    else
        asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(left), "r"(right), "r"(addend));
    return pair;
}

// One half of a pair in both. Unlike permute_bytes, the assembler folds these into the instruction that takes them.
INLINE u32 low_twice(u32 pair) {
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, low}; }" : "+r"(pair));
    return pair;
}
INLINE u32 high_twice(u32 pair) {
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {high, high}; }" : "+r"(pair));
    return pair;
}

// Within two units in the last place. Numbers too small to be normal count as zero.
INLINE float near_exp2(float exponent) {
    float power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return power;
}
INLINE float near_reciprocal(float value) {
    float reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(value));
    return reciprocal;
}

INLINE float near_quotient(float dividend, float divisor) {
    float quotient;
    asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(dividend), "f"(divisor));
    return quotient;
}

// Each within 2^-22 of its result; the logarithm, next to 1, within 2^-22.
INLINE float near_log2(float value) {
    float logarithm;
    asm("lg2.approx.f32 %0, %1;" : "=f"(logarithm) : "f"(value));
    return logarithm;
}
INLINE float near_square_root(float value) {
    float root;
    asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(value));
    return root;
}
INLINE float near_reciprocal_root(float value) {
    float reciprocal;
    asm("rsqrt.approx.f32 %0, %1;" : "=f"(reciprocal) : "f"(value));
    return reciprocal;
}

// CUDA's mathematical library, to within a few units in the last place.
// clang-format off
INLINE double near_exp2(double exponent) { return exp2(exponent); }
INLINE double near_reciprocal(double value) { return __drcp_rn(value); }
INLINE double near_quotient(double dividend, double divisor) { return __ddiv_rn(dividend, divisor); }
INLINE double near_log2(double value) { return log2(value); }
INLINE double near_square_root(double value) { return __dsqrt_rn(value); }
INLINE double near_reciprocal_root(double value) { return rsqrt(value); }
INLINE double near_erfc(double value) { return erfc(value); }
INLINE double near_tanh(double value) { return tanh(value); }

INLINE float magnitude(float value) { return fabsf(value); }
INLINE double magnitude(double value) { return fabs(value); }
INLINE double least_or_nan(double left, double right) { return left < right || left != left ? left : right; }
INLINE double greatest_or_nan(double left, double right) { return left > right || left != left ? left : right; }
// clang-format on

INLINE float least_or_nan(float left, float right) {
    float least;
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(least) : "f"(left), "f"(right));
    return least;
}
INLINE float greatest_or_nan(float left, float right) {
    float greatest;
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(greatest) : "f"(left), "f"(right));
    return greatest;
}

// (bits & mask) ^ flipped. With two constants the compiler would take two instructions.
INLINE u32 mask_and_flip(u32 bits, u32 mask, u32 flipped) {
    u32 result;
    asm("lop3.b32 %0, %1, %2, %3, 0x6a;" : "=r"(result) : "r"(bits), "r"(mask), "r"(flipped));
    return result;
}

// The bits of `if_set` where the mask has ones, and elsewhere those of `if_clear`.
INLINE u32 select_bits(u32 mask, u32 if_set, u32 if_clear) {
    u32 result;
    asm("lop3.b32 %0, %1, %2, %3, 0xca;" : "=r"(result) : "r"(mask), "r"(if_set), "r"(if_clear));
    return result;
}

INLINE u32 multiply_high(u32 left, u32 right) {
    return __umulhi(left, right);
}

// Each nibble of `selector` picks one of the eight bytes of high:low for the result's byte at the same place.
INLINE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    return __byte_perm(low, high, selector);
}

// Approximations, for making test data.
INLINE float rough_log(float value) {
    return __logf(value);
}
INLINE float rough_cos(float radians) {
    return __cosf(radians);
}
INLINE float square_root(float value) {
    return __fsqrt_rn(value);
}

INLINE double round_to_whole(double value) {
    return rint(value);
}
