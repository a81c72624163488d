// Operations that read the same for one double and for a vector of them.
//
// Code written on these, with T standing for either, serves one fit or a fit per lane. Such code
// branches only on `any`; otherwise it computes both sides and selects. Exponents are whole
// numbers held in T.
#pragma once

#include <cstdint>

#include "base/lanes.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

template <class T>
using Mask = decltype(T{} < T{});

SIGMAFIT_INLINE bool any(bool condition) { return condition; }
SIGMAFIT_INLINE bool any(Mask<Vec> condition) {
  return nan_lanes(__builtin_bit_cast(Vec, condition)) != 0;  // all ones is a NaN
}

SIGMAFIT_INLINE std::uint64_t to_bits(double x) { return __builtin_bit_cast(std::uint64_t, x); }
SIGMAFIT_INLINE Bits to_bits(Vec v) { return __builtin_bit_cast(Bits, v); }
SIGMAFIT_INLINE double from_bits(std::uint64_t bits) { return __builtin_bit_cast(double, bits); }
SIGMAFIT_INLINE Vec from_bits(Bits bits) { return __builtin_bit_cast(Vec, bits); }

template <class T>
SIGMAFIT_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
SIGMAFIT_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

template <class T>
SIGMAFIT_INLINE T clamped(T x, double least, double greatest) {
  return lesser(greater(x, T{} + least), T{} + greatest);
}

SIGMAFIT_INLINE double magnitude(double x) { return __builtin_fabs(x); }
SIGMAFIT_INLINE Vec magnitude(Vec v) { return from_bits(to_bits(v) & ~to_bits(-0.0)); }

/// Adding this leaves an exponent, in float64's biased form, in the lowest bits.
constexpr double exponent_offset = 0x1p52 + 1023;

/// 2^exponent; 0 below float64's normal range, and 2^1023 above it.
template <class T>
SIGMAFIT_INLINE T power_of_two(T exponent) {
  return from_bits(to_bits(clamped(exponent, -1023, 1023) + exponent_offset) << 52U);
}

/// floor(log2 |x|) for normal x, and -1023 for zero and subnormals.
template <class T>
SIGMAFIT_INLINE T exponent_of(T x) {
  return from_bits((to_bits(x) << 1U >> 53U) | to_bits(0x1p52)) - exponent_offset;
}

/// x * 2^exponent for any exponent, overflowing or underflowing only if the result does.
template <class T>
SIGMAFIT_INLINE T times_power_of_two(T x, T exponent) {
  for (int step = 0; step < 3; ++step) {
    const T part = clamped(exponent, -1000, 1000);
    x *= power_of_two(part);
    exponent -= part;
    if (!any(exponent != 0)) break;
  }
  return x;
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
