// Fits many series of equal length.
#pragma once

#include "many/members.hpp"
#include "sources/array_source.hpp"

namespace sigmafit {

/// How far an array's values and mask move from one series to the next; 0 if all share them.
struct SeriesStride {
  std::ptrdiff_t values, mask;
};

/// The first series, whose arrays are x, y and perhaps the weights, and the way to the others.
struct SeriesBatch {
  const Segment& first;
  std::vector<SeriesStride> strides;
  std::size_t count;
};

/// Writes a result per series. A BadValue's row counts through all series.
void fit_batch(const MemberPlan& plan, const SeriesBatch& batch, Missing missing, double* results,
               MemberCounts& counts, const Schedule& schedule);

}  // namespace sigmafit
