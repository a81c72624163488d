// Says which fold each row is in, from its number and a seed alone.
#pragma once

#include "pass/stage.hpp"

namespace sigmafit {

/// Sets a block's `groups` to one of `folds`, or if that is 0, to 1 for a `holdout` share and else
/// 0.
struct RandomSplit : Stage {
  RandomSplit(std::uint64_t folds, double holdout, std::uint64_t seed);

  [[nodiscard]] std::size_t products_per_row() const override { return 2; }
  std::unique_ptr<Worker> worker() override;

  std::uint64_t folds;
  double holdout;
  std::uint64_t seed;
};

}  // namespace sigmafit
