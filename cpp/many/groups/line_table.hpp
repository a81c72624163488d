// A line's exact sums for each of some groups; see kernels/members/line_cell.hpp.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "base/wide_integer.hpp"
#include "kernels/members/records.hpp"
#include "moments/basis.hpp"
#include "pass/key_index.hpp"

namespace sigmafit {

/// What is summed of a column is its distance from `base`, which is below 2^`unit`.
struct LineAxis {
  double base;
  int unit;

  auto operator<=>(const LineAxis&) const = default;
};
using LineAxes = std::array<LineAxis, 2>;

/// The same sums as a LineCell's, with room for any number of rows.
struct LineTotals {
  std::uint64_t rows = 0;
  std::array<WideInteger, 3> products{};
  std::array<__int128, 2> values{};
  std::array<double, 4> greatest{-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL};

  LineTotals& operator+=(const LineTotals& other);
  /// Centres them, and only then rounds them.
  void write(LineAxes axes, const Basis& basis, SumsRecord<double> record) const;
};

/// One thread's sums of the blocks that have the same axes.
class LineTable {
 public:
  explicit LineTable(LineAxes axes);

  /// With more groups the sums outgrow the cache, and routing the rows is quicker.
  static constexpr std::size_t most_groups = 32'000;
  /// The id of rows that are in no group. Its sums are never read.
  static constexpr std::uint32_t nowhere = 0;

  /// Appends the words that are new to `new_words`, in the order of the rows.
  void find_ids(const Block& block, std::uint32_t* ids, std::vector<std::uint64_t>& new_words);
  void add(LineRows rows, const std::uint32_t* ids, Upcoming upcoming);
  /// Adds the sums of each word that it has.
  void add_totals(std::span<const std::uint64_t> words, LineTotals* totals) const;

 private:
  void add_cell(std::uint32_t id, LineTotals& totals) const;

  LineOffsets offsets_{};
  KeyIndex keys_;
  std::vector<LineCell> cells_;
  std::vector<std::uint32_t> counts_;                      ///< of each cell's rows
  std::unordered_map<std::uint32_t, LineTotals> emptied_;  ///< from cells that were full
};

}  // namespace sigmafit
