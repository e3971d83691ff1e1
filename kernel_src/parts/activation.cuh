// Activations, each to within 2^-19 of its argument's size. They are written out step by step, so that every kernel
// gives the same bits.
#pragma once

#include <parts/arithmetic.cuh>

// As in jitgemm_activation.
enum { NO_ACTIVATION, RELU, GELU_TANH, GELU_ERF, SILU };

constexpr float LOG2_OF_E = 1.44269504f;

// NaN stays NaN.
template <typename Number>
INLINE Number positive_part(Number value) {
    return value < 0 ? 0 : value;
}

// value / (1 + 2^exponent)
INLINE float times_logistic(float value, float exponent) {
    return multiply(value, near_reciprocal(add(1.0f, near_exp2(exponent))));
}

// The Gaussian's mass beyond `distance`, from 0 to 16. Its logarithm is a minimax polynomial.
INLINE float gaussian_tail(float distance) {
    constexpr float COEFFICIENTS[] = {9.71533063e-6f,  -3.62515711e-5f, -5.12906292e-4f, 7.55636534e-3f,
                                      -5.28236143e-2f, -0.459110856f,   -1.15111446f,    -1};
    float exponent = -5.38919778e-7f;
#pragma unroll
    for (const float coefficient : COEFFICIENTS) exponent = multiply_add(exponent, distance, coefficient);
    return near_exp2(exponent);
}

template <int KIND, typename Number>
INLINE Number activate(Number value) {
    if constexpr (KIND == RELU) {
        return positive_part(value);
    } else if constexpr (KIND == GELU_TANH) { // (1 + tanh(z)) / 2 is the logistic function of 2 z
        constexpr float LINEAR = -2 * 0.797884561f * LOG2_OF_E, CUBIC = 0.044715f * LINEAR;
        return times_logistic(value, multiply(value, multiply_add(multiply(value, value), CUBIC, LINEAR)));
    } else if constexpr (KIND == GELU_ERF) {
        const float distance = smaller(larger(value, -value), 16.0f);
        return multiply_add(-distance, gaussian_tail(distance), positive_part(value));
    } else if constexpr (KIND == SILU) {
        return times_logistic(value, multiply(value, -LOG2_OF_E));
    } else {
        return value;
    }
}
