// How well a fit predicts rows of which only the moments are known.
#pragma once

#include <vector>

#include "fit/solution.hpp"

namespace sigmafit {

struct TargetSums {
  const Sums* sums;
  std::size_t place;

  [[nodiscard]] const Scaling& scaling() const {
    return sums->scalings[sums->basis->predictors + place];
  }
};

/// For coefficients of the shifted terms of the fitted rows, in the unit of their target's scaling.
double rms_error(std::vector<DD> coefficients, std::size_t degree, TargetSums fitted,
                 TargetSums held);

/// Per target, the root of the weighted mean squared residual over `rows`, which must be of the
/// solution's columns and degree. NaN for a target without rows.
std::vector<double> rms_errors(const Solution& solution, const Moments& rows);

}  // namespace sigmafit
