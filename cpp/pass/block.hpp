// Rows as the kernels see them. Dtypes, strides, masks and text end where a Block is made.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "base/fault.hpp"
#include "kernels/dispatch.hpp"

namespace sigmafit {

/// What every Block of a source holds: the predictors, then the targets, and perhaps weights.
struct Layout {
  std::vector<ColumnType> types;
  std::size_t predictors = 0;
  bool weighted = false;
  std::size_t keys = 0;

  [[nodiscard]] std::size_t targets() const { return types.size() - predictors; }
};

/// Texts that rows refer to by their place. A missing one has no data. From one block to the next,
/// it may gain texts that are not missing.
struct Dictionary : std::enable_shared_from_this<Dictionary> {
  Dictionary(std::size_t size, std::function<std::string_view(std::size_t)> label_at)
      : size(size), label_at(std::move(label_at)) {}

  std::size_t size;
  std::function<std::string_view(std::size_t)> label_at;
};

/// A column that tells rows apart, in one of three forms.
struct KeyColumn {
  Column numbers{};
  const std::string_view* texts = nullptr;  ///< a missing one has no data
  const std::int32_t* entries = nullptr;    ///< of the dictionary, or -1 if missing
  const Dictionary* dictionary = nullptr;

  [[nodiscard]] bool is_text() const { return texts != nullptr || dictionary != nullptr; }
  [[nodiscard]] std::string_view text_at(std::size_t row) const {
    if (texts) return texts[row];
    return entries[row] < 0 ? std::string_view() : dictionary->label_at(entries[row]);
  }
};

/// A cache-sized run of rows, in which a missing value is NaN. It owns nothing.
struct Block {
  std::uint64_t first_row = 0;
  std::size_t rows = 0;
  std::span<const Column> columns;
  const double* weights = nullptr;
  Upcoming upcoming{};
  std::span<const KeyColumn> keys;
  const std::uint64_t* groups = nullptr;  ///< a word per row, once a stage has set it; see Levels
};

/// Unweighted rows whose later columns are floats, and are left where they are.
struct StoredRows {
  Block decoded;
  std::span<const StoredColumn> stored;
};

/// 0, 1, ..., count - 1
inline std::vector<std::uint32_t> indices(std::size_t count) {
  std::vector<std::uint32_t> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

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
struct BadValue : Fault {
  enum class Problem : std::uint8_t {
    missing,
    infinite,
    negative_weight,
    overflow,
    undefined,
    not_a_deviation
  };

  BadValue(Problem problem, std::uint64_t row, std::size_t column, double value)
      : problem(problem), row(row), column(column), value(value) {}

  Problem problem;
  std::uint64_t row;
  std::size_t column;
  double value;
  /// If undefined, the place among a stage's outputs, or just past them for its condition. The
  /// column is then one that it comes from.
  std::size_t expression = 0;
};

/// For key j in a row of the block, which is infinite or else missing.
inline BadValue bad_key(const Block& block, std::size_t row, std::size_t j, double value) {
  return {std::isinf(value) ? BadValue::Problem::infinite : BadValue::Problem::missing,
          block.first_row + row, block.columns.size() + (block.weights ? 1 : 0) + j, value};
}

/// A column holds numbers where it held times before, or the like.
struct WrongQuantity : Fault {
  WrongQuantity(std::size_t column, Quantity expected, Quantity found)
      : column(column), expected(expected), found(found) {}

  std::size_t column;
  Quantity expected, found;
};

/// Throws WrongQuantity unless each found column is like the expected one.
inline void check_quantities(std::span<const ColumnType> expected,
                             std::span<const ColumnType> found) {
  for (std::size_t j = 0; j < found.size(); ++j) {
    if (found[j].quantity != expected[j].quantity && found[j].quantity != Quantity::unknown &&
        expected[j].quantity != Quantity::unknown) {
      throw WrongQuantity(j, expected[j].quantity, found[j].quantity);
    }
  }
}

/// The same, and then each known column takes the coarser of the two roundoffs.
inline void merge_types(std::span<ColumnType> known, std::span<const ColumnType> found) {
  check_quantities(known, found);
  for (std::size_t j = 0; j < known.size(); ++j) {
    if (known[j].quantity == Quantity::unknown) known[j].quantity = found[j].quantity;
    known[j].roundoff = std::max(known[j].roundoff, found[j].roundoff);
  }
}

}  // namespace sigmafit
