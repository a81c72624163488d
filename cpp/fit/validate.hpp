// How well a fit predicts rows of which only the moments are known.
#pragma once

#include <vector>

#include "fit/solution.hpp"

namespace sigmafit {

/// Per target, the root of the weighted mean squared residual over `rows`, which must be of the
/// solution's columns and degree. NaN for a target without rows.
std::vector<double> rms_errors(const Solution& solution, const Moments& rows);

}  // namespace sigmafit
