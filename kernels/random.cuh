// The samplers' random draws. This mirrors src/ops/random.rs step for step, which explains it.
#pragma once

#include "column.cuh"

constexpr double EPSILON = 0x1p-52;

INLINE double unit(u64 bits) { return (double(i64(bits >> 12)) + 0.5) * EPSILON; }

INLINE double ln(double x) {
    constexpr double SQRT_HALF = 0.70710678118654752440, LN_2 = 0.69314718055994530942;
    const i64 exponent = (word(x) - word(SQRT_HALF)) >> 52;
    const double rest = real(word(x) - (exponent << 52));
    const double s = (rest - 1.0) / (rest + 1.0);
    double series = 0.0;
#pragma unroll
    for (int k = 9; k >= 0; --k) series = series * (s * s) + 1.0 / (2 * k + 1);
    return double(exponent) * LN_2 + 2.0 * s * series;
}

INLINE double arrival(u64 bits, double weight) { return (0.0 - ln(unit(bits))) / weight; }

// PCG32, XSH-RR.
struct Pcg {
    static constexpr u64 MULTIPLIER = 6364136223846793005;
    u64 increment, state;

    INLINE Pcg(u64 seed, u64 stream)
        : increment(2 * stream + 1), state((seed + increment) * MULTIPLIER + increment) {}

    INLINE float unit() {
        const u32 mixed = (state >> 18 ^ state) >> 27, turn = state >> 59;
        state = state * MULTIPLIER + increment;
        const float unit = float(mixed >> turn | mixed << (-turn & 31)) * 0x1p-32f;
        return unit == 1.0f ? 1.0f - 0x1p-24f : unit;
    }

    INLINE double normal() {
        while (true) {
            const float a = 2.0f * unit() - 1.0f, b = 2.0f * unit() - 1.0f;
            const double square = a * a + b * b;
            if (0.0 < square && square <= 1.0) return b * sqrt(-2.0 * ln(square) / square);
        }
    }
};

INLINE double normal_cdf(double z) {
    constexpr double SQRT_TAU = 2.5066282746310007;
    double odd_term = z, odd_sum = z, exp_term = 1.0, exp_sum = 1.0, divisor = 0.0;
    while (exp_term > exp_sum * EPSILON) {
        divisor += 2.0;
        exp_term *= z * z / divisor;
        odd_term *= z * z / (divisor + 1.0);
        exp_sum += exp_term;
        odd_sum += odd_term;
    }
    return 0.5 + odd_sum / exp_sum / SQRT_TAU;
}
