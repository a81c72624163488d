// The short cut for predictions of a linear model from floats in memory: see kernels/stored.
#pragma once

#include <optional>
#include <vector>

#include "fit/solution.hpp"

namespace sigmafit {

/// A fit's coefficients in the caller's units, with both their words.
class LinearForm {
 public:
  /// Nothing unless it is linear and has one target, and its terms do not cancel by far.
  static std::optional<LinearForm> of(const Solution& solution);

  /// Returns false if the rows need the general path.
  bool predict(const StoredRows& rows, double* output) const;

 private:
  std::vector<double> slopes_;  ///< their high words, and then their low ones
  DD intercept_{};
  double limit_ = 0;
};

}  // namespace sigmafit
