// The groups of a block's rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pass/key_index.hpp"

namespace sigmafit {

/// The rows of a block that are in some group, and the words of their groups.
class BlockKeys {
 public:
  void read(const Block& block);

  [[nodiscard]] std::size_t count() const { return words_.size(); }
  [[nodiscard]] std::span<const std::uint64_t> words() const { return words_; }

  /// Copies the value of keyed row i to `to[places[i] * step]`. Null stands for zeros.
  void scatter(const double* values, const std::uint32_t* places, double* to,
               std::size_t step) const;

  /// The row of each word, or null if all rows have one.
  [[nodiscard]] const std::uint32_t* rows() const { return rows_.empty() ? nullptr : rows_.data(); }

 private:
  std::span<const std::uint64_t> words_;
  std::vector<std::uint32_t> rows_;  ///< empty if it is all of them
  std::vector<std::uint64_t> present_;
};

}  // namespace sigmafit
