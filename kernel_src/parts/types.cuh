// Element types, and vectors of them in registers.
#pragma once

#include <ptx/memory.cuh>
#include <ptx/mma.cuh>
#include <ptx/numbers.cuh>

// As in jitgemm_type.
enum { F16 = 1, BF16 = 2, F32 = 3, I8 = 7, I32 = 12 };

// A type's BITS; its Scalar, which holds any of its values and sums of their products; and the conversions between
// the two. The 16-bit types round in pairs, as the hardware does.
template <int TYPE>
struct Type;

template <>
struct Type<F16> {
    using Scalar = float;
    static constexpr int BITS = 16;
    static constexpr TensorInput TENSOR_INPUT = TensorInput::f16;
    static INLINE float widen(u32 bits) { return widen_f16(static_cast<u16>(bits)); }
    static INLINE u32 round_pair(float low, float high) { return round_to_f16_pair(low, high); }
};

template <>
struct Type<BF16> {
    using Scalar = float;
    static constexpr int BITS = 16;
    static constexpr TensorInput TENSOR_INPUT = TensorInput::bf16;
    static INLINE float widen(u32 bits) { return bit_cast<float>(bits << 16); }
    static INLINE u32 round_pair(float low, float high) { return round_to_bf16_pair(low, high); }
};

template <>
struct Type<F32> {
    using Scalar = float;
    static constexpr int BITS = 32;
    static INLINE float widen(u32 bits) { return bit_cast<float>(bits); }
};

template <>
struct Type<I8> {
    using Scalar = int;
    static constexpr int BITS = 8;
    static constexpr TensorInput TENSOR_INPUT = TensorInput::i8;
    static INLINE int widen(u32 bits) { return static_cast<signed char>(bits); }
};

template <>
struct Type<I32> {
    using Scalar = int;
    static constexpr int BITS = 32;
    static INLINE int widen(u32 bits) { return static_cast<int>(bits); }
};

// An aligned pack of lanes, the first in the lowest bits. Index lanes only by constants.
template <int TYPE, int LANE_COUNT>
struct Vector {
    using Scalar = typename Type<TYPE>::Scalar;
    static constexpr int LANES = LANE_COUNT, BITS = Type<TYPE>::BITS, BYTES = LANES * BITS / 8;
    static constexpr u32 LANE_MASK = ~0u >> (32 - BITS);

    Bytes<BYTES> bytes;

    INLINE Scalar operator[](int lane) const {
        return Type<TYPE>::widen(bytes.words[lane * BITS / 32] >> (lane * BITS % 32) & LANE_MASK);
    }

    // Floats round to nearest; integers keep their low bits.
    static INLINE Vector from(const Scalar (&values)[LANES]) {
        Vector vector{};
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            u32 &word = vector.bytes.words[lane * BITS / 32];
            if constexpr (BITS != 16)
                word |= (bit_cast<u32>(values[lane]) & LANE_MASK) << (lane * BITS % 32);
            else if (lane % 2 == 0)
                word = Type<TYPE>::round_pair(values[lane], values[lane + 1 < LANES ? lane + 1 : lane]);
        }
        return vector;
    }
};

// For a long array, `= {}` becomes a loop that the compiler may leave rolled, and the array then leaves the registers.
template <typename Element, int COUNT>
INLINE void clear(Element (&elements)[COUNT]) {
#pragma unroll
    for (int index = 0; index < COUNT; ++index) elements[index] = {};
}

// Integer sums wrap, as those of the tensor cores do.
INLINE int multiply(int left, int right) {
    return static_cast<int>(static_cast<u32>(left) * static_cast<u32>(right));
}
INLINE int add(int left, int right) {
    return static_cast<int>(static_cast<u32>(left) + static_cast<u32>(right));
}
INLINE int multiply_add(int left, int right, int addend) {
    return add(multiply(left, right), addend);
}
