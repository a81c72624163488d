// The second pass, for covariances that do not assume independent rows of equal variance.
#pragma once

#include <optional>

#include "fit/directions.hpp"

namespace sigmafit {

/// If the source has keys, they are the clusters.
struct SandwichOptions {
  unsigned leverage_power = 0;  ///< divides a squared residual by (1 - leverage) to this power
  std::optional<std::vector<std::size_t>> lags;  ///< by target
  /// By key, the column of an absorbed factor that it is the same as, counted through all factors.
  std::vector<std::optional<std::size_t>> same_as{};
  bool is_exact = false;  ///< whether to do without rounded products
};

/// Residuals are in the unit of the target's Outcome, and weights in their own.
struct Sandwich {
  Matrix middle;  ///< along the target's directions, with no correction for size
  bool is_rounded = false;
  std::vector<std::uint64_t> clusters;
  std::vector<bool> nested;  ///< by absorbed factor
  ResidualTotals totals;
  std::uint64_t pinned_rows = 0;  ///< of leverage 1, where rows stand alone. They add nothing.
};

/// One for each target, and then for each of any first stage. The solution must hold its
/// covariance.
std::vector<Sandwich> sandwiches_of(const Solution& solution, const SandwichOptions& options,
                                    Source& source, const Schedule& schedule);

}  // namespace sigmafit
