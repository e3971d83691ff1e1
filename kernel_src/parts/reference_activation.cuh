// The activations in f64, from series that share nothing with the kernels that are checked.
#pragma once

#include <parts/probe.cuh>

// Taylor's series of a small root, which is then squared back.
INLINE double exponential(double power) {
    constexpr int SQUARINGS = 10, TERMS = 18;
    const double small = clamped(power, -700, 700) / (1 << SQUARINGS);
    double result = 1;
#pragma unroll 1
    for (int term = TERMS; term > 0; --term) result = 1 + result * small / term;
#pragma unroll 1
    for (int squaring = 0; squaring < SQUARINGS; ++squaring) result *= result;
    return result;
}

// The share of a standard Gaussian that lies below a point: 1/2 + density * (x + x^3 / 3 + x^5 / (3 * 5) + ...).
INLINE double gaussian_share_below(double point) {
    constexpr int TERMS = 120;
    constexpr double DENSITY_AT_ZERO = 0.3989422804014327;
    const double x = clamped(point, -8, 8);
    double series = 1;
#pragma unroll 1
    for (int term = TERMS; term > 0; --term) series = 1 + series * x * x / (2 * term + 1);
    return 0.5 + DENSITY_AT_ZERO * exponential(-0.5 * x * x) * x * series;
}

INLINE double reference_activation(int activation, double x) {
    constexpr double ROOT_OF_EIGHT_OVER_PI = 1.5957691216057308;
    if (activation == JG_CHECK_RELU) return x < 0 ? 0 : x;
    if (activation == JG_CHECK_GELU_ERF) return x * gaussian_share_below(x);
    const double logit = activation == JG_CHECK_SILU ? x : ROOT_OF_EIGHT_OVER_PI * (x + 0.044715 * x * x * x);
    return x / (1 + exponential(-logit));
}

// No activation is steeper anywhere.
constexpr double STEEPEST_ACTIVATION = 1.13;
