// The geometry of scalings.
#pragma once

#include "kernels/sums_view.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// The scaling at `least` whose unit is just above the range's width, or a constant's size.
template <class T>
SIGMAFIT_INLINE ScalingOf<T> scaling_covering(Pair<T> least, Pair<T> greatest) {
  // Halves, because the width itself may overflow.
  const T half_width = (greatest.hi * 0.5 - least.hi * 0.5) + (greatest.lo - least.lo) * 0.5;
  const T size = least.hi == 0 ? T{} : exponent_of(least.hi);
  const T exponent = is_same(least, greatest) ? size : exponent_of(half_width) + 2;
  return {least, least, greatest, clamped(exponent, -1022, 1022)};
}

/// Multiplies the weight of every row in so many sums. Their logarithms are left to the caller.
template <class T>
SIGMAFIT_INLINE void scale_weights(SumsView<T> sums, std::size_t count, Pair<T> factor) {
  for (std::size_t i = 0; i < count; ++i) sums.values[i] = sums.values[i] * factor;
  sums.weight_sums->squared_weights *= factor.hi * factor.hi;
}

/// The coordinate of a value.
template <class T>
SIGMAFIT_INLINE Pair<T> locate(const ScalingOf<T>& scaling, Pair<T> value) {
  const T scale = power_of_two(-scaling.exponent);
  return difference(scaled(value, scale), scaled(scaling.origin, scale));
}

/// The coordinate of 0.
template <class T>
SIGMAFIT_INLINE Pair<T> locate_zero(const ScalingOf<T>& scaling) {
  return -scaled(scaling.origin, power_of_two(-scaling.exponent));
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
