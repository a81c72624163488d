// The short cut from floats in memory to their Sums, for many columns: see kernels/stored.
#pragma once

#include <optional>

#include "moments/block_sums.hpp"

namespace sigmafit {

/// One thread's means of taking it.
class StoredSummer {
 public:
  StoredSummer(std::shared_ptr<const Basis> basis, Precision precision)
      : basis_(std::move(basis)), precision_(precision), of_predictors_(basis_) {}

  /// Whether it is quicker than Blocks are.
  [[nodiscard]] bool suits(std::size_t targets) const;

  /// How many leading columns it wants as a Block.
  [[nodiscard]] std::size_t decoded_columns() const {
    return precision_ == Precision::exact ? basis_->predictors : 0;
  }

  /// Nothing if the rows need the general path.
  std::optional<Sums> sum(const StoredRows& rows);

 private:
  std::shared_ptr<const Basis> basis_;
  Precision precision_;
  BlockSummer of_predictors_;
  std::vector<StoredColumn> columns_;
  std::vector<Shift> shifts_;
  Buffer<std::byte> workspace_;
};

}  // namespace sigmafit
