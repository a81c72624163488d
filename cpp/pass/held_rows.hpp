// Rows that are kept as they are, because their sums would take more room or more work.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "pass/block.hpp"

namespace sigmafit {

class HeldRows {
 public:
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t bytes() const { return values_.size() * sizeof(double); }

  /// All blocks must have the same columns.
  void append(const Block& block, std::size_t first, std::size_t count);
  void append(const HeldRows& other);

 private:
  friend class HeldRowReader;

  std::size_t rows_ = 0;
  bool has_low_words_ = false;
  std::vector<double> values_;  ///< per row its weight, and both words of each column
};

/// One thread's means of turning held rows into blocks.
class HeldRowReader {
 public:
  /// Some columns of some rows, valid until the next call.
  Block read(const HeldRows& held, std::span<const std::uint32_t> rows,
             std::span<const std::uint32_t> columns);

 private:
  Buffer<double> values_;
  std::vector<Column> columns_;
};

}  // namespace sigmafit
