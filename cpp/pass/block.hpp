// Rows as the kernels see them. Dtypes, strides, masks and text end where a Block is made.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/dispatch.hpp"

namespace sigmafit {

enum class KeyKind : std::uint8_t { integer, text };

/// What every Block of a source holds: the predictors, then the targets, and perhaps weights.
struct Layout {
  std::vector<ColumnType> types;
  std::size_t predictors = 0;
  bool weighted = false;
  std::vector<KeyKind> keys;

  [[nodiscard]] std::size_t targets() const { return types.size() - predictors; }
};

/// What says which group a row is in: whole numbers, or else texts. A missing text has no data.
struct KeyColumn {
  Column numbers;
  const std::string_view* texts;
};

/// A cache-sized run of rows, in which a missing value is NaN. It owns nothing.
struct Block {
  std::uint64_t first_row = 0;
  std::size_t rows = 0;
  std::span<const Column> columns;
  const double* weights = nullptr;
  Upcoming upcoming{};
  std::span<const KeyColumn> keys;
};

inline bool has_low_words(const Block& block) {
  return std::ranges::any_of(block.columns, [](Column column) { return column.lo != nullptr; });
}

/// Visits each column's high words, then if `with_low` their low words or null, then any weights.
template <class Visit>
void for_each_value_column(const Block& block, bool with_low, Visit visit) {
  for (const Column column : block.columns) visit(column.hi);
  for (const Column column : block.columns.first(with_low ? block.columns.size() : 0))
    visit(column.lo);
  if (block.weights) visit(block.weights);
}

/// Rows per block: few enough for the L2 cache, and enough to repay the merge of their sums.
inline std::size_t block_rows_for(const Layout& layout) {
  constexpr std::size_t cached_values = 32768;
  constexpr std::size_t step = 256;
  const std::size_t fitting = cached_values / (layout.types.size() + 1) / (2 * step) * (2 * step);
  const std::size_t fewest =
      step * (layout.targets() > 64 ? 1 : (layout.predictors >= narrow_terms ? 2 : 8));
  return std::max(fitting, fewest);
}

/// A value that cannot be fitted. Columns count the predictors, the targets, the weights if there
/// are any, and the keys.
struct BadValue : std::exception {
  enum class Problem : std::uint8_t { missing, infinite, negative_weight, overflow, bad_key };

  BadValue(Problem problem, std::uint64_t row, std::size_t column, double value)
      : problem(problem), row(row), column(column), value(value) {}
  [[nodiscard]] const char* what() const noexcept override {
    constexpr std::array names{"missing", "infinite", "negative_weight", "overflow", "bad_key"};
    return names[static_cast<std::size_t>(problem)];
  }

  Problem problem;
  std::uint64_t row;
  std::size_t column;
  double value;
};

/// A column holds numbers where it held times before, or the like.
struct WrongQuantity : std::exception {
  WrongQuantity(std::size_t column, Quantity expected, Quantity found)
      : column(column), expected(expected), found(found) {}
  [[nodiscard]] const char* what() const noexcept override { return "wrong quantity"; }

  std::size_t column;
  Quantity expected, found;
};

/// Throws WrongQuantity unless each found column is like the expected one.
inline void check_quantities(std::span<const ColumnType> expected,
                             std::span<const ColumnType> found) {
  for (std::size_t j = 0; j < found.size(); ++j) {
    if (found[j].quantity != expected[j].quantity) {
      throw WrongQuantity(j, expected[j].quantity, found[j].quantity);
    }
  }
}

/// The same, and then each known column takes the coarser of the two roundoffs.
inline void merge_types(std::span<ColumnType> known, std::span<const ColumnType> found) {
  check_quantities(known, found);
  for (std::size_t j = 0; j < known.size(); ++j)
    known[j].roundoff = std::max(known[j].roundoff, found[j].roundoff);
}

}  // namespace sigmafit
