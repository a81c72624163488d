// What the absorbed factors leave of one cohort's columns.
#pragma once

#include "fit/panel/effects.hpp"
#include "fit/panel/singletons.hpp"

namespace sigmafit {

/// A column less its effects keeps its origin, which is now its mean. Without factors it is as it
/// was.
struct Within {
  Sums sums;  ///< of those columns, over the rows that are no singletons
  /// The roundoff of each is that which, at its new size, gives the noise that it has.
  std::vector<ColumnType> types;
  std::vector<double> noise;   ///< by column: how far its sum of squares may be off
  std::vector<double> totals;  ///< by target: its own squares about its mean
  KeptLevels kept;
  std::vector<CellSums> effects;  ///< by factor
  std::vector<double> units;      ///< of each column's effects
  /// By column, in its unit: a bound on its values and on each of their effects.
  std::vector<double> sizes;
};

Within absorb(const PanelSums& sums, std::size_t cohort, const Schedule& schedule,
              std::atomic<std::uint64_t>& percent);

}  // namespace sigmafit
