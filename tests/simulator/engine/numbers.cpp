// ptx/numbers.cuh.
#include "machine.hpp"

#include <ptx/numbers.cuh>

#include <cmath>

static constexpr u32 CANONICAL_NAN = 0x7fff, F16_INFINITY = 0x7c00;

static u32 shift_to_nearest_even(u32 bits, int shift) {
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static u32 round_to_f16(float value) {
    if (std::isnan(value)) return CANONICAL_NAN;
    const u32 sign = bit_cast<u32>(value) >> 31 << 15;
    const float magnitude = std::fabs(value);
    if (magnitude >= 0x1p16F) return sign | F16_INFINITY;
    if (magnitude < 0x1p-14F) return sign | u32(std::rint(magnitude * 0x1p24F));
    return sign | shift_to_nearest_even(bit_cast<u32>(magnitude * 0x1p-112F), 13);
}

static u32 round_to_bf16(float value) {
    return std::isnan(value) ? CANONICAL_NAN : shift_to_nearest_even(bit_cast<u32>(value), 16);
}

u32 round_to_f16_pair(float low, float high) {
    return round_to_f16(low) | round_to_f16(high) << 16;
}
u32 round_to_bf16_pair(float low, float high) {
    return round_to_bf16(low) | round_to_bf16(high) << 16;
}

static u32 round_to_fp8(float value, int fraction_bits, float highest) {
    if (std::isnan(value)) return 0x7f;
    const int bias = (1 << (6 - fraction_bits)) - 1;
    const u32 sign = bit_cast<u32>(value) >> 31 << 7;
    const float magnitude = std::fmin(std::fabs(value), highest);
    if (magnitude < std::ldexp(1.0F, 1 - bias))
        return sign | u32(std::rint(std::ldexp(magnitude, bias - 1 + fraction_bits)));
    return sign | shift_to_nearest_even(bit_cast<u32>(std::ldexp(magnitude, bias - 127)), 23 - fraction_bits);
}

u32 round_to_e4m3_pair(float low, float high) {
    return round_to_fp8(low, 3, 448) | round_to_fp8(high, 3, 448) << 8;
}
u32 round_to_e5m2_pair(float low, float high) {
    return round_to_fp8(low, 2, 57344) | round_to_fp8(high, 2, 57344) << 8;
}

int round_to_i8(float value) {
    return std::isnan(value) ? 0 : int(std::rint(std::fmin(std::fmax(value, -128.0F), 127.0F)));
}

u32 simulator::round_to_tf32(u32 bits) {
    return std::isnan(bit_cast<float>(bits)) ? TF32_MASK >> 1 & TF32_MASK : shift_to_nearest_even(bits, 13) << 13;
}

float widen_f16(u16 bits) {
    const u32 magnitude = bits & 0x7fffU;
    float value = magnitude == F16_INFINITY ? INFINITY : NAN;
    if (magnitude < F16_INFINITY) value = bit_cast<float>(magnitude << 13) * 0x1p112F;
    return bits >> 15 ? -value : value;
}

float widen_e4m3(u8 bits) {
    return (bits & 0x7f) == 0x7f ? NAN : widen_f16(u16((bits & 0x80) << 8 | (bits & 0x7f) << 7)) * 256;
}

// It rounds twice, which is the same as once where the f32 is exact, as it is for a lone product or sum of whole
// numbers.
u32 simulator::multiply_add_pairs(TensorInput input, u32 left, u32 right, u32 addend) {
    const bool is_f16 = input == TensorInput::f16;
    const auto half = [&](int shift) {
        const auto widen = [&](u32 pair) {
            return is_f16 ? widen_f16(u16(pair >> shift)) : bit_cast<float>(pair >> shift << 16);
        };
        return std::fma(widen(left), widen(right), widen(addend));
    };
    return (is_f16 ? round_to_f16_pair : round_to_bf16_pair)(half(0), half(16));
}

static float flushed(float value) {
    return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

float near_exp2(float exponent) {
    return flushed(std::exp2(exponent));
}
float near_reciprocal(float value) {
    return flushed(1 / flushed(value));
}

u32 permute_bytes(u32 low, u32 high, u32 selector) {
    const u64 bytes = u64{high} << 32 | low;
    u32 result = 0;
    for (int place = 0; place < 4; ++place) result |= u32(bytes >> (selector >> place * 4 & 7) * 8 & 0xff) << place * 8;
    return result;
}
