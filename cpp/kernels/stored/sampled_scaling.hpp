// Scalings that are guessed from a few rows, so that the values need to be read only once. The
// sums then show whether the guess was good enough.
#pragma once

#include "kernels/scaling.hpp"
#include "kernels/stored/column_set.hpp"

namespace sigmafit {
inline namespace SIGMAFIT_TARGET {

/// For a set of columns, one per lane.
struct SampledScaling {
  Vec origin, scale;
  Vec least, greatest;  ///< of the values so far

  /// The origin is the mean of some medians of three, which one outlier does not move. It is
  /// rounded, so that other samples mostly agree, and whole numbers multiply without rounding.
  /// Exact products gain from an origin of 0, which leaves no low words.
  static SampledScaling of(const ColumnSet& columns, std::size_t rows, Precision precision) {
    constexpr std::size_t medians = 8;
    RunningRange all(columns.row(0));
    Vec sum{};
    Vec lowest = splat(__builtin_inf());
    Vec highest = -lowest;
    // Steps of the golden ratio spread evenly, and follow no season of the data.
    std::uint64_t place = 0;
    const auto draw = [&] {
      place = (place + 0x9E3779B9U) & 0xFFFFFFFFU;
      const Vec value = columns.row(place * rows >> 32U);
      all.add(value);
      return value;
    };
    for (std::size_t i = 0; i < medians; ++i) {
      const Vec a = draw();
      const Vec b = draw();
      const Vec median = greater(lesser(a, b), lesser(greater(a, b), draw()));
      sum += median;
      lowest = lesser(lowest, median);
      highest = greater(highest, median);
    }
    const Vec mean = sum / medians;
    const Vec step = power_of_two(exponent_of(highest - lowest) - 1);
    const Vec rounded = step > 0 ? ((mean / step + 0x1.8p52) - 0x1.8p52) * step : mean;
    const Vec least = all.least_by_lane();
    const Vec greatest = all.greatest_by_lane();
    Vec origin = lesser(greater(rounded, lowest), highest);
    const Vec slack = (highest - lowest) * (precision == Precision::exact ? 1 : 0.25);
    origin = least <= 0 && greatest >= 0 && magnitude(mean) <= slack ? Vec{} : origin;
    const Vec exponent = scaling_covering(widened(least), widened(greatest)).exponent;
    return {origin, power_of_two(-exponent), least, greatest};
  }

  SIGMAFIT_INLINE void cover(const Vec (&square)[lanes]) {
    Vec low = square[0];
    Vec high = square[0];
#pragma GCC unroll 8
    for (std::size_t k = 1; k < lanes; ++k) {
      low = lesser(low, square[k]);
      high = greater(high, square[k]);
    }
    least = lesser(least, low);
    greatest = greater(greatest, high);
  }

  /// In which lanes the sums of so many rows' coordinates, and of their squares, are of no use.
  [[nodiscard]] Mask<Vec> misfits(Vec sum, Vec squares, double rows, Precision precision) const {
    const Vec miss = sum * sum / rows;
    const double limit = drift_limit(precision);
    const Vec change = magnitude(exponent_of(scale) + settled().exponent);
    return !(miss <= limit * limit * (squares - miss) && squares * 0 == 0 && change <= unit_slack);
  }

  /// With the unit that the whole range calls for.
  [[nodiscard]] ScalingOf<Vec> settled() const {
    ScalingOf<Vec> scaling = scaling_covering(widened(least), widened(greatest));
    scaling.origin = widened(origin);
    return scaling;
  }

  /// Turns the coordinates into those of the settled scaling.
  [[nodiscard]] Vec rescaling() const {
    return power_of_two(-exponent_of(scale) - settled().exponent);
  }
};

SIGMAFIT_INLINE DD lane_of(VecPair pair, std::size_t lane) {
  return {pair.hi[lane], pair.lo[lane]};
}

SIGMAFIT_INLINE Scaling lane_of(const ScalingOf<Vec>& scaling, std::size_t lane) {
  return {lane_of(scaling.origin, lane), lane_of(scaling.least, lane),
          lane_of(scaling.greatest, lane), scaling.exponent[lane]};
}

}  // namespace SIGMAFIT_TARGET
}  // namespace sigmafit
