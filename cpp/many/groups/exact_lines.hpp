// A line per group, without routing the rows. Each thread keeps sums of its own for a whole pass.
// They are exact, so it does not matter which thread took which rows.
#pragma once

#include <list>
#include <map>
#include <unordered_map>
#include <vector>

#include "base/wide_integer.hpp"
#include "many/members.hpp"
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

/// One thread's tables, and the rows that they could not take.
class ExactLines {
 public:
  /// With more groups the sums outgrow the cache, and routing is quicker.
  static constexpr std::size_t most_groups = 32'000;

  static bool suits(const MemberPlan& plan);

  /// Returns the number of rows without a key; or nothing, if it cannot take such a block. Throws
  /// as a Screen does.
  std::optional<std::size_t> add(const Block& block, Missing missing,
                                 std::vector<std::uint64_t>& new_words);

  /// The rows since the last call that have a missing or a tiny value. Valid until the next `add`.
  Block take_misfits();

  /// Adds the sums of all threads to the members of these words.
  static void merge(const std::list<ExactLines>& threads, std::span<const std::uint64_t> words,
                    std::span<double* const> members, const MemberPlan& plan, MemberWorker& worker);

 private:
  /// Leaves the column's distances from the base in `values`. None if they are not exact.
  std::optional<LineAxis> axis_for(const Block& block, std::size_t j, const double*& values);

  std::map<LineAxes, LineTable> tables_;
  Screen screen_;
  std::array<Buffer<double>, 2> distances_;
  Buffer<std::uint32_t> ids_, misfit_rows_;
  std::size_t misfits_ = 0;
  std::array<std::vector<double>, 2> misfit_highs_, misfit_lows_;
  std::vector<std::uint64_t> misfit_words_;
  std::array<Column, 2> misfit_columns_{};
};

}  // namespace sigmafit
