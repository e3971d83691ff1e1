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

u32 permute_bytes(u32 low, u32 high, u32 selector) {
    const u64 bytes = u64{high} << 32 | low;
    u32 result = 0;
    for (int place = 0; place < 4; ++place) result |= u32(bytes >> (selector >> place * 4 & 7) * 8 & 0xff) << place * 8;
    return result;
}
