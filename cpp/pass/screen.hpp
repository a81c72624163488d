// Finds the rows of a block that cannot be used, and copies the rest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.hpp"
#include "pass/block.hpp"

namespace sigmafit {

enum class Missing : std::uint8_t {
  drop,          ///< each target loses the rows that it would lose alone
  drop_jointly,  ///< a row with any missing value is lost to all targets
  raise,
};

/// Targets that lose the same rows.
struct Gaps {
  std::vector<std::uint32_t> targets;
  std::vector<std::uint32_t> rows;  ///< ascending: missing, or of weight 0
  std::size_t missing = 0;
};

class Screen {
 public:
  /// The rows with a missing value or a weight of 0. Throws BadValue at the first infinity or
  /// negative weight, or at the first missing value if `missing` says so.
  std::span<const std::uint32_t> unusable_rows(const Block& block, Missing missing);

  /// Sorts the targets by the rows that they lose. Throws as `unusable_rows` does.
  std::vector<Gaps> find_gaps(const Block& block, std::size_t predictors, Missing missing);

  /// The predictors and the gaps' targets without those rows, in no particular row order. The
  /// result is valid until the next call.
  Block close_gaps(const Block& block, std::size_t predictors, const Gaps& gaps);

 private:
  Buffer<std::uint32_t> suspects_;
  Buffer<double> values_;
  std::vector<Column> columns_;
};

}  // namespace sigmafit
