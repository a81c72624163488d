// Sinks for the sum of the outer products of rows of scores.
#pragma once

#include "fit/robust/middle.hpp"

namespace sigmafit {

/// Its blocks have a column for each shifted term, and no missing values.
class OuterProducts : public Sink {
 public:
  /// Adds a multiple of the sum to a total, which starts empty.
  virtual void add_to(Middle::Total& total, DD factor) = 0;
};

/// Whether the fit has few terms, and is well enough conditioned for float64 scores to lose little.
bool suits_rounded_scores(const MiddleJob& job);

/// For such a fit, it turns the scores along the directions, where rounded products do no harm.
/// For any other it takes exact ones.
std::unique_ptr<OuterProducts> outer_products(const MiddleJob& job);

}  // namespace sigmafit
