#include "many/groups/line_table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/machine.hpp"
#include "kernels/dispatch.hpp"
#include "kernels/scaling.hpp"

namespace sigmafit {
namespace {

constexpr int value_steps = 2 * LineCell::value_bits;  ///< the smallest step is 2^-this units
constexpr LineCell empty_cell{{}, {}, {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL}};
/// The columns that make each lane's product.
constexpr std::array<std::array<std::size_t, 2>, 4> line_factors{{{0, 0}, {1, 1}, {0, 1}, {1, 0}}};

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
    const std::size_t room = (keys_.size() < most_groups ? 8 : 2) * keys_.size();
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

}  // namespace sigmafit
