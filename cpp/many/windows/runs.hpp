// Cuts the windows of a batch into runs. All windows of a run share a core of rows. Only those at
// the two ends are added one at a time, so the cost does not depend on the window.
#pragma once

#include "many/windows/sorted_rows.hpp"

namespace sigmafit {

/// Places among the sorted rows. A window ends at each row from `entering` to `end`.
struct Run {
  std::uint32_t group;
  std::uint32_t leaving;  ///< where its first window starts
  std::uint32_t core;     ///< where its last one does, at `entering` at most
  std::uint32_t entering, end;
};

/// Under a half-life, a run spans at most so many, so that its core still outweighs its rounding.
constexpr double most_halflives = 6;

struct Runs {
  /// More may leave, so that irregular times seldom cut a run short.
  static constexpr std::uint32_t most_entering = 128, most_leaving = 160;

  /// Also marks which rows later batches need.
  void plan(SortedRows& rows, const Reach& reach);

  std::vector<Run> runs;            ///< in the order of the rows
  std::vector<std::uint8_t> skips;  ///< by row: how many leaving rows its window lacks
};

}  // namespace sigmafit
