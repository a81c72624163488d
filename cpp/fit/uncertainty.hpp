// What it takes to find the variances of fitted values.
#pragma once

#include <optional>

#include "fit/directions.hpp"

namespace sigmafit {

/// Combinations of the shifted terms, the sum of whose squares at a row serves some targets.
struct Uncertainty {
  std::size_t cohort;
  std::vector<std::uint32_t> targets;
  std::vector<DD> combinations;
  /// Their products, where it pays to look up the few that a row with factors needs.
  std::vector<DD> covariance;
};

/// One for each cohort, for about so many rows, or else for as many as were fitted. The solution
/// must hold its covariance.
std::vector<Uncertainty> classical_uncertainties(const Solution& solution,
                                                 std::optional<std::size_t> rows,
                                                 const Schedule& schedule);

/// Each row of `mixing` combines the target's directions.
Uncertainty mixed_uncertainty(const Solution& solution, std::size_t target,
                              std::span<const double> mixing, std::optional<std::size_t> rows,
                              const Schedule& schedule);

}  // namespace sigmafit
