// Says which fold each row is in, from its number alone.
#pragma once

#include "pass/stage.hpp"

namespace sigmafit {

/// Sets a block's `groups`.
struct RowSplit : Stage {
  /// To one of `folds` at random, or if that is 0, to 1 for a `holdout` share and else 0.
  RowSplit(std::uint64_t folds, double holdout, std::uint64_t seed);
  /// To one of `count` stretches of equal length, the first of which also takes what is left over.
  /// Rows of weight 0 do not count. It reads the source, unless all its rows do and are known.
  static RowSplit in_stretches(Source& source, std::size_t count, const Schedule& schedule);

  [[nodiscard]] std::size_t parts() const { return folds == 0 ? 2 : folds; }
  [[nodiscard]] std::size_t products_per_row() const override { return 2; }
  std::unique_ptr<Worker> worker() override;

  std::uint64_t folds;
  double holdout;
  std::uint64_t seed;
  std::vector<std::uint64_t> starts;  ///< of all stretches but the first
  std::uint64_t rows_seen = 0;        ///< those that counted for the stretches
};

}  // namespace sigmafit
