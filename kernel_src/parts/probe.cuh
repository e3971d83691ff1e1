// Plain element-by-element access to matrices of any type, for filling and checking. Nothing here is shared with the
// kernels that are checked, beyond single instructions.
#pragma once

#include <arguments/probe.h>
#include <ptx/memory.cuh>
#include <ptx/numbers.cuh>

constexpr int F64_FRACTION_BITS = 52;
constexpr u64 F64_SIGN = 1ull << 63, F64_EXPONENT = 0x7ffull << F64_FRACTION_BITS;

INLINE bool is_integer(const jg_probe_format &format) {
    return format.fraction_bits == 0;
}

INLINE bool is_present(const jg_probe_matrix &matrix) {
    return matrix.format.bits != 0;
}

INLINE double absolute(double value) {
    return value < 0 ? -value : value;
}

INLINE double clamped(double value, double lowest, double highest) {
    return value < lowest ? lowest : value < highest ? value : highest;
}

INLINE u64 mask_of(int bits) {
    return ~0ull >> (64 - bits);
}

INLINE i64 index_of(const jg_probe_matrix &matrix, i64 batch, i64 row, i64 column) {
    return batch * matrix.batch_stride + row * matrix.row_stride + column * matrix.column_stride;
}

INLINE u64 load_bits(const jg_probe_matrix &matrix, i64 index) {
    const int bits = matrix.format.bits;
    const GlobalAddress address = matrix.address + (index * bits >> 3);
    if (bits == 64) return bit_cast<u64>(load_global<8>(address));
    if (bits == 32) return load_global<4>(address).words[0];
    if (bits == 16) return load_global<2>(address).words[0];
    return load_global<1>(address).words[0] >> (index * bits & 7) & mask_of(bits);
}

// Clears the lowest bits, rounding to the nearest and ties to even.
INLINE u64 round_off(u64 bits, int dropped_bits) {
    const u64 unit = 1ull << dropped_bits;
    return (bits + (unit - 1 + (bits >> dropped_bits & 1)) / 2 * (dropped_bits > 0)) & -unit;
}

INLINE double value_of(const jg_probe_format &format, u64 bits) {
    const u64 sign = bits << (64 - format.bits) & F64_SIGN;
    if (is_integer(format)) return static_cast<int>(sign && format.lowest < 0 ? bits | ~mask_of(format.bits) : bits);
    const u64 magnitude = bits & mask_of(format.bits - 1);
    const u64 fields = magnitude << (F64_FRACTION_BITS - format.fraction_bits);
    return bit_cast<double>(sign | fields | (magnitude < format.infinity ? 0 : F64_EXPONENT)) * format.exponent_scale;
}

INLINE double load_value(const jg_probe_matrix &matrix, i64 batch, i64 row, i64 column) {
    return value_of(matrix.format, load_bits(matrix, index_of(matrix, batch, row, column)));
}

// Rounds to the nearest, and ties to even. Integers saturate.
INLINE u64 bits_of(const jg_probe_format &format, double value) {
    if (is_integer(format))
        return static_cast<int>(round_to_whole(clamped(value, format.lowest, format.highest))) & mask_of(format.bits);
    const u64 fields = bit_cast<u64>(value * format.inverse_exponent_scale);
    const int dropped_bits = F64_FRACTION_BITS - format.fraction_bits;
    const u64 magnitude = round_off(fields & ~F64_SIGN, dropped_bits) >> dropped_bits;
    return (fields & F64_SIGN) >> (64 - format.bits) | (magnitude < format.infinity ? magnitude : format.infinity);
}

// The SplitMix64 finaliser.
INLINE u64 scramble(u64 state) {
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
    state = (state ^ state >> 27) * 0x94d049bb133111eb;
    return state ^ state >> 31;
}
