// Solves a formula's model from its sums.
#pragma once

#include "fit/design.hpp"
#include "fit/solution.hpp"

namespace sigmafit {

/// From this many levels on, a factor that is in no other term is eliminated by its level means.
constexpr std::size_t many_levels = 24;

/// The solution's terms are the design's columns, and it has a cohort for each target. Throws as
/// `solve` does, and std::invalid_argument if the sums cannot serve the design.
Solution solve_design(std::shared_ptr<const TermSums> sums, const Design& design, double ridge,
                      Detail detail, const Schedule& schedule,
                      std::size_t least_eliminated = many_levels);

}  // namespace sigmafit
