// Fits many series of equal length.
#pragma once

#include "many/members.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {

/// How far an array's values and mask move along an axis of series; 0 if those share them.
struct SeriesStride {
  std::ptrdiff_t values, mask;
};

struct SeriesAxis {
  std::size_t count;
  std::vector<SeriesStride> strides;  ///< by array
};

/// The first series, whose arrays are x, y and perhaps the weights, and the way to the others.
struct SeriesBatch {
  const Segment& first;
  std::vector<SeriesAxis> axes;  ///< at least one; the first varies fastest

  [[nodiscard]] std::size_t count() const {
    std::size_t product = 1;
    for (const SeriesAxis& axis : axes) product *= axis.count;
    return product;
  }
};

/// Writes a result per series. A BadValue's row counts through all series.
void fit_batch(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results,
               MemberCounts& counts, const Schedule& schedule);

}  // namespace sigmafit
