// A row that is alone in a level is fitted exactly, and tells nothing of the slopes. So it may stay
// in the solve, and is only taken out of the counts and totals.
#pragma once

#include "moments/panel/sums.hpp"

namespace sigmafit {

struct KeptLevels {
  /// By factor and level, the rows that are left. A row is a singleton if a level of its has none.
  std::vector<std::vector<std::uint32_t>> rows;
  std::vector<std::uint64_t> counts;  ///< of the levels with rows
  std::uint64_t singletons = 0;
  std::uint64_t rank = 0;        ///< of the effects; for three factors or more, no less than it
  std::uint64_t least_rank = 0;  ///< that of the two largest
  /// The further factors that `rank` counts although they group the levels of another.
  std::vector<std::uint32_t> redundant;

  // Of the singletons, in the coordinates of the panel:
  DD weight{};
  double log_weights = 0;
  std::vector<DD> sums, squares;  ///< by target
};

/// The panel's last lanes are so many targets.
KeptLevels remove_singletons(const Panel& panel, std::size_t targets);

/// For the levels of `f` and then those of `g`: a number that all which are connected share.
std::vector<std::uint32_t> components_of(const Panel& panel, const KeptLevels& kept, std::size_t f,
                                         std::size_t g);

}  // namespace sigmafit
