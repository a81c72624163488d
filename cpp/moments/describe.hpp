// Means, covariances and correlations of the columns of a Sums, in the caller's units.
#pragma once

#include <vector>

#include "moments/moments.hpp"

namespace sigmafit {

/// Columns count the predictors and then the cohort's targets. Of two columns, at least one
/// must be a predictor unless they are the same. Every result is NaN without rows.
class Description {
 public:
  Description(const Moments& moments, const Cohort& cohort);

  [[nodiscard]] double least(std::size_t column) const;
  [[nodiscard]] double greatest(std::size_t column) const;
  [[nodiscard]] double mean(std::size_t column) const;
  /// The root of the mean squared distance from the mean.
  [[nodiscard]] double spread(std::size_t column) const;
  /// Unbiased; with weights, as for numpy's `aweights`.
  [[nodiscard]] double covariance(std::size_t a, std::size_t b) const;
  /// NaN if either column is constant.
  [[nodiscard]] double correlation(std::size_t a, std::size_t b) const;

 private:
  [[nodiscard]] DD centred_product(std::size_t a, std::size_t b) const;
  [[nodiscard]] DD in_seconds(DD value, std::size_t column) const;

  const Moments& moments_;
  const Cohort& cohort_;
  std::vector<DD> means_;          ///< in their scalings
  std::vector<DD> inverse_norms_;  ///< of the centred columns; NaN for a constant one
};

}  // namespace sigmafit
