// Sums as plain data. T is a double for one set of rows, or a vector for one set per lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "base/double_double.hpp"

namespace sigmafit {

enum class Quantity : std::uint8_t { number, time_stamp, duration };

/// Times are held as nanoseconds, which keeps them exact, and reported as seconds.
constexpr double nanoseconds_per_second = 1e9;

struct ColumnType {
  Quantity quantity;
  double roundoff;  ///< the unit roundoff of the column's storage; 0 for integers and times

  [[nodiscard]] SIGMAFIT_INLINE bool is_time() const { return quantity != Quantity::number; }
};

/// A column's range, and the coordinates z = (x - origin) / 2^exponent in which it is summed.
template <class T>
struct FrameOf {
  Pair<T> origin, least, greatest;
  T exponent;
};
using Frame = FrameOf<double>;

template <class T>
struct WeightTally {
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
  Pointer<WeightTally<T>> tally;
  Pointer<FrameOf<T>> frames;  ///< the predictors, then the targets
  Pointer<Pair<T>> values;     ///< one per monomial, then the targets'; see Monomials
};

}  // namespace sigmafit
