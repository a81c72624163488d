#include "pass/screen.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

bool is_weightless(const Block& block, std::size_t row) {
  return block.weights != nullptr && block.weights[row] == 0;
}

/// From a column on, and its weight.
void check_row(const Block& block, std::size_t row, std::size_t first_column, Missing missing) {
  const bool refuse_missing = missing == Missing::raise && !is_weightless(block, row);
  const std::size_t columns = block.columns.size();
  for (std::size_t j = first_column; j < columns + (block.weights ? 1 : 0); ++j) {
    const double value = j < columns ? block.columns[j].hi[row] : block.weights[row];
    const auto refuse = [&](BadValue::Problem problem) {
      throw BadValue(problem, block.first_row + row, j, value);
    };
    if (std::isinf(value)) refuse(BadValue::Problem::infinite);
    if (refuse_missing && std::isnan(value)) refuse(BadValue::Problem::missing);
    if (j == columns && value < 0) refuse(BadValue::Problem::negative_weight);
  }
}

}  // namespace

std::span<const std::uint32_t> Screen::unusable_rows(const Block& block, Missing missing) {
  std::uint32_t* suspects = suspects_.reserve(block.rows);
  const std::span rows(suspects,
                       kernel().sums.find_suspects(block.columns.data(), block.columns.size(),
                                                   block.weights, block.rows, suspects));
  // With many such rows, it is quicker to clear whole columns.
  const auto is_infinite = [&](Column column) {
    return std::isinf(kernel().members.largest_magnitude(column.hi, block.rows));
  };
  const bool are_values_fine = missing != Missing::raise && 8 * rows.size() > block.rows &&
                               std::ranges::none_of(block.columns, is_infinite);
  for (const auto row : rows)
    check_row(block, row, are_values_fine ? block.columns.size() : 0, missing);
  return rows;
}

void BadKeys::refuse(const Block& block, Missing missing) const {
  if (!first_) return;
  Block earlier = block;
  earlier.rows = first_->row - block.first_row;
  Screen().unusable_rows(earlier, missing);
  throw BadValue(*first_);
}

std::vector<Gaps> Screen::find_gaps(const Block& block, std::size_t predictors, Missing missing) {
  const auto unusable = unusable_rows(block, missing);
  const auto weightless = static_cast<std::size_t>(
      std::ranges::count_if(unusable, [&](auto row) { return is_weightless(block, row); }));
  const std::size_t targets = block.columns.size() - predictors;
  std::vector<Gaps> gaps;
  if (targets <= 1 || missing != Missing::drop) {
    gaps.push_back(
        {indices(targets), {unusable.begin(), unusable.end()}, unusable.size() - weightless});
    return gaps;
  }

  // A column of its own marks the rows that all targets lose.
  const auto find = kernel().sums.find_suspects;
  std::uint32_t* const found = suspects_.reserve(block.rows);
  std::vector<double> marks(block.rows);
  const std::size_t lost = find(block.columns.data(), predictors, block.weights, block.rows, found);
  for (const auto row : std::span(found, lost)) marks[row] = NAN;

  const auto bytes_of = [](std::span<const std::uint32_t> rows) {
    return std::string_view(reinterpret_cast<const char*>(rows.data()), rows.size_bytes());
  };
  std::unordered_map<std::string_view, std::size_t> place_of(targets);
  gaps.reserve(targets);
  for (std::uint32_t target = 0; target < targets; ++target) {
    const std::array both{block.columns[predictors + target], Column{marks.data(), nullptr}};
    const std::span rows(found, find(both.data(), lost > 0 ? 2 : 1, nullptr, block.rows, found));
    auto entry = place_of.find(bytes_of(rows));
    if (entry == place_of.end()) {
      gaps.push_back({{}, {rows.begin(), rows.end()}, rows.size() - weightless});
      entry = place_of.emplace(bytes_of(gaps.back().rows), gaps.size() - 1).first;
    }
    gaps[entry->second].targets.push_back(target);
  }
  return gaps;
}

Block Screen::close_gaps(const Block& block, std::size_t predictors, const Gaps& gaps) {
  if (gaps.rows.empty() && predictors + gaps.targets.size() == block.columns.size()) return block;
  const std::size_t kept = block.rows - gaps.rows.size();
  const std::size_t stride = column_stride(block.rows);
  columns_.assign(block.columns.begin(), block.columns.begin() + std::ptrdiff_t(predictors));
  for (const auto target : gaps.targets) columns_.push_back(block.columns[predictors + target]);
  double* next = values_.reserve((2 * columns_.size() + 1) * stride);

  // Sums do not depend on row order, so each gap takes the last row that is still kept.
  const auto close = [&](const double* from) -> const double* {
    if (from == nullptr) return nullptr;
    double* to = std::exchange(next, next + stride);
    std::copy_n(from, block.rows, to);
    std::size_t end = block.rows;
    for (std::size_t i = gaps.rows.size(); i-- > 0;) to[gaps.rows[i]] = to[--end];
    return to;
  };
  for (Column& column : columns_) column = {close(column.hi), close(column.lo)};
  return {block.first_row, kept, columns_, close(block.weights), block.upcoming, {}};
}

}  // namespace sigmafit
