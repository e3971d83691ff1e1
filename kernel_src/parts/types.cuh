// Element types, and vectors of them in registers.
#pragma once

#include <arguments/formats.h>
#include <parts/complex.cuh>
#include <ptx/memory.cuh>
#include <ptx/mma.cuh>
#include <ptx/numbers.cuh>

#define FORMAT_ENUMERATOR(id, number, ...) id = number,
enum { JG_FOR_FORMATS(FORMAT_ENUMERATOR) };

template <int TYPE>
struct Format;
#define DEFINE_FORMAT(id, number, name, bits, fraction_bits, kind, ...)                                                \
    template <>                                                                                                        \
    struct Format<id> {                                                                                                \
        enum { BITS = bits, KIND = kind };                                                                             \
    };
JG_FOR_FORMATS(DEFINE_FORMAT)

// As in jitgemm_math and jitgemm_scaling.
enum { MATH_DEFAULT, MATH_TF32, MATH_SPLIT, MATH_FAST, MATH_XOR };
enum { NO_SCALES, SCALE_TENSOR, SCALE_CHANNEL, SCALE_1X32, SCALE_1X64, SCALE_1X128, SCALE_128X128 };

// A scale that changes along K serves so many channels, and so much of K.
INLINE constexpr int scaling_width(int scaling) {
    return scaling == SCALE_128X128 ? 128 : 1;
}
INLINE constexpr int scaling_depth(int scaling) {
    return scaling == SCALE_1X32 ? 32 : scaling == SCALE_1X64 ? 64 : 128;
}

INLINE constexpr bool is_fp8(int type) {
    return type == E4M3 || type == E5M2;
}

INLINE constexpr bool is_complex(int type) {
    return type == CF32 || type == CF64;
}

// A type's BITS; its Scalar, which holds any of its values and sums of their products; what the tensor cores
// take it as; and conversions, where a kernel needs them. Narrow floats round in pairs, as the hardware does.
template <int TYPE>
struct Type;

template <int TYPE, typename ScalarType, TensorInput INPUT = TensorInput{}>
struct TypeFacts {
    using Scalar = ScalarType;
    static constexpr int BITS = Format<TYPE>::BITS;
    static constexpr TensorInput TENSOR_INPUT = INPUT;
};

template <int TYPE, TensorInput INPUT = TensorInput{}>
struct IntegerFacts : TypeFacts<TYPE, int, INPUT> {
    static INLINE int widen(u32 bits) {
        constexpr int SPARE_BITS = 32 - Format<TYPE>::BITS;
        return int{Format<TYPE>::KIND} == JG_SIGNED ? static_cast<int>(bits << SPARE_BITS) >> SPARE_BITS : bits;
    }
};

template <>
struct Type<F16> : TypeFacts<F16, float, TensorInput::f16> {
    static INLINE float widen(u32 bits) { return widen_f16(static_cast<u16>(bits)); }
    static INLINE u32 round_pair(float low, float high) { return round_to_f16_pair(low, high); }
};

template <>
struct Type<BF16> : TypeFacts<BF16, float, TensorInput::bf16> {
    static INLINE float widen(u32 bits) { return bit_cast<float>(bits << 16); }
    static INLINE u32 round_pair(float low, float high) { return round_to_bf16_pair(low, high); }
};

template <>
struct Type<F32> : TypeFacts<F32, float, TensorInput::tf32> {
    static INLINE float widen(u32 bits) { return bit_cast<float>(bits); }
};

template <>
struct Type<E4M3> : TypeFacts<E4M3, float, TensorInput::e4m3> {
    static INLINE float widen(u32 bits) { return widen_e4m3(static_cast<u8>(bits)); }
    static INLINE u32 round_pair(float low, float high) { return round_to_e4m3_pair(low, high); }
};

template <>
struct Type<E5M2> : TypeFacts<E5M2, float, TensorInput::e5m2> {
    static INLINE float widen(u32 bits) { return widen_f16(static_cast<u16>(bits << 8)); }
    static INLINE u32 round_pair(float low, float high) { return round_to_e5m2_pair(low, high); }
};

// clang-format off
template <> struct Type<F64> : TypeFacts<F64, double> {};
template <> struct Type<CF32> : TypeFacts<CF32, Complex<float>> {};
template <> struct Type<CF64> : TypeFacts<CF64, Complex<double>> {};
template <> struct Type<I8> : IntegerFacts<I8, TensorInput::i8> {};
template <> struct Type<U8> : IntegerFacts<U8, TensorInput::u8> {};
template <> struct Type<I4> : IntegerFacts<I4, TensorInput::i8> {};
template <> struct Type<U4> : IntegerFacts<U4, TensorInput::u8> {};
template <> struct Type<B1> : IntegerFacts<B1, TensorInput::b1> {};
template <> struct Type<I32> : IntegerFacts<I32> {};
template <> struct Type<TF32_PAIR> : TypeFacts<TF32_PAIR, float, TensorInput::tf32> {};
// clang-format on

// An aligned pack of lanes, the first in the lowest bits. Index lanes only by constants.
template <int TYPE, int LANE_COUNT>
struct Vector {
    using Scalar = typename Type<TYPE>::Scalar;
    static constexpr int LANES = LANE_COUNT, BITS = Type<TYPE>::BITS, BYTES = LANES * BITS / 8;
    static constexpr u32 LANE_MASK = BITS < 32 ? (1u << BITS % 32) - 1 : ~0u;

    Bytes<BYTES> bytes;

    INLINE Scalar operator[](int lane) const {
        if constexpr (BITS == 128)
            return bit_cast<Scalar>(Bytes<16>{{bytes.words[4 * lane], bytes.words[4 * lane + 1],
                                               bytes.words[4 * lane + 2], bytes.words[4 * lane + 3]}});
        else if constexpr (BITS == 64)
            return bit_cast<Scalar>(Bytes<8>{{bytes.words[2 * lane], bytes.words[2 * lane + 1]}});
        else
            return Type<TYPE>::widen(bytes.words[lane * BITS / 32] >> (lane * BITS % 32) & LANE_MASK);
    }

    // Floats round to nearest, and saturate if they become i8 or fp8; integers keep their low bits.
    template <typename Value>
    static INLINE Vector from(const Value (&values)[LANES]) {
        Vector vector{};
#pragma unroll
        for (int lane = 0; lane < LANES; ++lane) {
            u32 *word = &vector.bytes.words[lane * BITS / 32];
            if constexpr (BITS == 64)
                word[0] = bit_cast<u64>(double(values[lane])), word[1] = bit_cast<u64>(double(values[lane])) >> 32;
            else if constexpr (BITS != 16 && !is_fp8(TYPE))
                *word |= (bits_of(values[lane]) & LANE_MASK) << (lane * BITS % 32);
            else if (lane % 2 == 0)
                *word |= Type<TYPE>::round_pair(values[lane], values[lane + 1 < LANES ? lane + 1 : lane])
                         << (lane * BITS % 32);
        }
        return vector;
    }

    template <typename Real>
    static INLINE Vector from(const Complex<Real> (&values)[LANES]) {
        return {bit_cast<Bytes<BYTES>>(values)};
    }

  private:
    static INLINE u32 bits_of(int value) {
        return value;
    }
    static INLINE u32 bits_of(float value) {
        return TYPE == I8 ? round_to_i8(value) : bit_cast<u32>(value);
    }
    static INLINE u32 bits_of(double value) {
        return bits_of(float(value));
    }
};

template <bool CONDITION, typename IfTrue, typename IfFalse>
struct Choice {
    using Chosen = IfTrue;
};
template <typename IfTrue, typename IfFalse>
struct Choice<false, IfTrue, IfFalse> {
    using Chosen = IfFalse;
};
template <bool CONDITION, typename IfTrue, typename IfFalse>
using Choose = typename Choice<CONDITION, IfTrue, IfFalse>::Chosen;

// For a long array, `= {}` becomes a loop that the compiler may leave rolled, and the array then leaves the registers.
template <typename Element, int COUNT>
INLINE void clear(Element (&elements)[COUNT]) {
#pragma unroll
    for (int index = 0; index < COUNT; ++index) elements[index] = {};
}

// Integer accumulators wrap, as those of the tensor cores do.
INLINE int multiply(int left, int right) {
    return static_cast<int>(static_cast<u32>(left) * static_cast<u32>(right));
}
INLINE int add(int left, int right) {
    return static_cast<int>(static_cast<u32>(left) + static_cast<u32>(right));
}
INLINE int multiply_add(int left, int right, int addend) {
    return add(multiply(left, right), addend);
}
