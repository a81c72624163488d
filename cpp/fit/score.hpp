// How well a Solution predicts the rows of a source.
#pragma once

#include <cstdint>
#include <vector>

#include "fit/solution.hpp"
#include "pass/driver.hpp"

namespace sigmafit {

struct Score {
  std::uint64_t rows, dropped;
  double rms_error;  ///< the root of the weighted mean squared residual
  double spread;     ///< the same of the target about its own mean
};

/// The moments of each target's residuals and then of the targets, over its complete rows. They
/// add across sources.
Moments residual_moments(const Solution& solution, Source& source, const Schedule& schedule);

/// One Score per target, from `residual_moments`.
std::vector<Score> scores_of(const Moments& moments);

}  // namespace sigmafit
