// Regresses every column on the absorbed factors, from the sums per level and the links.
#pragma once

#include <atomic>

#include "fit/solution.hpp"
#include "moments/panel/sums.hpp"

namespace sigmafit {

/// In the coordinates of the panel.
struct Effects {
  std::vector<CellSums> of_factors;
  /// Cell a holds, from lane a on, the products of what the effects explain of two columns. Their
  /// error is the square of that of the effects.
  CellSums explained;
  std::vector<double> reach;  ///< by lane, the greatest effect of any but the largest factor
};

/// `squares` holds each lane's sum of squares. `percent` rises as the solve goes on.
Effects solve_effects(const Panel& panel, std::span<const double> squares, const Schedule& schedule,
                      std::atomic<std::uint64_t>& percent);

}  // namespace sigmafit
