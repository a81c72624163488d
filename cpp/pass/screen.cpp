#include "pass/screen.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

bool is_weightless(const Block& block, std::size_t row) {
  return block.weights != nullptr && block.weights[row] == 0;
}

void check_row(const Block& block, std::size_t row, Missing missing) {
  const bool refuse_missing = missing == Missing::raise && !is_weightless(block, row);
  const std::size_t columns = block.columns.size();
  for (std::size_t j = 0; j < columns + (block.weights ? 1 : 0); ++j) {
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
  for (const auto row : rows) check_row(block, row, missing);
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

  std::vector<char> lost_to_all;
  for (const auto row : unusable) {
    const auto lacks = [&](Column column) { return std::isnan(column.hi[row]); };
    const bool lost = (block.weights && !(block.weights[row] > 0)) ||
                      std::ranges::any_of(block.columns.first(predictors), lacks);
    lost_to_all.push_back(static_cast<char>(lost));
  }
  std::map<std::vector<std::uint32_t>, std::size_t> place_of;
  std::vector<std::uint32_t> rows;
  for (std::uint32_t target = 0; target < targets; ++target) {
    const double* values = block.columns[predictors + target].hi;
    rows.clear();
    for (std::size_t i = 0; i < unusable.size(); ++i) {
      if (lost_to_all[i] || std::isnan(values[unusable[i]])) rows.push_back(unusable[i]);
    }
    const auto [entry, is_new] = place_of.try_emplace(rows, gaps.size());
    if (is_new) gaps.push_back({{}, rows, rows.size() - weightless});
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
