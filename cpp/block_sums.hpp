// From a Block of complete rows to its Sums.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "block.hpp"
#include "buffer.hpp"
#include "sums.hpp"

namespace sigmafit {

/// One thread's means of summing blocks.
class BlockSummer {
 public:
  explicit BlockSummer(std::shared_ptr<const Basis> basis) : basis_(std::move(basis)) {}

  /// Nothing if the block may hold a non-finite value or a weight that is not positive.
  std::optional<Sums> sum_if_clean(const Block& block) { return sum(block, false); }

  /// For a block that is known to hold neither.
  Sums sum_clean(const Block& block);

 private:
  std::optional<Sums> sum(const Block& block, bool known_clean);
  void sum_products(const Block& block, const Shift* shifts, const double* weights, Sums& sums);

  std::shared_ptr<const Basis> basis_;
  Buffer<Shift> shifts_;
  Buffer<double> scaled_weights_;
  Buffer<std::byte> workspace_;
};

}  // namespace sigmafit
