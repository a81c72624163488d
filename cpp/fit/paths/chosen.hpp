// A model's columns as plain predictors, and the Solution of a candidate among them.
#pragma once

#include "fit/design.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// Each column keeps its own zero. They serve to solve and to validate, but lack the columns'
/// ranges, and so must not be added to others.
Moments columns_of(const TermSums& sums, const Design& design);

/// A number for each column: its slope, or if `is_refitted` whether it takes part.
struct Choice {
  std::vector<double> slopes;
  bool is_refitted;
};

/// For one target. Without a design the sums must be linear. Columns that are left out get 0, and
/// have no errors. Unless it is refitted, none has.
Solution solve_chosen(std::shared_ptr<const TermSums> sums, const Design* design,
                      const Model& model, const Choice& choice);

}  // namespace sigmafit
