#include "many/groups/exact_lines.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "base/machine.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

constexpr int value_steps = 2 * LineCell::value_bits;  ///< the smallest step is 2^-this units
constexpr LineCell empty_cell{{}, {}, {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL}};
/// The columns that make each lane's product.
constexpr std::array<std::array<std::size_t, 2>, 4> line_factors{{{0, 0}, {1, 1}, {0, 1}, {1, 0}}};

/// Units are 2^8 apart, so that most blocks share theirs. None if products could leave the range.
std::optional<int> unit_above(double largest) {
  if (largest != 0 && !(largest > 0x1p-300 && largest < 0x1p300)) return std::nullopt;
  return (((largest == 0 ? 0 : std::ilogb(largest)) + 4) & ~7) + 4;
}

double offset_for_step(int exponent) { return std::ldexp(0x1.8p52, exponent); }

}  // namespace

LineTotals& LineTotals::operator+=(const LineTotals& other) {
  rows += other.rows;
  for (std::size_t k = 0; k < products.size(); ++k) products[k] += other.products[k];
  for (std::size_t j = 0; j < values.size(); ++j) values[j] += other.values[j];
  for (std::size_t k = 0; k < greatest.size(); ++k)
    greatest[k] = std::max(greatest[k], other.greatest[k]);
  return *this;
}

void LineTotals::write(LineAxes axes, const Basis& basis, SumsRecord<double> record) const {
  const SumsView<double> sums = record.view(basis);
  const auto count = static_cast<double>(rows);
  record.rows() = count;
  record.dropped() = 0;
  *sums.weight_sums = {0, count, 0};

  std::array<__int128, 2> origins{};
  std::array<__int128, 2> shifted{};
  std::array<double, 2> scales{};
  for (std::size_t j = 0; j < 2; ++j) {
    // Which of two zeros is the greater depends on their order, so neither keeps its sign.
    const double least = 0.0 - greatest[2 + j];
    const double most = 0.0 + greatest[j];
    const double step = power_of_two(static_cast<double>(axes[j].unit - value_steps));
    const double mean = static_cast<double>(values[j]) / count;
    const double origin = std::trunc(std::clamp(mean, least / step, most / step));
    const auto undo = [base = axes[j].base](double distance) { return two_sum(base, distance); };
    sums.scalings[j] = scaling_covering(undo(least), undo(most));
    sums.scalings[j].origin = undo(origin * step);
    origins[j] = static_cast<__int128>(origin);
    shifted[j] = values[j] - origins[j] * rows;
    scales[j] = step * power_of_two(-sums.scalings[j].exponent);
  }
  const auto sum = [&](std::size_t j) {
    return scaled(WideInteger(shifted[j]).rounded(), scales[j]);
  };
  const auto product = [&](std::size_t lane) {
    const auto [a, b] = line_factors[lane];
    // The lowest word of a product has one bit more than the values' steps need.
    WideInteger centred = products[lane];
    centred += WideInteger::product(-2 * origins[a], values[b]);
    centred += WideInteger::product(-2 * origins[b], shifted[a]);
    return scaled(centred.rounded(), scales[a] * scales[b] / 2);
  };
  static_assert(3 * LineCell::product_bits == 2 * value_steps + 1);
  std::ranges::copy(std::array{widened(count), sum(0), product(0), sum(1), product(2), product(1)},
                    sums.values);
}

LineTable::LineTable(LineAxes axes) {
  keys_.insert(key_word::missing);
  constexpr int value_bits = LineCell::value_bits;
  constexpr int product_bits = LineCell::product_bits;
  for (std::size_t lane = 0; lane < 4; ++lane) {
    const auto [a, b] = line_factors[lane];
    for (int word = 0; word < 3; ++word)
      offsets_.products[word][lane] =
          offset_for_step(axes[a].unit + axes[b].unit - (word + 1) * product_bits);
    const int step = axes[a].unit - (lane < 2 ? 1 : 2) * value_bits;
    offsets_.values[lane] = offset_for_step(step);
    // Above the high word there is nothing, so that offset rounds every value to 0.
    offsets_.above_values[lane] = offset_for_step(lane < 2 ? axes[a].unit + 2 : step + value_bits);
  }
}

void LineTable::find_ids(const Block& block, std::uint32_t* ids,
                         std::vector<std::uint64_t>& new_words) {
  const std::size_t known = keys_.size();
  keys_.insert_words(block.groups, 1, block.rows, ids);
  new_words.insert(new_words.end(), keys_.words() + known, keys_.words() + keys_.size());
  if (keys_.size() > cells_.capacity()) {
    const std::size_t room = (keys_.size() < ExactLines::most_groups ? 8 : 2) * keys_.size();
    check_memory("the groups so far", static_cast<double>(room * sizeof(LineCell)));
    cells_.reserve(room);
    prefer_huge_pages(cells_.data(), room * sizeof(LineCell));
  }
  cells_.resize(keys_.size(), empty_cell);
  counts_.resize(keys_.size());
}

void LineTable::add(LineRows rows, const std::uint32_t* ids, Upcoming upcoming) {
  constexpr std::size_t cached_cells = 1500;
  const LineJob job{
      rows, ids, offsets_, cells_.data(), counts_.data(), cells_.size() > cached_cells, upcoming};
  for (std::size_t row = 0; row < rows.count;) {
    row = kernel().members.add_to_lines(job, row);
    for (const std::uint32_t id :
         std::span(ids, row).last(std::min(row, LineCell::rows_together))) {
      if (counts_[id] < LineCell::full) continue;
      if (id != nowhere) add_cell(id, emptied_[id]);
      cells_[id] = empty_cell;
      counts_[id] = 0;
    }
  }
}

void LineTable::add_cell(std::uint32_t id, LineTotals& totals) const {
  const LineCell& cell = cells_[id];
  const std::uint64_t rows = counts_[id];
  const auto steps_in = [&](std::uint64_t word, double offset) -> __int128 {
    return static_cast<std::int64_t>(word - rows * std::bit_cast<std::uint64_t>(offset));
  };
  LineTotals own{rows};
  for (std::size_t lane = 0; lane < own.products.size(); ++lane) {
    const auto steps = [&](std::size_t word) {
      return steps_in(cell.products[word][lane], offsets_.products[word][lane]);
    };
    own.products[lane] = WideInteger(steps(0), 2 * LineCell::product_bits);
    own.products[lane] += WideInteger((steps(1) << LineCell::product_bits) + steps(2));
  }
  for (std::size_t j = 0; j < 2; ++j) {
    own.values[j] = (steps_in(cell.values[j], offsets_.values[j]) << LineCell::value_bits) +
                    steps_in(cell.values[2 + j], offsets_.values[2 + j]);
  }
  std::ranges::copy(cell.greatest, own.greatest.begin());
  totals += own;
}

void LineTable::add_totals(std::span<const std::uint64_t> words, LineTotals* totals) const {
  std::vector<std::uint32_t> ids(words.size());
  keys_.find_words(words.data(), words.size(), ids.data());
  for (std::size_t m = 0; m < ids.size(); ++m) {
    if (const std::uint32_t later = ids[std::min(m + 4, ids.size() - 1)]; later != KeyIndex::absent)
      cells_[later].prefetch();
    if (ids[m] == KeyIndex::absent) continue;
    add_cell(ids[m], totals[m]);
    if (const auto earlier = emptied_.find(ids[m]); earlier != emptied_.end())
      totals[m] += earlier->second;
  }
}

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
