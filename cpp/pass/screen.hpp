// Finds the rows of a block that cannot be used, and copies the rest.
#pragma once

#include <cstdint>
#include <optional>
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

/// The earliest bad key of a block, whichever column it is in.
class BadKeys {
 public:
  void note(const BadValue& bad) {
    if (!first_ || bad.row < first_->row) first_ = bad;
  }

  /// If there is one, throws it, or else a bad value of an earlier row.
  void refuse(const Block& block, Missing missing) const;

 private:
  std::optional<BadValue> first_;
};

}  // namespace sigmafit
