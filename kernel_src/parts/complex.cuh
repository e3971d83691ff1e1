// Complex numbers, with the arithmetic of ptx/numbers.cuh. Each is written out step by step, so that every kernel gives
// the same bits.
#pragma once

#include <ptx/numbers.cuh>

template <typename Real>
struct Complex {
    Real real, imaginary;

    Complex() = default;
    INLINE Complex(Real real, Real imaginary = 0) : real(real), imaginary(imaginary) {}

    INLINE bool operator!=(int other) const { return real != other || imaginary != 0; }
};

template <typename Real>
INLINE Complex<Real> add(const Complex<Real> &left, const Complex<Real> &right) {
    return {add(left.real, right.real), add(left.imaginary, right.imaginary)};
}

template <typename Real>
INLINE Complex<Real> multiply_add(const Complex<Real> &left, const Complex<Real> &right, const Complex<Real> &addend) {
    return {multiply_add(-left.imaginary, right.imaginary, multiply_add(left.real, right.real, addend.real)),
            multiply_add(left.imaginary, right.real, multiply_add(left.real, right.imaginary, addend.imaginary))};
}

template <typename Real>
INLINE Complex<Real> multiply(const Complex<Real> &left, const Complex<Real> &right) {
    return multiply_add(left, right, Complex<Real>(0));
}

// Each changes the sign if `mask` is the top bit of a word, and not if it is 0. That takes no arithmetic unit.
INLINE float negated_by(u32 mask, float value) {
    return bit_cast<float>(bit_cast<u32>(value) ^ mask);
}
INLINE double negated_by(u32 mask, double value) {
    return bit_cast<double>(bit_cast<u64>(value) ^ u64{mask} << 32);
}

template <typename Real>
INLINE Complex<Real> conjugated_by(u32 mask, const Complex<Real> &value) {
    return {value.real, negated_by(mask, value.imaginary)};
}
template <typename Real>
INLINE Real conjugated_by(u32, const Real &value) {
    return value;
}
