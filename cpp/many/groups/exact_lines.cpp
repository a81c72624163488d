#include "many/groups/exact_lines.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/dispatch.hpp"

namespace sigmafit {
namespace {

/// Units are 2^8 apart, so that most blocks share theirs. None if products could leave the range.
std::optional<int> unit_above(double largest) {
  if (largest != 0 && !(largest > 0x1p-300 && largest < 0x1p300)) return std::nullopt;
  return (((largest == 0 ? 0 : std::ilogb(largest)) + 4) & ~7) + 4;
}

}  // namespace

bool ExactLines::suits(const MemberPlan& plan) {
  return plan.basis->term_count == 2 && plan.targets() == 1 && !plan.layout.weighted;
}

std::optional<LineAxis> ExactLines::axis_for(const Block& block, std::size_t j,
                                             const double*& values) {
  const MembersKernels& kernels = kernel().members;
  const Column column = block.columns[j];
  const auto axis_at = [&](double base) -> std::optional<LineAxis> {
    const auto unit = unit_above(kernels.largest_magnitude(values, block.rows));
    return unit ? std::optional(LineAxis{base, *unit}) : std::nullopt;
  };
  values = column.hi;
  if (!column.lo) return axis_at(0);
  // Time stamps have two words, but their distance from a round time nearby mostly has one: for
  // milliseconds over some years, or microseconds over some months. Finer bases would be too many.
  const double* const end = column.hi + block.rows;
  const double* const first =
      std::find_if(column.hi, end, [](double x) { return std::isnormal(x); });
  if (first == end) return std::nullopt;
  double* const distances = distances_[j].reserve(block.rows);
  values = distances;
  for (const int bits : {2, 5}) {
    const double grain = std::ldexp(1, std::ilogb(*first) - bits);
    const double base = std::round(*first / grain) * grain;
    if (kernels.find_distances(column, block.rows, base, distances)) return axis_at(base);
  }
  return std::nullopt;
}

std::optional<std::size_t> ExactLines::add(const Block& block, Missing missing,
                                           std::vector<std::uint64_t>& new_words) {
  LineRows rows{nullptr, nullptr, block.rows};
  const auto x_axis = axis_for(block, 0, rows.x);
  const auto y_axis = x_axis ? axis_for(block, 1, rows.y) : std::nullopt;
  if (!x_axis || !y_axis) return std::nullopt;

  const auto least = [](LineAxis axis) { return std::ldexp(LineCell::least_value, axis.unit); };
  std::uint32_t* const found = misfit_rows_.reserve(rows.count);
  const std::span misfits(
      found, kernel().members.find_misfits(rows, least(*x_axis), least(*y_axis), found));
  if (!misfits.empty() && missing == Missing::raise) screen_.unusable_rows(block, missing);

  const LineAxes axes{*x_axis, *y_axis};
  LineTable& table = tables_.try_emplace(axes, axes).first->second;
  std::uint32_t* const ids = ids_.reserve(rows.count);
  table.find_ids(block, ids, new_words);
  const auto without_key = std::count(ids, ids + rows.count, LineTable::nowhere);

  misfit_words_.resize(misfits_ + misfits.size());
  for (std::size_t j = 0; j < 2; ++j) {
    misfit_highs_[j].resize(misfit_words_.size());
    misfit_lows_[j].resize(misfit_words_.size());
  }
  for (const std::uint32_t row : misfits) {
    misfit_words_[misfits_] = block.groups[row];
    for (std::size_t j = 0; j < 2; ++j) {
      misfit_highs_[j][misfits_] = block.columns[j].hi[row];
      misfit_lows_[j][misfits_] = block.columns[j].lo ? block.columns[j].lo[row] : 0;
    }
    misfits_ += std::exchange(ids[row], LineTable::nowhere) != LineTable::nowhere ? 1 : 0;
  }
  table.add(rows, ids, block.upcoming);
  return without_key;
}

Block ExactLines::take_misfits() {
  for (std::size_t j = 0; j < 2; ++j) {
    const bool has_low = std::ranges::any_of(std::span(misfit_lows_[j]).first(misfits_),
                                             [](double low) { return low != 0; });
    misfit_columns_[j] = {misfit_highs_[j].data(), has_low ? misfit_lows_[j].data() : nullptr};
  }
  Block block{0, std::exchange(misfits_, 0), misfit_columns_, nullptr, {}, {}};
  block.groups = misfit_words_.data();
  return block;
}

void ExactLines::merge(const std::list<ExactLines>& threads, std::span<const std::uint64_t> words,
                       std::span<double* const> members, const MemberPlan& plan,
                       MemberWorker& worker) {
  std::map<LineAxes, std::vector<const LineTable*>> alike;
  for (const ExactLines& thread : threads) {
    for (const auto& [axes, table] : thread.tables_) alike[axes].push_back(&table);
  }
  std::vector<double> records(words.size() * plan.member_size());
  for (const auto& [axes, tables] : alike) {
    std::vector<double*> own;
    std::vector<double*> added;
    std::vector<LineTotals> totals(words.size());
    for (const LineTable* table : tables) table->add_totals(words, totals.data());
    for (std::size_t m = 0; m < words.size(); ++m) {
      if (totals[m].rows == 0) continue;
      own.push_back(members[m]);
      totals[m].write(axes, *plan.basis, {added.emplace_back(&records[m * plan.member_size()])});
    }
    worker.merge(own, added);
  }
}

}  // namespace sigmafit
