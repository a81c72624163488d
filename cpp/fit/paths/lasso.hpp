// Minimises rss / (2 * weight) + alpha * (l1_ratio * sum|b| + (1 - l1_ratio) / 2 * sum(b^2)).
#pragma once

#include "fit/paths/candidates.hpp"

namespace sigmafit {

struct Penalty {
  double l1_ratio = 1;
  bool standardizes = true;  ///< whether b is that of columns of unit variance
  bool is_positive = false;
};

/// The least at which every slope is 0.
double greatest_alpha(const Gram& gram, const Penalty& penalty);

/// Each solution starts from the one before, so the alphas should descend. Throws NoConvergence.
std::vector<Slopes> lasso_path(const Gram& gram, const Penalty& penalty,
                               std::span<const double> alphas, SearchProgress& progress);

}  // namespace sigmafit
