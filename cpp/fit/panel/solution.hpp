// Fits with absorbed factors, instruments or both. Either is ordinary least squares on other
// columns: those that the effects leave, and for endogenous ones their fitted values.
#pragma once

#include "fit/panel/within.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// The predictors are the endogenous terms, the other terms, and then the instruments.
struct Roles {
  std::size_t endogenous = 0, instruments = 0;
};

/// Ranks count what some columns add to the exogenous terms.
struct Identification {
  std::size_t endogenous = 0, instruments = 0;
  std::size_t identified = 0;  ///< of the endogenous terms' fitted values
  double sargan = 0;
  /// Products of the endogenous terms: of what the instruments add, and of what is left.
  std::vector<double> added, left;
};

/// What a Solution has besides. It has a cohort for each target, and holds its covariance.
struct PanelFit {
  struct Target {
    std::shared_ptr<const Within> within;
    std::size_t cohort;  ///< of the sums
    std::size_t source;  ///< the target of the sums whose rows it has
    std::size_t column;  ///< among the cohort's
    double within_total = 0;
    double slope_rank = 0,
           slope_squares = 0;  ///< what the terms add to the effects or the constant
    Identification identification{};
  };

  std::shared_ptr<const PanelSums> sums;
  std::size_t first_term = 0;  ///< among the predictors
  std::vector<Target> targets;
  std::size_t endogenous = 0;
  /// Its targets are the endogenous terms on the rows of each target in turn. Null without any.
  std::shared_ptr<const Solution> first_stage;
};

/// With absorbed factors the solution has no intercept, but its constant holds what they leave of
/// one. A target whose rows are all singletons gets NaN. Throws NoRows and NoConvergence.
Solution solve_panel(const std::shared_ptr<const PanelSums>& sums, Roles roles, Model model,
                     const Schedule& schedule, std::atomic<std::uint64_t>& percent);

/// One factor's, in the target's unit; NaN for a level without rows. The first has the constant.
std::vector<double> effects_of(const Solution& solution, std::size_t target, std::size_t factor);

}  // namespace sigmafit
