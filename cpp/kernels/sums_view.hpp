// Sums as plain data. T is a double for one set of rows, or a vector for one set per lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/column.hpp"
#include "base/double_double.hpp"

namespace sigmafit {

/// A column's range, and the coordinates z = (x - origin) / 2^exponent in which it is summed.
template <class T>
struct ScalingOf {
  Pair<T> origin, least, greatest;
  T exponent;
};
using Scaling = ScalingOf<double>;

template <class T>
struct WeightSums {
  T weight_exponent;  ///< weights are summed in units of 2^this, which is even
  T squared_weights;  ///< in the square of that unit
  T log_weights;
};

template <class Number>
struct SumsView {
  using T = std::remove_const_t<Number>;
  template <class Part>
  using Pointer = std::conditional_t<std::is_const_v<Number>, const Part*, Part*>;

  std::size_t targets;
  Pointer<WeightSums<T>> weight_sums;
  Pointer<ScalingOf<T>> scalings;  ///< the predictors, then the targets
  Pointer<Pair<T>> values;         ///< one per monomial, then the targets'; see Monomials
};

}  // namespace sigmafit
